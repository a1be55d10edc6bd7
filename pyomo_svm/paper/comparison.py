"""One repeat of the comparison of `QSSVMClassifierCV()` with kernel SVMs that are tuned in the same way."""

from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pyomo_svm.data import Array
from pyomo_svm.estimators import QSSVMClassifierCV
from pyomo_svm.paper.runs import split

RATE = 40
_FOLDS = 5


def repeat(X: Array, y: Array, rate: int, seed: int) -> list[dict[str, Any]]:
    """One record a model. Each picks among 24 candidates by accuracy on the same five training folds."""
    train, scored = split(y, rate, seed, _FOLDS)
    gammas = 4.0 ** np.arange(-2, 2) / X.shape[1]
    models = {
        "QSSVMClassifierCV()": QSSVMClassifierCV(progress=False),
        "SVC, degree 2": _search(SVC(kernel="poly", degree=2, coef0=1), 4.0 ** np.arange(-2, 4), gammas),
        "SVC, RBF": _search(SVC(), 4.0 ** np.arange(-1, 5), gammas),
    }
    return [
        {"model": name, "cv": 100 * model.fit(X[train], y[train]).score(X[scored], y[scored])}
        for name, model in models.items()
    ]


def _search(svc: SVC, costs: Array, gammas: Array) -> GridSearchCV:
    grid = {"svc__C": costs, "svc__gamma": gammas}
    return GridSearchCV(make_pipeline(StandardScaler(), svc), grid, cv=_FOLDS, error_score="raise")
