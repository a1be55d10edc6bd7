"""From an approximate answer to exact zeros, by guessing the active set and solving for it."""

import numpy as np
from scipy.linalg import qr

from pyomo_svm.data import Array
from pyomo_svm.numerics import linalg, scaling
from pyomo_svm.numerics.certificate import EXACT, ROUNDING, Checked, check
from pyomo_svm.numerics.linalg import Matrix, dot, tdot
from pyomo_svm.numerics.method import Clock
from pyomo_svm.numerics.newton import Newton
from pyomo_svm.numerics.program import Point, Program

#: A row's multiplier is at the low end of its interval, free (the row is at its kink), or at the high end.
LOW, KINK, HIGH = -1, 0, 1
#: A cone is slack (LOW), at its apex (KINK), or touched on its side.
_SIDE = 2
#: Keeps rounding errors from moving x along a direction that nothing determines.
_PROXIMAL = 1e-9


def finish(program: Program, start: Checked, clock: Clock, steps: int = 10) -> Checked:
    """Return the best of `start` and the points that a few active-set steps from it reach."""
    if not np.isfinite(start.error):
        return start
    if (
        start.objective == 0
        and not program.q.any()
        and (idle := check(program, Point(start.point.x, 0 * start.point.u))).error < EXACT
    ):
        return idle  # multipliers that all tend to zero have no scale to be judged on
    state = _guess(program, start)
    columns, unit = scaling.choose(program, start)
    best, point, fewest = start, start.point, np.inf
    for _ in range(steps):
        clock.check()
        try:
            target = _solve_for(program, state, point, columns, unit)
        except np.linalg.LinAlgError:
            break
        found = check(program, target)
        if found.error < max(best.error, 1e-2 * EXACT):
            best = found
        if is_finished(program, found) or not np.isfinite(found.error):
            break
        changes, point = _revise(program, state, point, target, found)
        if (not changes and best is not found) or changes > 2 * fewest + 8:
            break
        if steps < 10 and changes > 3 + len(columns) / 2:
            break
        if not _is_wild(found):
            fewest = min(fewest, changes)
    return _snapped(program, best)


def is_finished(program: Program, found: Checked) -> bool:
    """Whether a point is exact, down to the L1 terms that are too small for the duality gap to notice."""
    k = program.general
    rho, u = found.residual[k:], found.point.u[k:]
    loose = (rho != 0) & (u != np.where(rho > 0, program.hi[k:], program.lo[k:]))
    return found.error < 1e-2 * EXACT and not loose.any()


def _is_wild(found: Checked) -> bool:
    return max(found.certificate.gap, found.certificate.feasibility) > 0.2


def _snapped(program: Program, found: Checked) -> Checked:
    """Put the variables that are within rounding of zero, or of a kink, exactly there."""
    k, x = program.general, found.point.x.copy()
    x[np.abs(x) * (1 / program.size + program.curvature / found.column_scale) < ROUNDING] = 0.0
    near = np.flatnonzero((found.residual[k:] == 0) & (program.lo < program.hi)[k:])
    x[program.at[near]] = program.r[k:][near]
    if (x == found.point.x).all():
        return found
    snapped = check(program, Point(x, found.point.u))
    return snapped if snapped.error <= max(found.error, 1e-2 * EXACT) else found


def _guess(program: Program, near: Checked) -> Array:
    """Of each complementary pair, take the one that is smaller on its own scale to be zero."""
    u, k, rho = near.point.u, program.general, near.residual
    # The multiplier at which a row would dominate an entry of the gradient.
    share = program.absolute_products(1 / near.column_scale, u[:k])[0]
    force = np.concatenate((1 / (share + 1e-300), near.column_scale[program.at]))
    travel = near.row_scale
    room = np.where(rho > 0, program.hi - u, u - program.lo)
    width = program.hi - program.lo
    state = np.where(
        room * travel > np.abs(rho) * np.minimum(force, width), KINK, np.where(rho > 0, HIGH, LOW)
    )
    state[(rho == 0) & (u == program.hi)] = HIGH
    state[width == 0] = LOW
    for cone in program.cones:
        s, y = -rho[cone] / travel[cone[0]], u[cone] / force[cone].min()
        tail_s, tail_y = np.linalg.norm(s[1:]), np.linalg.norm(y[1:])
        apex = tail_s == 0 or s[0] + tail_s < max(y[0] - tail_y, 1e-6)
        state[cone] = LOW if s[0] - tail_s > y[0] + tail_y else KINK if apex else _SIDE
    return state


def _solve_for(program: Program, state: Array, start: Point, columns: Array, unit: float) -> Point:
    """The nearest point to `start` at which the rows at their kinks hold and the gradient vanishes."""
    k = program.general
    x, u = start.x.copy(), np.where(state == LOW, program.lo, np.where(state == HIGH, program.hi, start.u))
    pins = k + np.flatnonzero(state[k:] == KINK)
    pins = pins[np.argsort(program.lo[pins] - program.hi[pins], kind="stable")]
    x[program.at[pins - k][::-1]] = program.r[pins][::-1]  # where two disagree, the firmer one wins
    loose = np.ones(len(x), bool)
    loose[program.at[pins - k]] = False
    free, rows = np.flatnonzero(loose), np.flatnonzero(state[:k] == KINK)

    P, A, rho = program.P, linalg.submatrix(program.A, rows, None), program.residual(x)
    h, sides = rho[rows], []
    for cone in program.cones:
        if state[cone[0]] == LOW:
            u[cone] = 0.0
        elif state[cone[0]] == _SIDE:
            # One Newton step on ‖tail‖ = head: its tangent is a row, and its curvature joins P.
            F, norm = program.A[cone], np.linalg.norm(rho[cone[1:]]) + 1e-300
            normal = np.append(1.0, rho[cone[1:]] / norm)
            u[cone] = abs(u[cone[0]]) * normal
            across = np.eye(len(cone)) - np.outer(normal, normal)
            across[0] = across[:, 0] = 0.0
            P = linalg.added(P, linalg.congruent(u[cone[0]] / norm * across, F))
            A, h = linalg.stack([A, (normal @ F)[None]]), np.append(h, normal @ rho[cone])
            sides.append(cone)

    if len(free):
        scale = columns[free]
        A = linalg.scaled(linalg.submatrix(A, None, free), None, scale)
        length = linalg.row_norms(A)
        weight = np.divide(1.0, length, out=np.zeros(len(length)), where=length > 0)
        if len(rows) > len(free):
            # The multipliers are not unique: change least those that have the least room.
            room = np.minimum(u - program.lo, program.hi - u)
            for cone in program.cones:
                room[cone] = u[cone[0]] - np.linalg.norm(u[cone[1:]])
            weight[: len(rows)] *= np.fmax(np.fmin(room[rows] * length[: len(rows)] / unit, 1.0), 1e-3)
        P = linalg.scaled(linalg.submatrix(P, free, free), scale / unit, scale)
        g = -program.gradient(Point(x, u))[free] * scale / unit
        dx, du = _solve_equalities(P, linalg.scaled(A, weight, None), g, h * weight)
        x[free] += dx * scale
        du *= weight * unit
        u[rows] += du[: len(rows)]
        for cone, change in zip(sides, du[len(rows) :], strict=True):
            tail = program.residual(x)[cone[1:]]
            u[cone] = (u[cone[0]] + change) * np.append(1.0, tail / (np.linalg.norm(tail) + 1e-300))
    if len(pins):
        # Overshoot stays visible on each variable's first row, so that `_revise` can release it.
        x, u = program.balanced(Point(x, u), pins)
        pinned, first = np.unique(program.at[pins - k], return_index=True)
        u[pins[first]] += program.gradient(Point(x, u))[pinned]
    return Point(x, u)


def _solve_equalities(P: Matrix, A: Matrix, g: Array, h: Array) -> tuple[Array, Array]:
    """P dx − A'du = g and A dx = h, to full accuracy, with dx and du small where they are not determined."""
    if A.shape[0] > A.shape[1] and (linalg.is_dense(A) or A.shape[1] <= 1000):
        Q, R, order = qr(linalg.dense(A), mode="economic", pivoting=True, check_finite=False)
        rank = np.count_nonzero(np.abs(R.diagonal()) > 1e-11 * abs(R[0, 0]))
        Q, R = np.ascontiguousarray(Q[:, :rank]), R[:rank].take(np.argsort(order), axis=1)
        dx, du = _solve_equalities(P, R, g, tdot(Q, h))
        return dx, dot(Q, du)
    return Newton(P, exact=True).factor(np.full(len(g), _PROXIMAL), A, np.zeros(len(h)), refine=True)(g, h)


def _revise(program: Program, state: Array, start: Point, target: Point, found: Checked) -> tuple[int, Point]:
    """Correct `state` in place where `target` contradicts it. Return how many, and where to go on."""
    lo, hi, u, rho = program.lo, program.hi, target.u, found.residual
    free = (state == KINK) & program.linear
    crossed = (state * rho < 0) & program.linear & (lo < hi)
    below, above = free & (u < lo), free & (u > hi)
    # How far along the step each of them goes wrong.
    when = np.full(len(u), np.inf)
    before = program.residual(start.x)
    when[crossed] = (before / (before - rho))[crossed]
    when[below] = ((lo - start.u) / (u - start.u))[below]
    when[above] = ((hi - start.u) / (u - start.u))[above]
    when = np.where(np.isnan(when), 0.0, np.maximum(when, 0.0))
    wrong = np.isfinite(when)
    if turned := sum(_revise_cone(cone, state, u[cone], -rho[cone]) for cone in program.cones):
        return turned, start
    if not wrong.any():
        unmet = free & (np.abs(rho) > 1e-10 * found.row_scale) & np.isfinite(np.where(rho > 0, hi, lo))
        state[unmet] = np.sign(rho[unmet])
        return int(unmet.sum()), found.point
    point = found.point
    if _is_wild(found):
        # A wild step says little beyond the first rows that it runs into.
        first = when.min()
        wrong = when <= max(2 * first, 1e-14)
        point = Point(
            start.x + first * (target.x - start.x), np.clip(start.u + first * (u - start.u), lo, hi)
        )
    state[wrong & crossed], state[wrong & below], state[wrong & above] = KINK, LOW, HIGH
    return int(wrong.sum()), point


def _revise_cone(cone: Array, state: Array, u: Array, values: Array) -> bool:
    """Correct one cone's state in place, and return whether it changed."""
    old = new = state[cone[0]]
    if old == _SIDE:
        new = LOW if u[0] < 0 else KINK if values[0] <= 0 else _SIDE
    elif old == LOW and values[0] < np.linalg.norm(values[1:]):
        new = _SIDE
    state[cone] = new
    return bool(new != old)
