"""A table in memory, whatever it was read from."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.spelling import read_number


@dataclass(frozen=True)
class Numbers:
    """A numeric column; NaN is missing. It may share memory with the user's data: never write."""

    values: NDArray[np.float64]
    written: "Labels | None" = field(default=None, compare=False)
    """The texts that they were read from, if those are few enough to be a factor's levels."""
    note: str | None = field(default=None, compare=False)
    """What a user of this column must know about how it was read."""


@dataclass(frozen=True)
class Labels:
    """A text, boolean or categorical column: each row's index into `levels`, or -1 if missing."""

    codes: NDArray[np.int32]
    levels: tuple[str, ...]
    is_date: bool = False
    note: str | None = None
    """What a user of this column must know about how it was read."""
    written: "Labels | None" = field(default=None, compare=False)
    """The texts as they stand in the source, if `levels` spells them otherwise."""


@dataclass(frozen=True)
class Unreadable:
    """Numbers spoilt by the cell in `row`: usable only by someone who asks for a factor."""

    labels: Labels
    row: int
    complaint: str


@dataclass(frozen=True)
class Dates:
    """A column of a date type. Most are only left out, so spelling them is put off."""

    spell: Callable[[], Labels]


Column = Numbers | Labels
Reading = Column | Unreadable | Dates


class Table:
    """Named columns of equal length, each converted when first asked for."""

    def __init__(
        self,
        names: Sequence[str],
        n_rows: int,
        convert: Callable[[int], Reading],
        *,
        locate: Callable[[int], str] = lambda row: f"row {row}",
        row_labels: str | None = None,
        notes: Sequence[str] = (),
        matrix: NDArray[Any] | None = None,
    ) -> None:
        self.names = tuple(names)
        self.n_rows = n_rows
        self.locate = locate
        """Where the user finds the row with this index: "line 12" or "row 10"."""
        self.row_labels = row_labels
        """The name given to an unnamed first column of row numbers or row names."""
        self.notes = tuple(notes)
        self.matrix = matrix
        """The whole table, if it came as one array of finite numbers."""
        self._convert = convert
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        self._readings: dict[str, Reading] = {}
        if len(self._positions) < len(self.names):
            name, count = Counter(self.names).most_common(1)[0]
            raise ValueError(f"{count} columns are named {name!r}; give each its own name")

    def find(self, name: str) -> str | None:
        """The table's own spelling of `name`, or None if it has no such column.

        Letter case, padding and Unicode normalisation may differ, if only one column then fits.
        """
        if name in self._positions:
            return name
        matches = self._spellings.get(_folded(name), [])
        if len(matches) > 1:
            matches = [match for match in matches if tidy(match) == tidy(name)]
        return matches[0] if len(matches) == 1 else None

    def require(self, name: str, role: str = "column") -> str:
        """Like `find`, but an unknown name is an error that suggests the nearest ones."""
        if (found := self.find(name)) is not None:
            return found
        from difflib import get_close_matches

        nearest = get_close_matches(_folded(name), self._spellings)
        if close := [repr(match) for key in nearest for match in self._spellings[key]]:
            hint = f"did you mean {' or '.join(close)}?"
        else:
            more = f" and {len(self.names) - 12} more" if len(self.names) > 12 else ""
            hint = f"its columns are {', '.join(map(repr, self.names[:12]))}{more}"
        raise ValueError(f"the {role} {name!r} is not in the table; {hint}")

    def holds_dates(self, name: str) -> bool:
        reading = self._reading(name)
        return isinstance(reading, Dates) or (isinstance(reading, Labels) and reading.is_date)

    def column(self, name: str) -> Column:
        reading = self._spelt_reading(name)
        if isinstance(reading, Unreadable):
            raise ValueError(f"column {name!r}, {self.locate(reading.row)}: {reading.complaint}")
        return reading

    def labels(self, name: str, *, like: Sequence[str] = ()) -> Labels:
        """The column as a factor, whatever its type.

        Values take their spelling from the levels in `like` where they can, so that a file
        holding only "01" or "n/a" matches a factor that was fitted on "01", "n/a" and "other".
        """
        reading = self._spelt_reading(name)
        if isinstance(reading, Unreadable):
            return reading.labels
        if like and reading.written and set(reading.written.levels) <= set(like):
            return reading.written
        if isinstance(reading, Labels):
            return reading
        numbers = ((read_number(level, "."), level) for level in like)
        spellings = {spell_number(number): level for number, level in numbers if number is not None}
        spellings |= {level: level for level in like}
        labels = number_labels(reading.values)
        return replace(labels, levels=tuple(spellings.get(old, old) for old in labels.levels))

    def _spelt_reading(self, name: str) -> Column | Unreadable:
        reading = self._reading(name)
        if isinstance(reading, Dates):
            reading = self._readings[name] = reading.spell()
        return reading

    def _reading(self, name: str) -> Reading:
        if name not in self._readings:
            self._readings[name] = self._convert(self._positions[self.require(name)])
        return self._readings[name]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(_folded(name), []).append(name)
        return spellings


def number_labels(values: NDArray[np.float64]) -> Labels:
    """Numbers as a factor, with levels in order of value."""
    present = ~np.isnan(values)
    distinct, positions = np.unique(values[present], return_inverse=True)
    codes = np.full(len(values), -1, dtype=np.int32)
    codes[present] = positions
    return Labels(codes, tuple(map(spell_number, distinct.tolist())))


def spell_number(value: float) -> str:
    """The shortest spelling that identifies `value`: 4.0 is "4", and -0.0 is "0"."""
    return repr(float(value) + 0.0).removesuffix(".0")


def tidy(text: str) -> str:
    """`text` without the differences that nobody can see: padding and decomposed accents."""
    return unicodedata.normalize("NFC", text.strip())


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
