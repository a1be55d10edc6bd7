"""HiGHS, called on arrays: the simplex for LPs and MILPs, HiPO for QPs, and tangent cuts for cones.

Its active-set QP solver is never used: on these problems it stalls, and can abort the process.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from threading import Event, Thread
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

from pyomo_svm.data import Array
from pyomo_svm.errors import DataError, MissingExtraError
from pyomo_svm.numerics import linalg
from pyomo_svm.numerics.method import Clock, Method
from pyomo_svm.numerics.program import Point, Program
from pyomo_svm.solvers.explicit import Explicit, explicit

_ROUNDS = 80
_INFEASIBLE = (highspy.HighsModelStatus.kInfeasible, highspy.HighsModelStatus.kUnboundedOrInfeasible)


class Highs(Method):
    name = "highs"
    attempts = 9
    fewest = 600

    def candidates(self, program: Program, attempt: int, clock: Clock) -> Iterator[Point]:
        problem = explicit(program)
        highs = self._load(problem)
        if attempt:
            highs.setOptionValue("presolve", "off")
        if problem.P.nnz and not problem.cones and attempt % 3 < 2:
            yield from self._interior(highs, problem, clock)
            return
        offer, last = 1e-3, None
        for v, duals, error in self._with_cuts(highs, problem, clock):
            last = v, duals[: len(problem.rows)]
            if error < offer:
                yield problem.point(*last)
                offer, last = error / 30, None
        if last is not None:
            yield problem.point(*last)

    def integer_solution(
        self, program: Program, whole: Array, attempt: int, clock: Clock
    ) -> tuple[Array, float] | None:
        """The variables at a mixed-integer optimum and a bound on its objective, or None if there is none."""
        problem = explicit(program)
        highs = self._load(
            problem, mip_rel_gap=1e-7, mip_abs_gap=1e-9, mip_feasibility_tolerance=1e-9 if attempt else 1e-7
        )
        if attempt:
            highs.setOptionValue("presolve", "off")
        kinds = np.full(len(whole), highspy.HighsVarType.kInteger.value, np.uint8)
        for v, _, error in self._with_cuts(highs, problem, clock, (whole.astype(np.int32), kinds)):
            if error < 1e-6:
                return v[: len(program.q)], self.bound + float(problem.offset @ program.r[problem.rows])
        return None

    def _load(self, problem: Explicit, **options: Any) -> highspy.Highs:
        highs, self.whole = highspy.Highs(), "mip_rel_gap" in options
        defaults = {
            "output_flag": self.tee,
            "small_matrix_value": 1e-12,
            "primal_feasibility_tolerance": 1e-9,
            "dual_feasibility_tolerance": 1e-9,
        }
        for name, setting in (defaults | options | dict(self.options)).items():
            if highs.setOptionValue(name, setting) != highspy.HighsStatus.kOk:
                raise DataError(f"HiGHS does not accept the option {name}={setting!r}.")
        _add_columns(highs, problem.q, problem.lower, problem.upper)
        _add_rows(highs, problem.A, problem.row_lower, problem.row_upper)
        return highs

    def _run(self, highs: highspy.Highs, clock: Clock) -> tuple[Array, Array] | None:
        # HiGHS counts its limit from the first run.
        highs.setOptionValue("time_limit", highs.getRunTime() + clock.check())
        if highs.getNumNz() < 20_000 and not self.whole:
            highs.run()
        else:
            _run_interruptibly(highs)
        self.status = f"HiGHS reports: {highs.modelStatusToString(highs.getModelStatus())}"
        self.infeasible = highs.getModelStatus() in _INFEASIBLE
        if highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
            clock.expire()
        solution, self.bound = highs.getSolution(), highs.getInfo().mip_dual_bound
        if self.infeasible or not solution.value_valid:
            return None
        return np.array(solution.col_value), np.array(solution.row_dual)

    def _interior(self, highs: highspy.Highs, problem: Explicit, clock: Clock) -> Iterator[Point]:
        if find_spec("highspy_extras") is None:  # without it HiGHS would silently run the active set
            raise MissingExtraError(
                "HiGHS needs its extras for quadratic models: pip install 'highspy[extras]'"
            )
        P = sp.csc_array(sp.tril(problem.P))
        P.resize((len(problem.q),) * 2)
        highs.passHessian(
            len(problem.q),
            P.nnz,
            highspy.HessianFormat.kTriangular.value,
            P.indptr.astype(np.int32),
            P.indices.astype(np.int32),
            P.data,
        )
        highs.setOptionValue("solver", "hipo")
        highs.setOptionValue("run_crossover", "off")
        highs.setOptionValue("ipm_iteration_limit", 150)
        if (found := self._run(highs, clock)) is not None:
            yield problem.point(*found)

    def _with_cuts(
        self,
        highs: highspy.Highs,
        problem: Explicit,
        clock: Clock,
        integers: tuple[Array, Array] | None = None,
    ) -> Iterator[tuple[Array, Array, float]]:
        """Solve ever tighter linear relaxations. Yield each one's values, duals and relative error."""
        squares = _Squares(highs, problem)
        error, before = np.inf, np.zeros(0)
        for _ in range(_ROUNDS):
            # Rounds on the relaxation are cheap, and most of their cuts serve the integer problem too.
            if integers is not None and (error < 1e-4 or not len(squares.tails)):
                highs.changeColsIntegrality(len(integers[0]), *integers)
                integers = None
            found = self._run(highs, clock)
            if highs.getModelStatus() == highspy.HighsModelStatus.kUnbounded and squares.widen():
                continue
            if found is None or highs.getModelStatus() == highspy.HighsModelStatus.kUnbounded:
                return
            # Cuts that the simplex method's tolerance lets through leave the point where it was.
            error = 0.0 if np.array_equal(found[0], before) else squares.cut(found[0])
            before = found[0]
            if integers is None:
                yield *found, error
                if error < 1e-11:
                    return


class _Squares:
    """The constraints vⱼ² ≤ sⱼτ, approximated by the tangents sⱼ ≥ 2gⱼvⱼ − gⱼ²τ.

    A cone ‖v‖ ≤ τ is these with Σ sⱼ ≤ τ. A quadratic cost is Σ sⱼ with τ = 1, where v = L'x for ½P = LL'.
    One tangent for each entry closes in far faster than one for the whole norm.
    """

    def __init__(self, highs: highspy.Highs, problem: Explicit) -> None:
        self.highs, self.reach = highs, 1.0
        cones = list(problem.cones)
        if problem.P.nnz:
            root = linalg.root(problem.P / 2)
            first = highs.getNumCol()
            free = np.append(1.0, np.full(root.shape[0], np.inf))
            _add_columns(highs, np.zeros(len(free)), np.append(1.0, -free[1:]), free)
            root.resize((root.shape[0], first + 1))
            zeros = np.zeros(root.shape[0])
            _add_rows(highs, sp.hstack([root, -sp.eye_array(len(zeros))], format="csr"), zeros, zeros)
            cones.append(first + np.arange(len(free)))
        self.tails = np.concatenate([np.zeros(0, int), *(cone[1:] for cone in cones)])
        self.group = np.repeat(np.arange(len(cones)), [len(cone) - 1 for cone in cones])
        self.heads = np.array([cone[0] for cone in cones], int)
        self.in_cost = self.group == len(problem.cones)
        self.shares = highs.getNumCol() + np.arange(len(self.tails))
        self.floor = max(1e-4, 1e-3 * problem.program.size.min(initial=1.0))
        _add_columns(highs, 1.0 * self.in_cost, np.zeros(len(self.tails)), np.full(len(self.tails), np.inf))
        for j, cone in enumerate(problem.cones):
            columns = np.append(cone[0], self.shares[self.group == j])
            highs.addRow(
                0.0, np.inf, len(columns), columns.astype(np.int32), np.append(1.0, -np.ones(len(cone) - 1))
            )
        typical = 1 / np.sqrt(np.bincount(self.group)[self.group])
        for g in typical, -typical:
            self._tangents(np.arange(len(g)), g)

    def _tangents(self, which: Array, g: Array) -> None:
        columns = np.column_stack((self.shares[which], self.tails[which], self.heads[self.group[which]]))
        entries = np.column_stack((np.ones(len(g)), -2 * g, g * g)) / np.maximum(np.abs(g), 1e-3)[:, None]
        rows = sp.csr_array(
            (entries.ravel(), columns.ravel(), 3 * np.arange(len(g) + 1)),
            shape=(len(g), self.highs.getNumCol()),
        )
        _add_rows(self.highs, rows, np.zeros(len(g)), np.full(len(g), np.inf))

    def widen(self) -> bool:
        """Add steeper tangents to an unbounded relaxation. Return False once that is hopeless."""
        if not len(self.tails) or self.reach > 1e6:
            return False
        for g in self.reach, -self.reach:
            self._tangents(np.arange(len(self.tails)), np.full(len(self.tails), g))
        self.reach *= 30
        return True

    def cut(self, values: Array) -> float:
        """Cut a point off, and return how far outside it was."""
        if not len(self.tails):
            return 0.0
        v, s, head = values[self.tails], values[self.shares], values[self.heads]
        norm = np.sqrt(np.bincount(self.group, v * v))
        g = v / np.where(self.in_cost, 1.0, norm[self.group] + 1e-300)
        short = (2 * g * v - g * g * head[self.group] - s) / np.where(
            self.in_cost, norm[-1] ** 2 + 1e-9, norm[self.group] + self.floor
        )
        which = np.flatnonzero(short > max(1e-10, 1e-3 * short.max()))
        self._tangents(which, g[which])
        errors = (norm - head) / (norm + self.floor)
        if self.in_cost.any():
            errors[-1] = short[self.in_cost].sum()
        return float(max(errors.max(), 0.0)) if len(which) else 0.0


def _run_interruptibly(highs: highspy.Highs) -> None:
    """Run HiGHS in a thread, as only a main thread that is back in Python sees Ctrl-C."""
    done = Event()

    def run() -> None:
        highs.run()
        highspy.Highs.resetGlobalScheduler(False)  # its workers belong to this thread
        done.set()

    highs.HandleUserInterrupt = True
    Thread(target=run, daemon=True).start()
    try:
        while not done.wait(0.1):
            pass
    except KeyboardInterrupt:
        highs.cancelSolve()
        done.wait(1.0)
        raise
    highs.HandleUserInterrupt = False


def _add_columns(highs: highspy.Highs, cost: Array, lower: Array, upper: Array) -> None:
    none = np.zeros(0, np.int32)
    highs.addCols(len(cost), cost, lower, upper, 0, none, none, np.zeros(0))


def _add_rows(highs: highspy.Highs, A: sp.csr_array, lower: Array, upper: Array) -> None:
    highs.addRows(
        len(lower), lower, upper, A.nnz, A.indptr[:-1].astype(np.int32), A.indices.astype(np.int32), A.data
    )
