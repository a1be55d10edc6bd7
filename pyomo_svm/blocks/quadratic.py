"""The builder of the first paper's blocks. See `formulations.quadratic` for the mathematics."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pyomo.core.expr import SumExpression

from pyomo_svm.blocks.components import linear, present, products_of
from pyomo_svm.blocks.training import TrainingBlockData
from pyomo_svm.data import Array, number, read_samples
from pyomo_svm.formulations.form import Form
from pyomo_svm.formulations.quadratic import Surface, lift, zero_positions
from pyomo_svm.numerics import linalg


class Symmetric(Mapping):
    """The symmetric matrix over a Var that is indexed by the upper triangle."""

    def __init__(self, w: Any) -> None:
        self.w = w

    def __getitem__(self, pair: tuple[Any, Any]) -> Any:
        return self.w[pair if pair in self.w else pair[::-1]]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(dict.fromkeys(pair for i, j in self.w for pair in ((i, j), (j, i))))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class SurfaceData(TrainingBlockData):
    """A member of any of the first paper's blocks."""

    def _declare(
        self, data: tuple[Any, ...], curved: bool = True, zeros: Any = None, **parameters: Any
    ) -> None:
        samples = read_samples(*data, quadratic=curved)
        _checked(**present(parameters))
        self.surface = Surface(samples, curved)
        self._zeros = None if zeros is None else zero_positions(zeros, samples)
        self._begin()
        features = self._add_set("features", samples.features, "the columns of X")
        rows = self._add_set("samples", samples.rows, "the rows of X")
        for name, given in parameters.items():
            self._add_param(name, given, "λ, the price of |W|" if name == "lam" else "μ, the price of ξ")
        slope, level = ("b", "c") if curved else ("u", "d")
        if curved:
            names = samples.features
            pairs = [(first, second) for j, first in enumerate(names) for second in names[j:]]
            self._add_var("w", self._add_set("pairs", pairs, "the upper triangle of W"), "hvec(W)")
            self.W = Symmetric(self.w)
        self._add_var(slope, features, "the linear part of the surface")
        self._add_var(level, None, "the constant part of the surface")
        if "mu" in parameters:
            self._add_var("xi", rows, "ξ, each sample's slack", nonnegative=True, start=1.0)
        self._add_rows("margin", rows, "y f(x) + ξ ≥ 1; its multipliers are α")
        self._leave_out(samples.weight)
        if self._zeros is not None:
            free = [pairs[j] for j in self._penalised()]
            self._add_rows("zero", self._add_set("zeros", [pairs[j] for j in self._zeros], "𝒵"), "w = 0 on 𝒵")
        if "lam" in parameters:
            index = self.pairs if self._zeros is None else self._add_set("free", free, "the pairs outside 𝒵")
            self._add_var("t", index, "|w|", nonnegative=True)
            self._add_rows("abs_upper", index, "t − w ≥ 0")
            self._add_rows("abs_lower", index, "t + w ≥ 0")
        if curved:
            self._add_centred("gradient", slope, features, "Wx + b at the data's median")
        self._add_centred("level", level, None, "f(x) at the data's median")
        self._add_cost("the model's objective, to be minimised")

    def _build_form(self, **parameters: Any) -> Form:
        return self.surface.form(**_checked(**parameters), zeros=self._zeros)

    def _penalised(self) -> Array:
        return np.delete(np.arange(len(self.surface.pairs[0])), [] if self._zeros is None else self._zeros)

    def _write_margin(self, i: int) -> Any:
        samples, xi = self.surface.samples, self.own.variables.get("xi")
        row = lift(samples.X[i : i + 1], samples.y[i : i + 1], self.surface.curved)[0]
        return 1, linear(row, self.core(), *xi[i : i + 1] if xi else ()), None

    def _write_zero(self, j: int) -> Any:
        return self.own.variables["w"][self._zeros[j]] == 0  # type: ignore[index]

    def _write_abs_upper(self, j: int) -> Any:
        return 0, self.own.variables["t"][j] - self._w_under(j), None

    def _write_abs_lower(self, j: int) -> Any:
        return 0, self.own.variables["t"][j] + self._w_under(j), None

    def _w_under(self, j: int) -> Any:
        return self.own.variables["w"][j if self._zeros is None else self._penalised()[j]]

    def _write_cost(self, _: int) -> Any:
        # In centred terms the sum has no cancellation; Pyomo's writers multiply it out to the paper's ½z'Gz.
        surface, own, per_unit = self.surface, self.own, 1 / self.surface.chart.unit
        cost = SumExpression(products_of(linalg.scaled(surface.G, per_unit, per_unit), self.centred_terms()))
        if "lam" in own.parameters:
            cost = cost + own.parameters["lam"] * linear(np.ones(len(own.variables["t"])), own.variables["t"])
        if "mu" in own.parameters:
            cost = cost + own.parameters["mu"] * linear(surface.samples.weight, own.variables["xi"])
        return cost

    def score(self, x: Any) -> Any:
        """The surface at a point, as a Pyomo expression in the block's Vars.

        Parameters
        ----------
        x
            One value for each feature, in their order or by their names. With numbers the expression is
            linear. Vars and expressions are allowed too.
        """
        surface = self.surface
        offsets, (j, k) = self._offsets(x, surface.samples, surface.frame[0]), surface.pairs
        quadratic = [
            offsets[a] * offsets[b] * (0.5 if a == b else 1)
            for a, b in zip(j.tolist(), k.tolist(), strict=True)
        ]
        return sum(
            factor * term
            for factor, term in zip([*quadratic, *offsets, 1], self.centred_terms(), strict=True)
        )


def _checked(**parameters: Any) -> dict[str, float]:
    return {name: number(name, given, zero=name == "lam") for name, given in parameters.items()}
