"""Run the experiments, and write their records, tables and figures to a folder."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pyomo_svm.analysis.progress import progress_bar
from pyomo_svm.errors import DataError, SVMError
from pyomo_svm.paper import comparison, figures, protocols, runs
from pyomo_svm.paper.tables import PUBLISHED, RATES, comparison_table, paper_table

SETS = tuple(PUBLISHED)
PARTS = ("tables", "comparison", "figures")


def reproduce(
    folder: str | Path,
    out: str | Path = "paper-results",
    *,
    sets: Sequence[str] = SETS,
    parts: Sequence[str] = PARTS,
    repeats: int = 50,
    n_jobs: int | None = None,
    resume: bool = False,
) -> str:
    """Reproduce the first paper, and return the report that is also written to `out`/report.md.

    Parameters
    ----------
    folder
        Where iris.csv, car.csv, diabetes.csv, german.csv and ionosphere.csv are.
    out
        The folder for the report, the figures, and one CSV file of records a setting.
    sets, parts
        Which data sets to use, and which of "tables", "comparison" and "figures" to make.
    repeats
        The number of random splits. The comparison takes at most 20, and Figure 4 at most 10.
    n_jobs
        How many repeats run at once, on joblib's active backend.
    resume
        Whether to keep each setting whose records are already in `out`, with this many repeats.
    """
    for name, given, known in (("sets", sets, SETS), ("parts", parts, PARTS)):
        if not given or not set(given) <= set(known):
            raise DataError(f"{name} must be some of {list(known)}, not {given!r}.")
    if repeats < 2:
        raise DataError(f"repeats must be at least 2, for a standard deviation, not {repeats}.")
    data, out = {name: runs.read_set(Path(folder, f"{name}.csv")) for name in sets}, Path(out)
    out.mkdir(parents=True, exist_ok=True)

    def records(experiment: runs.Experiment, name: str, rate: int, count: int, title: str) -> pd.DataFrame:
        file = out / f"{title}.csv"
        if not (resume and file.exists() and pd.read_csv(file).seed.nunique() == count):
            runs.repeated(experiment, data[name], rate, count, n_jobs, title).to_csv(file, index=False)
        return pd.read_csv(file)

    report = []
    if "tables" in parts:
        report.append(f"## Tables 3 to 7\n\nAccuracy (%) over {repeats} splits: mean ± deviation (range).\n")
        for name in data:
            by_rate = {
                rate: records(protocols.repeat, name, rate, repeats, f"{name}-{rate}") for rate in RATES
            }
            report.append(paper_table(name, by_rate))
    if "comparison" in parts:
        count, rate = min(repeats, 20), comparison.RATE
        by_set = {name: records(comparison.repeat, name, rate, count, f"{name}-comparison") for name in data}
        report.append(f"## Against kernel SVMs\n\nAccuracy (%) over {count} splits, training on {rate}%.\n")
        report.append(comparison_table(by_set))
    if "figures" in parts:
        report.append(_draw(data, out, repeats))
    text = "\n".join(report)
    (out / "report.md").write_text(text, encoding="utf-8")
    return text


def _draw(data: dict[str, runs.Data], out: Path, repeats: int) -> str:
    real = {name: each for name, each in data.items() if name in ("iris", "car")}
    drawn = (
        figures.flexibility(),
        figures.curvature(),
        figures.vanishing_slack(),
        figures.accuracy_in_lambda(real, min(repeats, 10)),
        figures.sparsity(),
    )
    lines = ["## Figures 1 to 5\n"]
    for k, figure in enumerate(drawn, 1):
        figure.savefig(out / f"paper-figure-{k}.png", dpi=80)
        lines.append(f"![Figure {k}](paper-figure-{k}.png)\n")
    wrong = [figures.pattern_errors(seed) for seed in progress_bar(range(repeats), repeats, "equation (18)")]
    lines.append(
        f"Of {repeats} draws, some λ gives the exact pattern of equation (18) in {wrong.count(0)}, and "
        f"at most one wrong term in {sum(k <= 1 for k in wrong)}. The worst has {max(wrong)} wrong of 55.\n"
    )
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m pyomo_svm.paper",
        description="Reproduce the tables and figures of the L1-QSSVM paper.",
    )
    add = parser.add_argument
    add("folder", help="where iris.csv, car.csv, diabetes.csv, german.csv and ionosphere.csv are")
    add("--out", default="paper-results", help="the folder to write to (default: %(default)s)")
    add("--sets", nargs="+", choices=SETS, default=SETS, help="the data sets to use (default: all)")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to make (default: all)")
    add("--repeats", type=int, default=50, help="random splits for each setting (default: %(default)s)")
    add("--jobs", type=int, dest="n_jobs", help="repeats to run at once; -1 is one a core (default: 1)")
    add("--resume", action="store_true", help="keep the settings that an earlier run left in --out")
    try:
        print(reproduce(**vars(parser.parse_args(arguments))))
    except SVMError as error:
        sys.exit(f"error: {error}")
