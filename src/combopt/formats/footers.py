"""Finding where the table ends: the notes below it, and a row of totals."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from combopt.formats import spelling
from combopt.formats.cells import Notation
from combopt.formats.layout import Layout, Record, set_apart
from combopt.formats.table import Labels, Numbers, Reading, Unreadable

_REMARK = re.compile(r"[#*†©]|.*:(\s|$)|(source|note|footnote)s?\b", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_ROUNDING = 0.01
_LEAST_EXCESS = 2.2
"""A total is this many times any row. In a series that doubles, the last is the sum of the rest."""


def count_footer(
    tail: Sequence[Record], layout: Layout, notation: Notation, spaced: bool = False
) -> int:
    """How many of the last records are notes: all hold little, and the first is no data."""
    width, apart, count = len(layout.names), set_apart(tail), 0
    for position in range(len(tail) - 1, 0, -1) if width > 1 else ():
        row = list(map(str.strip, tail[position][1]))
        filled = list(filter(None, row))
        cells = [row[at] for at in layout.numeric if at < len(row)]
        n_words = sum(map(notation.is_word, cells))
        n_numbers = sum(map(spelling.is_number, cells))
        is_remark = bool(_REMARK.match(filled[0]))
        is_ragged = len(row) < width or len(filled) > width
        has_values = any(row[at] for at in layout.numeric if 0 < at < len(row))
        is_sparse = len(filled) == 1 or (len(filled) == 2 < width and not has_values)
        is_phrase = (is_ragged or spaced) and n_words > n_numbers
        if not (is_sparse or is_phrase or (is_ragged and (is_remark or not n_numbers))):
            break
        is_text = len(filled) == 1 and (n_words or (is_ragged and not n_numbers))
        if position in apart or is_remark or is_text or (spaced and is_phrase):
            count = len(tail) - position
    return count


@np.errstate(over="ignore", invalid="ignore")
def holds_totals(
    row: int, convert: Callable[[int], Reading], first: int, numeric: Sequence[int]
) -> bool:
    """Whether most numbers in `row`, 0 or -1, are their columns' sums, and not by chance.

    `first` is the column in which a word such as Total would stand.
    """
    found = (column for column in map(convert, numeric) if isinstance(column, Numbers))
    columns = [column.values[:: 1 if row else -1] for column in found]
    columns = [values for values in columns if len(values) > 2 and abs(values[-1]) < np.inf]
    is_called_so = bool(columns) and bool(_TOTAL.fullmatch(_label(convert(first), row)))
    if not (is_called_so or any(map(_dwarfs_and_sums, columns))):
        return False
    return 2 * sum(map(_is_sum, columns)) >= len(columns)


def _label(reading: Reading, row: int) -> str:
    labels = reading.labels if isinstance(reading, Unreadable) else reading
    return (*labels.levels, "")[int(labels.codes[row])] if isinstance(labels, Labels) else ""


def _largest(values: NDArray[np.float64]) -> float:
    return float(np.fmax.reduce(abs(values)))


def _dwarfs_and_sums(values: NDArray[np.float64]) -> bool:
    bound = abs(values[-1]) / _LEAST_EXCESS
    if len(values) < 6 or abs(values[0]) >= bound:  # as nearly always, at no cost
        return False
    return _largest(values[:-1]) < bound and _is_sum(values)


def _is_sum(values: NDArray[np.float64]) -> bool:
    total = np.nansum(values[:-1])
    return bool(abs(total - values[-1]) <= _ROUNDING * max(abs(total), _largest(values[:-1])))
