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
_EPSILON = 1e-16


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
    """Certify a point. A row within `kink` of its kink pays no penalty, and counts as violated instead.

    A runaway point must not pass by making the scales huge. So large terms that cancel count as the rounding
    error that they cause, and never as size.
    """
    k, lo, hi, size, (owner, row_owner) = (
        program.general,
        program.lo,
        program.hi,
        program.size,
        program.judges,
    )
    x, u = point.x, np.minimum(np.maximum(point.u, lo), hi)
    for cone in program.cones:
        u[cone[0]] = max(u[cone[0]], np.linalg.norm(u[cone[1:]]))
    rho, Px = program.residual(x), dot(program.P, x)
    gradient = np.abs(Px + program.q - program.pull(u))
    abs_x, abs_u, abs_r = np.abs(x), np.abs(u), np.abs(program.r)

    # A floor on each scale keeps noise around an exact zero from counting as a relative error of 1.
    magnitude = np.maximum(abs_x, 0.1 * size)
    terms, column_scale = absolute_products(program.A, magnitude, abs_u[:k])
    curved = dot(program.abs_P, abs_x)
    column_scale += curved + np.abs(program.q) + np.bincount(program.at, abs_u[k:], len(x))
    owners = len(program.least_worth)
    floor = _vanishing(column_scale, size, owner, owners)
    if program.reach is not size:
        floor = np.minimum(floor, _vanishing(column_scale, program.reach, owner, owners))
    column_scale += floor

    # A stiff variable matters at a magnitude far below its size.
    alone = np.maximum(abs_x, np.minimum(magnitude, column_scale / (program.curvature + 1e-200)))
    row_scale = np.concatenate((terms, alone[program.at])) + abs_r + _TINY
    noise = _EPSILON * row_scale
    if (magnitude > program.ceiling).any():
        terms = absolute_products(program.A, np.minimum(magnitude, program.ceiling), abs_u[:k])[0]
        row_scale[:k] = terms + abs_r[:k] + _TINY
    distance = np.abs(rho)
    at_kink = distance <= kink * row_scale + 16 * noise
    residual = np.where(at_kink, 0.0, rho)
    price = np.where(residual > 0, hi, lo)
    binding = np.isinf(price) | at_kink
    price[binding] = 0.0
    slackness = np.abs(price - u) * distance
    error = (distance + noise) / row_scale * (binding & (lo < hi))
    for cone in program.cones:
        row_scale[cone] = row_scale[cone].max()
        slackness[cone] = abs(u[cone] @ rho[cone]) / len(cone)
        error[cone] = max(0.0, np.linalg.norm(rho[cone[1:]]) + rho[cone[0]]) / row_scale[cone]

    def by_owner(of_rows: Array, of_columns: Array) -> Array:
        total = np.bincount(row_owner, of_rows, owners) + np.bincount(owner, of_columns, owners)
        total[0] = total.sum()  # the user's part is judged with the whole
        return total

    gap = by_owner(slackness, abs_x * (gradient + _EPSILON * curved))
    worth = np.abs(by_owner(u * program.r, x * Px)) + np.abs(by_owner(price * residual, x * (Px + program.q)))
    floor = by_owner(1e-3 * abs_u * row_scale, 1e-6 * size * column_scale)
    worth += np.minimum(floor, program.least_worth) + _TINY
    objective = float((x * (0.5 * Px + program.q)).sum() + (price * residual).sum())
    errors = error.max(initial=0.0), (gradient / column_scale).max(initial=0.0), (gap / worth).max()
    certificate = Certificate(*(float(e) if np.isfinite(e + objective) else np.inf for e in errors))
    return Checked(Point(x, u), certificate, residual, row_scale, column_scale, objective)


def _vanishing(column_scale: Array, size: Array, owner: Array, owners: int) -> Array:
    """The scale for a gradient entry whose own terms all vanish: a small share of its neighbours'."""
    level = np.zeros(owners)
    np.maximum.at(level, owner, column_scale * size)
    level[0] = max(level[0], 1e-3 * level.max()) or 1.0
    return 1e-4 * level[owner] / size + _TINY
