"""The parameter values at which a model's optimum changes its kind."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr

from pyomo_svm.blocks.linear import read_classes
from pyomo_svm.data import Array, number, read_samples
from pyomo_svm.errors import InfeasibleError
from pyomo_svm.formulations import limits
from pyomo_svm.formulations.classes import Classes
from pyomo_svm.formulations.form import INF
from pyomo_svm.formulations.quadratic import Surface, lift
from pyomo_svm.numerics import linalg
from pyomo_svm.numerics.certificate import EXACT, Checked
from pyomo_svm.numerics.driver import optimise
from pyomo_svm.numerics.linalg import Matrix
from pyomo_svm.numerics.program import Program


def lambda_max(
    X: Any,
    y: Any,
    mu: float | None = None,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
) -> float:
    """The least λ at which W = 0 is optimal: the exact threshold of Theorem 4.6 and Corollary 4.6.1.

        λ_max = ‖Σ αᵢ yᵢ s(xᵢ − x̄)‖∞

    This is the paper's (17) about the mean x̄. α is 2m times the multipliers of `SSVM` with the cost μ/(2m),
    which is the model that remains at W = 0. Where α is not unique, the least value over all of them is taken.

    Parameters
    ----------
    X, y, positive, sample_weight, class_weight
        As for `L1SQSSVM`. The weights' total takes the place of m.
    mu
        μ, or None for the hard margin of `L1QSSVM`.

    Raises
    ------
    InfeasibleError
        If `mu` is None and no hyperplane separates the classes, so that no λ gives W = 0.

    Examples
    --------
    >>> import pyomo_svm as svm
    >>> round(svm.lambda_max([[-2], [0], [2]], [1, 0, 1], mu=100), 6)
    200.0
    """
    samples = read_samples(X, y, positive, sample_weight, class_weight, quadratic=True)
    total, plane = samples.weight.sum(), Surface(samples, curved=False)
    form = plane.form(mu=None if mu is None else number("mu", mu) / (2 * total))
    try:
        found = form.optimise()
    except InfeasibleError:
        raise InfeasibleError(
            "No hyperplane separates the classes, so with a hard margin no lam gives W = 0. "
            "Give mu for the soft-margin model's threshold."
        ) from None
    _, scale, Z = plane.frame
    centred, (j, k) = (Z - samples.weight @ Z / total) * scale, np.triu_indices(len(scale))
    outer = linalg.matmul(centred.T * (found.point.u * samples.y), centred)
    beta = outer[j, k] * np.where(j == k, 0.5, 1.0)
    rows = _on_the_margin(form.program, found)
    kept = _span(plane.margins[rows])
    if len(kept) == len(rows):
        return float(2 * total * np.abs(beta).max())
    rates = lift(centred[rows], samples.y[rows])[:, : len(beta)].T
    return float(2 * total * _least_peak(found.point.u[rows], form.program.hi[rows], kept, beta, rates))


def mu_min(
    X: Any,
    y: Any,
    lam: float,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
) -> float:
    """The least μ at which ξ = 0 is optimal: the exact threshold of Theorem 4.5.

        μ_min = maxᵢ αᵢ/vᵢ

    α holds the multipliers of `L1QSSVM`, and v the weights. Where α is not unique, the least value over all of
    them is taken. Above it, `L1SQSSVM` has the hard margin's optimum.

    Parameters
    ----------
    X, y, lam, positive, sample_weight, class_weight
        As for `L1SQSSVM`.

    Raises
    ------
    InfeasibleError
        If no quadratic surface separates the classes, so that no μ gives ξ = 0.

    Examples
    --------
    >>> import pyomo_svm as svm
    >>> round(svm.mu_min([[-2], [0], [2]], [1, 0, 1], lam=1), 6)
    8.5
    """
    samples = read_samples(X, y, positive, sample_weight, class_weight, quadratic=True)
    form = Surface(samples).form(lam=number("lam", lam, zero=True))
    try:
        found = form.optimise()
    except InfeasibleError:
        raise InfeasibleError(
            "No quadratic surface separates the classes, so no mu makes every slack zero."
        ) from None
    program, u = form.program, found.point.u
    rows = _on_the_margin(program, found)
    A, alpha, weight = linalg.dense(program.A[rows]), u[rows], samples.weight[rows]
    # Where an entry of W is zero, its subgradient takes up a change in α, as far as ±λ.
    zeros = program.general + np.flatnonzero(_at_kink(program, found)[program.general :])
    columns = program.at[zeros - program.general]
    kept = _span(np.delete(A, columns, axis=1))
    if len(kept) == len(rows):
        return float((alpha / weight).max())
    rates = sp.diags_array(1 / weight, format="csr")
    limited = -A[:, columns].T, program.lo[zeros] - u[zeros], program.hi[zeros] - u[zeros]
    return _least_peak(alpha, program.hi[rows], kept, alpha / weight, rates, limited)


def max_eta(
    X: Any = None,
    y: Any = None,
    *,
    means: Any = None,
    covariances: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
) -> float:
    """The η at which the two classes' ellipsoids meet. The cone models give a classifier only below it.

        η_max = κ²/(1 + κ²),  where 1/κ = min ‖S₁'w‖ + ‖S₂'w‖ s.t. w'(μ₁ − μ₂) = 1

    It is 0 if the two means are equal. The keywords are those of `SOCPSVM`: samples, or class moments.

    Examples
    --------
    >>> import pyomo_svm as svm
    >>> round(svm.max_eta(means={"a": [0], "b": [6]}, covariances={"a": [[1]], "b": [[1]]}), 6)
    0.9
    """
    return limits.max_eta(read_classes(X, y, positive, sample_weight, means, covariances))


def min_nu(X: Any, y: Any, *, positive: Any = None, sample_weight: Any = None) -> float:
    """The ν at which the two classes' reduced hulls part. `LPSVM` gives a classifier only above it.

    It is 0 if a hyperplane separates the classes, and 1 if the two means are equal. The keywords are those of
    `LPSVM`, in which class weights cancel.

    Examples
    --------
    >>> import pyomo_svm as svm
    >>> round(svm.min_nu([[0], [2], [1], [3]], [0, 0, 1, 1]), 6)
    0.666667
    """
    return limits.min_nu(Classes.of(read_samples(X, y, positive, sample_weight)))


def _at_kink(program: Program, found: Checked) -> Array:
    """Which rows' multipliers may differ from one dual optimum to another."""
    u, lo, hi = found.point.u, program.lo, program.hi
    return (lo < hi) & ((np.abs(found.residual) <= EXACT * found.row_scale) | ((lo < u) & (u < hi)))


def _on_the_margin(program: Program, found: Checked) -> Array:
    return np.flatnonzero(_at_kink(program, found)[: program.general])


def _span(A: Array) -> Array:
    """Orthonormal rows that span the columns of A. A change δ in α keeps A'α if they are orthogonal to it."""
    if not A.size:
        return np.zeros((0, len(A)))
    length = np.linalg.norm(A, axis=0)
    Q, R, _ = qr(A / np.where(length > 0, length, 1.0), mode="economic", pivoting=True, check_finite=False)
    return np.ascontiguousarray(Q[:, np.abs(R.diagonal()) > 1e-11].T)


def _least_peak(
    alpha: Array,
    most: Array,
    kept: Array,
    values: Array,
    rates: Matrix,
    limited: tuple[Array, Array, Array] | None = None,
) -> float:
    """Minimise ‖values + rates·δ‖∞ over the changes δ that leave α optimal.

    Those have 0 ≤ α + δ ≤ most and kept·δ = 0, and for `limited` = (B, low, high) also low ≤ Bδ ≤ high.
    """
    n, peak = len(alpha), np.abs(values).max()
    B, low, high = limited or (np.zeros((0, n)), np.zeros(0), np.zeros(0))
    step = float(alpha.max() or most.min())
    if not peak:
        return 0.0
    # The variables are δ/step and the bound t/peak.
    swing = (np.abs(values) + abs(rates) @ np.full(n, step)) / peak
    moved, t = sp.csr_array(rates * (step / peak)), np.ones((len(values), 1))
    A = sp.block_array([[kept, None], [-moved, t], [moved, t], [B, None], [-B, None]], format="csr")
    capped = np.flatnonzero(most < INF)
    sides = np.zeros(len(kept)), values / peak, -values / peak, low / step, -high / step
    r = np.concatenate((*sides, -alpha / step, (most - alpha)[capped] / step))
    lo, hi = np.zeros(len(r)), np.full(len(r), INF)
    lo[: len(kept)] = lo[A.shape[0] + n :] = -INF
    hi[A.shape[0] + n :] = 0.0
    q = np.append(np.zeros(n), 1.0)
    program = Program.plain(q, linalg.tidy(A), np.append(np.arange(n), capped), r, lo, hi)
    # Where the large features' terms can be cancelled, the peak is that of the small ones.
    size = np.append(np.ones(n), min(swing[swing > 0].min(), 1.0))
    least = optimise(replace(program, size=size)).objective
    return float(peak * least) if least > EXACT * size[-1] else 0.0
