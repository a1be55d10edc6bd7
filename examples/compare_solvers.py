"""Solve one quadratic-surface SVM with several solvers, and compare their answers and multipliers.

    python examples/compare_solvers.py [data.csv] [--solvers highs ipopt]

Without a file it uses two of Fisher's iris species, from the copy that scikit-learn ships.
"""

import pyomo.environ as pyo
from dataset import command_line, load

import pyomo_svm as svm

parser = command_line(__doc__)
parser.add_argument("--solvers", nargs="+", help="their names (default: svm_ipm highs ipopt)")
parser.add_argument("--time-limit", type=float, default=60, help="seconds for each solver (default: 60)")
arguments = parser.parse_args()

try:
    X, y = load(arguments)
    model = pyo.ConcreteModel()
    model.clf = svm.L1SQSSVM(X=X, y=y, lam=len(X) / 10, mu=len(X))
    model.objective = pyo.Objective(expr=model.clf.cost)
    print(svm.compare_solvers(model, arguments.solvers, time_limit=arguments.time_limit))
except svm.SVMError as error:
    raise SystemExit(f"error: {error}") from None
