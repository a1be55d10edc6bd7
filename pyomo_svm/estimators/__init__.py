"""The models as scikit-learn classifiers. They solve the blocks' formulations, with no Pyomo model."""

from pyomo_svm.errors import optional

optional("sklearn", "scikit-learn")

from pyomo_svm.estimators.linear import LPSVMClassifier, SOCPSVMClassifier  # noqa: E402
from pyomo_svm.estimators.quadratic import QSSVMClassifier, QSSVMClassifierCV  # noqa: E402

__all__ = ["LPSVMClassifier", "QSSVMClassifier", "QSSVMClassifierCV", "SOCPSVMClassifier"]
