"""The terms of a selection, and the values of their variables on the chosen rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Labels, Table
from combopt.report.wording import counted, listed
from combopt.selection.design.candidates import Candidates
from combopt.selection.design.matrix import MatrixTerms, MatrixValues
from combopt.selection.design.random import RandomEffect
from combopt.selection.design.terms import Term, Variable, blocks_of_model, encode
from combopt.selection.formula.algebra import Product, RandomTerm
from combopt.selection.formula.syntax import Call, Expression, Name, label, names_in, written
from combopt.selection.formula.values import Evaluator, Values


@dataclass(frozen=True)
class Design:
    terms: Sequence[Term]
    values: Mapping[Expression, Values]
    """The fitted rows of every variable. Factors are coded by their `Variable`'s levels."""
    memory: dict[Expression, Any]
    roles: dict[str, Expression]
    offsets: tuple[Expression, ...]
    weights: NDArray[np.float64] | None
    offset: NDArray[np.float64] | None
    given: frozenset[str]
    """The names that stand for values which were passed in, and not for columns of the table."""
    rows: NDArray[np.intp] | None
    """The table's rows that are used; None if all."""
    n_rows: int
    n_dropped: int
    table_width: int
    """The number of columns of the table, which a new array without names must have too."""
    random: tuple[RandomEffect, ...] = ()
    strata: Labels | None = None
    cluster: Labels | None = None
    curves: Mapping[Expression, Expression] = field(default_factory=dict)
    """The splines that `expand` made, each with its column."""

    def take(self, rows: NDArray[np.intp]) -> "Design":
        """The same variables on some of the rows, which may repeat."""
        values: Mapping[Expression, Values]
        if isinstance(self.values, MatrixValues):
            values = MatrixValues(self.values.names, self.values.matrix[rows])
        else:
            values = {
                key: Labels(part.codes[rows], part.levels)
                if isinstance(part, Labels)
                else part[..., rows]
                for key, part in self.values.items()
            }
        weights, offset = (
            None if part is None else part[rows] for part in (self.weights, self.offset)
        )
        strata, cluster = (
            None if part is None else Labels(part.codes[rows], part.levels)
            for part in (self.strata, self.cluster)
        )
        return replace(
            self,
            values=values,
            weights=weights,
            offset=offset,
            rows=None,
            n_rows=len(rows),
            random=tuple(effect.take(rows) for effect in self.random),
            strata=strata,
            cluster=cluster,
        )

    @property
    def parts_in_r(self) -> list[str]:
        """What every model's formula has on its right side besides terms."""
        parts = [f"offset({written(offset, for_r=True)})" for offset in self.offsets]
        calls = [self.roles[role] for role in ("strata", "cluster") if role in self.roles]
        parts += [written(call, for_r=True) for call in calls]
        return parts + [effect.term.in_r for effect in self.random]


def finite_numbers(rows: Evaluator, expression: Expression) -> NDArray[np.float64]:
    values = rows.numbers(expression)
    _require_finite(rows, expression, values)
    return values


def _require_finite(rows: Evaluator, expression: Expression, values: Values) -> None:
    good = values.codes >= 0 if isinstance(values, Labels) else np.isfinite(values)
    if not good.all():
        row = int(np.atleast_2d(good).all(axis=0).argmin())
        causes = [
            f"{name} = {source[row]:g}"
            for name in dict.fromkeys(names_in(expression))
            if not isinstance(source := rows.values(Name(name)), Labels)
        ]
        raise ValueError(
            f"{label(expression)} is not finite on {rows.locate(row)}, where {listed(causes)}"
        )


def _read_variables(
    candidates: Candidates, rows: Evaluator, finite: set[str]
) -> tuple[dict[Expression, Variable], dict[Expression, Values], list[str]]:
    """Derived terms that these rows forbid are left out."""
    variables: dict[Expression, Variable] = {}
    values: dict[Expression, Values] = {}
    notes = []
    for expression in dict.fromkeys(part for product in candidates.products for part in product):
        column = rows.values(expression)
        if isinstance(expression, Name) and expression.text in finite:
            values[expression], variables[expression] = column, Variable(expression)
            continue
        if expression in candidates.derived and not np.isfinite(column).all():  # type: ignore[arg-type]
            continue
        values[expression] = column
        _require_finite(rows, expression, column)
        if isinstance(column, Labels):
            values[expression] = observed = without_empty_levels(column)
            variables[expression] = Variable(expression, observed.levels)
            if rows.n_rows < rows.table.n_rows:
                notes += _lost_levels(expression, observed, rows.table)
        else:
            variables[expression] = Variable(expression, None, len(column) * (column.ndim > 1))
    return variables, values, notes


def build_design(
    candidates: Candidates, rows: Evaluator, finite: set[str]
) -> tuple[Design, dict[Product, None], list[str]]:
    """The design, the derived terms that zeros or negative values forbid, and notes."""
    variables, read, notes = _read_variables(candidates, rows, finite)
    forbidden = dict.fromkeys(one for one in candidates.products if one[0] not in variables)
    if forbidden:
        notes.append(
            f"Skipped {counted(len(forbidden), 'derived term')} that zeros or negative values "
            f"forbid: {listed(label(term) for (term,) in forbidden)}."
        )
    allowed = (one for one in candidates.products if one[0] in variables)
    terms: Sequence[Term] = [Term(tuple([variables[part] for part in one])) for one in allowed]
    values: Mapping[Expression, Values] = read
    if candidates.matrix is not None:
        matrix = candidates.matrix if rows.rows is None else candidates.matrix[rows.rows]
        terms, values = MatrixTerms(rows.table.names), MatrixValues(rows.table.names, matrix)
    roles, offsets = candidates.roles, [finite_numbers(rows, one) for one in candidates.offsets]
    design = Design(
        terms=terms,
        values=values,
        memory=rows.memory,
        roles=roles,
        offsets=candidates.offsets,
        weights=rows.numbers(roles["weights"]) if "weights" in roles else None,
        offset=np.sum(offsets, axis=0) if offsets else None,
        given=frozenset(candidates.given),
        rows=rows.rows,
        n_rows=rows.n_rows,
        n_dropped=rows.table.n_rows - rows.n_rows,
        table_width=len(rows.table.names),
        random=tuple(read_random_effect(term, rows) for term in candidates.random),
        strata=_groups(rows, roles["strata"]) if "strata" in roles else None,
        cluster=_groups(rows, roles["cluster"]) if "cluster" in roles else None,
        curves={
            one: one.arguments[0]
            for one in variables
            if isinstance(one, Call) and one.function == "ns" and one in candidates.derived
        },
    )
    return design, forbidden, notes


def _groups(rows: Evaluator, call: Expression) -> Labels:
    groups = rows.labels(call)
    _require_finite(rows, call, groups)
    return groups


def read_random_effect(term: RandomTerm, rows: Evaluator) -> RandomEffect:
    variables, values, _ = _read_variables(Candidates({}, {}, (), term.slopes), rows, set())
    slopes = [Term(tuple(variables[part] for part in slope)) for slope in term.slopes]
    blocks = blocks_of_model(slopes, term.intercept)
    columns = np.ones((term.intercept + sum(block.width for block in blocks), rows.n_rows))
    encode(blocks, values, slice(None), columns[int(term.intercept) :])
    return RandomEffect(term, _groups(rows, Call("random", term.grouping)), tuple(blocks), columns)


def without_empty_levels(factor: Labels) -> Labels:
    seen = np.bincount(factor.codes[factor.codes >= 0], minlength=len(factor.levels)) > 0
    renumbered = np.append(np.cumsum(seen) - 1, -1).astype(np.int32)
    levels = tuple(level for level, used in zip(factor.levels, seen, strict=True) if used)
    return Labels(renumbered[factor.codes], levels)


def _lost_levels(expression: Expression, observed: Labels, table: Table) -> list[str]:
    before = without_empty_levels(Evaluator(table, {}, None, {}).labels(expression)).levels
    lost = sorted(set(before) - set(observed.levels))
    return (
        [f"With the dropped rows, {label(expression)} lost level {listed(lost)}."] if lost else []
    )
