"""`SolverFactory("svm_ipm")`: the built-in solver behind Pyomo's own solver interface."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pyomo.common.collections import ComponentMap
from pyomo.contrib.solver.common.base import Availability, SolverBase
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import Results, SolutionStatus, TerminationCondition
from pyomo.contrib.solver.common.solution_loader import NoSolutionSolutionLoader, SolutionLoader
from pyomo.core import Suffix, Var

from pyomo_svm.errors import InfeasibleError, TimeLimitError, UnboundedError
from pyomo_svm.solvers.solve import solve

_CONDITIONS = {
    InfeasibleError: TerminationCondition.provenInfeasible,
    UnboundedError: TerminationCondition.unbounded,
    TimeLimitError: TerminationCondition.maxTimeLimit,
}


class _Loader(SolutionLoader):
    def __init__(self, model: Any, values: ComponentMap, duals: dict[Any, float]) -> None:
        self._pyomo_model, self._values, self._duals = model, values, duals

    def get_number_of_solutions(self) -> int:
        return 1

    def get_vars(self, vars_to_load: Sequence[Any] | None = None) -> ComponentMap:
        return (
            self._values
            if vars_to_load is None
            else ComponentMap((var, self._values[var]) for var in vars_to_load)
        )

    def get_duals(self, cons_to_load: Sequence[Any] | None = None) -> dict[Any, float]:
        return self._duals if cons_to_load is None else {row: self._duals[row] for row in cons_to_load}


@SolverFactory.register("svm_ipm", doc="The structured interior-point solver of pyomo_svm")
class SvmIpm(SolverBase):
    """`svm.solve(model, "svm_ipm")`, with Pyomo's options and results."""

    def available(self) -> Availability:
        return Availability.FullLicense

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in version("pyomo-svm").split(".")[:3])

    def solve(self, model: Any, **keywords: Any) -> Results:
        config, results = self.config(value=keywords, preserve_implicit=True), Results()
        results.solver_name, results.solver_config = "svm_ipm", config
        variables = list(model.component_data_objects(Var))
        before = [] if config.load_solutions else [var.value for var in variables]
        suffix = model.component("dual")
        old_duals = (
            ComponentMap(suffix.items()) if isinstance(suffix, Suffix) and not config.load_solutions else {}
        )
        try:
            report = solve(
                model,
                "svm_ipm",
                time_limit=config.time_limit,
                tee=bool(config.tee),
                options=config.solver_options.value(),
            )
        except (InfeasibleError, TimeLimitError) as error:
            if config.load_solutions or config.raise_exception_on_nonoptimal_result:
                raise
            results.termination_condition = _CONDITIONS[type(error)]
            results.solution_loader = NoSolutionSolutionLoader(model, str(error))
            return results
        values = ComponentMap((var, var.value) for var in variables if var.value is not None)
        results.solution_loader = _Loader(model, values, dict(model.dual.items()))
        results.termination_condition = TerminationCondition.convergenceCriteriaSatisfied
        results.solution_status = SolutionStatus.optimal
        results.incumbent_objective = results.objective_bound = report.objective
        results.timing_info.wall_time = report.seconds
        if not config.load_solutions:
            for var, value in zip(variables, before, strict=True):
                var.set_value(value, skip_validation=True)
            model.dual.clear()
            model.dual.update(old_duals)
            if suffix is None:
                del model.dual
        return results
