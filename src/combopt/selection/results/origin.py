"""The table and the choices that a result came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from combopt.formats import Column, Labels, Numbers, Table, as_table
from combopt.formats.sources import is_instance
from combopt.selection.design.alignment import check_alignment
from combopt.selection.design.candidates import columns_of
from combopt.selection.design.design import Design
from combopt.selection.design.matrix import MatrixValues
from combopt.selection.formula.syntax import Name
from combopt.selection.formula.values import Evaluator


@dataclass(frozen=True)
class Origin:
    """A pickle of it keeps only the columns that the formula names, on the rows that were used."""

    design: Design
    settings: tuple[str, ...]
    """The options, in words, that shaped the models and that the design does not show."""
    _table: Table | None
    _frame: tuple[Any, Any, Any] | None = None
    """A pandas frame with its index and columns as they were, since its table reads it lazily."""
    _carried: dict[str, Column] | None = None

    @classmethod
    def of(cls, data: Any, table: Table, design: Design, settings: tuple[str, ...]) -> "Origin":
        is_frame = is_instance(data, "pandas", "DataFrame")
        return cls(design, settings, table, (data, data.index, data.columns) if is_frame else None)

    def __getstate__(self) -> dict[str, Any]:
        design, wanted = self.design, set[str]()
        if not isinstance(design.values, MatrixValues):
            wanted = columns_of(design.values)
        wanted |= columns_of([*design.offsets, *(design.roles[one] for one in self._groupings)])
        wanted |= columns_of(part for one in design.random for part in one.term.grouping)
        derived = [name for name in sorted(wanted) if Name(name) not in design.values]
        carried = {name: self.column(name) for name in derived if self.has(name)}
        return vars(replace(self, _table=None, _frame=None, _carried=carried))

    @property
    def _groupings(self) -> set[str]:
        return self.design.roles.keys() & {"strata", "cluster"}

    def has(self, name: str) -> bool:
        if Name(name) in self.design.values or name in (self._carried or ()):
            return True
        return self._table is not None and name in self._table.names and not self._has_moved

    @property
    def _has_moved(self) -> bool:
        if self._frame is None:
            return False
        frame, index, columns = self._frame
        return frame.index is not index or not frame.columns[: len(columns)].equals(columns)

    def column(self, name: str, role: str = "column") -> Column:
        """One of the table's columns, on the rows that were used."""
        if Name(name) in self.design.values:
            values = self.design.values[Name(name)]
        elif self._carried and name in self._carried:
            return self._carried[name]
        elif self._table is None or self._has_moved:
            cause = "was left out of the pickle" if self._table is None else "has been rearranged"
            raise ValueError(f"the {role} {name!r} cannot be read, as the table {cause}")
        else:
            rows = Evaluator(self._table, {}, self.design.rows, {})
            values = rows.values(Name(self._table.require(name, role)))
        return values if isinstance(values, Labels) else Numbers(values)

    def check_alignment(self, given: dict[str, Any]) -> None:
        if self._frame is not None:
            check_alignment(self._frame[1].to_series(), given)

    def table_of(self, columns: dict[str, Column]) -> Table:
        if not columns:
            return as_table({"": np.zeros(self.design.n_rows)})
        parts = list(columns.values())
        count = len(parts[0].codes if isinstance(parts[0], Labels) else parts[0].values)
        return Table(list(columns), count, parts.__getitem__)

    @property
    def file(self) -> str | None:
        return None if self._table is None else self._table.source

    def locate(self, row: int) -> str:
        """Where the user finds a row of the whole table."""
        return f"row {row}" if self._table is None else self._table.locate(row)
