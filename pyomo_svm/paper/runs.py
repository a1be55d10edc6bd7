"""Reading the data sets, and repeating an experiment over random splits of one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from pyomo_svm.analysis.progress import progress_bar
from pyomo_svm.data import Array, read_samples
from pyomo_svm.errors import DataError

Data = tuple[Array, Array]
Experiment = Callable[[Array, Array, int, int], list[dict[str, Any]]]


def read_set(path: Path) -> Data:
    """Read a CSV file with a header, numeric features, and one of two labels last. The labels become ±1."""
    try:
        table = pd.read_csv(path)
        samples = read_samples(table.iloc[:, :-1], table.iloc[:, -1], quadratic=True)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot use {path}: {error}") from None
    return samples.X, samples.y


def split(y: Array, rate: int, seed: int, fewest: int) -> tuple[Array, Array]:
    """Draw `rate` percent of the rows to train on, again if a class has under `fewest`. Score the rest."""
    rng, size, labels = np.random.default_rng([seed, rate]), len(y) * rate // 100, np.unique(y)
    for _ in range(1000):
        train, scored = np.split(rng.permutation(len(y)), [size])
        if (y[train, None] == labels).sum(axis=0).min() >= fewest:
            return train, scored
    raise DataError(f"{rate}% of these {len(y)} rows are too few to hold {fewest} rows of each class.")


def repeated(
    experiment: Experiment, data: Data, rate: int, repeats: int, n_jobs: int | None = None, title: str = ""
) -> pd.DataFrame:
    """The records of `experiment(X, y, rate, seed)` for the seeds 0, 1, ..., whatever `n_jobs` is."""
    jobs = (delayed(experiment)(*data, rate, seed) for seed in range(repeats))
    done = progress_bar(Parallel(n_jobs, return_as="generator")(jobs), repeats, title)
    return pd.DataFrame([{"seed": seed, **record} for seed, records in enumerate(done) for record in records])
