"""Prove that a program has no optimum. A solver's own word for it is not taken."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyomo_svm.data import Array
from pyomo_svm.numerics import linalg
from pyomo_svm.numerics.certificate import Checked
from pyomo_svm.numerics.program import Program


class Conflict(Exception):
    """The hard rows cannot all hold. `rows` cannot hold together, the most involved first."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows


class Ray(Exception):
    """The objective falls without end as the variables `columns` move."""

    def __init__(self, columns: Array) -> None:
        self.columns = columns


def prove_unsolvable(program: Program, solve: Callable[[Program], Checked | None]) -> None:
    """Raise `Conflict` or `Ray` if a certified optimum of an auxiliary linear program shows one."""
    n = len(program.q)
    flat = replace(program, P=linalg.zeros(n)).rescaled(program.reach, 1.0)[0]
    below, above = np.isinf(flat.hi) & flat.linear, np.isinf(flat.lo) & flat.linear

    if (below & (flat.r > 0)).any() or (above & (flat.r < 0)).any() or flat.r[~flat.linear].any():
        # Each hard row may be violated at a price. A positive optimum's multipliers are a Farkas proof.
        lo, hi = np.where(flat.linear, -1.0 * above, -np.inf), np.where(flat.linear, 1.0 * below, np.inf)
        found = solve(replace(flat, q=np.zeros(n), lo=lo, hi=hi))
        if found is None:
            return
        u = np.abs(found.point.u) * flat.linear
        if found.objective > 1e-8 * (u * found.row_scale).max(initial=0.0):
            raise Conflict(np.argsort(-u, kind="stable")[: np.count_nonzero(u > 1e-7 * u.max())])

    if program.q.any():
        # The steepest descent over a box of directions that have no curvature and keep every hard row.
        limit = np.where(program.curvature > 0, 0.0, 1.0)
        unit = np.abs(flat.q).max()
        far = replace(flat, q=flat.q / unit, r=np.zeros(len(flat.r)), lo=flat.lo / unit, hi=flat.hi / unit)
        straight, curved = np.flatnonzero(limit), np.flatnonzero(limit == 0)
        for at, r, low, high in (
            (straight, -1, 0, np.inf),
            (straight, 1, -np.inf, 0),
            (curved, 0, -np.inf, np.inf),
        ):
            far = far.with_rows_added(at, *(np.full(len(at), float(value)) for value in (r, low, high)))
        found = solve(far)
        if found is not None and found.objective < -1e-9:
            raise Ray(np.flatnonzero(np.abs(found.point.x) > 1e-7))
