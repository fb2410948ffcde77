"""Which columns a command leaves out when it is told to use them all."""

import contextlib
import re

import numpy as np
from numpy.typing import NDArray

from combopt.formats.table import Numbers, Table

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
# These match a name's words in lower case, joined by single spaces.
_IDENTIFIER = re.compile(r"(.* )?(id|ids|uid|uuid)|id .*")
_POSTCODE = re.compile(r"(.* )?(zip|(zip|post|postal) ?code|fips( code)?)")
_SHORT_IDENTIFIER = re.compile(
    r"(?:[cepst]|hh|emp|pat|subj|cust|resp|case|item|user|order|movie|person|patient|subject|student"
    r"|customer|employee|product|record|sample)id|seqn|mrn"
)
"""Only their values tell these from a measurement: `pid` may be a party's number."""
_COUNTER = re.compile(
    r"index|idx|obs|#|case|subject|record|serial|seq|row ?(id|num|names?)?|s ?no"
    r"|(?!(.* )?(day|week|month|year|time|period|trial|visit|run) )(.* )?(no|nr|num|number)"
)
"""Under another name, such as `week`, a column that counts the rows may well be a trend."""


def why_unusable(table: Table, name: str) -> str | None:
    """The reason, if a column holds nothing to compute with."""
    if name in table.row_labels:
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
        return why_a_code(table, name)
    observed = np.count_nonzero(np.bincount(column.codes + 1)[1:])
    return "more levels than half the rows" if observed > table.n_rows / 2 else None


def why_a_code(table: Table, name: str) -> str | None:
    """The reason, if a column's numbers name things and do not measure them."""
    if not isinstance(column := table.column(name), Numbers):
        return None
    if column.is_padded:
        return "codes with leading zeros"
    words = " ".join(_WORD.findall(name)).lower()
    if {"date", "day"} & set(words.split()) and _could_be_dates(column.values):
        return "dates"
    is_named, is_postcode = _IDENTIFIER.fullmatch(words), _POSTCODE.fullmatch(words)
    is_short, is_counter = _SHORT_IDENTIFIER.fullmatch(words), _COUNTER.fullmatch(words)
    if not (is_named or is_postcode or is_short or is_counter):
        return None
    values = column.values[np.isfinite(column.values)]
    distinct = np.unique(values)
    if len(distinct) < 3 or (distinct != np.floor(distinct)).any():
        return None
    if (is_named or is_counter) and counts_rows(values):
        return "row numbers"
    is_unique = len(distinct) == len(values)
    if is_named or (is_short and (is_unique or len(distinct) > 20)):
        return "identifiers"
    if (
        is_counter
        and is_unique
        and (np.diff(values) > 0).all()
        and np.ptp(values) < 2 * len(values)
    ):
        return "row numbers"
    return "postcodes" if is_postcode and distinct[-1] > 999 else None


def _could_be_dates(values: NDArray[np.float64]) -> bool:
    """As a spreadsheet counts the days from 1950 to 2060, or as 20240131."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return bool(18_000 < low <= high < 59_000 or 19_000_000 < low <= high < 21_000_000)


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
