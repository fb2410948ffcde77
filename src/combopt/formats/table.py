"""A table in memory, whatever it was read from."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.spelling import read_number

if TYPE_CHECKING:
    import pandas as pd

    from combopt.formats.cells import Texts

_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")


@dataclass(frozen=True)
class Numbers:
    """A numeric column; NaN is missing. It may share memory with the user's data: never write."""

    values: NDArray[np.float64]
    written: "Callable[[], Texts] | None" = field(default=None, compare=False, repr=False)
    """Gives the texts that they were read from."""
    note: str | None = field(default=None, compare=False)
    """What a user of this column must know about how it was read."""
    is_padded: bool = field(default=False, compare=False)
    """Whether they are written with leading zeros, as codes are."""


@dataclass(frozen=True)
class Labels:
    """A text, boolean or categorical column: each row's index into `levels`, or -1 if missing."""

    codes: NDArray[np.int32]
    levels: tuple[str, ...]
    is_date: bool = False
    note: str | None = None
    """What a user of this column must know about how it was read."""
    written: "Callable[[], Texts] | None" = field(default=None, compare=False, repr=False)
    """Gives the texts as they stand in the source."""
    is_ordered: bool = False
    """Whether the source declares that the levels run from least to most."""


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
    """Named columns of equal length, each converted when first asked for.

    Attributes:
        names: The columns' names. Those that repeat are numbered, as `z_1` and `z_2`.
        n_rows: How many rows of data there are.
        notes: What was skipped or guessed in reading a file.
    """

    def __init__(
        self,
        names: Sequence[str],
        n_rows: int,
        convert: Callable[[int], Reading],
        *,
        locate: Callable[[int], str] = "row {}".format,
        row_labels: Sequence[str] = (),
        notes: Sequence[str] = (),
        hints: Sequence[str] = (),
        is_header_guessed: bool = False,
        matrix: NDArray[Any] | None = None,
    ) -> None:
        self.names, self._repeats = _distinct_names(names)
        self.n_rows = n_rows
        self.locate = locate
        """Where the user finds the row with this index: "line 12" or "row 10"."""
        self.row_labels = tuple(row_labels)
        """The columns that only number or name the rows, such as an unnamed first one."""
        self.notes = (*notes, *self._repeats.values())
        self.hints = tuple(hints)
        """What else to tell a user who asks for a column that is not there."""
        self.is_header_guessed = is_header_guessed
        self.matrix = matrix
        """The whole table, if it came as one array of finite numbers."""
        self.source: str | None = None
        """The full path of the file that it was read from."""
        self._convert = convert
        self._positions = dict(zip(self.names, range(len(self.names)), strict=True))
        self._readings: dict[str, Reading] = {}

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self.names[:12])) + ", ..." * (len(self.names) > 12)
        head = f"Table of {self.n_rows:,} rows and {len(self.names):,} columns: {names}"
        return "\n- ".join([head, *self.notes])

    def __getstate__(self) -> dict[str, Any]:
        readings = [self._spelt_reading(name) for name in self.names]
        return vars(self) | {"_convert": readings.__getitem__, "locate": "row {}".format}

    def to_pandas(self) -> "pd.DataFrame":
        """The table as it was read: numbers as floats, and all else as categoricals."""
        import pandas as pd

        def values(name: str) -> Any:
            labels = self.lenient_column(name)
            if isinstance(labels, Numbers):
                return labels.values
            return pd.Categorical.from_codes(
                labels.codes, pd.Index(labels.levels), labels.is_ordered
            )

        return pd.DataFrame({name: values(name) for name in self.names})

    def with_columns(self, columns: "dict[str, Column]") -> "Table":
        """A table in which these stand in place of the columns of the same names."""
        changed = object.__new__(Table)
        vars(changed).update(vars(self), matrix=None, _readings=self._readings | columns)
        return changed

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
        if repeat := self._repeats.get(_folded(name)):
            raise ValueError(f"the {role} {name!r} is ambiguous: {repeat}")
        from difflib import get_close_matches

        nearest = get_close_matches(_folded(name), self._spellings)
        if close := [repr(match) for key in nearest for match in self._spellings[key]]:
            hint = f"did you mean {' or '.join(close)}?"
        else:
            more = f" and {len(self.names) - 12} more" if len(self.names) > 12 else ""
            hint = f"its columns are {', '.join(map(repr, self.names[:12]))}{more}"
        hint = "; ".join([hint, *self.hints]).replace("?;", "? Also,", bool(close))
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
        if like and reading.written:
            texts, known = reading.written(), set(like)
            names = map(tidy, texts.distinct)
            matched = texts.relabel([name if name in known else None for name in names])
            is_gap = np.isnan(reading.values) if isinstance(reading, Numbers) else reading.codes < 0
            if (is_gap | (matched.codes >= 0)).all():
                return matched
        if isinstance(reading, Labels):
            return reading
        if codes := _as_codes(reading):
            return codes
        numbers = ((read_number(level, "."), level) for level in like)
        spellings = {spell_number(number): level for number, level in numbers if number is not None}
        spellings |= {level: level for level in like}
        labels = number_labels(reading.values)
        return replace(labels, levels=tuple(spellings.get(old, old) for old in labels.levels))

    def lenient_column(self, name: str) -> Column:
        """Like `column`, but spoilt numbers are text."""
        reading = self._spelt_reading(name)
        return reading.labels if isinstance(reading, Unreadable) else reading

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


def _distinct_names(names: Sequence[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The names with repeats numbered, and for each repeated one a sentence that says so."""
    taken = set(names)
    if len(taken) == len(names):
        return tuple(names), {}
    counts, distinct = Counter(names), list(names)
    copies: dict[str, list[str]] = {}
    for position, name in enumerate(names):
        if counts[name] > 1:
            new = f"{name}_{len(copies.setdefault(name, [])) + 1}"
            while new in taken:
                new += "_"
            taken.add(new)
            copies[name].append(new)
            distinct[position] = new
    return tuple(distinct), {
        _folded(name): f"{len(new)} columns are named {name!r}, so they are called "
        f"{new[0]!r} {'and' if len(new) == 2 else 'to'} {new[-1]!r}"
        for name, new in copies.items()
    }


def _as_codes(column: Numbers) -> Labels | None:
    """Numbers as written, if they are padded or if codes such as 1.1 and 1.10 would merge."""
    values = column.values
    if not (
        column.written
        and (column.is_padded or (values != np.floor(values))[~np.isnan(values)].any())
    ):
        return None
    texts = column.written()
    rows = np.flatnonzero(~np.isnan(values))
    used, firsts = np.unique(texts.codes[rows], return_index=True)
    names = {code: tidy(texts.distinct[code]) for code in used.tolist()}
    pairs = sorted(set(zip(values[rows[firsts]].tolist(), names.values(), strict=True)))
    fractions = [value for value, _ in pairs if not value.is_integer()]
    if not column.is_padded and len(set(fractions)) == len(fractions):
        return None
    positions = {name: position for position, (_, name) in enumerate(pairs)}
    recode = np.full(len(texts.distinct) + 1, -1, np.int32)
    recode[used] = [positions[name] for name in names.values()]
    return Labels(recode[texts.codes], tuple(positions))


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
    """`text` without the differences that nobody can see: padding, odd spaces and split accents."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE).strip())


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
