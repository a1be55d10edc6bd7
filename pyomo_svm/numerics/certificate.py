"""How far a point is from satisfying the optimality conditions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.numerics.linalg import absolute_products, dot
from pyomo_svm.numerics.program import Point, Program

#: No answer with a larger error is returned.
TOLERANCE = 1e-6
#: An error this small ends the search for a better answer.
EXACT = 1e-9
#: A row this near its kink, relative to its terms, is at it.
ROUNDING = 1e-12

_TINY = 1e-300


@dataclass(frozen=True)
class Certificate:
    """Relative residuals of the optimality conditions, recomputed from the data and the model.

    They cover the whole model, so the duals of the user's rows are part of them. None depends on the
    units of a feature, a row or the objective.

    Attributes
    ----------
    feasibility
        The worst violation of a row, over the size of that row's terms.
    stationarity
        The worst entry of the Lagrangian's gradient, over the size of that entry's terms. Multipliers are
        first cut back to their valid range, so a wrong sign counts here.
    gap
        The duality gap (complementary slackness included), over the size of the objective. It is the worst
        of the whole model's and each block's own.
    """

    feasibility: float
    stationarity: float
    gap: float

    @property
    def error(self) -> float:
        """The largest of the three."""
        return max(self.feasibility, self.stationarity, self.gap)

    def __str__(self) -> str:
        return f"feasibility {self.feasibility:.1e}, stationarity {self.stationarity:.1e}, gap {self.gap:.1e}"


class Checked(NamedTuple):
    """A point with its certificate, and what was measured on the way."""

    point: Point
    certificate: Certificate
    #: ρ, with exact zeros for the rows at their kinks
    residual: Array
    #: the size of the terms in each row, and in each entry of the gradient
    row_scale: Array
    column_scale: Array
    objective: float

    @property
    def error(self) -> float:
        return self.certificate.error


def check(program: Program, point: Point, kink: float = ROUNDING) -> Checked:
    """Certify a point. A row within `kink` of its kink pays no penalty, and counts as violated instead."""
    k, lo, hi, size = program.general, program.lo, program.hi, program.size
    x, u = point.x, np.minimum(np.maximum(point.u, lo), hi)
    for cone in program.cones:
        u[cone[0]] = max(u[cone[0]], np.linalg.norm(u[cone[1:]]))
    rho, Px = program.residual(x), dot(program.P, x)
    gradient = np.abs(Px + program.q - program.pull(u))
    abs_x, abs_u, abs_r, abs_q = np.abs(x), np.abs(u), np.abs(program.r), np.abs(program.q)

    # A floor on each scale keeps noise around an exact zero from counting as a relative error of 1.
    magnitude = np.maximum(abs_x, 0.1 * size)
    terms, column_scale = absolute_products(program.A, magnitude, abs_u[:k])
    row_scale = np.concatenate((terms, magnitude[program.at])) + abs_r + _TINY
    column_scale += dot(abs(program.P), abs_x) + abs_q + np.bincount(program.at, abs_u[k:], len(x))
    owners = int(max(program.owner.max(initial=0), program.row_owner.max(initial=0))) + 1
    level = np.zeros(owners)
    np.maximum.at(level, program.owner, column_scale * size)
    level[0] = max(level[0], 1e-3 * level.max()) or 1.0
    column_scale += 1e-4 * level[program.owner] / size + _TINY

    error = np.abs(rho) / row_scale
    at_kink = error <= kink
    residual = np.where(at_kink, 0.0, rho)
    price = np.where(residual > 0, hi, lo)
    hard = np.isinf(price)
    price[hard] = 0.0
    slackness = np.abs(np.where(hard | at_kink, u, price - u) * rho)
    error[~(hard | at_kink)] = 0.0
    for cone in program.cones:
        row_scale[cone] = row_scale[cone].max()
        slackness[cone] = abs(u[cone] @ rho[cone]) / len(cone)
        error[cone] = max(0.0, np.linalg.norm(rho[cone[1:]]) + rho[cone[0]]) / row_scale[cone]

    gap = np.bincount(program.row_owner, slackness, owners) + np.bincount(
        program.owner, abs_x * gradient, owners
    )
    worth = np.bincount(program.row_owner, abs_u * (abs_r + 1e-4 * row_scale), owners) + _TINY
    worth += np.bincount(program.owner, abs_x * (np.abs(Px) + abs_q) + 1e-6 * size * column_scale, owners)
    gap[0], worth[0] = gap.sum(), worth.sum()
    errors = error.max(initial=0.0), (gradient / column_scale).max(initial=0.0), (gap / worth).max()
    certificate = Certificate(*(float(e) if e == e else np.inf for e in errors))
    objective = float((x * (0.5 * Px + program.q)).sum() + (price * residual).sum())
    if not np.isfinite(objective):
        certificate = Certificate(np.inf, np.inf, np.inf)
    return Checked(Point(x, u), certificate, residual, row_scale, column_scale, objective)
