"""The linear system behind each interior-point step and each finishing step.

    (P + diag δ) dx − A' du = g
            A dx + diag(E) du = h,    with E ≥ 0, and E = 0 for an equality.

Three eliminations suit three shapes. Each regularises a little, so a singular system still gets a solution
near zero, and callers refine where they need every digit.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from pyomo_svm.data import Array
from pyomo_svm.numerics import linalg
from pyomo_svm.numerics.linalg import Matrix, dot, tdot

Solve = Callable[[Array, Array], tuple[Array, Array]]

#: A sparse system with more rows and more columns than this is not made dense.
_DENSE_LIMIT = 4000


class Newton:
    """Factorises a run of systems that share P, and remembers what the earlier ones needed.

    With `exact`, solves aim at full accuracy, and δ only steadies the factorisation: refining removes it.
    """

    def __init__(self, P: Matrix, exact: bool = False) -> None:
        self.P = P
        self.exact = exact
        self.curvature = np.array(P.diagonal())
        self.diagonal = (np.count_nonzero(P) if linalg.is_dense(P) else P.nnz) <= np.count_nonzero(
            self.curvature
        )
        self.iterate = True
        self.ridge = 2e-15
        self._dense: Array | None = None
        self._pairs: tuple[Matrix, Callable[[Array], Array]] | None = None

    def factor(self, delta: Array, A: Matrix, E: Array, refine: bool = False) -> Solve:
        """Factorise. With `refine`, each solve is repeated on its own residual while that keeps shrinking."""
        solve = self._factor(delta, A, E)
        if not refine:
            return solve

        def refined(g: Array, h: Array) -> tuple[Array, Array]:
            dx, du = solve(g, h)
            previous = np.inf
            for _ in range(10 if self.exact else 1):
                rest_g, rest_h = (
                    g - dot(self.P, dx) - (not self.exact) * delta * dx + tdot(A, du),
                    h - dot(A, dx) - E * du,
                )
                rest = blas.dasum(np.concatenate((rest_g, rest_h)))
                if not 1e-16 * self.exact * len(g) < rest < 0.5 * previous:
                    break
                more_x, more_u = solve(rest_g, rest_h)
                dx, du, previous = dx + more_x, du + more_u, rest
            return dx, du

        return refined

    def _factor(self, delta: Array, A: Matrix, E: Array) -> Solve:
        rows, columns = A.shape
        if not linalg.is_dense(A) and columns > 300:
            # SuperLU is no match for LAPACK on dense blocks, until those are too large to hold.
            per_line = (A.nnz + self.P.size * (not linalg.is_dense(self.P))) / (rows + columns)
            if per_line < columns / 50 or min(rows, columns) > _DENSE_LIMIT:
                return _by_sparse_lu(self.P, delta, A, E)
        few_rows = 0 < 2.5 * rows < columns
        if few_rows and self.diagonal and columns > 60:
            return _by_rows(self.curvature + delta, linalg.dense(A), E)
        if few_rows and self.iterate and columns > 700:
            return self._by_conjugate_gradients(delta, linalg.dense(A), E)
        return self._by_columns(delta, A, E)

    def _by_columns(self, delta: Array, A: Matrix, E: Array) -> Solve:
        """Eliminate du: one `syrk` and one Cholesky factorisation of the size of x."""
        if self._dense is None:
            self._dense = linalg.dense(self.P)
        equal = (E == 0).nonzero()[0]
        D = 1 / E
        if len(equal):
            D[equal] = 0.0
        H = self._dense.copy().T
        if len(equal) < len(E):
            H = self._add_gram(H, A, D)
        diagonal = H.T.reshape(-1)[:: len(H) + 1]
        diagonal += delta
        if len(equal):
            # Adding the equalities to H makes it definite, and changes nothing once they hold.
            B = linalg.dense(linalg.submatrix(A, equal, None))
            D[equal] = 1.0 if self.exact else np.sort(diagonal)[len(diagonal) // 4] or 1.0
            H = linalg.add_gram(H, B, np.sqrt(D[equal]))
        L, self.ridge = _cholesky(H, self.ridge)
        if len(equal):
            V = blas.dtrsm(1.0, L, B.T, lower=1)
            S, _ = _cholesky(blas.dsyrk(1.0, V, trans=1, lower=1), 1e-14)

        def solve(g: Array, h: Array) -> tuple[Array, Array]:
            y = blas.dtrsv(L, g + tdot(A, D * h), 1, 0, 1)  # L⁻¹ times the right side
            if len(equal):
                extra = lapack.dpotrs(S, h[equal] - dot(V.T, y), 1)[0]
                y += tdot(V.T, extra)
            dx = blas.dtrsv(L, y, 1, 0, 1, 1)  # and L'⁻¹ times that
            du = D * (h - dot(A, dx))
            if len(equal):
                du[equal] += extra
            return dx, du

        return solve

    def _add_gram(self, H: Array, A: Matrix, D: Array) -> Array:
        """Add A'DA. For a sparse A that is one fixed linear map of D, which is worth keeping."""
        if linalg.is_dense(A) or (np.diff(A.indptr).astype(float) ** 2).sum() > 4e7:
            return linalg.add_gram(H, A, np.sqrt(D))
        if self._pairs is None or self._pairs[0] is not A:
            self._pairs = A, linalg.gram_map(A)
        H.T.reshape(-1)[:] += self._pairs[1](D)
        return H

    def _by_conjugate_gradients(self, delta: Array, A: Array, E: Array) -> Solve:
        """For wide problems: precondition with the same system, P cut down to its diagonal.

        Every iterate satisfies the second equation, so a large 1/E costs no accuracy. Where this would
        take longer than a factorisation, the factorisation takes over for good.
        """
        M = self.curvature + delta
        precondition = _by_rows(M, A, E)
        rows, columns = A.shape
        nonzeros = self.P.size
        steps = int(columns**2 * (columns / 3 + rows) / (40 * (nonzeros + rows * columns) + 5e6))
        fallback: list[Solve] = []

        def solve(g: Array, h: Array) -> tuple[Array, Array]:
            if self.iterate:
                dx, du = precondition(g, h)
                rest = self.curvature * dx - dot(self.P, dx)
                enough = (1e-14 if self.exact else 1e-3) * (M * dx * dx).sum()
                zero, previous = np.zeros(rows), np.inf
                way_x, way_u, way_pull = np.zeros(columns), zero, np.zeros(columns)
                for _ in range(max(steps, 12)):
                    z, zu = precondition(rest, zero)
                    product = float(rest @ z)
                    if product <= enough:
                        return dx + z, du + zu
                    beta, previous = product / previous, product
                    way_x, way_u = z + beta * way_x, zu + beta * way_u
                    way_pull = M * z - rest + beta * way_pull
                    image = dot(self.P, way_x) + delta * way_x - way_pull
                    step = product / float(way_x @ image)
                    dx, du, rest = dx + step * way_x, du + step * way_u, rest - step * image
                self.iterate = False
            if not fallback:
                fallback.append(self._by_columns(delta, A, E))
            return fallback[0](g, h)

        return solve


def _cholesky(H: Array, ridge: float) -> tuple[Array, float]:
    """Factorise the lower triangle, with the least relative ridge from `ridge` up that succeeds."""
    view = H.T.reshape(-1)[:: len(H) + 1]
    diagonal = view + 0.0
    if not diagonal[diagonal.argmin()] > 0:
        diagonal[diagonal <= 0] = 1e-12 * (diagonal.max() or 1.0)
    while ridge < 1:
        np.multiply(diagonal, 1 + ridge, view)
        L, failed = lapack.dpotrf(H, 1, 0)
        if not failed:
            return L, ridge
        ridge *= 30
    raise np.linalg.LinAlgError


def _by_rows(M: Array, A: Array, E: Array) -> Solve:
    """Eliminate dx against the diagonal matrix M: a factorisation of the size of u."""
    rows = len(A)
    # Dividing by a tiny entry would swamp the others, so those variables stay in the system.
    loose = np.flatnonzero(1e-8 * np.median(M) >= M)
    loose = loose[np.argsort(M[loose], kind="stable")[: 2 * rows + 50]]  # more would swamp the system instead
    inverse = 1 / np.maximum(M, 1e-300)
    inverse[loose] = 0.0
    S = blas.dsyrk(1.0, (A * np.sqrt(inverse)).T, trans=1, lower=1)
    K = np.zeros((rows + len(loose),) * 2)
    K[:rows, :rows] = S + np.tril(S, -1).T
    K[:rows, rows:], K[rows:, :rows] = A[:, loose], A[:, loose].T
    top = S.diagonal() + E
    top[top == 0] = 1.0
    bottom = M[loose] + (A[:, loose] ** 2 / top[:, None]).sum(axis=0)
    bottom[bottom == 0] = 1.0
    np.fill_diagonal(K, np.concatenate((top * (1 + 1e-14), -M[loose] - 1e-14 * bottom)))
    unit = 1 / np.sqrt(np.concatenate((top, bottom)))
    LU, pivots, _ = lapack.dgetrf((K * unit * unit[:, None]).T, overwrite_a=1)

    def solve(g: Array, h: Array) -> tuple[Array, Array]:
        right = np.concatenate((h - dot(A, inverse * g), -g[loose]))
        both = unit * lapack.dgetrs(LU, pivots, unit * right)[0]
        dx = inverse * (g + tdot(A, both[:rows]))
        dx[loose] = both[rows:]
        return dx, both[:rows]

    return solve


def _by_sparse_lu(P: Matrix, delta: Array, A: Matrix, E: Array) -> Solve:
    """Eliminate nothing: the system is quasi-definite, so any symmetric pivot order is stable enough."""
    n = len(delta)
    K = sp.block_array(
        [[sp.csr_array(P) + sp.diags_array(delta), A.T], [A, sp.diags_array(-E)]], format="csc"
    )
    ridge = sp.diags_array(np.concatenate((np.full(n, 1e-10), np.full(len(E), -1e-10))))
    try:
        LU = linalg.symmetric_lu(K + ridge)
    except RuntimeError as error:
        raise np.linalg.LinAlgError from error

    def solve(g: Array, h: Array) -> tuple[Array, Array]:
        right = np.concatenate((g, h))
        both = LU.solve(right)
        for _ in range(2):
            both += LU.solve(right - K @ both)
        return both[:n], -both[n:]

    return solve
