"""Choose which sensors to buy while training the classifier that will read them.

A winery wants to tell one cultivar from two others on its line. Each of thirteen measurements needs a
sensor, and the two colour readings share one. With the LP-SVM, whose weights lie in [−1, 1], the choice is
an exact MILP.

The measurements are the UCI Wine data (Forina and others), as scikit-learn ships them. The prices are made
up.
"""

import pandas as pd
import pyomo.environ as pyo
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import pyomo_svm as svm

#: Each sensor's price in hundreds of euros, and the features that it measures.
SENSORS = {
    "colorimeter": (4, ["color_intensity", "hue"]),
    "densimeter": (3, ["alcohol"]),
    "titrator": (2, ["malic_acid"]),
    "furnace": (5, ["ash", "alcalinity_of_ash"]),
    "ion probe": (2, ["magnesium"]),
    "UV cell": (6, ["od280/od315_of_diluted_wines"]),
    "phenol assay": (9, ["total_phenols", "flavanoids", "nonflavanoid_phenols", "proanthocyanins"]),
    "amino assay": (7, ["proline"]),
}
sensor_of = {feature: sensor for sensor, (_, features) in SENSORS.items() for feature in features}

X, cultivar = load_wine(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, cultivar == 1, test_size=0.4, random_state=0, stratify=cultivar)
X, X_test = ((table - X.mean()) / X.std() for table in (X, X_test))

m = pyo.ConcreteModel()
m.clf = svm.LPSVM(X=X, y=y, nu=0.5)
m.buy = pyo.Var(list(SENSORS), domain=pyo.Binary)
m.needs = pyo.Constraint(
    m.clf.features,
    [1, -1],
    rule=lambda m, feature, sign: sign * m.clf.w[feature] <= m.buy[sensor_of[feature]],
)
m.budget = pyo.Param(mutable=True)
m.spent = pyo.Expression(expr=sum(price * m.buy[sensor] for sensor, (price, _) in SENSORS.items()))
m.affordable = pyo.Constraint(expr=m.spent <= m.budget)
m.objective = pyo.Objective(expr=m.clf.cost)

rows = []
for budget in 3, 5, 8, 12, 16, 20:
    m.budget = budget
    svm.solve(m, solver="highs")
    fit = m.clf.solution()
    rows.append(
        {
            "budget": budget,
            "spent": round(m.spent()),
            "soft margin": -fit.cost,
            "test accuracy": (fit.classifier.predict(X_test) == y_test).mean(),
            "sensors": ", ".join(sensor for sensor in SENSORS if m.buy[sensor].value),
        }
    )
print(pd.DataFrame(rows).round(3).to_string(index=False))
