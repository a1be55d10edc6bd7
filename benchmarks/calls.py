"""Time each public call once at three sizes, to show how it grows: python benchmarks/calls.py."""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pyomo.environ as pyo
from problems import generated

import pyomo_svm as svm

SIZES = 200, 2_000, 20_000
FAMILIES = {
    "L1SQSSVM": {"lam": 1.0, "mu": 128.0},
    "LPSVM": {"nu": 0.9},
    "LPSVMDual": {"nu": 0.9},
    "SOCPSVM": {"eta": 0.01},
    "RobustLPSVM": {"nu": 0.95, "radius": 0.01},
}


def model_of(name, X, y):
    m = pyo.ConcreteModel()
    m.clf = getattr(svm, name)(X=X, y=y, **FAMILIES[name])
    m.obj = pyo.Objective(expr=m.clf.cost)
    return m


def calls(rows, folder):
    """Yield each call's title and a function that makes it."""
    X, y = generated(rows, 8)
    X[:, 0] += 0.5 * y  # so that the linear models have a margin too
    yield "build L1SQSSVM", lambda: model_of("L1SQSSVM", X, y)
    m = model_of("L1SQSSVM", X, y)
    svm.solve(m)
    fit = m.clf.solution()
    yield "solution()", m.clf.solution
    m.clf.mu = 140.0
    yield "solve again after μ + 10%", lambda: svm.solve(m)
    yield "clone", m.clone
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(m))
    yield "write an NL file", lambda: m.write(str(folder / "model.nl"))
    yield "write an LP file", lambda: m.write(str(folder / "model.lp"))
    yield "print(fit)", lambda: str(fit)
    yield "the three tables", lambda: (fit.sample_table(), fit.term_table(), fit.row_table())
    yield "predict", lambda: fit.classifier.predict(X)
    yield "lambda_max", lambda: svm.lambda_max(X, y, 128.0)
    yield "max_eta and min_nu", lambda: (svm.max_eta(X, y), svm.min_nu(X, y))
    m.x = pyo.Var(range(rows // 10), range(8), bounds=(-3, 3))
    predictors = svm.Predictor(range(rows // 10), classifier=fit.classifier, inputs=lambda m, i: m.x[i, :])
    yield "a Predictor for every tenth row", lambda: m.add_component("p", predictors)
    for name in FAMILIES:
        for solver in "svm_ipm", "highs", "ipopt":
            m = model_of(name, X, y)
            yield f"solve {name}, {solver}", lambda m=m, solver=solver: svm.solve(m, solver, time_limit=15)


def milliseconds(call):
    start = perf_counter()
    try:
        call()
    except svm.TimeLimitError:
        return "> 15 s"
    return f"{(perf_counter() - start) * 1e3:,.1f}"


def main():
    table = {}
    with TemporaryDirectory() as folder:
        for title, call in calls(50, Path(folder)):  # once for the imports
            call()
            table[title] = []
        for rows in SIZES:
            for title, call in calls(rows, Path(folder)):
                table[title].append(milliseconds(call))
    print("\n| Call, ms |", " | ".join(f"{rows:,} × 8" for rows in SIZES), "|\n|---|--:|--:|--:|")
    for title, times in table.items():
        print(f"| {title} | {' | '.join(times)} |")
    for module in "pyomo.environ", "pyomo_svm":
        start = lambda module=module: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)  # noqa: E731
        print(f"\nStarting Python and importing {module}: {milliseconds(start)} ms")


if __name__ == "__main__":
    main()
