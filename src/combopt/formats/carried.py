"""The columns of an input, kept so that an output file can repeat them beside the result."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.cells import Texts
from combopt.formats.table import Column, Labels, Numbers, Table, spell_number


@dataclass(frozen=True)
class Carried:
    columns: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> "Carried":
        """A bare array has no columns but those that were used, and carries nothing."""
        columns: dict[str, Column] = {}
        for name in table.names if table.matrix is None else ():
            with contextlib.suppress(TypeError):  # such as lists or durations
                columns[name] = _detached(table.lenient_column(name), table.source is not None)
        return cls(columns)

    def beside(self, own: Mapping[str, Any], rows: NDArray[np.int64]) -> dict[str, Any]:
        """`own` columns, then these in the order of `rows`, renamed where a name is taken."""
        joined = dict(own)
        for name, column in self.columns.items():
            cells = np.array(_cells(column), object)[rows].tolist()
            if name in own and list(map(str, own[name])) == cells:
                continue
            heading = name
            while heading in joined or (heading != name and heading in self.columns):
                heading = f"input_{heading}"
            joined[heading] = cells
        return joined


def _detached(column: Column, is_from_file: bool) -> Column:
    """The user may change a frame after the call, and a file's columns are ours alone."""
    if isinstance(column, Labels):
        return column
    if column.written and (column.is_padded or (abs(column.values) >= 2**53).any()):
        texts = column.written()  # the floats alone would not give these back
        column = replace(column, written=partial(Texts, texts.codes, texts.distinct))
    elif not is_from_file:
        column = replace(column, written=None)
    return column if is_from_file else replace(column, values=column.values.copy())


def _cells(column: Column) -> list[str]:
    """The cells as they were written, except for numbers that not every program would read."""
    if isinstance(column, Numbers):
        values = column.values.tolist()
        texts = [""] * len(values)
        with contextlib.suppress(ValueError):  # a long file may be gone, and the values will do
            texts = column.written().cells() if column.written else texts
        return list(map(_number_cell, values, texts))
    if column.written:
        return column.written().cells()
    return list(map((*column.levels, "").__getitem__, column.codes.tolist()))


def _number_cell(value: float, text: str) -> str:
    with contextlib.suppress(ValueError):
        if float(text) == value:
            return text.strip()
    return "" if math.isnan(value) else spell_number(value)
