"""Finding where the table starts in a grid of text: its titles, its header and its units.

Every rule rests on one observation: a header has words in columns that otherwise hold numbers.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from combopt.formats import spelling
from combopt.formats.cells import Notation
from combopt.formats.options import option

Record = tuple[int, list[str]]
"""A row's line number and cells."""

ROW_LABELS = "Unnamed: 0"
"""The name of an unnamed first column: the one that pandas gives it."""

_MOST_EXTRA_HEADERS = 4
_UNIT = re.compile(r"[(\[].*[)\]]|[%$€£]|°.?|\w{1,3}/\w{1,3}|[ckm]?m|[km]g")
_RULE = re.compile(r"[-=_+:| ]*[-=_]{3}[-=_+:| ]*")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One for each cell of a row; empty where the header gives none."""
    start: int
    """How many records come before the first row of data."""
    numeric: list[int]
    """The columns that hold mostly numbers, among the first 200, judged from a few rows."""
    notes: tuple[str, ...]
    hints: tuple[str, ...]
    """What to tell a user who asks for a column that is not there."""
    is_guessed: bool


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "% ", "//")) and not spelling.is_missing_number(cells[0])


def n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def usual_width(sample: Sequence[Record]) -> int:
    """The commonest number of cells; the larger on a tie, since titles are short."""
    rows = [record for record in sample if not is_comment(record[1])]
    counts = Counter(len(cells) for _, cells in (rows if len(rows) > 1 else sample))
    return max(counts, key=lambda width: (counts[width], width))


def set_apart(records: Sequence[Record]) -> set[int]:
    """The positions of the records that follow a blank line, unless most do."""
    apart = {
        position
        for position, ((before, cells), (line, _)) in enumerate(pairwise(records), 1)
        if line > before + 1 and line > before + 1 + "".join(cells).count("\n")
    }
    return apart if 3 * len(apart) <= 2 * len(records) else set()


def span(unit: str, records: Sequence[Record]) -> str:
    first, last = records[0][0], records[-1][0]
    return f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def find_layout(
    sample: Sequence[Record],
    notation: Notation,
    header: int | None,
    unit: str,
    *,
    spaced: bool = False,
) -> Layout:
    """Lay out a file from its first records. `spaced` says that words split into cells."""
    if not sample:
        raise ValueError("it is empty")
    lines = [line for line, _ in sample]
    at = None
    if header:
        if header is not True and header not in lines:
            raise ValueError(f"{option('header')} is {header}, but no row starts on that {unit}")
        at = 0 if header is True else lines.index(header)
    top = _Top(sample, at or 0, notation, unit, spaced)
    if header is False:
        start = top.first_full(top.past_comments(0), filled=1)
    elif at is None:
        at, start = top.find_header()
    notes, remedy = [], f"if the names are elsewhere, give {option('header')}"
    if at is None:
        names = [f"x{position}" for position in range(top.width)]
        if start:
            notes.append(f"skipped {span(unit, sample[:start])}, above the data")
        found = f"{unit} {lines[start]} holds data, so the columns are named x0, x1, ..."
        if header is None:
            notes.append(f"{found}; if it holds names, give {option('header')}")
    else:
        names, start = top.names(at), top.past_units(at + 1)
        found = f"the names were taken from {unit} {lines[at]}"
        if at and header is None:
            notes.append(f"skipped {span(unit, sample[:at])}, above the header; {remedy}")
        if start > at + 1:
            below = span(unit, sample[at + 1 : start])
            notes.append(f"skipped {below}, with words such as units above numbers; {remedy}")
    hints = (f"{found}; {remedy}",) if header is None and notes else ()
    return Layout(names, start, top.numeric, tuple(notes), hints, header is None)


class _Top:
    """The first records of a file, and what each of them looks like."""

    def __init__(
        self, sample: Sequence[Record], skipped: int, notation: Notation, unit: str, spaced: bool
    ) -> None:
        self.sample, self.notation, self.unit, self.spaced = sample, notation, unit, spaced
        self.width = width = usual_width(sample[skipped:])
        trimmed = (cells[:width] if is_blank(cells[width:]) else cells for _, cells in sample)
        self.rows = rows = [list(map(str.strip, cells)) for cells in trimmed]
        full = [row for row in rows[skipped:] if len(row) == self.width]
        # Spreadsheets pad a title with empty cells to the width of the table.
        most_filled = max(map(n_filled, full))
        self.enough = min(most_filled, max(2, most_filled // 2 + 1))
        late = [row for row in full[1:] if n_filled(row) >= min(2, most_filled)][-15:]
        self.numeric = [
            position
            for position, cells in enumerate(islice(zip(*late, strict=True), 200))
            if (n_numbers := sum(map(spelling.is_number, cells)))
            and (2 * n_numbers > len(cells) or n_numbers > sum(map(notation.is_word, cells)))
        ]

    def past_comments(self, start: int) -> int:
        """Rows that nearly all begin with #, as ranks and colours do, are no comments."""
        count = sum(1 for _ in takewhile(is_comment, self.rows[start:]))
        return start + count if start + count < len(self.rows) else start

    def first_full(self, start: int, filled: int) -> int:
        full = [at for at in range(start, len(self.rows)) if len(self.rows[at]) == self.width]
        return next((at for at in full if n_filled(self.rows[at]) >= filled), (full or [start])[0])

    def find_header(self) -> tuple[int | None, int]:
        """The position of the header, if there is one, and that of the first full row."""
        apart = set_apart(self.sample)
        start = self._main_block(apart)
        first = self.first_full(self.past_comments(start), self.enough)
        while self._is_title(first, apart):
            first = self.first_full(first + 1, self.enough)
        above = self.rows[first - 1] if first else []
        if not self._is_data(first):
            # With no numbers to go by, only its shape shows that the line above is the header.
            is_short = 2 <= len(above) == self.width - 1 and not is_comment(above)
            is_hashed = n_filled(above) == self.width and is_comment(above) and not self.spaced
            return first - (not self.numeric and (is_short or is_hashed)), first
        while first and len(above) == self.width and self._is_data(first - 1):  # with many gaps
            first -= 1
            above = self.rows[first - 1] if first else []
        if first > 1 and _RULE.fullmatch("".join(above)):
            return first - 2, first
        if not above or n_filled(self._unmarked(above)) == self.width:
            return (first - 1 if above else None), first
        is_far_off = not self.width < 2 * len(above) < 4 * self.width
        has_numbers = any(map(spelling.is_number, above))
        is_title = is_comment(above) or (
            is_far_off and (has_numbers or first in apart or above[-1].endswith(":"))
        )
        return (None if is_title else first - 1), first

    def _main_block(self, apart: set[int]) -> int:
        """Where a header follows a blank line, with far more data below it than above."""
        is_data = (
            [len(row) == self.width and self._has_numbers(row) for row in self.rows]
            if apart
            else []
        )
        for at in sorted(apart, reverse=True):
            row = self._unmarked(self.rows[at])
            if len(row) != self.width or sum(is_data[at:]) <= 4 * sum(is_data[:at]):
                continue
            is_header = len(self._words(row)) > 1 and not _are_units(row)
            if is_header and any(is_data[self.past_units(at + 1) :][:1]):
                return at
        # Lines of prose are as wide as a spaced table by chance, but seldom the one next to it.
        first = next(filter(self._is_data, range(len(self.rows))), 0) if self.spaced else 0
        return first if first and len(self.rows[first - 1]) != self.width else 0

    def _is_title(self, at: int, apart: set[int]) -> bool:
        """Whether a row as wide as the table has the real names below it."""
        below = self.first_full(at + 1, self.enough)
        if below >= len(self.rows) - 1:
            return False
        row, names = self.rows[at], self.rows[below]
        names_groups = n_filled(row[1:]) < n_filled(names[1:])
        may_be_title = self.spaced or at + 1 in apart or ": " in f"{row[0]} " or names_groups
        if not may_be_title or len(names) != self.width or _are_units(names):
            return False
        words = [word for word in self._words(names) if any(map(str.isalpha, word))]
        return len(words) == len(self.numeric) > 0 and not self._recurring(below, range(self.width))

    def past_units(self, start: int) -> int:
        """Below the names may come units, questions or a rule: words above numbers, once each."""
        for at in range(start, min(start + _MOST_EXTRA_HEADERS, len(self.rows) - 1) + 1):
            row = self.rows[at]
            words = self._words(row) if len(row) == self.width else []
            # One word beside other cells is more likely a slip in a row of data.
            is_alone = bool(words) and len(words) == sum(map(self.notation.is_word, row))
            is_extra = len(words) > 1 or is_alone or any(map(_UNIT.fullmatch, words))
            if not (
                _RULE.fullmatch("".join(row))
                or (is_extra and not self._recurring(at, self.numeric))
            ):
                return at
        return start

    def _has_numbers(self, row: list[str]) -> bool:
        return any(spelling.is_number(row[position]) for position in self.numeric)

    def _words(self, row: list[str]) -> list[str]:
        """The words in a row's numeric columns, unless it has numbers there too."""
        cells = (row[position] for position in self.numeric)
        return [] if self._has_numbers(row) else list(filter(self.notation.is_word, cells))

    def _recurring(self, at: int, positions: Sequence[int]) -> int:
        """How many of a row's words appear again further down their columns."""
        row, later = self.rows[at], [row for row in self.rows[at + 1 :] if len(row) == self.width]
        return sum(
            self.notation.is_word(row[position])
            and any(row[position] == other[position] for other in later)
            for position in positions
        )

    def _is_data(self, at: int) -> bool:
        """Whether a row has numbers wherever later rows do, other than evenly spaced names."""
        if not self.numeric:
            return len(self.rows[at]) == self.width < 2 * self._recurring(at, range(self.width))
        if len(self.rows[at]) != self.width:
            return False
        cells = [self.rows[at][position] for position in self.numeric]
        if any(map(self.notation.is_word, cells)) or not any(map(spelling.is_number, cells)):
            return False
        cells = [cell for cell in cells if cell]
        if len(cells) < 2 or not all(map(str.isdecimal, cells)):
            return True
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        if len(steps) > 1 or steps == {0}:
            return True
        counts_up = steps == {1} and (cells[0] == "0" or 1800 < int(cells[0]) < 2200)
        return len(cells) < 5 and not counts_up

    def _unmarked(self, row: list[str]) -> list[str]:
        """A header without the `#` or `Data:` that gives it a cell too many."""
        is_marked = len(row) == self.width + 1 and (row[0] in ("#", "%") or row[0].endswith(":"))
        return row[is_marked:]

    def names(self, at: int) -> list[str]:
        """A name for each cell, although the header may not give them all."""
        row, width = self._unmarked(self.rows[at]), self.width
        body = [cells for cells in self.rows[at + 1 :] if len(cells) == width]
        if len(row) == width and n_filled(row) + (not row[0]) >= min(2, self.enough):
            return row
        if (
            all(is_blank(cells[len(row) :]) for cells in body)
            and is_blank(row[width:])
            and len(row) != width
        ):
            return (row + [""] * width)[:width]
        if any(len(cells) == len(row) > width for _, cells in self.sample[at + 1 :]):
            return row[:width]  # its last columns are empty, and most rows leave them off
        could_be_short = len(row) == width - 1 and (self.spaced or width > 2)
        if could_be_short and len({cells[0] for cells in body}) == len(body):
            return ["", *row]  # as R's write.table leaves it
        raise ValueError(
            f"{self.unit} {self.sample[at][0]} has {counted(n_filled(row), 'name')} but the rows "
            f"below have {counted(width, 'cell')}; give each column one name, quoting any that "
            f"contains the separator, or give {option('header')}"
        )


def _are_units(row: list[str]) -> bool:
    return any(map(_UNIT.fullmatch, row)) or 2 * len(set(filter(None, row))) <= n_filled(row)


def row_labels_among(names: Sequence[str]) -> tuple[str, ...]:
    """The column of row names, as R, pandas or Polars presents it."""
    if names and names[0] in ("", ROW_LABELS, "rownames", "row.names", "...1"):
        return (names[0],)
    return (names[-1],) if names and names[-1] == "__index_level_0__" else ()
