"""The data of the examples that take a CSV file."""

import argparse
import sys

import pandas as pd

import pyomo_svm as svm

FORMAT = (
    "The file needs one header line, then one line a sample, with numbers in all columns but the label's. "
    "For other layouts see --label, --sep, --decimal and --encoding."
)


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("csv", nargs="?", help="a header line, then one line a sample")
    parser.add_argument("--label", help="the column with the two classes (default: the last)")
    parser.add_argument("--sep", default=",", help="the character between columns (default: ,)")
    parser.add_argument("--decimal", default=".", help="the decimal mark (default: .)")
    parser.add_argument("--encoding", default="utf-8", help="the file's encoding (default: utf-8)")
    return parser


def load(arguments: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the labels. A file's rows are labelled by their number under the header, from 1."""
    if arguments.csv is None:
        from sklearn.datasets import load_iris

        iris = load_iris(as_frame=True)
        X = iris.data.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
        y = iris.target.map(dict(enumerate(iris.target_names)))
        return X[y != "setosa"], y[y != "setosa"]
    try:
        table = pd.read_csv(
            arguments.csv,
            sep=arguments.sep,
            decimal=arguments.decimal,
            encoding=arguments.encoding,
            skipinitialspace=True,
            # "None" and "NA" can be the names of classes.
            keep_default_na=False,
            na_values=[""],
        )
    except (OSError, ValueError, LookupError) as error:
        raise svm.DataError(f"Cannot read {arguments.csv}: {str(error).strip()}. {FORMAT}") from None
    if problem := _misfit(table, arguments.label):
        raise svm.DataError(f"{arguments.csv} {problem}. {FORMAT}")
    table.index += 1
    y = table.pop(arguments.label or table.columns[-1])
    print(f"The labels are the column {y.name!a}. Use --label for another.", file=sys.stderr)
    return table, y


def _misfit(table: pd.DataFrame, label: str | None) -> str | None:
    """What shows that pandas has read another table than the one that was meant."""
    if not isinstance(table.index, pd.RangeIndex):
        return "has more fields in its rows than in its first line"
    if table.shape[1] < 2:
        return f"has only the column {table.columns[0]!r}"
    if table.columns.str.startswith("Unnamed: ").any():
        return "has a column without a name, such as row numbers or a separator at the end of each line"
    if label is not None and label not in table.columns:
        return f"has no column {label!r}"
    features = table.columns.drop(label or table.columns[-1])
    if features.str.fullmatch(r"[-+.,\deE]*\d").all() and list(features) != list(
        map(str, range(len(features)))
    ):
        return "has numbers in its first line, where the columns' names should be"
    return None
