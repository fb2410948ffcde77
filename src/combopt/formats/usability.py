"""Which columns a command leaves out when it is told to use them all."""

import contextlib

import numpy as np
from numpy.typing import NDArray

from combopt.formats.table import Numbers, Table

_COUNTERS = frozenset(["id", "index", "obs", "row", "row_id", "rowid"])
"""Under another name, such as `week`, a column that counts the rows may well be a trend."""


def why_unusable(table: Table, name: str) -> str | None:
    """The reason, if a column holds nothing to compute with."""
    if name == table.row_labels:
        return "row labels"
    if table.holds_dates(name):
        return "dates"
    column = table.column(name)
    if isinstance(column, Numbers):
        is_empty = np.isnan(column.values[0]) and np.isnan(column.values).all()
    else:
        is_empty = column.codes.max() < 0
    return "no values" if is_empty else None


def why_not_a_predictor(table: Table, name: str) -> str | None:
    """The reason, if `.` in a formula should not stand for a column."""
    if reason := why_unusable(table, name):
        return reason
    column = table.column(name)
    if isinstance(column, Numbers):
        is_counter = name.casefold() in _COUNTERS and counts_rows(column.values)
        return "row numbers" if is_counter else None
    observed = np.count_nonzero(np.bincount(column.codes + 1)[1:])
    return "more levels than half the rows" if observed > table.n_rows / 2 else None


def why_not_numbers(table: Table, name: str) -> str | None:
    """The reason, if a column is of no use to a job that takes only numbers."""
    with contextlib.suppress(TypeError):  # such as lists or durations
        if (reason := why_unusable(table, name)) or isinstance(table.column(name), Numbers):
            return reason
    return "not numbers"


def counts_rows(values: NDArray[np.float64]) -> bool:
    """Whether a column goes 0, 1, 2, … or 1, 2, 3, …"""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def by_reason(reasons: dict[str, str | None]) -> dict[str, list[str]]:
    """Group the names that have a reason."""
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        if reason:
            groups.setdefault(reason, []).append(name)
    return groups
