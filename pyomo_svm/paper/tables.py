"""The results as Markdown tables, beside the paper's."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from pyomo_svm.paper.protocols import MODELS

RATES = (10, 20, 40)
#: The mean accuracies of the paper's Tables 3 to 7, with one row a rate and one column each of `MODELS`.
PUBLISHED = {
    "iris": ((91.93, 89.33, 89.49, 89.62), (94.33, 92.60, 93.03, 93.00), (95.40, 93.97, 94.30, 94.50)),
    "car": ((90.48, 90.48, 88.32, 84.40), (92.81, 92.77, 92.30, 85.08), (95.80, 95.76, 93.69, 85.26)),
    "diabetes": ((74.21, 64.38, 66.07, 72.95), (76.28, 69.40, 70.28, 74.86), (76.62, 74.34, 75.21, 76.29)),
    "german": ((71.86, 67.00, 68.29, 69.49), (73.88, 67.55, 67.78, 73.86), (74.86, 65.99, 65.13, 74.73)),
    "ionosphere": ((82.75, 79.24, 83.48, 80.09), (87.90, 87.19, 86.16, 82.03), (90.28, 89.53, 86.40, 83.60)),
}


def paper_table(name: str, by_rate: Mapping[int, pd.DataFrame]) -> str:
    """One of Tables 3 to 7, from the records of `protocols.repeat`."""
    rows = []
    for rate, records in by_rate.items():
        for model, published in zip(MODELS, PUBLISHED[name][RATES.index(rate)], strict=True):
            own = records[records.model == model]
            both = (
                f"{s.mean():.2f} ± {s.std():.2f} ({s.min():.1f} to {s.max():.1f})"
                for s in (own.scored, own.cv)
            )
            rows.append([f"{rate}%", model, f"{published:.2f}", *both, f"{1000 * own.seconds.mean():.1f}"])
    protocols = "Picked on the scored rows", "Cross-validated on the training rows"
    table = _markdown(["Training", "Model", "Paper", *protocols, "CPU (ms)"], rows)
    return f"### Table {3 + list(PUBLISHED).index(name)}: {name}\n\n{table}"


def comparison_table(by_set: Mapping[str, pd.DataFrame]) -> str:
    """Mean accuracies from the records of `comparison.repeat`, and each model's paired gap to the first."""
    scores = pd.concat(by_set, names=["set"]).reset_index()
    means = scores.pivot_table("cv", "model", "set", sort=False)
    by_seed = scores.pivot_table("cv", "seed", "model", sort=False)
    rows = []
    for k, model in enumerate(means.index):
        gap = by_seed[model] - by_seed[means.index[0]]
        cells = (f"{value:.2f}" for value in (*means.loc[model], means.loc[model].mean()))
        rows.append([model, *cells, f"{gap.mean():+.2f} ± {gap.sem():.2f}" if k else ""])
    return _markdown(["Model", *means.columns, "Mean", "Gap ± standard error"], rows)


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
