"""Choose units in which a program's variables and multipliers are of the order of 1."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pyomo_svm.data import Array
from pyomo_svm.numerics.certificate import Checked
from pyomo_svm.numerics.program import Program


def sized(program: Program, whole: Array) -> Program:
    """Estimate the size of the user's own variables, from their bounds and the rows that they share.

    The `whole` (integer) ones keep the size 1.
    """
    unknown = program.owner == 0
    unknown[whole] = False
    if not unknown.any():
        return program
    k = program.general
    bounds = np.abs(program.bounds())
    reach = np.where(unknown, np.where(np.isfinite(bounds), bounds, 0.0).max(axis=0), program.reach)
    rows = np.flatnonzero(program.row_owner[:k] == 0)
    A = abs(sp.csr_array(program.A[rows]))
    A.eliminate_zeros()
    size = np.where(unknown, 0.0, program.size)
    for _ in range(3):
        # The least value at which a variable would weigh as much as the rest of one of its rows.
        known = np.abs(program.r[rows]) + A @ size
        entries = sp.coo_array(A[known > 0])
        least = np.full(len(size), np.inf)
        np.minimum.at(least, entries.col, known[known > 0][entries.row] / entries.data)
        size = np.where((size == 0) & (least < np.inf), least, size)
    size = np.where(size > 0, size, 1.0)
    size = np.where(unknown & (reach > 0), np.minimum(size, reach), size)
    return replace(program, size=size, reach=np.where(unknown, size, reach))


def choose(program: Program, near: Checked | None, level: float = 0.5) -> tuple[Array, float]:
    """Return a unit for each variable and one for the objective, for `Program.rescaled`.

    They are read off an approximate answer if there is one. Otherwise `level` places the objective's unit
    between the smooth part's scale (0) and the penalties' (1): the optimum is near the first if the rows
    can all be met, and near the second if they cannot.
    """
    if near is None:
        columns = program.reach
        unit = _guess_unit(program, level)
    else:
        x, u = near.point
        growth = np.ones(program.owner.max(initial=0) + 1)
        np.maximum.at(growth, program.owner, np.abs(x) / program.size)
        columns = np.maximum(np.minimum(growth[program.owner] * program.size, program.reach), np.abs(x))
        columns = np.maximum(columns, program.size)
        work = np.abs(u) * near.row_scale
        work = work[: program.general] if work[: program.general].any() else work
        unit = float((work * work).sum() / work.sum()) if work.any() else _guess_unit(program, level)
        if not 1e-200 < unit < 1e200:
            return choose(program, None, level)
    # A stiff variable is small at the optimum, whatever its rows would allow.
    return columns / np.sqrt(1 + program.curvature * columns**2 / (30 * unit)), unit


def _guess_unit(program: Program, level: float) -> float:
    k, reach = program.general, program.reach
    smooth = program.curvature * reach**2 + np.abs(program.q) * reach
    smooth = smooth[smooth > 0]
    width = program.hi[:k] - program.lo[:k]
    penalised = np.flatnonzero((width > 0) & (width < np.inf))
    scale = float(np.exp(np.log(smooth).mean())) if len(smooth) else None
    if not len(penalised):
        return scale or 1.0
    typical = penalised[:: 1 + len(penalised) // 16]
    length = np.sqrt((program.A[typical] ** 2) @ reach**2)
    penalty = float((width[typical] * length).mean()) or 1.0
    return penalty if scale is None or scale > penalty else scale ** (1 - level) * penalty**level
