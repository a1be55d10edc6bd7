"""The experiments of the first paper. Run them with ``python -m pyomo_svm.paper FOLDER``."""

from pyomo_svm.errors import optional

optional("sklearn", "scikit-learn")
optional("pandas")
optional("matplotlib")

from pyomo_svm.paper.command import reproduce  # noqa: E402

__all__ = ["reproduce"]
