"""The built-in solver: Mehrotra's predictor-corrector, with every slack eliminated.

Each finite end of a row's interval gives a complementary pair: z, the multiplier's distance from that end,
and s, the part of the row's residual on that side. So Ax − r = Σ ±s over the row's pairs. Eliminating the
pairs leaves the system of `newton`, whose size is that of x, however many rows there are.
"""

from collections.abc import Iterator

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.numerics import cones, linalg
from pyomo_svm.numerics.method import Clock, Method
from pyomo_svm.numerics.newton import Newton
from pyomo_svm.numerics.program import Point, Program

_MAX_STEPS = 200
#: The relative gap at which the active set is usually plain, so that the finish can take over.
_FIRST_OFFER = 1e-6


class InteriorPoint(Method):
    name = "svm_ipm"
    attempts = 8
    warm = True

    def candidates(self, program: Program, attempt: int, clock: Clock) -> Iterator[Point]:
        state = _State(program, cautious=attempt % 4 > 1)
        offer, best, stalled, offered = _FIRST_OFFER, np.inf, 0, False
        first, _ = state.measure()
        for count in range(_MAX_STEPS):
            clock.check()
            error, worth = state.measure()
            if not np.isfinite(error) or state.diverges():
                return
            # An optimum of zero has no relative gap, so a long fall in the absolute one counts too.
            relative = min(error / worth, 1e9 * (error / first) if offer == _FIRST_OFFER else np.inf)
            if self.tee:
                print(f"svm_ipm: step {count:3d}  relative gap {error / worth:.1e}")
            offered = relative < offer
            if offered:
                offer = min(error / worth, _FIRST_OFFER) / 30
                yield Point(state.x, state.u)
            best, stalled = (error, 0) if error < 0.9 * best else (best, stalled + 1)
            if stalled > (4 if error < 1e-6 * worth else 25) or error < 1e-15 * worth:
                break
            try:
                state.step(refine=error < 1e-6 * worth)
            except np.linalg.LinAlgError:
                break
        if not offered:
            yield Point(state.x, state.u)


class _State:
    """An interior point, for a program scaled so that x and u are of the order of 1."""

    def __init__(self, program: Program, cautious: bool) -> None:
        self.program, self.cautious = program, cautious
        self.newton = Newton(program.P, accuracy=1e-3)
        lo, hi = program.lo, program.hi
        lower, upper = np.flatnonzero(lo > -np.inf), np.flatnonzero(hi < np.inf)
        self.row = np.concatenate((lower, upper))
        self.sign = np.concatenate((np.ones(len(lower)), -np.ones(len(upper))))
        self.hard = np.flatnonzero(np.isinf(hi - lo))
        self.floor = 1e-4 * program.size.min(initial=1.0)

        self.x = np.zeros(len(program.q))
        inset = np.minimum(0.5 * (hi - lo), np.maximum(1.0, 1e-9 * np.minimum(-lo, hi)))
        self.u = np.minimum(
            np.maximum(0.0, lo + np.where(lo > -np.inf, inset, 0)), hi - np.where(hi < np.inf, inset, 0)
        )
        self.z = np.concatenate(((self.u - lo)[lower], (hi - self.u)[upper]))
        self.s = 1 / self.z
        # A row that is far from its kink starts with the slack that it has, and a multiplier to match.
        slack = -self.sign * program.r[self.row]
        far = np.flatnonzero((slack > self.s) & np.isinf(hi - lo)[self.row])
        self.s[far], self.z[far] = slack[far], 1 / slack[far]
        self.u[self.row[far]] = self.sign[far] * self.z[far]
        self.slacks = [np.eye(1, len(cone))[0] for cone in program.cones]
        for cone, slack in zip(program.cones, self.slacks, strict=True):
            self.u[cone] = slack
        self.pairs = max(len(self.s) + len(self.slacks), 1)

    def measure(self) -> tuple[float, float]:
        """Update the residuals. Return a bound on the gap, and the size of the objective."""
        program, x, u = self.program, self.x, self.u
        Px, self.pull = linalg.dot(program.P, x), program.pull(u)
        self.dual = self.pull - Px - program.q
        self.primal = program.residual(x) + np.bincount(self.row, self.sign * self.s, len(u))
        self.gap = float((self.s * self.z).sum())
        for cone, slack in zip(program.cones, self.slacks, strict=True):
            self.primal[cone] += slack
            self.gap += slack @ u[cone]
        abs_u, abs_primal = np.abs(u), np.abs(self.primal)
        self.offered = float((u * program.r).sum())
        self.total = float(abs_u.sum())
        worth = abs(self.offered) + abs(x @ Px) + abs(x @ program.q) + self.floor * self.total + 1e-300
        error = self.gap + (abs_u * abs_primal).sum() + np.abs(x) @ np.abs(self.dual)
        if len(self.hard):
            error += abs_primal[self.hard].max() * worth / (1 + np.abs(x).max(initial=0.0))
        return float(error), float(worth)

    def diverges(self) -> bool:
        """Whether u has become a ray that proves infeasibility, or x a ray of endless descent."""
        return bool(
            (len(self.hard) and self.total > 1e9 and self.offered > 1e10 * np.abs(self.pull).max(initial=0.0))
            or np.abs(self.x).max(initial=0.0) > 1e30
        )

    def step(self, refine: bool) -> None:
        program, s, z, row, sign = self.program, self.s, self.z, self.row, self.sign
        k, at, n, rows = program.general, program.at, len(self.x), len(self.u)
        ratio = s / z
        E = np.bincount(row, ratio, rows).astype(float, copy=False)
        A, scalings = program.A, []
        for cone, slack in zip(program.cones, self.slacks, strict=True):
            inverse = cones.inverse_scaling(slack, self.u[cone])
            A, E[cone] = linalg.mixed(A, cone, inverse), 1.0
            scalings.append((cone, inverse, inverse @ slack))
        D = 1 / np.where(E[k:] > 0, E[k:], 1e-10)
        # A pull towards zero that fades with the gap keeps x from running off along a ray of optima.
        damping = 1e-6 * self.gap / self.pairs
        delta = np.bincount(at, D, n) + damping
        dual = self.dual - damping * self.x
        solve = self.newton.factor(delta, A, E[:k])

        def direction(
            target: Array, cone_targets: list[Array]
        ) -> tuple[Array, Array, Array, Array, list, float]:
            """The step with z ds + s dz = z·target, and the rate at which it leaves the interior."""
            h = self.primal + np.bincount(row, sign * target, rows)
            for (cone, inverse, _), aim in zip(scalings, cone_targets, strict=True):
                h[cone] = inverse @ self.primal[cone] + aim
            g = dual + np.bincount(at, D * h[k:], n)
            dx, du = solve(g, h[:k])
            if refine:
                rest = g - linalg.dot(program.P, dx) - delta * dx + linalg.tdot(A, du)
                more_x, more_u = solve(rest, h[:k] - linalg.dot(A, dx) - E[:k] * du)
                dx, du = dx + more_x, du + more_u
            du = np.concatenate((du, D * (h[k:] - dx[at])))
            dz = sign * du[row]
            ds = target - ratio * dz
            rate = -min((ds / s).min(initial=0.0), (dz / z).min(initial=0.0))
            moves = []
            for (cone, inverse, point), aim in zip(scalings, cone_targets, strict=True):
                move_u = du[cone]
                moves.append((aim - move_u, move_u))
                du[cone] = inverse @ move_u
                rate = max(rate, cones.rate_of_exit(point, aim - move_u), cones.rate_of_exit(point, move_u))
            return dx, du, ds, dz, moves, rate

        _, _, ds, dz, moves, rate = direction(-s, [-point for _, _, point in scalings])
        reach = 1 / max(rate, 1.0)
        second = ds * dz
        curve = second.sum() + sum(a @ b for a, b in moves)
        shrink = min(1.0, max(0.0, 1 - reach + reach**2 * curve / (self.gap or 1.0)))
        centre = max(shrink**3, 0.1 * self.cautious) * self.gap / self.pairs
        # After a short predictor, its full second-order term would overshoot.
        trust = reach if reach < 0.1 or self.cautious else 1.0
        aims = []
        for (_, _, point), move in zip(scalings, moves, strict=True):
            aim = -trust * cones.product(*move)
            aim[0] += centre
            aims.append(cones.quotient(aim, point) - point)
        dx, du, ds, dz, moves, rate = direction((centre - trust * second) / z - s, aims)

        length = min(1.0, (0.9 if self.cautious else 0.99) / max(rate, 1e-9))
        if scalings:
            change = linalg.dot(program.A, dx) - self.primal[:k]
            self.slacks = [
                slack + length * change[cone] for cone, slack in zip(program.cones, self.slacks, strict=True)
            ]
        self.x, self.u = self.x + length * dx, self.u + length * du
        self.s, self.z = s + length * ds, z + length * dz
