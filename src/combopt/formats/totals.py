"""The row of totals with which a spreadsheet often ends."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from combopt.formats.cells import Texts, read_texts
from combopt.formats.table import Labels, Numbers, Reading, Unreadable

_LABEL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_ROUNDING = 0.01


@np.errstate(over="ignore", invalid="ignore")
def ends_in_totals(convert: Callable[[int], Reading], positions: Sequence[int]) -> bool:
    """Whether the last row begins with a word such as Total, and most of its numbers are sums."""
    first = convert(positions[0])
    labels = first.labels if isinstance(first, Unreadable) else first
    if not isinstance(labels, Labels) or len(labels.codes) < 3 or labels.codes[-1] < 0:
        return False
    if not _LABEL.fullmatch(labels.levels[labels.codes[-1]]):
        return False
    columns = (column.values for column in map(convert, positions) if isinstance(column, Numbers))
    are_sums = [
        abs(np.nansum(values[:-1]) - values[-1]) <= _ROUNDING * np.nansum(abs(values[:-1]))
        for values in columns
        if np.isfinite(values[-1])
    ]
    return 2 * sum(are_sums) >= len(are_sums) > 0


def without_last_row(reading: Reading, mark: str | None) -> Reading:
    """Text is read afresh, since that row may be all that kept it from being numbers."""
    if isinstance(reading, Numbers):
        return replace(reading, values=reading.values[:-1], written=None)
    labels = reading.labels if isinstance(reading, Unreadable) else reading
    assert isinstance(labels, Labels)
    used, codes = np.unique(labels.codes[:-1], return_inverse=True)
    texts = [labels.levels[code] if code >= 0 else "" for code in used]
    return read_texts(Texts(codes.astype(np.int32), texts), mark)
