"""Count the reference problems that stock solvers get right on the blocks, as read by `solution()`.

python benchmarks/stock.py DATA_FOLDER REFERENCE_CSV

The CSV file has the columns dataset, percent, lam, mu and cost. Row i of a set is used
if i % 10 < percent / 10.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from problems import Problem
from run import TINY, Timing, timed

import pyomo_svm as svm

SECONDS = {"highs": 5, "ipopt": 15}


def stock_cost(problem, solver):
    m = pyo.ConcreteModel()
    m.clf = svm.L1SQSSVM(X=problem.X, y=problem.y, lam=problem.lam, mu=problem.mu)
    m.obj = pyo.Objective(expr=m.clf.cost)
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.SolverFactory(solver).solve(m)
    try:
        return m.clf.solution().cost
    except svm.SolveError:
        return None


def main(folder, reference, *solvers):
    for solver in solvers or SECONDS:
        tally = Counter()
        for case in pd.read_csv(reference).itertuples():
            table = pd.read_csv(Path(folder, f"{case.dataset}.csv"))
            table = table[np.arange(len(table)) % 10 < case.percent / 10]
            problem = Problem(
                "", table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy(), case.lam, case.mu
            )
            # In a process of its own, since HiGHS's active-set solver can abort.
            found = timed(stock_cost, (problem, solver), (TINY, solver), SECONDS[solver], runs=1)
            if not isinstance(found, Timing):
                tally["no answer"] += 1
            elif found.result is None:
                tally["refused"] += 1
            else:
                tally["right" if abs(found.result / case.cost - 1) <= 1e-6 else "wrong"] += 1
        print(solver, dict(tally), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
