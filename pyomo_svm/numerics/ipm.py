"""The built-in solver: Mehrotra's predictor-corrector, with every slack eliminated.

Each finite end of a row's interval gives a complementary pair: z = u − end, and s, the part of Ax − r on that
side. Both are positive at a low end and negative at a high one, and Ax − r = Σ s over the row's pairs.
Eliminating the pairs leaves the system of `newton`, whose size is that of x, however many rows there are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dasum, ddot, idamax

from pyomo_svm.data import Array
from pyomo_svm.numerics import linalg
from pyomo_svm.numerics.cones import Cone
from pyomo_svm.numerics.method import Clock, Method
from pyomo_svm.numerics.newton import Newton
from pyomo_svm.numerics.program import Point, Program

_MAX_STEPS = 200
#: The relative gap from which the finish may take over.
_FIRST_OFFER = 1e-3
#: s·z at a warm start.
_WARM_PRODUCT = 0.03


class InteriorPoint(Method):
    name = "svm_ipm"
    attempts = 8
    warm = True

    def candidates(self, program: Program, attempt: int, clock: Clock) -> Iterator[Point]:
        if not len(program.r):  # with no rows, the finish alone finds the optimum
            yield Point(np.zeros(len(program.q)), program.r)
            return
        state = _State(program, attempt % 4 > 1, None if attempt else self.start)
        offer, best, stalled, first = _FIRST_OFFER, np.inf, 0, 0.0
        for count in range(_MAX_STEPS):
            clock.check()
            error, worth = state.measure()
            if not error < np.inf or state.diverges():
                return
            first, gap = first or error, error / worth
            if self.tee:
                print(f"svm_ipm: step {count:3d}  relative gap {gap:.1e}")
            best, stalled = (error, 0) if error < 0.9 * best else (best, stalled + 1)
            if stalled > (4 if gap < 1e-6 else 25) or gap < 1e-15:
                break
            try:
                step = state.predict(refine=gap < 1e-7)
            except np.linalg.LinAlgError:
                break
            # Hand over to the finish once the active set is plain. An optimum of zero has no relative gap,
            # so a long fall in the absolute one counts too.
            if (gap < offer and (gap < 1e-8 or self.rough or step.is_decided())) or error < 1e-15 * first:
                offer, first = min(gap, offer) / 10, error
                yield state.ahead(
                    step, 1.0 if not program.cones and not self.rough else min(1.0, 0.99 / step.rate)
                )
            state.advance(step)
        yield Point(state.x, state.u)


def _streamlined(program: Program) -> Program:
    """A small program's time goes on calls, not arithmetic, and one matrix for all rows saves calls."""
    n, singles = len(program.q), len(program.at)
    if not 0 < singles * n * n < 2e5 or not linalg.is_dense(program.A):
        return program
    return replace(program, A=np.concatenate((program.A, np.eye(n)[program.at])), at=program.at[:0])


class _Step(NamedTuple):
    dx: Array
    du: Array
    #: dz/z and ds/s
    z_change: Array
    s_change: Array
    #: For each cone, the scaled changes of its slack and its multiplier.
    moves: list[tuple[Array, Array]]
    #: 1/t for the length t at which the step leaves the interior.
    rate: float

    def is_decided(self) -> bool:
        """Whether a predictor takes one of each pair most of the way to zero, and leaves the other be."""
        return not (np.abs(self.z_change * self.s_change) > 0.2).any()


class _State:
    """An interior point, for a program scaled so that x and u are of the order of 1."""

    def __init__(self, program: Program, cautious: bool, start: Array | None) -> None:
        self.program = program = _streamlined(program)
        self.cautious = cautious
        self.newton = Newton(program.P)
        lo, hi, n = program.lo, program.hi, len(program.q)
        lower, upper = np.flatnonzero(lo > -np.inf), np.flatnonzero(hi < np.inf)
        self.row = np.concatenate((lower, upper))
        hard = np.isinf(hi - lo)
        self.hard = np.flatnonzero(hard)
        self.floor = 1e-4 * program.size.min()
        # Further correctors pay where a factorisation costs much more than a solve.
        self.correctors = 2 * (n > 80 and not program.cones and not cautious and 2.5 * program.general > n)

        self.x = np.zeros(n)
        inset = np.minimum(0.5 * (hi - lo), np.maximum(1.0, 1e-9 * np.minimum(-lo, hi)))
        self.u = np.fmin(np.fmax(0.0, lo + inset), hi - inset)
        self.z = self.u[self.row] - np.concatenate((lo[lower], hi[upper]))
        self.s = 0.4 / self.z
        if len(self.hard):
            # A row that is far from its kink starts with the slack that it has, and a multiplier to match.
            slack = -program.r[self.row]
            far = np.flatnonzero((slack * self.z > 1) & hard[self.row])
            self.s[far] = slack[far]
            self.u[self.row[far]] = self.z[far] = 1 / slack[far]
        if start is not None and not program.cones:
            self._start_at(start, len(lower), hard)
        self.cones = [Cone(rows) for rows in program.cones]
        for cone in self.cones:
            self.u[cone.rows] = cone.slack
        self.pairs = max(len(self.s) + len(self.cones), 1)

    def _start_at(self, x: Array, lows: int, hard: Array) -> None:
        """Put every pair on the central path at a guess, so that only the gradient is left to put right."""
        program, row, product = self.program, self.row, _WARM_PRODUCT
        sign = np.where(np.arange(len(row)) < lows, 1.0, -1.0)
        slack, width = -sign * program.residual(x)[row], (program.hi - program.lo)[row]
        pull = np.abs(slack) * width
        least = 2 * product * width / (2 * product + pull + np.hypot(2 * product, pull))
        soft = np.where(slack >= 0, least, width - least)
        self.x, self.z = x, sign * np.where(hard[row], product / np.maximum(slack, np.sqrt(product)), soft)
        self.s = product / self.z
        # Each multiplier is read from its nearer end, where it keeps its digits.
        order = np.argsort(-np.abs(self.z))
        self.u[row[order]] = (np.where(sign > 0, program.lo[row], program.hi[row]) + self.z)[order]

    def measure(self) -> tuple[float, float]:
        """Update the residuals. Return a bound on the gap, and the size of the objective."""
        program, x, u = self.program, self.x, self.u
        Px, self.pull, self.rho = linalg.dot(program.P, x), program.pull(u), program.residual(x)
        self.dual = self.pull - Px - program.q
        self.primal = self.rho + np.bincount(self.row, self.s, len(u))
        self.products = self.s * self.z
        self.gap = dasum(self.products) if len(self.s) else 0.0
        for cone in self.cones:
            self.primal[cone.rows] += cone.slack
            self.gap += cone.slack @ u[cone.rows]
        self.offered, self.total, self.largest = ddot(u, program.r), dasum(u), abs(x[idamax(x)])
        worth = (
            abs(self.offered) + abs(ddot(x, Px)) + abs(ddot(x, program.q)) + self.floor * self.total + 1e-300
        )
        error = self.gap + dasum(u * self.primal) + dasum(x * self.dual)
        if len(self.hard):
            error += np.abs(self.primal[self.hard]).max() * worth / (1 + self.largest)
        return error, worth

    def diverges(self) -> bool:
        """Whether u has become a ray that proves infeasibility, or x a ray of endless descent."""
        proof = len(self.hard) and self.total > 1e9 and self.offered > 1e10 * np.abs(self.pull).max()
        return bool(proof or self.largest > 1e30)

    def predict(self, refine: bool) -> _Step:
        """Factorise, and return the step that aims every product s·z at zero."""
        program, n, k = self.program, len(self.x), self.program.general
        E = np.bincount(self.row, self.s / self.z, len(self.u)) if len(self.s) else np.zeros(len(self.u))
        A = program.A
        for cone in self.cones:
            A, E[cone.rows] = linalg.mixed(A, cone.rows, cone.rescale(self.u[cone.rows])), 1.0
        # A pull towards zero that fades with the gap keeps x from running off along a ray of optima.
        damping = 1e-6 * self.gap / self.pairs
        self.dual -= damping * self.x
        if len(program.at):
            self.D = 1 / np.where(E[k:] > 0, E[k:], 1e-10)
        delta = np.bincount(program.at, self.D, n) + damping if len(program.at) else np.full(n, damping)
        self.solve = self.newton.factor(delta, A, E[:k], refine)
        return self._direction(-1.0, [-cone.point for cone in self.cones])

    def _direction(self, aim: Array | float, cone_aims: list[Array]) -> _Step:
        """The Newton step with ds/s + dz/z = aim."""
        k, at = self.program.general, self.program.at
        h = (
            self.rho
            if isinstance(aim, float)
            else self.primal + np.bincount(self.row, self.s * aim, len(self.u))
        )
        for cone, cone_aim in zip(self.cones, cone_aims, strict=True):
            h[cone.rows] = cone.inverse @ self.primal[cone.rows] + cone_aim
        if len(at):
            dx, du = self.solve(self.dual + np.bincount(at, self.D * h[k:], len(self.x)), h[:k])
            du = np.concatenate((du, self.D * (h[k:] - dx[at])))
        else:
            dx, du = self.solve(self.dual, h)
        z_change = du[self.row] / self.z
        s_change = aim - z_change
        rate = -min(z_change[z_change.argmin()], s_change[s_change.argmin()]) if len(self.s) else 0.0
        moves = []
        for cone, cone_aim in zip(self.cones, cone_aims, strict=True):
            moves.append((cone_aim - du[cone.rows], du[cone.rows]))
            du[cone.rows] = cone.inverse @ du[cone.rows]
            rate = max(rate, *map(cone.rate_of_exit, moves[-1]))
        return _Step(dx, du, z_change, s_change, moves, max(float(rate), 1e-9))

    def ahead(self, step: _Step, length: float) -> Point:
        return Point(self.x + length * step.dx, self.u + length * step.du)

    def advance(self, predictor: _Step) -> None:
        """Correct the predictor towards the central path, and take the step."""
        reach = min(1.0, 1 / predictor.rate)
        second = predictor.s_change * predictor.z_change
        curve = linalg.inner(second, self.products) + sum(a @ b for a, b in predictor.moves)
        shrink = min(1.0, max(0.0, 1 - reach + reach**2 * curve / (self.gap or 1.0)))
        centre = max(shrink**3, 0.1 * self.cautious) * self.gap / self.pairs
        # After a short predictor, its full second-order term would overshoot.
        trust = reach if reach < 0.1 or self.cautious else 1.0
        aim = centre / self.products - (second if trust == 1 else trust * second) - 1
        step = self._direction(
            aim,
            [cone.aim(centre, trust, *move) for cone, move in zip(self.cones, predictor.moves, strict=True)],
        )
        for _ in range(self.correctors):
            if step.rate < 1.15:
                break
            # Gondzio's corrector: bring back the products that a longer step would throw far from the centre.
            length = min(1.0, 1.3 / step.rate + 0.2)
            trial = self.products * (1 + length * step.s_change) * (1 + length * step.z_change)
            aim = (
                aim
                + np.maximum(np.clip(trial, 0.1 * centre, 10 * centre) - trial, -10 * centre) / self.products
            )
            if (better := self._direction(aim, [])).rate > 0.98 * step.rate:
                break
            step = better

        length = min(1.0, (0.9 if self.cautious else 0.995) / step.rate)
        if self.cones:
            change = linalg.dot(self.program.A, step.dx) - self.primal[: self.program.general]
            for cone in self.cones:
                cone.slack = cone.slack + length * change[cone.rows]
        self.x, self.u = self.ahead(step, length)
        self.s *= 1 + length * step.s_change
        self.z *= 1 + length * step.z_change
