"""How far a point is from satisfying the optimality conditions."""

from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.numerics.linalg import dot, inner, largest
from pyomo_svm.numerics.program import Point, Program
from pyomo_svm.numerics.sizes import TINY, Sizes

#: No answer with a larger error is returned.
TOLERANCE = 1e-6
#: An error this small ends the search for a better answer.
EXACT = 1e-9
#: A row this near its kink, relative to its terms, is at it.
ROUNDING = 1e-12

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
    k, lo, hi, at, sizes = program.general, program.lo, program.hi, program.at, program.sizes
    x, u = point.x, np.minimum(np.maximum(point.u, lo), hi)
    for cone in program.cones:
        u[cone[0]] = max(u[cone[0]], np.linalg.norm(u[cone[1:]]))
    rho, Px = program.residual(x), dot(program.P, x)
    slope = Px + program.q
    gradient, abs_x, abs_u = np.abs(slope - program.pull(u)), np.abs(x), np.abs(u)

    # A floor on each scale keeps noise around an exact zero from counting as a relative error of 1.
    magnitude = np.maximum(abs_x, sizes.least)
    terms, column_scale = program.absolute_products(magnitude, abs_u[:k])
    curved = dot(sizes.abs_P, abs_x)
    column_scale += curved + sizes.abs_q + np.bincount(at, abs_u[k:], len(x))
    floor = _vanishing(column_scale, program.size, sizes)
    if sizes.spread:
        floor = np.minimum(floor, _vanishing(column_scale, program.reach, sizes))
    column_scale += floor
    # A stiff variable matters at a magnitude far below its size.
    alone = np.maximum(abs_x, np.minimum(magnitude, column_scale * sizes.compliance))
    row_scale = np.concatenate((terms, alone[at])) + sizes.abs_r
    noise = _EPSILON * row_scale
    if np.count_nonzero(magnitude > sizes.ceiling):
        capped = program.absolute_products(np.minimum(magnitude, sizes.ceiling), abs_u[:k])[0]
        row_scale[:k] = capped + sizes.abs_r[:k]

    distance = np.abs(rho)
    at_kink = distance <= kink * row_scale + 16 * noise
    residual = np.where(at_kink, 0.0, rho)
    price = np.where(residual > 0, hi, lo)
    binding = np.isinf(price) | at_kink
    price[binding] = 0.0
    excess = np.abs(price - u)
    error = (distance + noise) / row_scale * (binding & sizes.live)
    for cone in program.cones:
        row_scale[cone] = row_scale[cone].max()
        excess[cone], distance[cone] = 1 / len(cone), abs(u[cone] @ rho[cone])
        error[cone] = max(0.0, np.linalg.norm(rho[cone[1:]]) + rho[cone[0]]) / row_scale[cone]

    total = sizes.by_owner
    gap = total(excess, distance, abs_x, gradient + _EPSILON * curved)
    worth = abs(total(u, program.r, x, Px)) + abs(total(price, residual, x, slope))
    least = 1e-3 * total(abs_u, row_scale, 1e-2 * sizes.least, column_scale)
    worth += np.minimum(least, sizes.least_worth) + TINY
    objective = inner(x, slope - 0.5 * Px) + inner(price, residual)
    errors = largest(error), largest(gradient / column_scale), largest(np.atleast_1d(gap / worth))
    certificate = Certificate(*(e if isfinite(e + objective) else np.inf for e in errors))
    return Checked(Point(x, u), certificate, residual, row_scale, column_scale, objective)


def _vanishing(column_scale: Array, size: Array, sizes: Sizes) -> Array:
    """The scale for a gradient entry whose own terms all vanish: a small share of its neighbours'."""
    if sizes.judges is None:
        return 1e-4 * (largest(column_scale * size) or 1.0) / size
    owner, level = sizes.judges[0], np.zeros(len(sizes.least_worth))
    np.maximum.at(level, owner, column_scale * size)
    level[0] = max(level[0], 1e-3 * level.max()) or 1.0
    return 1e-4 * level[owner] / size + TINY
