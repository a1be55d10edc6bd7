"""Models with integer variables or nonlinear parts, which a convex program alone cannot hold."""

from dataclasses import replace

import numpy as np

from pyomo_svm.blocks import lazy, transfer
from pyomo_svm.blocks.reading import Reading, read
from pyomo_svm.data import Array
from pyomo_svm.errors import InfeasibleError, SolveError
from pyomo_svm.numerics import scaling
from pyomo_svm.numerics.canonical import canonical
from pyomo_svm.numerics.certificate import TOLERANCE, Checked, check
from pyomo_svm.numerics.diagnosis import Conflict
from pyomo_svm.numerics.driver import diagnose, optimise
from pyomo_svm.numerics.finish import finish
from pyomo_svm.numerics.ipm import InteriorPoint
from pyomo_svm.numerics.method import Clock, Method
from pyomo_svm.numerics.program import Point, Program
from pyomo_svm.solvers.export import Extras
from pyomo_svm.solvers.external import External, Outcome
from pyomo_svm.solvers.highs import Highs
from pyomo_svm.solvers.ipopt import Ipopt, find_ipopt

#: How far the objective may move when a mixed-integer answer is solved again with its integers fixed.
_AGREEMENT = 1e-5


def with_integers(reading: Reading, method: Method, clock: Clock) -> Checked:
    """Let the solver choose the integers, then certify the continuous problem that they leave.

    That second solve gives the multipliers. It also removes what a big-M row lets through an integer that is
    whole only to within a tolerance; an answer that depended on that is sought again, more strictly.
    """
    program, whole, doubts = reading.program, reading.integers, 0
    for attempt in range(2):
        scaled, columns, unit = _scaled(reading, program, attempt)
        if isinstance(method, Highs):
            answer = method.integer_solution(scaled, whole, attempt, clock)
        else:
            assert isinstance(method, External)
            outcome = method.outcome(
                scaled, attempt, clock, Extras(reading, columns, unit, np.zeros(0), whole)
            )
            answer = outcome and (
                outcome.x,
                check(scaled, Point(outcome.x, 0 * scaled.r), kink=TOLERANCE).objective,
            )
        if answer is None:
            if not attempt:
                diagnose(program, clock)
            doubts += method.infeasible
            continue
        try:
            fixed = reading.with_integers_at(answer[0])
            found = optimise(fixed, method if isinstance(method, Highs) else InteriorPoint(), clock)
        except Conflict:
            continue
        if found.objective - unit * answer[1] <= _AGREEMENT * max(abs(found.objective), unit):
            return found
        method.status = (
            f"with the integers exact, its objective {unit * answer[1]:.9g} becomes {found.objective:.9g}"
        )
    raise _failure(method, doubts == 2, "with whole numbers for its integer Vars")


def with_nonlinear_parts(reading: Reading, method: External, clock: Clock) -> tuple[Reading, Checked, bool]:
    """Solve, and certify the tangent problem at the answer. The model's Vars are left at that answer.

    Returns the tangent problem's reading, its point, and whether there are multipliers. A global solver
    gives none, so they come from Ipopt, started at its answer. Without Ipopt only feasibility is certified.
    """
    start, doubts, attempts = (
        transfer.present_x(reading),
        0,
        min(method.attempts, 2 if len(reading.integers) else 5),
    )
    for attempt in range(attempts):
        outcome = _outcome(reading, reading.program, method, attempt, clock, start, reading.integers)
        if outcome is None:
            if not attempt:
                diagnose(replace(reading.program, q=0 * reading.program.q), clock)
            doubts += method.infeasible
            if doubts == 2:
                break
            continue
        tangent, found = _tangent(reading, outcome, clock)
        if outcome.u is not None:
            if found.error <= TOLERANCE:
                return tangent, found, True
        elif found.certificate.feasibility <= 10 * TOLERANCE and find_ipopt():
            program = reading.with_integers_at(outcome.x)
            polished = _outcome(reading, program, Ipopt(), 2, clock, outcome.x, np.zeros(0, int))
            if polished is not None:
                objective = found.objective + tangent.constant
                other, better = _tangent(reading, polished, clock)
                if (
                    better.error <= TOLERANCE
                    and better.objective + other.constant - objective <= _AGREEMENT * (abs(objective) + 1e-3)
                ):
                    return other, better, True
                tangent, found = _tangent(reading, outcome, clock)
        if outcome.u is None and found.certificate.feasibility <= TOLERANCE:
            return tangent, found, False
        method.status = f"{found.certificate}; {method.status}"
    where = (
        "near its starting values (Ipopt searches only locally)"
        if isinstance(method, Ipopt)
        else "with its nonlinear rows"
    )
    raise _failure(method, doubts == 2, where)


def _scaled(reading: Reading, program: Program, attempt: int) -> tuple[Program, Array, float]:
    columns, unit = scaling.choose(program, None, 1.0 if attempt % 2 else 0.5)
    columns[reading.integers] = 1.0
    if reading.nonlinear_objective is not None:
        unit = 1.0
    return program.rescaled(columns, unit)[0], columns, unit


def _outcome(
    reading: Reading,
    program: Program,
    method: External,
    attempt: int,
    clock: Clock,
    start: Array,
    whole: Array,
) -> Outcome | None:
    """The solver's answer in the program's own scale."""
    _, columns, unit = _scaled(reading, program, attempt)
    scaled, back = program.rescaled(columns, unit)
    outcome = method.outcome(scaled, attempt, clock, Extras(reading, columns, unit, start / columns, whole))
    if outcome is None or not np.isfinite(outcome.x).all():
        return None
    x = np.clip(outcome.x * columns, *program.bounds())
    x[reading.integers] = np.round(x[reading.integers])
    if outcome.u is None or outcome.nonlinear is None:
        return Outcome(x, None, None)
    return Outcome(x, outcome.u * back, outcome.nonlinear * unit)


def _tangent(reading: Reading, outcome: Outcome, clock: Clock) -> tuple[Reading, Checked]:
    """Load an answer, and check it against the model's tangents there."""
    residual = check(reading.program, Point(outcome.x, 0 * reading.program.r), kink=1e-9).residual
    transfer.load_values(reading, outcome.x, residual)
    transfer.load_duals(reading, 0 * residual if outcome.u is None else outcome.u, residual)
    if outcome.nonlinear is not None:
        rows = [row for row, *_ in reading.nonlinear]
        lazy.set_duals(reading.model.dual, rows, reading.sense * outcome.nonlinear)
    tangent = read(reading.model, linearise=True)
    x = np.append(outcome.x[: len(outcome.x) - len(reading.variables)], lazy.get_values(tangent.variables))
    program = tangent.with_integers_at(x)
    found = check(program, transfer.present_point(tangent, program, x), kink=1e-9)
    if outcome.u is None:
        return tangent, found
    # The finish may slide along a tangent, so its answer has to pass against the tangents at its own place.
    finished = canonical(program, finish(program, found, clock), tangent.ties())
    transfer.load_values(tangent, finished.point.x, finished.residual)
    moved = read(reading.model, linearise=True)
    finished = check(moved.with_integers_at(x), finished.point)
    if finished.error <= max(found.error, 1e-9):
        return moved, finished
    transfer.load_values(tangent, x, found.residual)
    return tangent, found


def _failure(method: Method, infeasible: bool, where: str) -> Exception:
    if infeasible:
        return InfeasibleError(
            f"{method.name} finds no solution of the model {where}. Its linear rows alone can be met."
        )
    return SolveError(f"{method.name} gave no answer that passes the certificate ({method.status}).")
