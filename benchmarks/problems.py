"""The benchmark's problems: L1-SQSSVM on real and generated data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

UCI = "iris", "car", "diabetes", "german", "ionosphere"


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    X: np.ndarray
    y: np.ndarray
    lam: float = 1.0
    mu: float = 128.0


def generated(m, n, seed=0, positive_share=0.5):
    """Normal points, labelled by a sparse quadratic surface and some noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n))
    return X, _labels(X, rng, positive_share)


def _labels(X, rng, positive_share=0.5):
    n = X.shape[1]
    W = rng.normal(size=(n, n)) * (rng.random((n, n)) < 2 / n)
    score = ((X @ W) * X).sum(axis=1) + X @ rng.normal(size=n)
    score += 0.3 * score.std() * rng.normal(size=len(X))
    return np.where(score > np.quantile(score, 1 - positive_share), 1.0, -1.0)


def problems(folder: Path | None, seed=0):
    """The UCI sets in `folder` (label last), scikit-learn's sets, and generated ones. None is scaled."""
    for name in UCI if folder else ():
        table = pd.read_csv(folder / f"{name}.csv")
        labels = table.iloc[:, -1]
        yield Problem(name, table.iloc[:, :-1].to_numpy(float), np.where(labels == labels.max(), 1.0, -1.0))

    X, y = datasets.load_wine(return_X_y=True)
    yield Problem("wine", X, np.where(y == 1, 1.0, -1.0))
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield Problem("breast cancer", X, 2.0 * y - 1)
    X, y = datasets.load_digits(return_X_y=True)
    yield Problem("digits 3 or 8", X[np.isin(y, (3, 8))], np.where(y[np.isin(y, (3, 8))] == 8, 1.0, -1.0))

    yield Problem("tall", *generated(10_000, 10, seed))
    yield Problem("very tall", *generated(100_000, 10, seed))
    yield Problem("square", *generated(2_000, 20, seed))
    yield Problem("square, more features", *generated(600, 30, seed))
    yield Problem("sparse W", *generated(600, 30, seed), lam=2048.0)
    yield Problem("wide", *generated(200, 60, seed))
    yield Problem("imbalanced", *generated(5_000, 12, seed, positive_share=0.03))
    rng = np.random.default_rng(seed)
    X = np.hstack([np.eye(4)[rng.integers(4, size=2_000)] for _ in range(6)])
    yield Problem("one-hot", X, _labels(X, rng))
    X, y = generated(1_500, 10, seed)
    yield Problem("badly scaled", (X + 3) * np.logspace(-2, 3, 10), y)
