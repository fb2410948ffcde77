"""The rows and variables of a selection, fixed once so that every model sees the same data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Column, Labels, Numbers, Table
from combopt.selection.candidates import Candidates
from combopt.selection.formula.syntax import Call, Expression, Name, label, names_in
from combopt.selection.formula.values import FACTOR_FUNCTIONS, Evaluator, Values
from combopt.selection.terms import Term, Variable
from combopt.selection.wording import counted, listed

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Design:
    terms: list[Term]
    values: dict[Expression, Values]
    """The fitted rows of every variable. Factors are coded by their `Variable`'s levels."""
    memory: dict[Expression, Any]
    roles: dict[str, Expression]
    offsets: list[Expression]
    weights: NDArray[np.float64] | None
    offset: NDArray[np.float64] | None
    given: frozenset[str]
    """The names that stand for values which were passed in, and not for columns of the table."""
    rows: NDArray[np.intp] | None
    """The table's rows that are used; None if all."""
    n_rows: int
    n_dropped: int


def choose_rows(table: Table, task: Candidates, missing: str | None, notes: list[str]) -> Evaluator:
    """Drop the incomplete rows and those of zero weight, and say so."""
    if missing not in (None, "drop", "raise"):
        raise ValueError(f"missing must be 'drop' or 'raise', not {missing!r}")
    variables = [variable for product in task.products for variable in product]
    gaps: dict[str, Mask] = {}
    for name, column in _sources(table, task, [*task.roles.values(), *task.offsets, *variables]):
        if isinstance(column, Labels) and column.note:
            notes.append(f"{name} {column.note}")
        if (gap := _gaps(column)) is not None:
            gaps[name] = gap
    usable = ~np.logical_or.reduce(list(gaps.values())) if gaps else np.ones(table.n_rows, bool)
    if gaps:
        notes.append(_account_for_gaps(table, gaps, usable, missing))
    if "weights" in task.roles:
        complete = Evaluator(table, task.given, np.flatnonzero(usable), {})
        weights = finite_numbers(complete, task.roles["weights"])
        if (weights < 0).any():
            raise ValueError(
                f"weights cannot be negative, as on {complete.locate(weights.argmin())}"
            )
        if weightless := int((weights == 0).sum()):
            notes.append(f"Dropped {counted(weightless, 'row')} of weight zero.")
            usable[usable] = weights > 0
    if np.count_nonzero(usable) < 3:
        raise ValueError(
            f"a selection needs 3 usable rows, but there are {np.count_nonzero(usable)}"
        )
    return Evaluator(table, task.given, None if usable.all() else np.flatnonzero(usable), {})


def _sources(
    table: Table, task: Candidates, expressions: Iterable[Expression]
) -> Iterable[tuple[str, Column]]:
    """The columns behind some expressions. One inside C() may hold any mix of text and numbers."""
    columns: dict[str, Column] = {}
    for expression in expressions:
        match expression:
            case Call(function, (Name(name),), _) if function in FACTOR_FUNCTIONS:
                labels = table.labels(name)
                columns.setdefault(name, Labels(labels.codes, labels.levels))
            case _:
                for name in names_in(expression):
                    columns[name] = task.given[name] if name in task.given else table.column(name)
    return columns.items()


def _gaps(column: Column) -> Mask | None:
    if isinstance(column, Numbers):
        least = column.values.min()
        return np.isnan(column.values) if least != least else None
    return column.codes < 0 if column.codes.min() < 0 else None


def _account_for_gaps(
    table: Table, gaps: dict[str, Mask], usable: Mask, missing: str | None
) -> str:
    counts = sorted(
        ((int(gap.sum()), name) for name, gap in gaps.items()), key=lambda pair: -pair[0]
    )
    columns = listed((f"{name} ({count:,})" for count, name in counts), 5)
    lost = f"{np.count_nonzero(~usable):,} of {table.n_rows:,} rows"
    if missing == "raise":
        first = table.locate(int(usable.argmin()))
        raise ValueError(f"{lost} have missing values, in {columns}, first on {first}")
    if missing is None and usable.mean() < 0.5:
        raise ValueError(
            f"missing values in {columns} would cost {lost}; "
            "exclude those columns, or set missing to 'drop' to go on with the rest"
        )
    return f"Dropped {lost} for missing values in {columns}."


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


def build_design(task: Candidates, rows: Evaluator, notes: list[str]) -> Design:
    variables: dict[Expression, Variable] = {}
    values: dict[Expression, Values] = {}
    for expression in dict.fromkeys(part for product in task.products for part in product):
        column = values[expression] = rows.values(expression)
        _require_finite(rows, expression, column)
        if isinstance(column, Labels):
            values[expression] = observed = without_empty_levels(column)
            variables[expression] = Variable(expression, observed.levels)
            if rows.n_rows < rows.table.n_rows:
                notes += _lost_levels(expression, observed, rows.table)
        else:
            variables[expression] = Variable(expression, None, len(column) * (column.ndim > 1))
    offsets = [finite_numbers(rows, offset) for offset in task.offsets]
    return Design(
        terms=[Term(tuple([variables[part] for part in product])) for product in task.products],
        values=values,
        memory=rows.memory,
        roles=task.roles,
        offsets=task.offsets,
        weights=rows.numbers(task.roles["weights"]) if "weights" in task.roles else None,
        offset=np.sum(offsets, axis=0) if offsets else None,
        given=frozenset(task.given),
        rows=rows.rows,
        n_rows=rows.n_rows,
        n_dropped=rows.table.n_rows - rows.n_rows,
    )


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
