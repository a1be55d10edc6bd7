"""A Pyomo model as one `Program`.

The Pyomo model is the truth. Whatever is still as its block made it comes from the block's arrays, in
conditioned variables. Everything else (the user's rows, rewritten rows, bounds, slacks that something else
reads) comes from the Pyomo expressions, and is carried into the same variables.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from pyomo.core import Suffix

from pyomo_svm.blocks.part import Part
from pyomo_svm.blocks.survey import Range, Survey
from pyomo_svm.blocks.terms import Symbols, hessian
from pyomo_svm.data import Array
from pyomo_svm.errors import DataError
from pyomo_svm.formulations.form import INF
from pyomo_svm.numerics import linalg, scaling
from pyomo_svm.numerics.canonical import Tie
from pyomo_svm.numerics.linalg import Matrix
from pyomo_svm.numerics.program import Program


@dataclass(eq=False)
class Reading:
    """A model's program, and what ties it to the model.

    Attributes
    ----------
    variables
        The Vars behind the last columns: the user's own, and the explicit slacks.
    constraints, sides, side_of
        The rows read from expressions; the program's rows for them (two for a range), and whose each is.
    bounds, bound_of
        The program's rows for Var bounds, which have no duals in Pyomo; and each one's Var.
    integers, fixings
        The integer columns, and a switched-off row for each, with which to fix it.
    nonlinear
        The rows that the program leaves out.
    nonlinear_objective
        The objective, if the program leaves it out.
    T
        The linear map from the program's variables to those of `symbols`.
    """

    model: Any
    program: Program
    parts: list[Part]
    sense: float
    constant: float
    objective: Any
    variables: list[Any]
    constraints: list[Any]
    sides: Array
    side_of: Array
    bounds: Array
    bound_of: list[Any]
    integers: Array
    fixings: Array
    nonlinear: list[Range]
    nonlinear_objective: Any
    symbols: Symbols
    T: Matrix

    @property
    def is_nonlinear(self) -> bool:
        return bool(self.nonlinear) or self.nonlinear_objective is not None

    def ties(self) -> list[Tie]:
        """The ways in which the blocks' optima may not be unique."""
        return [
            replace(tie, columns=tie.columns + part.columns.start)
            for part in self.parts
            for tie in part.form.ties()
        ]

    def with_integers_at(self, x: Array) -> Program:
        """The program with its integer variables fixed at the nearest whole numbers to `x`."""
        if not len(self.integers):
            return self.program
        r, lo, hi = self.program.r.copy(), self.program.lo.copy(), self.program.hi.copy()
        r[self.fixings], lo[self.fixings], hi[self.fixings] = np.round(x[self.integers]), -INF, INF
        return replace(self.program, r=r, lo=lo, hi=hi)


def read(model: Any, linearise: bool = False) -> Reading:
    """Read a model. With `linearise`, its nonlinear parts are replaced by their tangents at its values."""
    if not hasattr(model, "block_data_objects") or not model.is_constructed():
        raise DataError("Pass a constructed Pyomo model. For an AbstractModel, call create_instance() first.")
    if not isinstance(getattr(model, "dual", None), Suffix | None):
        raise DataError(
            "The model has a component named 'dual' that is not a Suffix, and the duals need that name."
        )
    survey = Survey(model, linearise)
    parts, terms, width = survey.parts, survey.terms, survey.width + len(survey.variables)
    pieces = [part.program() for part in parts]
    program = Program.joined(pieces, width)
    T = _matrix(survey.places, width) if any(len(columns) for columns, _ in survey.places) else None

    # The general rows are the blocks', then those read from expressions. The one-variable rows follow alike.
    ranges, first = survey.rows + survey.far_bounds, program.general
    range_of, *ends = _sides(ranges)
    general, single = 0, first + len(range_of)
    for part, piece in zip(parts, pieces, strict=True):
        part.rows = np.arange(general, general + len(piece.r))
        part.rows[piece.general :] += single - general - piece.general
        general, single = general + piece.general, single + len(piece.at)
        program = part.with_slacks(program)
    if len(range_of):
        bodies = [ranges[j].body for j in range_of.tolist()]
        B = _matrix([(body.symbols, body.coefficients) for body in bodies], len(survey.places))
        A = np.zeros((len(bodies), width)) if T is None else linalg.tidy(B @ T)
        program = program.with_general_rows(A, ends[0] - [body.constant for body in bodies], *ends[1:])
    if terms is not None and T is not None:
        q = program.q + T.T @ np.bincount(np.array(terms.symbols, int), terms.coefficients, T.shape[0])
        P = (
            linalg.added(program.P, linalg.congruent(hessian(terms.products, T.shape[0]), T))
            if terms.products
            else program.P
        )
        program = replace(program, P=P, q=q)

    bound_of, *ends = _sides(survey.bounds)
    integers = np.array(survey.integers, int)
    if survey.bounds:
        program = program.with_rows_added(np.array([each.body for each in survey.bounds])[bound_of], *ends)
        program = scaling.sized(program.with_rows_added(integers, *np.zeros((3, len(integers)))), integers)
    sides = int(np.count_nonzero(range_of < len(survey.rows)))
    return Reading(
        model=model,
        program=program,
        parts=parts,
        sense=survey.sense,
        constant=0.0 if terms is None else terms.constant,
        objective=survey.objective,
        variables=survey.variables,
        constraints=[row.source for row in survey.rows],
        sides=np.arange(first, first + sides),
        side_of=range_of[:sides],
        bounds=np.concatenate(
            (np.arange(first + sides, program.general), np.arange(single, single + len(bound_of)))
        ),
        bound_of=[ranges[j].source for j in range_of[sides:]]
        + [survey.bounds[j].source for j in bound_of.tolist()],
        integers=integers,
        fixings=np.arange(len(program.r) - len(integers), len(program.r)),
        nonlinear=survey.nonlinear,
        nonlinear_objective=survey.objective if terms is None else None,
        symbols=survey.symbols,
        T=np.zeros((len(survey.places), width)) if T is None else T,
    )


def _matrix(rows: list[tuple[Any, Any]], columns: int) -> Matrix:
    """A sparse matrix from each row's columns and entries."""
    ends = np.cumsum([0, *(len(indices) for indices, _ in rows)])
    indices = np.array([j for row, _ in rows for j in row], int)
    entries = np.array([entry for _, row in rows for entry in row], float)
    return sp.csr_array((entries, indices, ends), shape=(len(rows), columns))


def _sides(ranges: list[Range]) -> tuple[Array, Array, Array, Array]:
    """Turn ranges into rows, one for each end: whose each row is, and its r, lo and hi."""
    sides = []
    for j, (_, lower, _, upper) in enumerate(ranges):
        if lower is not None:
            sides.append((j, lower, -INF if lower == upper else 0.0, INF))
        if upper is not None and upper != lower:
            sides.append((j, upper, -INF, 0.0))
    which, r, lo, hi = np.array(sides, float).reshape(-1, 4).T
    return which.astype(int), r, lo, hi
