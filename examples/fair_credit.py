"""A credit model that is monotone and fair, and the price of that fairness read from a dual.

More income or savings must never lower a score, nor more open loans raise it. Age is not a feature, but
income and savings stand in for it, so the gap in mean score between older and younger applicants is bounded
too.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyomo.environ as pyo
from applicants import applicants

import pyomo_svm as svm

X, y = applicants()
young = X.pop("age") < 35

m = pyo.ConcreteModel()
m.clf = svm.SQSSVM(X=X, y=y, mu=1000.0, positive="repaid")
m.sensible = svm.Monotone(of=m.clf, increasing=["income", "savings"], decreasing=["open_loans"])
m.fair = svm.ScoreGap(of=m.clf, between=(X[~young], X[young]), at_most=0.0)
m.loss = pyo.Objective(expr=m.clf.cost / (m.clf.mu * len(X)))  # about the mean hinge loss

rows = []
for bound in np.linspace(0, 2, 9):
    m.fair.at_most = bound
    svm.solve(m)
    predicted = m.clf.solution().classifier.predict(X)
    approved = predicted == "repaid"
    rows.append(
        {
            "bound": bound,
            "gap": m.fair.gap(),
            "loss": m.loss(),
            "price": abs(m.dual[m.fair.limit]),
            "accuracy": (predicted == y).mean(),
            "young approved": approved[young].mean(),
            "others approved": approved[~young].mean(),
        }
    )
table = pd.DataFrame(rows)
print(table.round(3).to_string(index=False))
print("\nThe price is the dual of the gap's row: the loss that one more unit of gap would save.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(table.bound, table.loss, "o", label="one solve")
steps = np.array([[-0.11], [0.11]])
tangents = left.plot(table.bound.values + steps, table.loss.values - steps * table.price.values, "C1")
tangents[0].set_label("its dual, as a slope")
left.set(xlabel="bound on the gap in mean score", ylabel="loss", title="The price of fairness")
left.legend()
table.plot(x="bound", y=["others approved", "young approved", "accuracy"], marker="o", ax=right)
right.set(xlabel="bound on the gap in mean score", ylabel="share of applicants", title="What it changes")
figure.savefig("fair_credit.png", dpi=120)
print("Wrote fair_credit.png")
