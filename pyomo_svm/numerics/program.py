"""The one problem shape that every model is brought to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.numerics.linalg import Matrix, dot, row_norms, scaled, submatrix, tdot, zeros


class Point(NamedTuple):
    """The variables x, and one multiplier u for each row."""

    x: Array
    u: Array


@dataclass(frozen=True, eq=False)
class Program:
    """min ½x'Px + q'x + Σⱼ max { uⱼρⱼ : loⱼ ≤ uⱼ ≤ hiⱼ }, where ρⱼ = rⱼ − aⱼ'x.

    The interval of a row's multiplier says what the row is:

    ==========  ==============================
    [0, μ]      a hinge loss, μ max(0, r − a'x)
    [−λ, λ]     an absolute value, λ|r − a'x|
    [0, ∞)      a'x ≥ r
    (−∞, 0]     a'x ≤ r
    (−∞, ∞)     a'x = r
    [0, 0]      nothing: the row is switched off
    ==========  ==============================

    So slack variables never appear, and uⱼ is the derivative of the optimum in rⱼ. A row is "at its kink"
    where ρⱼ = 0.

    Attributes
    ----------
    A, at
        The general rows come first, and `A` holds them. Each later row reads the one variable `x[at]`.
    cones
        Each lists general rows whose values a'x − r, and whose multipliers, lie in a second-order cone:
        the first is at least the norm of the rest. Their `lo` and `hi` are infinite.
    size, reach
        For each variable, the least and the greatest magnitude that it can be expected to matter at.
        Scaling and relative errors rest on these.
    owner, row_owner
        The block that each variable and row belongs to, or 0 for the user's own. Each owner's errors are
        measured against its own scale, so that a large term elsewhere cannot hide them.
    crowd
        For each general row, a label shared by many like rows (the samples of one class), or −1.
        Working sets draw on crowds.
    """

    P: Matrix
    q: Array
    A: Matrix
    at: Array
    r: Array
    lo: Array
    hi: Array
    cones: tuple[Array, ...]
    size: Array
    reach: Array
    owner: Array
    row_owner: Array
    crowd: Array

    @classmethod
    def plain(cls, q: Array, A: Matrix, at: Array, r: Array, lo: Array, hi: Array) -> "Program":
        """A linear program whose variables are all of the order of 1."""
        n, owners = len(q), np.ones(len(q), int)
        size, crowd = np.ones(n), np.full(A.shape[0], -1)
        return cls(zeros(n), q, A, at, r, lo, hi, (), size, size, owners, np.ones(len(r), int), crowd)

    @property
    def general(self) -> int:
        """The number of general rows."""
        return self.A.shape[0]

    @cached_property
    def curvature(self) -> Array:
        return np.array(self.P.diagonal())

    @cached_property
    def abs_P(self) -> Matrix:
        return abs(self.P)

    @cached_property
    def ceiling(self) -> Array:
        """The magnitude past which a block's variable is large only by cancellation."""
        return np.where(self.owner > 0, 100 * self.reach, np.inf)

    @cached_property
    def least_worth(self) -> Array:
        """By owner, an objective value that is as good as zero. The first entry is for the whole."""
        worth = (np.abs(self.q) + self.curvature * self.size) * self.size
        least = np.full(max(self.owner.max(initial=0), self.row_owner.max(initial=0)) + 1, np.inf)
        np.minimum.at(least, self.owner[worth > 0], 1e-2 * worth[worth > 0])
        least[0] = least.min()
        return least

    @cached_property
    def judges(self) -> tuple[Array, Array]:
        """`owner` and `row_owner`, with 0 for a block that has no cost of its own to measure errors by."""
        own = np.arange(len(self.least_worth)) * np.isfinite(self.least_worth)
        return (self.owner, self.row_owner) if own[1:].all() else (own[self.owner], own[self.row_owner])

    @cached_property
    def linear(self) -> Array:
        """Which rows are in no cone."""
        mask = np.ones(len(self.r), bool)
        for cone in self.cones:
            mask[cone] = False
        return mask

    def same_as(self, other: "Program") -> bool:
        """Whether the two are plainly one problem: they share their matrices, and their vectors are equal."""
        vectors = (
            np.array_equal(getattr(self, name), getattr(other, name)) for name in ("q", "at", "r", "lo", "hi")
        )
        return (
            self.P is other.P and self.A is other.A and len(self.cones) == len(other.cones) and all(vectors)
        )

    def residual(self, x: Array) -> Array:
        """ρ = r − Ax over all rows."""
        return self.r - (np.concatenate((dot(self.A, x), x[self.at])) if len(self.at) else dot(self.A, x))

    def pull(self, u: Array) -> Array:
        """A'u over all rows."""
        k = self.general
        return (
            tdot(self.A, u[:k]) + np.bincount(self.at, u[k:], len(self.q))
            if len(self.at)
            else tdot(self.A, u)
        )

    def gradient(self, point: Point) -> Array:
        """Px + q − A'u, which is zero at an optimum."""
        return dot(self.P, point.x) + self.q - self.pull(point.u)

    def bounds(self) -> tuple[Array, Array]:
        """The bounds that the hard one-variable rows put on x."""
        k = self.general
        lower, upper = np.full(len(self.q), -np.inf), np.full(len(self.q), np.inf)
        below, above = self.hi[k:] == np.inf, self.lo[k:] == -np.inf
        np.maximum.at(lower, self.at[below], self.r[k:][below])
        np.minimum.at(upper, self.at[above], self.r[k:][above])
        return lower, upper

    def balanced(self, point: Point, rows: Array) -> Point:
        """Let the given one-variable rows take up their variables' gradient, as far as their intervals allow."""
        u, gradient = point.u.copy(), self.gradient(point)
        while len(rows):
            columns, first = np.unique(self.at[rows - self.general], return_index=True)
            j = rows[first]
            taken = np.clip(u[j] + gradient[columns], self.lo[j], self.hi[j])
            gradient[columns] -= taken - u[j]
            u[j] = taken
            rows = np.delete(rows, first)
        return Point(point.x, u)

    def with_rows(self, rows: Array) -> "Program":
        """Keep only the given rows (sorted positions, with every cone whole)."""
        k = int(np.searchsorted(rows, self.general))
        return replace(
            self,
            A=submatrix(self.A, rows[:k], None),
            at=self.at[rows[k:] - self.general],
            r=self.r[rows],
            lo=self.lo[rows],
            hi=self.hi[rows],
            cones=tuple(np.searchsorted(rows, cone) for cone in self.cones),
            row_owner=self.row_owner[rows],
            crowd=self.crowd[rows[:k]],
        )

    def with_columns(self, columns: Array, x: Array) -> "Program":
        """Keep only the given variables. The others, which no one-variable row may read, stay at `x`."""
        rest = x.copy()
        rest[columns] = 0.0
        moved = rest.any()
        return replace(
            self,
            P=submatrix(self.P, columns, columns),
            q=(self.q + dot(self.P, rest) if moved else self.q)[columns],
            A=submatrix(self.A, None, columns),
            at=np.searchsorted(columns, self.at),
            r=self.residual(rest) if moved else self.r,
            size=self.size[columns],
            reach=self.reach[columns],
            owner=self.owner[columns],
        )

    def with_rows_added(self, at: Array, r: Array, lo: Array, hi: Array) -> "Program":
        """Append one-variable rows."""
        return replace(
            self,
            at=np.append(self.at, at),
            r=np.append(self.r, r),
            lo=np.append(self.lo, lo),
            hi=np.append(self.hi, hi),
            row_owner=np.append(self.row_owner, self.owner[at]),
        )

    def rescaled(self, columns: Array, unit: float) -> tuple["Program", Array]:
        """Write x = columns·x̂, give each row unit length and divide the objective by `unit`.

        Also returns the factors that turn the new multipliers into the old.
        """
        A = scaled(self.A, None, columns)
        length = row_norms(A)
        for cone in self.cones:
            length[cone] = max(length[cone].max(), np.abs(self.r[cone]).max())
        length[length == 0] = 1.0
        A = scaled(A, 1 / length, None)
        length = np.concatenate((length, columns[self.at]))
        back = unit / length
        program = replace(
            self,
            P=scaled(self.P, columns / unit, columns),
            q=self.q * columns / unit,
            A=A,
            r=self.r / length,
            lo=self.lo / back,
            hi=self.hi / back,
            size=self.size / columns,
            reach=self.reach / columns,
        )
        return program, back
