"""Scale, solve, finish, certify and retry: the same steps for every solver."""

from itertools import cycle

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.errors import SolveError
from pyomo_svm.numerics import diagnosis, scaling, working_set
from pyomo_svm.numerics.certificate import EXACT, TOLERANCE, Checked, check
from pyomo_svm.numerics.finish import finish, is_finished
from pyomo_svm.numerics.ipm import InteriorPoint
from pyomo_svm.numerics.method import Clock, Method
from pyomo_svm.numerics.program import Point, Program
from pyomo_svm.numerics.working_set import Unsolved

#: Where each attempt with nothing to go by puts the objective's unit; see `scaling.choose`.
_LEVELS = (0.9, 0.5, 1.0, 0.0, 0.7, 0.25)


def optimise(
    program: Program, method: Method | None = None, clock: Clock | None = None, guess: Point | None = None
) -> Checked:
    """Return a certified optimum. `guess` is the optimum of a like program, to start from.

    Raises `diagnosis.Conflict` or `diagnosis.Ray` if there is provably none, else `SolveError`.
    """
    run = _Run(program, method or InteriorPoint(), clock or Clock())
    try:
        with np.errstate(all="ignore"):
            return run.solve(guess)
    except Unsolved as failure:
        other = "'highs' or 'ipopt'" if run.method.name == "svm_ipm" else "'auto'"
        raise SolveError(
            f"{run.method.name} gave no answer that passes the certificate ({failure}). Try solver={other}, "
            "or bring the scales of the features and parameters closer together."
        ) from None


def diagnose(program: Program, clock: Clock, feasible: bool = False) -> None:
    """Raise `diagnosis.Conflict` or `diagnosis.Ray` if the program provably has no optimum."""

    def solve(test: Program) -> Checked | None:
        try:
            return _Run(test, InteriorPoint(), clock, diagnosed=True).solve(None)
        except Unsolved:
            return None

    with np.errstate(all="ignore"):
        diagnosis.prove_unsolvable(program, solve, feasible)


def _is_headway(found: Checked, earlier: Checked) -> bool:
    return found.error < 0.1 * earlier.error or abs(found.objective) < 0.1 * abs(earlier.objective)


class _Run:
    """One program on its way through one method."""

    def __init__(self, program: Program, method: Method, clock: Clock, diagnosed: bool = False) -> None:
        self.program, self.method, self.clock, self.diagnosed = program, method, clock, diagnosed
        self.last: Checked | None = None
        self.rows_tried = 0

    def solve(self, guess: Point | None) -> Checked:
        program = self.program
        if guess is not None and self.method.warm:
            found = check(program, guess)
            if not is_finished(program, found):
                found = finish(program, found, self.clock, steps=4)
            if is_finished(program, found):
                return found
        try:
            return self._through_working_sets(self.method.fewest, guess)
        except Unsolved:
            if self.rows_tried >= np.count_nonzero(program.sizes.live[: program.general]):
                raise  # it was the whole that failed, and not a working set
            return self._through_working_sets(len(program.r), None)

    def _through_working_sets(self, fewest: int, guess: Point | None) -> Checked:
        point = working_set.solve(self.program, self._directly, fewest, guess)
        if self.last is not None and point is self.last.point:
            return self.last
        found = check(self.program, point)
        if found.error > EXACT:
            found = finish(self.program, found, self.clock)
        if found.error > TOLERANCE:
            self._diagnose()
            raise Unsolved(found.certificate)
        return found

    def _diagnose(self, feasible: bool = False) -> None:
        if not self.diagnosed:
            self.diagnosed = True
            diagnose(self.program, self.clock, feasible)

    def _directly(self, program: Program, start: Array | None = None, rough: bool = False) -> Point:
        """Give the method the program in one scaling after another, until a candidate finishes exactly."""
        self.rows_tried, self.method.rough = program.general, rough
        best: Checked | None = None
        near: Checked | None = None
        levels = cycle(_LEVELS)
        for attempt in range(self.method.attempts):
            columns, unit = scaling.choose(program, near, _LEVELS[0] if near else next(levels))
            scaled, back = program.rescaled(columns, unit)
            self.method.start = None if start is None else start / columns
            earlier = near
            near = None
            for x, u in self.method.candidates(scaled, attempt, self.clock):
                found = check(program, Point(x * columns, u * back))
                if rough and found.error < 1e-2:
                    return found.point
                # The built-in solver's next candidate costs less than a long search from this one.
                found = finish(program, found, self.clock, 3 if self.method.warm and not attempt else 10)
                if best is None or found.error < max(best.error, 1e-2 * EXACT):
                    best = self.last = found
                if is_finished(program, best):
                    return best.point
                if found.certificate.feasibility < 1e-3 and (near is None or found.error < near.error):
                    near = found
            if best is not None and best.error < EXACT:
                break
            # An answer is worth scaling by only while such scalings make headway.
            if near and earlier and not _is_headway(near, earlier):
                near = None
            if best is None or best.error > TOLERANCE:
                self._diagnose(
                    program is self.program and best is not None and best.certificate.feasibility < 1e-13
                )
        if best is None or best.error > TOLERANCE:
            raise Unsolved(best.certificate if best else self.method.status or "it returned no point")
        return best.point
