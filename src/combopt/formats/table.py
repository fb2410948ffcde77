"""A table in memory, whatever it was read from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Numbers:
    """A numeric column; NaN is missing. It may share memory with the user's data: never write."""

    values: NDArray[np.float64]


@dataclass(frozen=True)
class Labels:
    """A text, boolean or categorical column: each row's index into `levels`, or -1 if missing."""

    codes: NDArray[np.int32]
    levels: tuple[str, ...]
    is_date: bool = False
    note: str | None = None
    """What a user of this column must know about how it was read."""


Column = Numbers | Labels


class Table:
    """Named columns of equal length, each converted when first asked for."""

    def __init__(
        self,
        names: Sequence[str],
        n_rows: int,
        convert: Callable[[int], Column],
        *,
        locate: Callable[[int], str] = lambda row: f"row {row}",
        row_labels: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.names = tuple(names)
        self.n_rows = n_rows
        self.locate = locate
        """Where the user finds the row with this index: "line 12" or "row 10"."""
        self.row_labels = row_labels
        """The name given to an unnamed first column of row numbers or row names."""
        self.notes = tuple(notes)
        self._convert = convert
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._columns: dict[str, Column] = {}

    def find(self, name: str) -> str | None:
        """The table's own spelling of `name`, or None if it has no such column."""
        return name if name in self._positions else None

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._convert(self._positions[name])
        return self._columns[name]
