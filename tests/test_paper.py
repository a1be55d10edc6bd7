"""The reproduction of the first paper, on small generated files."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score
from sklearn.model_selection import ParameterGrid

import pyomo_svm as svm
from pyomo_svm.estimators import QSSVMClassifier, QSSVMClassifierCV
from pyomo_svm.paper import artificial, protocols, reproduce, runs
from pyomo_svm.paper.command import main
from tests.support import overlapping


@pytest.fixture
def folder(tmp_path):
    X, y = overlapping(m=100, n=2)
    pd.DataFrame(X).assign(label=np.where(y > 0, "yes", "no")).to_csv(tmp_path / "iris.csv", index=False)
    return tmp_path


def test_the_command_writes_tables_and_figures(folder, capsys):
    out = folder / "out"
    main([str(folder), "--out", str(out), "--sets", "iris", "--repeats", "2"])
    report = (out / "report.md").read_text(encoding="utf-8")
    assert report in capsys.readouterr().out
    assert "| Picked on the scored rows | Cross-validated on the training rows |" in report
    for rate, published in ((10, "91.93"), (20, "94.33"), (40, "95.40")):
        records = pd.read_csv(out / f"iris-{rate}.csv")
        assert len(records) == 2 * 4
        assert (records.scored >= records.cv).all()
        mean = records.scored[records.model == "L1-SQSSVM"].mean()
        assert f"| {rate}% | L1-SQSSVM | {published} | {mean:.2f} ± " in report
    for model, mean in pd.read_csv(out / "iris-comparison.csv").groupby("model").cv.mean().items():
        assert f"| {model} | {mean:.2f} | {mean:.2f} |" in report
    for k in range(1, 6):
        assert (out / f"paper-figure-{k}.png").read_bytes().startswith(b"\x89PNG")


def test_only_resume_keeps_earlier_records(folder, monkeypatch):
    calls = []

    def experiment(X, y, rate, seed):
        calls.append(rate)
        return [{"model": model, "scored": 1, "cv": 1, "seconds": 1} for model in protocols.MODELS]

    monkeypatch.setattr(protocols, "repeat", experiment)

    def rates_run(**keywords):
        calls.clear()
        reproduce(folder, folder, sets=["iris"], parts=["tables"], **keywords)
        return set(calls)

    assert rates_run(repeats=2) == rates_run(repeats=2) == {10, 20, 40}
    (folder / "iris-20.csv").unlink()
    assert rates_run(repeats=2, resume=True) == {20}
    assert rates_run(repeats=3, resume=True) == {10, 20, 40}


def test_both_protocols_are_what_their_labels_say():
    X, y = overlapping(m=100, n=2)
    record = protocols.repeat(X, y, 40, seed=0)[0]
    train, scored = runs.split(y, 40, 0, protocols.FOLDS)
    assert len(train) == 40 and sorted([*train, *scored]) == list(range(100))

    def score(model):
        return 100 * accuracy_score(y[scored], model.fit(X[train], y[train]).predict(X[scored]))

    grid = ParameterGrid({"rho": [64, 2, 1 / 2, 1 / 8, 0], "size": [1 / 64, 1 / 16, 1 / 4, 1, 4, 32]})
    models = [QSSVMClassifier(p["rho"] * 80 * p["size"] * np.sqrt(40), 80 * p["size"]) for p in grid]
    folds = [
        QSSVMClassifierCV(each.lam, each.mu, cv=3).fit(X[train], y[train]).best_score_ for each in models
    ]
    assert record["scored"] == pytest.approx(max(map(score, models)))
    assert record["cv"] == pytest.approx(score(models[np.round(folds, 12).argmax()]))


def test_the_pattern_of_equation_18_is_recovered():
    X, y = artificial.around(artificial.equation_18(), 200, 200, noisy=100)
    (fit,) = svm.path(X, y, lam=2**28.5, mu=2**20)
    assert np.argwhere(np.triu(fit.W)).tolist() == [[j, j + 2] for j in range(7)]
    assert (fit.W >= 0).all()


@pytest.mark.parametrize("name", artificial.SIZES)
def test_artificial_sets_have_the_sizes_of_table_1(name):
    X, y = artificial.table_1(name)
    assert (X.shape[1], (y > 0).sum(), (y < 0).sum()) == artificial.SIZES[name]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, [], "Cannot use .*car.csv"),
        ("a,label\nlow,x\nhigh,y\n", [], "car.csv: Column 'a' of X holds text"),
        ("a,label\n1,x\n2,y\n3,z\n", [], "car.csv: y has 3 classes"),
        ("a,label\n1,x\n2,y\n", [], "too few"),
        ("a,label\n1,x\n2,y\n", ["--repeats", "0"], "at least 2"),
    ],
)
def test_bad_input_ends_with_its_cause(tmp_path, text, options, message):
    if text:
        (tmp_path / "car.csv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        main([str(tmp_path), "--out", str(tmp_path), "--sets", "car", *options])
