"""Choosing the rows once, so that every model sees the same data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Column, Labels, Numbers, Table
from combopt.report.wording import counted, listed
from combopt.selection.design.candidates import Candidates, columns_of
from combopt.selection.design.design import finite_numbers
from combopt.selection.formula.gaps import gap_sources
from combopt.selection.formula.syntax import Call, Expression, Name, label, names_in
from combopt.selection.formula.values import Evaluator

Mask = NDArray[np.bool_]
RowTest = Callable[
    [Evaluator, dict[str, Expression], Sequence[Expression]], Iterable[tuple[str, Mask]]
]


class ChosenRows(NamedTuple):
    rows: Evaluator
    candidates: Candidates
    """Without the terms of any columns that would have cost too many rows."""
    finite: set[str]
    """The numeric columns that hold no missing or infinite value."""
    notes: list[str]


def choose_rows(
    table: Table, candidates: Candidates, missing: str | None, uninformative: RowTest
) -> ChosenRows:
    """Drop the incomplete rows and those that carry no information, and say so."""
    variables = dict.fromkeys(variable for product in candidates.products for variable in product)
    slopes = [part for term in candidates.random for slope in term.slopes for part in slope]
    used = [*candidates.roles.values(), *candidates.offsets, *slopes, *variables]
    gaps: dict[str, Mask] = {}
    finite, remarks, notes = set(), {}, []
    whole = Evaluator(table, candidates.given, None, dict(candidates.memory))
    for name, column in _sources(whole, candidates, used):
        remarks[name] = column.note
        if not isinstance(column, Labels) and np.isfinite(column.values).all():
            finite.add(name)
        elif (gap := _gaps_in(column)).any():
            gaps[name] = gap
    dispensable = candidates.dispensable - columns_of(slopes)
    if missing is None and (sparse := _too_sparse(gaps, dispensable)):
        counts = (f"{name} ({np.count_nonzero(gaps.pop(name)):,})" for name in sparse)
        notes.append(
            f"Left out {listed(counts, 1000)}, whose missing values would have cost most of the "
            f"{table.n_rows:,} rows. Name a column in the formula to use it."
        )
        products = (one for one in candidates.products if columns_of(one).isdisjoint(sparse))
        candidates = replace(candidates, products=tuple(products))
        remarks |= dict.fromkeys(sparse)
    notes += _merged(remarks)
    usable = ~np.logical_or.reduce(list(gaps.values())) if gaps else np.ones(table.n_rows, bool)
    if gaps:
        notes.append(_account_for_gaps(table, gaps, usable, missing))
    if candidates.offsets or len(candidates.roles) > 1:
        complete = Evaluator(table, candidates.given, np.flatnonzero(usable), {})
        is_empty = np.zeros(complete.n_rows, bool)
        tests = (
            _weightless(complete, candidates),
            uninformative(complete, candidates.roles, candidates.offsets),
        )
        for reason, empty in (found for test in tests for found in test):
            if count := int((empty & ~is_empty).sum()):
                notes.append(f"Dropped {counted(count, 'row')} {reason}.")
            is_empty |= empty
        usable[usable] = ~is_empty
    if (count := int(np.count_nonzero(usable))) < 3:
        raise ValueError(f"a selection needs 3 usable rows, but there are {count}")
    chosen = None if usable.all() else np.flatnonzero(usable)
    rows = Evaluator(table, candidates.given, chosen, whole.memory)
    return ChosenRows(rows, candidates, finite, notes)


def _merged(remarks: dict[str, str | None]) -> list[str]:
    """What must be said of how each column was read, with the same thing said once."""
    columns: dict[str, list[str]] = {}
    for name, remark in remarks.items():
        if remark:
            columns.setdefault(remark, []).append(name)
    return [
        f"{'Each of ' * (len(names) > 1)}{listed(names)} {remark}"
        for remark, names in columns.items()
    ]


def _weightless(rows: Evaluator, candidates: Candidates) -> Iterable[tuple[str, Mask]]:
    if "weights" in candidates.roles:
        weights = finite_numbers(rows, candidates.roles["weights"])
        if (weights < 0).any():
            raise ValueError(f"weights cannot be negative, as on {rows.locate(weights.argmin())}")
        yield "of weight zero", weights == 0


def _too_sparse(gaps: dict[str, Mask], dispensable: frozenset[str]) -> list[str]:
    """Few columns, among the `dispensable`, without which most rows are complete."""
    names = [name for name in gaps if name in dispensable]
    if not names:
        return []
    others = [gap for name, gap in gaps.items() if name not in dispensable]
    table = np.array([gaps[name] for name in names])
    needed = table.shape[1] / 2
    table = table[:, ~np.logical_or.reduce(others)] if others else table
    if table.shape[1] < needed:
        return []
    totals = table.sum(axis=1)
    is_out = table.shape[1] - totals < needed
    in_row = table[~is_out].sum(axis=0)
    order: list[int] = []
    while np.count_nonzero(in_row == 0) < needed:
        regained = np.where(is_out, -1, table[:, in_row == 1].sum(axis=1))
        order.append(worst := int(np.lexsort((totals, regained))[-1]))
        is_out[worst], in_row = True, in_row - table[worst]
    for column in order[::-1]:  # a later choice may have made an earlier one needless
        if np.count_nonzero(in_row + table[column] == 0) >= needed:
            is_out[column], in_row = False, in_row + table[column]
    return [name for name, out in zip(names, is_out, strict=True) if out]


def _sources(
    whole: Evaluator, candidates: Candidates, expressions: Iterable[Expression]
) -> Iterable[tuple[str, Column]]:
    """By name, whatever can make the expressions missing: mostly the columns behind them."""
    columns: dict[str, Column] = {}
    table, given = whole.table, candidates.given
    for source in dict.fromkeys(part for one in expressions for part in gap_sources(one)):
        match source:
            case Name(name):
                columns[name] = given[name] if name in given else table.column(name)
            case Call("C", (Name(name) as column,), ()):
                columns.setdefault(name, replace(whole.labels(column), note=None))
            case _:
                columns |= _computed_sources(whole, source, columns)
    return columns.items()


def _computed_sources(
    whole: Evaluator, expression: Expression, known: dict[str, Column]
) -> dict[str, Column]:
    """A part that makes or fills gaps. Those that a column already accounts for are left to it."""
    values, names = whole.values(expression), dict.fromkeys(names_in(expression))
    gap = _gaps_in(values if isinstance(values, Labels) else Numbers(values))
    sources: dict[str, Column] = {}
    for name in names:
        column = known.get(name) or whole.table.lenient_column(name)
        if not (_gaps_in(column) & ~gap).any():
            sources[name] = column
    for column in sources.values():
        gap &= ~_gaps_in(column)
    return sources | {label(expression): Labels(-gap.astype(np.int32), ("",))}


def _gaps_in(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column.values)


def _account_for_gaps(
    table: Table, gaps: dict[str, Mask], usable: Mask, missing: str | None
) -> str:
    counts = sorted(
        ((int(gap.sum()), name) for name, gap in gaps.items()), key=lambda pair: -pair[0]
    )
    columns = listed((f"{name} ({count:,})" for count, name in counts), 30)
    lost = f"{np.count_nonzero(~usable):,} of {table.n_rows:,} rows"
    if missing == "raise":
        first = table.locate(int(usable.argmin()))
        raise ValueError(f"{lost} have missing values, in {columns}, first on {first}")
    if not usable.any() or (missing != "drop" and usable.mean() < 0.5):
        raise ValueError(
            f"missing values in {columns} would cost {lost}; exclude those columns"
            + ", or set missing to 'drop' to go on with the rest" * bool(usable.any())
        )
    return f"Dropped {lost} for missing values in {columns}."
