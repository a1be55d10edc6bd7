"""The first paper's seven blocks, each a choice of parts for the one builder."""

from typing import Any

from pyomo_svm.blocks.declare import KeywordBlock
from pyomo_svm.blocks.quadratic import SurfaceData


class SVMData(SurfaceData):
    def build(
        self, *, X: Any, y: Any, positive: Any = None, sample_weight: Any = None, class_weight: Any = None
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight), curved=False)


class SVM(KeywordBlock):
    """The hard-margin linear SVM: min ½‖u‖² s.t. yᵢ(u'xᵢ + d) ≥ 1.

    Its Vars are `u[j]` and `d`, and its keywords those of `L1SQSSVM` without `lam` and `mu`.
    """

    _ComponentDataClass = SVMData


class SSVMData(SurfaceData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        mu: Any,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight), curved=False, mu=mu)


class SSVM(KeywordBlock):
    """The soft-margin linear SVM: min ½‖u‖² + μ Σ ξᵢ s.t. yᵢ(u'xᵢ + d) ≥ 1 − ξᵢ, ξ ≥ 0.

    Its Vars are `u[j]`, `d` and `xi[i]`, and its keywords those of `L1SQSSVM` without `lam`.
    """

    _ComponentDataClass = SSVMData


class QSSVMData(SurfaceData):
    def build(
        self, *, X: Any, y: Any, positive: Any = None, sample_weight: Any = None, class_weight: Any = None
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight))


class QSSVM(KeywordBlock):
    """The hard-margin quadratic surface: min Σ‖Wxᵢ + b‖² s.t. yᵢ f(xᵢ) ≥ 1.

    It is `L1SQSSVM` without `lam`, `mu`, `t` and `xi`.
    """

    _ComponentDataClass = QSSVMData


class SQSSVMData(SurfaceData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        mu: Any,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight), mu=mu)


class SQSSVM(KeywordBlock):
    """The soft-margin quadratic surface: min Σ‖Wxᵢ + b‖² + μ Σ ξᵢ s.t. yᵢ f(xᵢ) ≥ 1 − ξᵢ, ξ ≥ 0.

    It is `L1SQSSVM` without `lam` and `t`.
    """

    _ComponentDataClass = SQSSVMData


class L1QSSVMData(SurfaceData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        lam: Any,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight), lam=lam)


class L1QSSVM(KeywordBlock):
    """L1-QSSVM″: min Σ‖Wxᵢ + b‖² + λ Σ_{j≤k} |Wⱼₖ| s.t. yᵢ f(xᵢ) ≥ 1.

    It is `L1SQSSVM` without `mu` and `xi`.
    """

    _ComponentDataClass = L1QSSVMData


class L1SQSSVMData(SurfaceData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        lam: Any,
        mu: Any,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._declare((X, y, positive, sample_weight, class_weight), lam=lam, mu=mu)


class L1SQSSVM(KeywordBlock):
    """L1-SQSSVM″: a sparse quadratic surface f(x) = ½x'Wx + b'x + c with a soft margin.

        min  Σ‖Wxᵢ + b‖² + λ Σ_{j≤k} |Wⱼₖ| + μ Σ ξᵢ
        s.t. yᵢ f(xᵢ) ≥ 1 − ξᵢ,  ξ ≥ 0

    The Vars are `w[j, k]` (also `W[j, k]`, in either order), `b[j]`, `c`, `xi[i]` and `t[j, k]` ≥ |w|. The
    Constraints are `margin[i]`, `abs_upper[j, k]` and `abs_lower[j, k]`. Put `cost` in your Objective.

    Parameters
    ----------
    X, y
        A table of features, and labels of any two values, matched by position. A DataFrame's column names
        and row labels index the components.
    lam, mu
        λ ≥ 0 and μ > 0. They become mutable Params.
    positive
        The label that is +1; by default the one that sorts last.
    sample_weight
        Multiplies a sample's terms in the cost: 2 is a repeated row, and 0 a deleted one.
    class_weight
        A further factor: a dict by label, or "balanced".

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import pyomo_svm as svm
    >>> m = pyo.ConcreteModel()
    >>> m.clf = svm.L1SQSSVM(X=[[-2], [0], [2]], y=["out", "in", "out"], lam=1.0, mu=100.0)
    >>> m.obj = pyo.Objective(expr=m.clf.cost)
    >>> svm.solve(m).status
    'optimal'
    >>> m.clf.solution().alpha.round(3).tolist()
    [4.25, 8.5, 4.25]
    """

    _ComponentDataClass = L1SQSSVMData


class RQSSVMData(SurfaceData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        zeros: Any,
        lam: Any = 0.0,
        mu: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        self._declare(
            (X, y, positive, sample_weight, class_weight),
            zeros=() if zeros is None else zeros,
            lam=lam,
            **{} if mu is None else {"mu": mu},
        )


class RQSSVM(KeywordBlock):
    """R-QSSVM″: `L1SQSSVM` with Wⱼₖ = 0 on a set 𝒵, by the Constraint `zero[j, k]`.

    Parameters
    ----------
    zeros
        𝒵: pairs of features, or a symmetric boolean matrix that is True where W is zero.
    lam
        λ on the other entries; 0 by default, as in the paper.
    mu
        μ, or None for the paper's hard margin.
    """

    _ComponentDataClass = RQSSVMData
