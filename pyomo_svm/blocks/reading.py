"""A Pyomo model as one `Program`.

The Pyomo model is the truth. Whatever is still as its block made it comes from the block's arrays, in
conditioned variables. Everything else (the user's rows, rewritten rows, bounds, slacks that something else
reads) comes from the Pyomo expressions, and is carried into the same variables.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from pyomo.core import Block, Constraint, NonNegativeReals, Objective, Suffix
from pyomo.gdp import Disjunct

from pyomo_svm.blocks import lazy
from pyomo_svm.blocks.components import FormBlockData
from pyomo_svm.blocks.terms import Symbols, Terms, hessian
from pyomo_svm.data import Array
from pyomo_svm.errors import DataError, SolveError
from pyomo_svm.formulations.form import INF, Form
from pyomo_svm.numerics import linalg, scaling
from pyomo_svm.numerics.canonical import Tie
from pyomo_svm.numerics.linalg import Matrix
from pyomo_svm.numerics.program import Program

_MUST_BE_TRANSFORMED = {
    "Disjunct",
    "Disjunction",
    "LogicalConstraint",
    "SOSConstraint",
    "Complementarity",
    "Arc",
}


@dataclass(eq=False)
class Part:
    """One training block's share of a model."""

    block: Any
    form: Form
    #: By Constraint, the rows that are active and as the block made them.
    native: dict[str, Array]
    #: The factor on the block's cost in the objective, taken as a minimisation.
    weight: float = 0.0
    #: By slack Var, the column of each entry that has to be a variable of its own.
    explicit: dict[str, dict[int, int]] = field(default_factory=dict)
    #: Where the form's variables and rows lie in the model's program.
    columns: slice = field(default_factory=lambda: slice(0))
    rows: Array = field(default_factory=lambda: np.zeros(0, int))

    @cached_property
    def live(self) -> Array:
        """Which rows of the form's program are in force."""
        masks = []
        for rows in self.form.rows:
            mask = self.native[rows.name]
            masks.append(np.repeat(mask, [len(cone) for cone in rows.cones]) if rows.cones else mask)
        return np.concatenate(masks)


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
        The rows that the program leaves out, as (Constraint, lower, body, upper).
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
    nonlinear: list[tuple[Any, float | None, Any, float | None]]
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
    return _Reader(model, linearise).read()


class _Reader:
    def __init__(self, model: Any, linearise: bool) -> None:
        self.model = model
        self.active = list(model.block_data_objects(active=True))
        self.parts = [self._part(block, True) for block in self.active if isinstance(block, FormBlockData)]
        self.parts += [self._part(block, False) for block in _in_transformed_disjuncts(self.active)]
        self.symbols = Symbols([part.block for part in self.parts], linearise)
        self.constraints: list[Any] = []
        self.rows: list[tuple[Terms, float | None, float | None]] = []
        self.nonlinear: list[tuple[Any, float | None, Any, float | None]] = []
        self.variables: list[Any] = []
        self.width = 0
        for part in self.parts:
            part.columns = slice(self.width, self.width + len(part.form.q))
            self.width = part.columns.stop
        #: (Var, column or symbol, lower, upper): bounds on a variable of the program, and on a far Var.
        self.near_bounds: list[tuple[Any, int, float | None, float | None]] = []
        self.far_bounds: list[tuple[Any, Terms, float | None, float | None]] = []
        self.integers: list[int] = []

    @staticmethod
    def _part(block: Any, active: bool) -> Part:
        form, native = block.form(), {}
        for name, rows in block.own.rows.items():
            native[name] = lazy.own_rows(rows) & (
                active and block.own.constraints[name].parent_block() is block
            )
        for rows in form.rows:
            if rows.mirror:
                native[rows.name] = native[rows.mirror] = native[rows.name] & native[rows.mirror]
            elif not rows.cones:
                native[rows.name] &= np.not_equal(rows.lo, rows.hi)
        return Part(block, form, native)

    def read(self) -> Reading:
        objective = self._read_components()
        sense = 1.0 if objective is None else float(objective.sense)
        terms = Terms(0.0, [], []) if objective is None else self.symbols.of_objective(objective, sense)
        for part in self.parts:
            self._read_block_bounds(part)
        T = self._place_symbols(terms)
        return self._assemble(objective, sense, terms, T)

    def _read_components(self) -> Any:
        """Read every active row that is not native, and return the objective."""
        own = {
            id(constraint): (part.block.own.rows[name], part.native[name])
            for part in self.parts
            for name, constraint in part.block.own.constraints.items()
        }
        objectives = []
        for block in self.active:
            for kind in block.collect_ctypes(active=True, descend_into=False) - {
                Block,
                Constraint,
                Objective,
                Suffix,
            }:
                if kind.__name__ in _MUST_BE_TRANSFORMED:
                    name = next(block.component_objects(kind, active=True, descend_into=False)).name
                    raise SolveError(
                        f"{name} is an active {kind.__name__}, which svm.solve does not take. Turn it into "
                        "plain rows first, for example with TransformationFactory('gdp.bigm')."
                    )
            objectives += block.component_data_objects(Objective, active=True, descend_into=False)
            for constraint in block.component_objects(Constraint, active=True, descend_into=False):
                rows, native = own.get(id(constraint), ((), np.zeros(0, bool)))
                if len(constraint) == len(native) and native.all():
                    continue
                skipped = {id(row) for row, keep in zip(rows, native.tolist(), strict=True) if keep}
                for row in constraint.values():
                    if row.active and id(row) not in skipped:
                        self._read_row(row)
        if len(objectives) > 1:
            raise SolveError(
                f"{objectives[0].name} and {objectives[1].name} are both active. Keep one Objective."
            )
        if not objectives and self.parts:
            name = self.parts[0].block.name
            raise SolveError(
                f"The model has no active Objective. Add one, such as Objective(expr=model.{name}.cost)."
            )
        return objectives[0] if objectives else None

    def _read_row(self, row: Any) -> None:
        try:
            lower, body, upper = row.to_bounded_expression(evaluate_bounds=True)
        except ValueError as error:
            raise DataError(str(error)) from None
        if lower is None and upper is None:
            return
        terms = self.symbols.of_row(row, body)
        if terms is None:
            self.nonlinear.append((row, lower, body, upper))
        else:
            self.constraints.append(row)
            self.rows.append((terms, lower, upper))

    def _read_block_bounds(self, part: Part) -> None:
        own, form = part.block.own, part.form
        for name, variables in own.variables.items():
            edited = lazy.edited_vars(variables, own.domains[name])
            if name not in form.variables:
                for position in edited:
                    self.symbols.position(variables[position])
                continue
            start, default = form.variables[name].start, own.domains[name] is NonNegativeReals
            for position in range(len(variables)) if default else edited:
                var, column = variables[position], start + position
                lower, upper = _bounds(var) if edited else (0.0, None)
                if edited and not var.fixed and not var.is_continuous():
                    # The conditioned variable is not a whole number, so an integer one is tied to it.
                    self.far_bounds.append(
                        (
                            var,
                            Terms(0.0, [self.symbols.position(var), -self._add_column(var) - 1], [1.0, -1.0]),
                            0.0,
                            0.0,
                        )
                    )
                elif column in form.chart.far:
                    self.far_bounds.append(
                        (var, Terms(0.0, [self.symbols.position(var)], [1.0]), lower, upper)
                    )
                else:
                    unit = form.chart.unit[column]
                    self.near_bounds.append(
                        (var, part.columns.start + column, lower and lower / unit, upper and upper / unit)
                    )

    def _add_column(self, var: Any) -> int:
        column = self.width + len(self.variables)
        self.variables.append(var)
        self.near_bounds.append((var, column, *_bounds(var)))
        if not var.fixed and not var.is_continuous():
            if not var.is_integer():
                raise SolveError(f"The domain of {var.name} is neither an interval nor a range of integers.")
            self.integers.append(column)
        return column

    def _place_symbols(self, objective: Terms | None) -> Matrix:
        """Find each symbol's place, and return the map T from the program's variables to the symbols."""
        symbols = self.symbols
        homes = {
            id(variables[0].parent_component()): (part, name)
            for part in self.parts
            for name, variables in part.block.own.variables.items()
            if variables
        }
        by_block = {id(part.block): part for part in self.parts}
        positions: dict[int, dict[int, int]] = {}
        entries: list[tuple[Any, Any]] = []
        for symbol, var in enumerate(symbols.variables):  # which grows, if a slack brings its rows in
            if (expression := symbols.expressions.get(id(var))) is not None:
                part = by_block[id(expression.parent_block())]
                if symbols.is_cost(var):
                    if objective is not None and symbol in objective.symbols:
                        part.weight = objective.coefficients[objective.symbols.index(symbol)]
                    entries.append(((), ()))
                    continue
                name = next(
                    of
                    for component, of in part.block.own.centred
                    if component is expression.parent_component()
                )
                column = part.form.variables[name].start + lazy.position(expression)
                entries.append(([part.columns.start + column], [part.form.chart.unit[column]]))
                continue
            home = id(var.parent_component())
            if home not in homes:
                entries.append(([self._add_column(var)], [1.0]))
                continue
            part, name = homes[home]
            if home not in positions:
                positions[home] = {id(each): j for j, each in enumerate(part.block.own.variables[name])}
            position = positions[home][id(var)]
            if name in part.form.variables:
                columns, factors = part.form.chart.row(part.form.variables[name].start + position)
                entries.append((part.columns.start + columns, factors))
            else:
                entries.append(([self._make_explicit(part, name, position, var)], [1.0]))
        if not any(len(columns) for columns, _ in entries):
            return np.zeros((len(entries), self.width + len(self.variables)))
        return _matrix(entries, self.width + len(self.variables))

    def _make_explicit(self, part: Part, name: str, position: int, var: Any) -> int:
        """Give a slack a column of its own, as something other than its row and cost depends on it."""
        column = part.explicit.setdefault(name, {})[position] = self._add_column(var)
        rows = next(rows for rows in part.form.rows if rows.slack == name)
        if rows.mirror and part.native[rows.name][position]:
            part.native[rows.name][position] = False
            for side in rows.name, rows.mirror:
                self._read_row(part.block.own.rows[side][position])
        return column

    def _assemble(self, objective: Any, sense: float, terms: Terms | None, T: Matrix) -> Reading:
        n, parts = self.width + len(self.variables), self.parts
        pieces = [_piece(part, owner) for owner, part in enumerate(parts, 1)]
        P = linalg.block_diagonal([piece.P for piece in pieces], n, n)
        A = linalg.block_diagonal([piece.A for piece in pieces], n)
        extra = len(self.variables)
        q = np.concatenate([*(piece.q for piece in pieces), np.zeros(extra)])
        size = np.concatenate([*(piece.size for piece in pieces), np.ones(extra)])
        reach = np.concatenate([*(piece.reach for piece in pieces), np.ones(extra)])
        owner = np.concatenate([*(piece.owner for piece in pieces), np.zeros(extra, int)])

        general = _sides(
            [(lower, upper) for _, lower, upper in self.rows] + [bound[2:] for bound in self.far_bounds]
        )
        single = _sides([bound[2:] for bound in self.near_bounds])
        k, users = A.shape[0], len(general[0])
        first_general, first_single = 0, k + users
        for part, piece in zip(parts, pieces, strict=True):
            part.rows = np.append(
                first_general + np.arange(piece.general), first_single + np.arange(len(piece.at))
            )
            first_general, first_single = first_general + piece.general, first_single + len(piece.at)
            A = _with_slacks(part, A, q, size, reach, owner)

        if users:
            bodies = [row[0] for row in self.rows] + [bound[1] for bound in self.far_bounds]
            # A negative symbol −j − 1 is the program's own variable j.
            B = _matrix(
                [
                    ([s if s >= 0 else T.shape[0] - s - 1 for s in body.symbols], body.coefficients)
                    for body in bodies
                ],
                T.shape[0] + n,
            )
            B = (B[:, : T.shape[0]] @ sp.csr_array(T) + B[:, T.shape[0] :])[general[0]]
            general[1][:] -= np.array([body.constant for body in bodies])[general[0]]
            A = linalg.stack([A, linalg.tidy(B)])
        if terms is not None:
            q += (
                linalg.tdot(T, np.bincount(terms.symbols, terms.coefficients, T.shape[0]).astype(float))
                if terms.symbols
                else 0.0
            )
            if terms.products:
                P = linalg.added(P, linalg.congruent(hessian(terms.products, T.shape[0]), T))

        integers = np.array(self.integers, int)
        off = np.zeros(len(integers))
        at = [piece.at + part.columns.start for part, piece in zip(parts, pieces, strict=True)]
        at += [np.array([bound[1] for bound in self.near_bounds], int)[single[0]], integers]

        def joined(name: str, of_general: Array, of_single: Array) -> Array:
            ends = [(getattr(piece, name), piece.general) for piece in pieces]
            return np.concatenate(
                [*(v[:j] for v, j in ends), of_general, *(v[j:] for v, j in ends), of_single]
            )

        program = Program(
            P=P,
            q=q,
            A=A,
            at=np.concatenate(at),
            r=joined("r", general[1], np.append(single[1], off)),
            lo=joined("lo", general[2], np.append(single[2], off)),
            hi=joined("hi", general[3], np.append(single[3], off)),
            cones=tuple(
                part.rows[cone] for part, piece in zip(parts, pieces, strict=True) for cone in piece.cones
            ),
            size=size,
            reach=reach,
            owner=owner,
            row_owner=joined("row_owner", np.zeros(users, int), owner[np.concatenate(at[-2:])]),
            crowd=np.concatenate([*(piece.crowd for piece in pieces), np.full(users, -1)]),
        )
        read_rows = int(np.searchsorted(general[0], len(self.rows)))
        far_vars = [self.far_bounds[j - len(self.rows)][0] for j in general[0][read_rows:]]
        return Reading(
            model=self.model,
            program=scaling.sized(program, integers),
            parts=parts,
            sense=sense,
            constant=0.0 if terms is None else terms.constant,
            objective=objective,
            variables=self.variables,
            constraints=self.constraints,
            sides=k + np.arange(read_rows),
            side_of=general[0][:read_rows],
            bounds=np.append(k + np.arange(read_rows, users), first_single + np.arange(len(single[0]))),
            bound_of=far_vars + [self.near_bounds[j][0] for j in single[0].tolist()],
            integers=integers,
            fixings=len(program.r) - len(integers) + np.arange(len(integers)),
            nonlinear=self.nonlinear,
            nonlinear_objective=objective if terms is None else None,
            symbols=self.symbols,
            T=T,
        )


def _in_transformed_disjuncts(blocks: list[Any]) -> Iterator[Any]:
    """The training blocks whose rows GDP has replaced by copies."""
    for block in blocks:
        for disjunct in (
            block.component_data_objects(Disjunct, descend_into=False)
            if block.component_map(Disjunct)
            else ()
        ):
            if disjunct.transformation_block is not None:
                within = disjunct.block_data_objects(descend_into=(Block, Disjunct))
                yield from (each for each in within if isinstance(each, FormBlockData))


def _bounds(var: Any) -> tuple[float | None, float | None]:
    if not var.fixed:
        return var.bounds
    if var.value is None or not abs(var.value) < INF:
        raise DataError(f"{var.name} is fixed at {var.value}. Give it a finite value.")
    return var.value, var.value


def _matrix(rows: list[tuple[Any, Any]], columns: int) -> Matrix:
    """A sparse matrix from each row's columns and entries."""
    ends = np.cumsum([0, *(len(indices) for indices, _ in rows)])
    indices = np.array([j for row, _ in rows for j in row], int)
    entries = np.array([entry for _, row in rows for entry in row], float)
    return sp.csr_array((entries, indices, ends), shape=(len(rows), columns))


def _sides(bounds: list[tuple[float | None, float | None]]) -> tuple[Array, Array, Array, Array]:
    """Turn (lower, upper) pairs into rows: each one's pair, r, lo and hi."""
    sides = []
    for j, (lower, upper) in enumerate(bounds):
        if lower is not None:
            sides.append((j, lower, -INF if lower == upper else 0.0, INF))
        if upper is not None and upper != lower:
            sides.append((j, upper, -INF, 0.0))
    which, r, lo, hi = np.array(sides, float).reshape(-1, 4).T
    return which.astype(int), r, lo, hi


def _piece(part: Part, owner: int) -> Program:
    """The block's program, with its cost weighted and the rows that are not native switched off."""
    form, weight, live = part.form, part.weight, part.live
    program = form.program
    lo, hi = (np.where(live, end, 0.0) for end in (program.lo, program.hi))
    crowd = np.where(program.crowd < 0, -1, program.crowd + 2 * owner)
    if weight != 1:
        for end in lo, hi:
            end[np.isfinite(end)] *= weight
    for rows in form.rows:
        if rows.slack in part.explicit and not rows.mirror:
            paid = np.array(list(part.explicit[rows.slack])) + form.spans[rows.name].start
            hi[paid], crowd[paid] = np.where(live[paid], INF, 0.0), -1
    return replace(
        program,
        P=program.P if weight == 1 else program.P * weight,
        q=program.q * weight,
        lo=lo,
        hi=hi,
        cones=tuple(cone for cone in program.cones if live[cone[0]]),
        owner=program.owner * owner,
        row_owner=program.row_owner * owner,
        crowd=crowd,
    )


def _with_slacks(part: Part, A: Matrix, q: Array, size: Array, reach: Array, owner: Array) -> Matrix:
    """Put a block's explicit slacks into their rows of A, and into the other arrays in place."""
    form = part.form
    for rows in form.rows:
        if rows.slack in part.explicit:
            positions, columns = np.array(list(part.explicit[rows.slack].items())).T
            own = form.spans[rows.name].start + positions
            q[columns] += part.weight * np.broadcast_to(rows.hi, len(rows))[positions]
            size[columns], reach[columns] = (
                form.size.min() * form.row_unit[own],
                form.reach.max() * form.row_unit[own],
            )
            owner[columns] = owner[part.columns.start]
            if not rows.mirror:
                A = linalg.added(
                    A, sp.csr_array((np.ones(len(own)), (part.rows[own], columns)), shape=A.shape)
                )
    return A
