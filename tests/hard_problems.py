"""Seeded problems that are unkind to solvers, over every training block."""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo

import pyomo_svm as svm

FIRST_PAPER = ["SVM", "SSVM", "QSSVM", "SQSSVM", "L1QSSVM", "L1SQSSVM", "L1SQSSVM", "RQSSVM"]
SECOND_PAPER = ["LPSVM", "LPSVMDual", "RobustLPSVM", "SOCPSVM", "RSOCPSVM", "SoftSOCPSVM", "SOCPSVMDual"]
BLOCKS = FIRST_PAPER + SECOND_PAPER


@dataclass
class Problem:
    block: str
    X: np.ndarray
    y: np.ndarray
    parameters: dict
    #: Side constraints (a, lower, upper) on the linear part of the surface.
    rows: list
    traits: list

    def model(self):
        m = pyo.ConcreteModel()
        m.clf = getattr(svm, self.block)(X=self.X, y=self.y, **self.parameters)
        m.obj = pyo.Objective(expr=m.clf.cost)
        m.side = pyo.ConstraintList()
        for a, lower, upper in self.rows:
            name = "w" if self.block in SECOND_PAPER else "u" if self.block in ("SVM", "SSVM") else "b"
            m.side.add((lower, sum(float(c) * m.clf.component(name)[j] for j, c in enumerate(a)), upper))
        return m


def hard_problem(seed):
    rng = np.random.default_rng(seed)
    block = BLOCKS[seed % len(BLOCKS)]
    m, n = int(rng.choice([4, 8, 15, 30, 60, 120])), int(rng.integers(1, 7))
    chances = {
        "ties": 0.25,
        "opposite labels": 0.12,
        "one sample in a class": 0.1,
        "rank-deficient": 0.25,
        "one scale": 0.25,
        "many scales": 0.3,
        "side constraints": 0.3 * (not block.endswith("Dual")),
    }
    traits = [trait for trait, chance in chances.items() if rng.random() < chance]

    X = rng.normal(size=(m, n)) + rng.normal(size=n)
    if "ties" in traits:
        X = np.round(X)
    score = X @ rng.normal(size=n) + rng.choice([0, 0.5]) * (X**2 @ rng.normal(size=n))
    score += rng.choice([0, 0, 0.3, 2]) * rng.normal(size=m)
    y = np.where(np.argsort(np.argsort(score)) >= np.clip(round(m * rng.uniform(0.2, 0.8)), 1, m - 1), 1, -1)
    if "one sample in a class" in traits:
        y = np.where(np.arange(m) == np.argmax(score), 1, -1)
    if "opposite labels" in traits:
        X, y = np.vstack((X, X[: 1 + m // 10])), np.append(y, -y[: 1 + m // 10])
    if "rank-deficient" in traits:
        extra = [X[:, 0], X[:, 0] - 2 * X[:, -1], np.full(len(X), 3.0), np.zeros(len(X))]
        X = np.column_stack((X, *(extra[j] for j in rng.choice(4, rng.integers(1, 3), replace=False))))
    # Powers of two keep a dependent column exactly dependent.
    scale = np.ones(X.shape[1])
    if "many scales" in traits:
        scale = 2.0 ** rng.integers(-20, 31, X.shape[1])
    elif "one scale" in traits:
        scale *= 2.0 ** rng.integers(-20, 31)
    X = X * scale

    lam, mu = 2.0 ** rng.integers(-10, 31, 2)
    nu, eta = {"nu": rng.choice([0.1, 0.5, 0.8, 1.0])}, {"eta": rng.choice([0.05, 0.3, 0.6, 0.9])}
    zeros = [(i, j) for i in range(X.shape[1]) for j in range(i + 1) if rng.random() < 0.4]
    parameters = {
        "SSVM": {"mu": mu},
        "SQSSVM": {"mu": mu},
        "L1QSSVM": {"lam": lam},
        "L1SQSSVM": {"lam": lam, "mu": mu},
        "RQSSVM": {"zeros": zeros, "lam": rng.choice([0, lam]), "mu": mu if rng.random() < 0.7 else None},
        "LPSVM": nu if rng.random() < 0.7 else {},
        "LPSVMDual": nu if rng.random() < 0.7 else {},
        "RobustLPSVM": nu | {"radius": rng.choice([0.0, 0.1, 0.5])},
        "SOCPSVM": eta,
        "RSOCPSVM": eta,
        "SoftSOCPSVM": eta | {"C": rng.choice([0.6, 4.0])},
        "SOCPSVMDual": eta | {"norm": int(rng.integers(1, 3))},
    }.get(block, {})

    rows = []
    for _ in range(rng.integers(1, 4) if "side constraints" in traits else 0):
        boxed = block in SECOND_PAPER and block != "SOCPSVM"
        a = rng.normal(size=len(scale)) * (rng.random(len(scale)) < 0.6) * (1.0 if boxed else scale)
        bound = float(rng.choice([0.0, 0.3 * rng.normal()]))
        if a.any():
            rows.append((a, *[(bound, None), (None, bound), (bound, bound)][rng.integers(3)]))
    return Problem(block, X, y, parameters, rows, traits)
