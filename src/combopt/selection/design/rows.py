"""Choosing the rows once, so that every model sees the same data."""

from collections.abc import Iterable

import numpy as np

from combopt.array_types import Mask
from combopt.formats import Column, Labels, Table
from combopt.report.wording import counted, listed
from combopt.selection.design.candidates import Candidates
from combopt.selection.design.design import finite_numbers
from combopt.selection.formula.syntax import Call, Expression, Name, names_in
from combopt.selection.formula.values import FACTOR_FUNCTIONS, Evaluator


def choose_rows(
    table: Table, candidates: Candidates, family: str | None, missing: str | None, notes: list[str]
) -> Evaluator:
    """Drop the incomplete rows and those that carry no information, and say so."""
    if missing not in (None, "drop", "raise"):
        raise ValueError(f"missing must be 'drop' or 'raise', not {missing!r}")
    variables = [variable for product in candidates.products for variable in product]
    gaps: dict[str, Mask] = {}
    for name, column in _sources(
        table, candidates, [*candidates.roles.values(), *candidates.offsets, *variables]
    ):
        if isinstance(column, Labels):
            notes += [f"{name} {column.note}"] if column.note else []
            gap = column.codes < 0
        elif np.isfinite(column.values).all():
            candidates.finite.add(name)
            continue
        else:
            gap = np.isnan(column.values)
        if gap.any():
            gaps[name] = gap
    usable = ~np.logical_or.reduce(list(gaps.values())) if gaps else np.ones(table.n_rows, bool)
    if gaps:
        notes.append(_account_for_gaps(table, gaps, usable, missing))
    if candidates.offsets or len(candidates.roles) > 1:
        complete = Evaluator(table, candidates.given, np.flatnonzero(usable), {})
        is_empty = np.zeros(complete.n_rows, bool)
        for reason, empty in _empty_rows(complete, candidates, family):
            if count := int((empty & ~is_empty).sum()):
                notes.append(f"Dropped {counted(count, 'row')} {reason}.")
            is_empty |= empty
        usable[usable] = ~is_empty
    if np.count_nonzero(usable) < 3:
        raise ValueError(
            f"a selection needs 3 usable rows, but there are {np.count_nonzero(usable)}"
        )
    return Evaluator(table, candidates.given, None if usable.all() else np.flatnonzero(usable), {})


def _empty_rows(
    rows: Evaluator, candidates: Candidates, family: str | None
) -> Iterable[tuple[str, Mask]]:
    roles = candidates.roles
    if "weights" in roles:
        weights = finite_numbers(rows, roles["weights"])
        if (weights < 0).any():
            raise ValueError(f"weights cannot be negative, as on {rows.locate(weights.argmin())}")
        yield "of weight zero", weights == 0
    if others := roles.get("trials") or roles.get("failures"):
        yield "with no trials", (rows.numbers(others) == 0) & (rows.numbers(roles["response"]) == 0)
    if family in ("poisson", "negative_binomial") and candidates.offsets:
        unexposed = np.logical_or.reduce(
            [rows.numbers(part) == -np.inf for part in candidates.offsets]
        )
        yield "with no exposure and no count", unexposed & (rows.numbers(roles["response"]) == 0)


def _sources(
    table: Table, candidates: Candidates, expressions: Iterable[Expression]
) -> Iterable[tuple[str, Column]]:
    """The columns behind some expressions. One inside C() may hold any mix of text and numbers."""
    columns: dict[str, Column] = {}
    for expression in expressions:
        match expression:
            case Name(name) if name not in candidates.given:
                columns[name] = table.column(name)
            case Call(function, (Name(name),), _) if function in FACTOR_FUNCTIONS:
                labels = table.labels(name)
                columns.setdefault(name, Labels(labels.codes, labels.levels))
            case _:
                for name in names_in(expression):
                    columns[name] = (
                        candidates.given[name] if name in candidates.given else table.column(name)
                    )
    return columns.items()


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
    if not usable.any() or (missing is None and usable.mean() < 0.5):
        raise ValueError(
            f"missing values in {columns} would cost {lost}; exclude those columns"
            + ", or set missing to 'drop' to go on with the rest" * bool(usable.any())
        )
    return f"Dropped {lost} for missing values in {columns}."
