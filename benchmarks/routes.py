"""The ways from arrays to multipliers. Each returns (w, b, c) as one vector, and α."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

import pyomo_svm as svm


def lifted(X):
    """The rows (s, x, 1) of the paper."""
    j, k = np.triu_indices(X.shape[1])
    return np.hstack((X[:, j] * X[:, k] * np.where(j == k, 0.5, 1.0), X, np.ones((len(X), 1))))


def sparse_G(X):
    """The paper's G from the second moments of (x, 1), with a zero row and column for c."""
    n = X.shape[1]
    j, k = np.triu_indices(n)
    place = np.empty((n, n + 1), int)
    place[j, k] = place[k, j] = np.arange(len(j))
    place[:, n] = len(j) + np.arange(n)
    X1 = np.column_stack((X, np.ones(len(X))))
    rows, columns = np.broadcast_arrays(place[:, :, None], place[:, None, :])
    entries = np.broadcast_to(2 * X1.T @ X1, rows.shape)
    G = sp.csc_array((entries.ravel(), (rows.ravel(), columns.ravel())), shape=(len(j) + n + 1,) * 2)
    G.eliminate_zeros()
    return G


def cost(problem, z):
    """L1-SQSSVM's cost at (w, b, c), straight from its definition."""
    X, n = problem.X, problem.X.shape[1]
    w, b, c = z[: -n - 1], z[-n - 1 : -1], z[-1]
    W = np.zeros((n, n))
    W[np.triu_indices(n)] = w
    W += np.triu(W, 1).T
    XW = X @ W
    hinge = np.maximum(1 - problem.y * (0.5 * (XW * X).sum(axis=1) + X @ b + c), 0)
    return ((XW + b) ** 2).sum() + problem.lam * np.abs(w).sum() + problem.mu * hinge.sum()


def blocks(problem, solver):
    m = pyo.ConcreteModel()
    m.clf = svm.L1SQSSVM(X=problem.X, y=problem.y, lam=problem.lam, mu=problem.mu)
    m.obj = pyo.Objective(expr=m.clf.cost)
    svm.solve(m, solver)
    fit = m.clf.solution()
    return np.concatenate((fit.w, fit.b, [fit.c])), fit.alpha


def cvxpy_model(problem, lam):
    """The vectorised model. `lam` may be a Parameter."""
    R, n = lifted(problem.X) * problem.y[:, None], problem.X.shape[1]
    z, xi = cp.Variable(R.shape[1]), cp.Variable(len(R), nonneg=True)
    margin = sp.csc_array(R) @ z + xi >= 1
    smooth = 0.5 * cp.quad_form(z, sparse_G(problem.X), assume_PSD=True)
    objective = smooth + lam * cp.norm1(z[: -n - 1]) + problem.mu * cp.sum(xi)
    return cp.Problem(cp.Minimize(objective), [margin]), z, margin


def cvxpy(problem, solver):
    model, z, margin = cvxpy_model(problem, problem.lam)
    model.solve(solver=solver)
    return z.value, margin.dual_value


def plain_pyomo(problem, solver):
    """The QP as the paper prints it, written with sum() over the nonzeros, on a solver's defaults."""
    R, G = sp.csr_array(lifted(problem.X) * problem.y[:, None]), sp.coo_array(sp.triu(sparse_G(problem.X)))
    rows, terms = range(R.shape[0]), range(R.shape[1])
    pairs = terms[: -problem.X.shape[1] - 1]
    m = pyo.ConcreteModel()
    m.z, m.t, m.xi = pyo.Var(terms, initialize=0), pyo.Var(pairs), pyo.Var(rows, domain=pyo.NonNegativeReals)
    z = list(m.z.values())

    def margin(m, i):
        span = slice(R.indptr[i], R.indptr[i + 1])
        return (
            sum(a * z[j] for a, j in zip(R.data[span].tolist(), R.indices[span].tolist(), strict=True))
            + m.xi[i]
            >= 1
        )

    m.margin = pyo.Constraint(rows, rule=margin)
    m.above = pyo.Constraint(pairs, rule=lambda m, j: m.t[j] >= z[j])
    m.below = pyo.Constraint(pairs, rule=lambda m, j: m.t[j] >= -z[j])
    entries = zip(G.row.tolist(), G.col.tolist(), G.data.tolist(), strict=True)
    smooth = sum((g / 2 if j == k else g) * z[j] * z[k] for j, k, g in entries)
    m.obj = pyo.Objective(expr=smooth + problem.lam * sum(m.t.values()) + problem.mu * sum(m.xi.values()))
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.SolverFactory(solver).solve(m)
    return np.array([var.value for var in z]), np.array([m.dual[row] for row in m.margin.values()])


ROUTES = {
    "auto": (blocks, "auto"),
    "CVXPY + PIQP": (cvxpy, "PIQP"),
    "CVXPY + Clarabel": (cvxpy, "CLARABEL"),
    "highs": (blocks, "highs"),
    "Pyomo + HiGHS": (plain_pyomo, "highs"),
    "ipopt": (blocks, "ipopt"),
    "Pyomo + Ipopt": (plain_pyomo, "ipopt"),
}
