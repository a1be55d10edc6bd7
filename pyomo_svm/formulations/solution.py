"""What `block.solution()` returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyomo_svm.classifier import Classifier
from pyomo_svm.data import Array, Samples, by_class, frozen
from pyomo_svm.errors import NoMarginError
from pyomo_svm.formulations.uniqueness import Binding
from pyomo_svm.numerics.certificate import Certificate

if TYPE_CHECKING:
    from pyomo_svm.formulations.classes import Classes


class SideRow(NamedTuple):
    """One of the user's rows that reads a Var of the block."""

    name: str
    #: The distance to the row's nearer bound.
    slack: float
    #: Pyomo's dual: the derivative of the model's objective in the row's bound.
    shadow_price: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """A certified optimum of one block. It is immutable, and its arrays keep the original row positions.

    Multipliers are those of the block's own cost, whatever factor the parent's objective puts on it.

    Attributes
    ----------
    cost
        The block's cost.
    certificate
        The relative residuals of the whole model's optimality conditions.
    margin_multipliers
        One for each sample, or for each class of a cone model with the positive class first. All are ≥ 0.
    margins
        The left side of each margin row without its slack: y·f(x) for a sample.
    xi
        The slack of each margin row; zeros for a hard margin.
    parameters
        The values that the block's Params had, with "auto" resolved.
    surface
        The trained function, even if it is constant. `classifier` is the same, but refuses that case.
    samples
        The training data, or None if the block was given class moments.
    side_rows
        The user's rows that touch the block.
    integers_fixed
        Whether the model has integer Vars. The multipliers are then those of the model with them fixed.
    """

    cost: float
    certificate: Certificate
    margin_multipliers: Array
    margins: Array
    xi: Array
    parameters: Mapping[str, Any]
    surface: Classifier
    samples: Samples | None
    no_margin: Callable[[], str]
    side_rows: tuple[SideRow, ...] = ()
    integers_fixed: bool = False
    binding: Binding | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def classifier(self) -> Classifier:
        """The trained classifier. Raises `NoMarginError` if the optimum is w = 0."""
        if self._is_flat():
            raise NoMarginError(self.no_margin())
        return self.surface

    @property
    def support(self) -> Array:
        """The positions of the support vectors: the margin rows with a positive multiplier."""
        return np.flatnonzero(self.margin_multipliers > 0)

    def _is_flat(self) -> bool:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _FirstPaperSolution(Solution):
    samples: Samples
    eta: Array | None

    @property
    def alpha(self) -> Array:
        """α, the margin multipliers."""
        return self.margin_multipliers

    def _is_flat(self) -> bool:
        # A null optimum sits on one class's margin or between the two, and only rounding varies it.
        scores = (self.margins * self.samples.y)[self.samples.weight > 0]
        return bool(np.ptp(scores) == 0 and (abs(scores[0]) == 1 or not self._slope().any()))

    def _slope(self) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuadraticSolution(_FirstPaperSolution):
    """The optimum of a quadratic-surface block: f(x) = ½x'Wx + b'x + c.

    Attributes
    ----------
    W, w, b, c
        The surface. `w` is hvec(W), in the order of `numpy.triu_indices`.
    beta
        One for each entry of `w`: λ times the subgradient of |w|, or on 𝒵 the multiplier of w = 0.
    eta
        The multipliers of ξ ≥ 0, μ·weight − α. None for a hard margin.
    zeros
        The positions in `w` of 𝒵, for `RQSSVM`.
    """

    W: Array
    w: Array
    b: Array
    c: float
    beta: Array
    zeros: Array | None

    def _slope(self) -> Array:
        return np.append(self.w, self.b)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SVMSolution(_FirstPaperSolution):
    """The optimum of `SVM` or `SSVM`: f(x) = u'x + d.

    Attributes
    ----------
    u, d
        The hyperplane.
    eta
        The multipliers of ξ ≥ 0, μ·weight − β. None for a hard margin.
    """

    u: Array
    d: float

    @property
    def beta(self) -> Array:
        """β, the paper's name for this model's margin multipliers."""
        return self.margin_multipliers

    def _slope(self) -> Array:
        return self.u


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearSolution(Solution):
    """The optimum of an LP-SVM or cone block: f(x) = w'x + b, with margin r.

    Attributes
    ----------
    w, b, r
        The hyperplane and its margin. `SOCPSVM` has r = 1. A dual block reads them from its own duals.
    z1, z2
        The margin multipliers of the positive and the negative class. In `LPSVMDual` they are its variables,
        which like its `alpha` and `beta` are twice the primal's multipliers.
    alpha, beta
        The multipliers of w ≤ 1 and w ≥ −1; zeros for the models without those rows.
    t
        The multiplier of r ≥ 0.
    closest_points
        The closest points of the two classes' hulls or ellipsoids, the positive class's first.
    cone_multipliers
        For the cone models, those of ‖Sₖ'w‖ ≤ τₖ (in the dual, of ‖uₖ‖ ≤ κₖ), the positive class's first.
    worst_case_rates
        For the cone models, by label: the least rate of correct classification over all distributions
        with that class's mean and covariance.
    """

    w: Array
    b: float
    r: float
    z1: Array
    z2: Array
    alpha: Array
    beta: Array
    t: float
    closest_points: Array
    cone_multipliers: Array | None = None
    worst_case_rates: Mapping[Any, float] | None = None
    flat: bool
    geometry: "Classes" = None  # type: ignore[assignment]
    box: bool = True
    dual: bool = False

    def by_class(self, parameter: str) -> Array:
        """A parameter's value for each class, the positive one first."""
        return by_class(parameter, self.parameters[parameter], self.surface.classes[::-1], zero=True)

    def _is_flat(self) -> bool:
        return self.flat


def listed(items: Sequence[Any], most: int = 8) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(item if isinstance(item, str) else repr(item) for item in items[:most]) + more
