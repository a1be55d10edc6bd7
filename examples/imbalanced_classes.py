"""Catch rare faulty parts: class-wise parameters, and a guaranteed rate for each class.

    python examples/imbalanced_classes.py

The data is generated: four readings of each part, and one part in fifty faulty.
"""

import numpy as np
import pyomo.environ as pyo

import pyomo_svm as svm

LABELS = ("faulty", "good")


def parts(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Faulty parts read higher on three of the sensors, and vary more."""
    faulty = np.arange(count) % 50 == 0
    readings = np.random.default_rng(seed).normal(size=(count, 4))
    readings[faulty] = 1.3 * readings[faulty] + [2.0, 1.5, 1.0, 0.0]
    return readings, np.where(faulty, *LABELS)


X, y = parts(5_000, seed=0)
X_new, y_new = parts(100_000, seed=1)
print(f"{np.sum(y == 'faulty')} of the {len(y):,} training parts are faulty.")
print(f"Usable parameters: nu above {svm.min_nu(X, y):.3f}, eta below {svm.max_eta(X, y):.3f}.\n")

CANDIDATES = [
    (svm.SSVM, {"mu": 1}),
    (svm.SSVM, {"mu": 1, "class_weight": "balanced"}),
    (svm.LPSVM, {"nu": "auto"}),
    (svm.LPSVM, {"nu": {"faulty": 0.2, "good": 0.8}}),
    (svm.RobustLPSVM, {"nu": "auto", "radius": {"faulty": 0.5, "good": 0}}),
    (svm.SOCPSVM, {"eta": "auto"}),
    (svm.SOCPSVM, {"eta": {"faulty": 0.7, "good": 0.2}}),
]

print(f"{'Right on new parts (and guaranteed)':<68}{LABELS[0]:<16}{LABELS[1]}")
for block, parameters in CANDIDATES:
    model = pyo.ConcreteModel()
    model.clf = block(X=X, y=y, positive="faulty", **parameters)
    model.objective = pyo.Objective(expr=model.clf.cost)
    svm.solve(model)

    fit = model.clf.solution()
    right = fit.classifier.predict(X_new) == y_new
    cells = [f"{right[y_new == label].mean():.1%}" for label in LABELS]
    if block is svm.SOCPSVM:
        cells = [
            f"{cell} ({fit.worst_case_rates[label]:.1%})" for cell, label in zip(cells, LABELS, strict=True)
        ]
    keywords = ", ".join(f"{name}={value!r}" for name, value in parameters.items())
    print(f"{f'{block.__name__}({keywords})':<68}{cells[0]:<16}{cells[1]}")
