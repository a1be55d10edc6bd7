"""The second paper's blocks: the LP-SVM, the cone models, and their duals."""

from typing import Any

from pyomo_svm.blocks.declare import KeywordBlock
from pyomo_svm.blocks.linear import EllipsoidsData, HullsData, HyperplaneData, read_classes
from pyomo_svm.data import read_samples
from pyomo_svm.formulations.classes import Classes


class LPSVMData(HyperplaneData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        nu: Any = None,
        C: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        geometry = Classes.of(read_samples(X, y, positive, sample_weight, class_weight))
        self._declare(geometry, nu=nu, C=C)


class LPSVM(KeywordBlock):
    """The LP-SVM: the widest margin r in the l∞ norm.

        max  r − Σ Cₖξᵢ
        s.t. yᵢ(w'xᵢ + b) ≥ r − ξᵢ,  −1 ≤ w ≤ 1,  r ≥ 0,  ξ ≥ 0

    The Vars are `w[j]`, `b`, `r` and `xi[i]`. The Constraints are `margin[i]`, `upper[j]`, `lower[j]` and
    `nonnegative`, with the multipliers z, α, β and t. `cost` is the objective negated, to be minimised.

    Parameters
    ----------
    X, y, positive, sample_weight, class_weight
        As for `L1SQSSVM`. With `nu`, a weight counts within its class, so class weights cancel.
    nu, C
        Either makes the margin soft. Each is one number or a dict by label, and becomes a mutable Param of
        that shape. νₖ ∈ (0, 1] stands for Cₖ = 1/(2νₖmₖ), and "auto" picks a usable one.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import pyomo_svm as svm
    >>> m = pyo.ConcreteModel()
    >>> m.clf = svm.LPSVM(X=[[0], [1], [4], [6]], y=[0, 0, 1, 1])
    >>> m.obj = pyo.Objective(expr=m.clf.cost)
    >>> round(svm.solve(m).objective, 9)
    -1.5
    """

    _ComponentDataClass = LPSVMData


class LPSVMDualData(HullsData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        nu: Any = None,
        C: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        geometry = Classes.of(read_samples(X, y, positive, sample_weight, class_weight))
        self._declare(geometry, nu=nu, C=C)


class LPSVMDual(KeywordBlock):
    """The LP-SVM's dual as the paper prints it: the L1 distance between the two hulls, which is 2r.

        min  e'(α + β)
        s.t. α − β = Az₁ − Bz₂,  e'z₁ = e'z₂ = 1,  0 ≤ zᵢ ≤ 2Cₖ,  α, β ≥ 0

    The Vars are `z1[i]`, `z2[i]`, `alpha[j]` and `beta[j]`, and the Constraints `difference[j]`,
    `total[label]` and, for a soft margin, `cap[i]`. The keywords are those of `LPSVM`.
    """

    _ComponentDataClass = LPSVMDualData


class RobustLPSVMData(HyperplaneData):
    def build(
        self,
        *,
        X: Any,
        y: Any,
        radius: Any,
        nu: Any = None,
        C: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> None:
        geometry = Classes.of(read_samples(X, y, positive, sample_weight, class_weight))
        self._declare(geometry, radius=radius, nu=nu, C=C)


class RobustLPSVM(KeywordBlock):
    """`LPSVM` with a margin that grows with each class's spread along w. This model is the project's own.

        max  r − Σ Cₖξᵢ
        s.t. yᵢ(w'xᵢ + b) ≥ r − ξᵢ + aₖτₖ,  ‖Sₖ'w‖ ≤ τₖ,  −1 ≤ w ≤ 1,  r ≥ 0,  ξ ≥ 0

    It adds the Var `tau[label]` and the Constraint `cone[label]`, and carries no Chebyshev guarantee.

    Parameters
    ----------
    radius
        a ≥ 0, in standard deviations: one number, or a dict by label. At 0 this is `LPSVM`.
    """

    _ComponentDataClass = RobustLPSVMData


class SOCPSVMData(HyperplaneData):
    def build(
        self,
        *,
        eta: Any,
        X: Any = None,
        y: Any = None,
        means: Any = None,
        covariances: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
    ) -> None:
        geometry = read_classes(X, y, positive, sample_weight, means, covariances)
        self._declare(geometry, of_means=True, box=False, eta=eta)


class SOCPSVM(KeywordBlock):
    """The chance-constrained SVM of Nath and Bhattacharyya.

        min  ½‖w‖²
        s.t. yₖ(w'μₖ + b) − κₖτₖ ≥ 1,  ‖Sₖ'w‖ ≤ τₖ,  with κₖ = √(ηₖ/(1 − ηₖ))

    Every distribution with the mean μₖ and the covariance SₖSₖ' is then classified correctly at a rate of at
    least ηₖ. The Vars are `w[j]`, `b` and `tau[label]`, and the Constraints `margin[label]` and
    `cone[label]`.

    Parameters
    ----------
    eta
        η ∈ (0, 1): one number, a dict by label, or "auto" for a usable one. It becomes a mutable Param.
    X, y, positive, sample_weight
        As for `L1SQSSVM`. Weights count as repeats of a row.
    means, covariances
        Dicts by label, in place of X and y.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import pyomo_svm as svm
    >>> m = pyo.ConcreteModel()
    >>> m.clf = svm.SOCPSVM(means={"a": [0], "b": [6]}, covariances={"a": [[1]], "b": [[1]]}, eta=0.8)
    >>> m.obj = pyo.Objective(expr=m.clf.cost)
    >>> _ = svm.solve(m)
    >>> round(m.clf.solution().worst_case_rates["a"], 9)
    0.9
    """

    _ComponentDataClass = SOCPSVMData


class RSOCPSVMData(HyperplaneData):
    def build(
        self,
        *,
        eta: Any,
        X: Any = None,
        y: Any = None,
        means: Any = None,
        covariances: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
    ) -> None:
        geometry = read_classes(X, y, positive, sample_weight, means, covariances)
        self._declare(geometry, of_means=True, eta=eta)


class RSOCPSVM(KeywordBlock):
    """The l∞ form of `SOCPSVM`, with the same keywords.

    max  r
    s.t. yₖ(w'μₖ + b) − κₖτₖ ≥ r,  ‖Sₖ'w‖ ≤ τₖ,  −1 ≤ w ≤ 1,  r ≥ 0
    """

    _ComponentDataClass = RSOCPSVMData


class SoftSOCPSVMData(HyperplaneData):
    def build(
        self,
        *,
        eta: Any,
        C: Any,
        X: Any = None,
        y: Any = None,
        means: Any = None,
        covariances: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
    ) -> None:
        geometry = read_classes(X, y, positive, sample_weight, means, covariances)
        self._declare(geometry, of_means=True, eta=eta, C=C)


class SoftSOCPSVM(KeywordBlock):
    """`RSOCPSVM` with a slack `xi[label]` and a cost for each class, reconstructed from an abstract.

        max  r − C₁ξ₁ − C₂ξ₂
        s.t. yₖ(w'μₖ + b) − κₖτₖ ≥ r − ξₖ,  ‖Sₖ'w‖ ≤ τₖ,  −1 ≤ w ≤ 1,  r ≥ 0,  ξ ≥ 0

    Standing alone, this reconstruction is unbounded if a C is below ½, and equals `RSOCPSVM` if both are
    above. Its slacks act only under further constraints.

    Parameters
    ----------
    C
        One number, or a dict by label.
    """

    _ComponentDataClass = SoftSOCPSVMData


class SOCPSVMDualData(EllipsoidsData):
    def build(
        self,
        *,
        eta: Any,
        norm: Any = 2,
        X: Any = None,
        y: Any = None,
        means: Any = None,
        covariances: Any = None,
        positive: Any = None,
        sample_weight: Any = None,
    ) -> None:
        geometry = read_classes(X, y, positive, sample_weight, means, covariances)
        self._declare(geometry, eta, norm)


class SOCPSVMDual(KeywordBlock):
    """The distance between the classes' ellipsoids: the dual of `SOCPSVM`, or with `norm=1` of `RSOCPSVM`.

        min  ‖p₁ − p₂‖
        s.t. pₖ = μₖ + Sₖuₖ,  ‖uₖ‖ ≤ κₖ

    The Vars are `u1` and `u2`, with `gap[j]` and `distance` for `norm=2`, or `alpha[j]` and `beta[j]` for
    `norm=1`. The Constraints are `difference[j]`, `ellipsoid[label]` and, for `norm=2`, `cone`. The other
    keywords are those of `SOCPSVM`.
    """

    _ComponentDataClass = SOCPSVMDualData
