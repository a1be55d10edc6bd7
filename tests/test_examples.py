"""Every script in examples/ runs, and those that take a CSV file read it rightly or say why not."""

import re

import pytest
from running import ROOT, case, run_script
from support import SHARED

from examples.dataset import command_line, load
from pyomo_svm import DataError

EXAMPLES = ROOT / "examples"
CSV = "size,weight,kind\n-2.5,1,None\n0,2,NA\n2.5,1.5,None\n"


@pytest.mark.parametrize(
    "script", [case(path, path.read_text("utf-8")) for path in sorted(EXAMPLES.glob("*.py"))]
)
def test_example_runs(script, tmp_path):
    done = run_script(script, folder=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="the UCI data sets are not beside the repository")
def test_the_quickstart_meets_a_reference_cost_on_raw_credit_data(tmp_path):
    rows = (SHARED / "reference" / "l1_sqssvm.csv").read_text().splitlines()
    *_, lam, mu, cost = next(row for row in rows if row.startswith("german,40,")).split(",")
    header, *lines = (SHARED / "data" / "german.csv").read_text().splitlines()
    file = tmp_path / "german.csv"
    file.write_text("\n".join([header, *(line for i, line in enumerate(lines) if i % 10 < 4)]))
    text = run_script(EXAMPLES / "quickstart.py", file, "--lam", lam, "--mu", mu, folder=tmp_path).stdout
    assert float(re.search(r"cost (\S+)", text)[1]) == pytest.approx(float(cost), rel=1e-6)
    assert all(part in text for part in ("f(x) =", "Support vectors", "alpha", "Certificate"))


def test_solvers_are_compared_on_a_file(tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    done = run_script(EXAMPLES / "compare_solvers.py", "a.csv", "--solvers", "highs", "none", folder=tmp_path)
    assert re.search(r"highs +optimal.*\nnone +missing", done.stdout)


def test_bad_data_ends_without_a_traceback(tmp_path):
    (tmp_path / "a.csv").write_text(CSV.replace("0,2", "0,"))
    done = run_script(EXAMPLES / "quickstart.py", "a.csv", folder=tmp_path)
    assert done.returncode == 1
    assert re.fullmatch(
        r"The labels are the column 'kind'.*\nerror: .* at row 2, column 'weight'.*\n", done.stderr
    )


def read(folder, text, *options, encoding="utf-8"):
    (folder / "a.csv").write_text(text, encoding=encoding)
    return load(command_line(None).parse_args([str(folder / "a.csv"), *options]))


@pytest.mark.parametrize(
    ("text", "options", "encoding"),
    [
        (CSV, [], "utf-8-sig"),
        (CSV.replace(",", ", "), [], "utf-8"),
        (CSV.replace(",", ";").replace(".", ","), ["--sep", ";", "--decimal", ","], "utf-8"),
        (CSV, ["--encoding", "utf-16"], "utf-16"),
        ("kind,size,weight\nNone,-2.5,1\nNA,0,2\nNone,2.5,1.5\n", ["--label", "kind"], "utf-8"),
    ],
)
def test_layouts_give_the_same_table(text, options, encoding, tmp_path):
    X, y = read(tmp_path, text, *options, encoding=encoding)
    assert X.to_dict("list") == {"size": [-2.5, 0, 2.5], "weight": [1, 2, 1.5]}
    assert y.tolist() == ["None", "NA", "None"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV.replace(",", ";"), "only the column"),
        (CSV.partition("\n")[2], "numbers in its first line"),
        (CSV.replace("size", ""), "without a name"),
        (CSV.replace("size,", ""), "more fields"),
        ("", "Cannot read"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(text, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        read(tmp_path, text)
