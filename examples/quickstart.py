"""Train a sparse quadratic surface as a Pyomo block, and read its multipliers.

    python examples/quickstart.py [data.csv]

Without a file it tells two of Fisher's iris species apart, from the copy that scikit-learn ships.
"""

import sys

import pyomo.environ as pyo
from dataset import command_line, load

import pyomo_svm as svm

parser = command_line(__doc__)
parser.add_argument("--mu", type=float, help="the price of a margin violation (default: the number of rows)")
parser.add_argument("--lam", type=float, help="the price of a term of W (default: mu / 10)")
arguments = parser.parse_args()
sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot show

try:
    X, y = load(arguments)
    mu = len(X) if arguments.mu is None else arguments.mu
    lam = mu / 10 if arguments.lam is None else arguments.lam

    model = pyo.ConcreteModel()
    model.clf = svm.L1SQSSVM(X=X, y=y, lam=lam, mu=mu)
    model.objective = pyo.Objective(expr=model.clf.cost)
    report = svm.solve(model)

    fit = model.clf.solution()
    print(report, fit, sep="\n\n")
    print(f"\nAccuracy on the training rows: {(fit.classifier.predict(X) == y).mean():.1%}")
except svm.SVMError as error:
    raise SystemExit(f"error: {error}") from None
