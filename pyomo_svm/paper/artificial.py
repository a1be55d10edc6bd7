"""Artificial data sets. The paper gives their sizes but not their points, so these are new draws."""

import numpy as np

from pyomo_svm.classifier import Classifier
from pyomo_svm.data import Array

#: Table 1: the number of features, and the two classes' sizes.
SIZES = {"I": (3, 67, 58), "II": (3, 79, 71), "III": (5, 106, 81), "IV": (10, 204, 171)}


def quadric(W: object, b: object, c: float) -> Classifier:
    """½x'Wx + b'x + c, with the labels ±1."""
    return Classifier(W, b, c, classes=(-1, 1))


def equation_18() -> Classifier:
    """The paper's sparse surface in ten features."""
    upper = np.diag([1, 2, 3, 4, 5, 6, 7, 0], k=2)
    return quadric(upper + upper.T, [1] * 9 + [-1], 2)


def around(
    truth: Classifier, positive: int, negative: int, *, noisy: int = 0, gap: float = 1.0, seed: int = 0
) -> tuple[Array, Array]:
    """Points uniform in [−5, 5]ⁿ: with f > gap, with f < −gap, and `noisy` between, labelled at random."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-5, 5, (50_000, truth.n_features))
    f = truth.decision_function(X)
    parts = X[f > gap][:positive], X[f < -gap][:negative], X[np.abs(f) < gap][:noisy]
    labels = np.ones(positive), -np.ones(negative), rng.choice([-1.0, 1.0], noisy)
    return np.concatenate(parts), np.concatenate(labels)


def table_1(name: str) -> tuple[Array, Array]:
    """A set of Table 1's size, about a surface with few quadratic terms. A tenth of its labels are random."""
    n, positive, negative = SIZES[name]
    seed, each = list(SIZES).index(name), (positive + negative) // 20
    rng = np.random.default_rng(seed)
    truth = quadric(
        np.diag(rng.uniform(0.5, 1.5, n - 1) * (np.arange(n - 1) % 2 == 0), k=1), rng.normal(size=n), 0
    )
    X, y = around(truth, positive - each, negative - each, noisy=2 * each, seed=seed)
    y[-2 * each :] = np.repeat([1, -1], each)
    return X, y
