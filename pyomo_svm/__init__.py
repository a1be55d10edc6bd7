"""Support vector machines as Pyomo blocks, with explicit constraints and certified duals."""

from pyomo_svm.classifier import Classifier
from pyomo_svm.errors import DataError, InfeasibleError, NoMarginError, SolveError, SVMError
