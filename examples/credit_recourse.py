"""The cheapest change that gets a refused applicant approved.

A bank's model is trained once, and then embedded as a constraint over one applicant's features. Age and
income cannot change, years and loans are whole numbers, and HiGHS finds the global optimum of the MILP.
"""

import pandas as pd
import pyomo.environ as pyo
from applicants import applicants

import pyomo_svm as svm

X, y = applicants()

bank = pyo.ConcreteModel()
bank.clf = svm.L1SQSSVM(X=X, y=y, lam=1000.0, mu=1000.0, positive="repaid")
bank.objective = pyo.Objective(expr=bank.clf.cost)
svm.solve(bank)
classifier = bank.clf.solution().classifier
print(f"The bank's model is right on {(classifier.predict(X) == y).mean():.0%} of {len(X)} past loans.")

#: What one unit of change costs the applicant: a thousand saved or not borrowed, a year, a loan paid off.
EFFORT = {"savings": 1.5, "amount": 1.0, "years": 1.5, "open_loans": 4.0}


def advice(applicant: pd.Series) -> tuple[pd.Series, float]:
    """The nearest application that is approved, and the effort that it takes."""
    m = pyo.ConcreteModel()
    limits = {
        "savings": (applicant.savings, applicant.savings + 5),
        "amount": (applicant.amount / 2, applicant.amount),
        "years": (1, 7),
        "open_loans": (0, applicant.open_loans),
    }
    m.x = pyo.Var(list(EFFORT), bounds=limits)
    m.x["years"].domain = m.x["open_loans"].domain = pyo.Integers
    # Features without a Var stay the numbers that they are.
    inputs = applicant.to_dict() | dict(m.x.items())
    m.approved = svm.Predictor(classifier=classifier, inputs=inputs, require="repaid", formulation="milp")

    m.change = pyo.Var(list(EFFORT))
    m.size = pyo.Constraint(
        list(EFFORT),
        [1, -1],
        rule=lambda m, name, sign: m.change[name] >= sign * (m.x[name] - applicant[name]),
    )
    m.effort = pyo.Objective(expr=sum(EFFORT[name] * m.change[name] for name in EFFORT))
    report = svm.solve(m, solver="highs")
    return pd.Series({name: pyo.value(entry) for name, entry in inputs.items()}), report.objective


for number, applicant in X[classifier.decision_function(X) < -1].head(3).iterrows():
    changed, effort = advice(applicant)
    table = pd.DataFrame({"as filed": applicant, "advised": changed}).T
    table = table.assign(score=classifier.decision_function(table), prediction=classifier.predict(table))
    print(f"\nApplicant {number}, for an effort of {effort:.1f} (money in thousands):")
    print(table.to_string(float_format=lambda value: f"{round(value, 2):g}"))
