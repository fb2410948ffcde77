"""Deciding what a column of text holds: numbers, dates, truth values or levels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from combopt.formats import spelling
from combopt.formats.options import option
from combopt.formats.table import Labels, Numbers, Reading, Unreadable, tidy

MAX_MIXED_LEVELS = 20
"""Up to this many distinct values, numbers mixed with words (4, 6, rotary) are a factor."""

_KEEP = "missing_values=[] (--missing-values '')"


@dataclass(frozen=True)
class Notation:
    """How a source writes its numbers and its gaps."""

    mark: str | None = "."
    """The decimal mark, if that is known."""
    is_mark_given: bool = False
    missing: frozenset[str] | None = None
    """The user's own marks of a gap."""

    def is_gap(self, text: str) -> bool:
        """Whether `text` is missing among words."""
        return text in (spelling.MISSING if self.missing is None else self.missing)

    def is_gap_in_numbers(self, text: str) -> bool:
        if self.missing is None:
            return spelling.is_missing_number(text)
        return text in self.missing or text in spelling.NOT_A_NUMBER

    def is_word(self, text: str) -> bool:
        return not (self.is_gap_in_numbers(text) or spelling.is_number(text))

    @cached_property
    def codes(self) -> list[float]:
        """The numbers, such as -99, that the user says are missing."""
        numbers = (
            spelling.read_number(text, mark)
            for text in self.missing or ()
            for mark in ["," if "," in text else "."]
        )
        return [number for number in numbers if number is not None]

    def without_codes(self, column: Numbers) -> Numbers:
        if not self.codes:
            return column
        is_code = np.isin(column.values, self.codes)
        return replace(column, values=np.where(is_code, np.nan, column.values))


USUAL = Notation()


@dataclass(frozen=True)
class Texts:
    """A column of text: each row's index into `distinct`, or -1 if missing."""

    codes: NDArray[np.int32]
    distinct: Sequence[str]

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Texts":
        positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells))
        return cls(codes, list(positions))

    def cells(self) -> list[str]:
        return list(map([*self.distinct, ""].__getitem__, self.codes.tolist()))

    def spread(self, values: Sequence[float | None]) -> Numbers:
        """The column in which each distinct text is replaced by its value."""
        return Numbers(np.array([*values, None], dtype=np.float64)[self.codes])

    def relabel(self, names: Sequence[str | None], *, in_order: bool = False) -> Labels:
        """The factor in which each distinct text is replaced by its name; None is missing."""
        present = dict.fromkeys(name for name in names if name is not None)
        levels = tuple(present if in_order else sorted(present))
        positions: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
        recode = np.array([positions.get(name, -1) for name in (*names, None)], dtype=np.int32)
        return Labels(recode[self.codes], levels)

    def first_row(self, chosen: Sequence[int]) -> int:
        return int(np.isin(self.codes, chosen).argmax())


def read_cells(cells: Sequence[str], notation: Notation) -> Reading:
    """A file's column."""
    if (values := _plain_values(cells, notation.mark)) is None:
        return read_texts(Texts.of(cells), notation)
    return notation.without_codes(
        Numbers(values, partial(Texts.of, cells), is_padded=are_padded(cells))
    )


def _plain_values(cells: Sequence[str], mark: str | None) -> NDArray[np.float64] | None:
    joined = "".join(cells)
    # Python would read 1_2 as twelve.
    if "_" not in joined and (mark == "." or "." not in joined):
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
    return None


def common_width(cells: Sequence[str]) -> int:
    """How many digits each cell has, if all are whole numbers of one length; otherwise 0."""
    width = 0
    for cell in filter(None, map(str.strip, cells)):
        if cell.isdecimal() and width in (0, len(cell)):
            width = len(cell)
        elif not spelling.is_missing_number(cell):
            return 0
    return width


def are_padded(cells: Sequence[str]) -> bool:
    """Whether zeros fill the numbers out to one length, longer than an hour's or a month's."""
    return common_width(cells) > 2 and any(cell.lstrip()[:1] == "0" for cell in cells)


def read_texts(column: Texts, notation: Notation = USUAL, *, typed: bool = False) -> Reading:
    """Interpret text. `typed` says that its source could have held numbers, and chose text."""
    reading = _interpret(column, list(map(tidy, column.distinct)), notation, typed)
    written = partial(Texts, column.codes, column.distinct)
    if isinstance(reading, Unreadable):
        return replace(reading, labels=replace(reading.labels, written=written))
    return replace(reading, written=written)


def _interpret(
    column: Texts, texts: list[str], notation: Notation, typed: bool
) -> Numbers | Labels | Unreadable:
    present = [None if notation.is_gap_in_numbers(text) else text for text in texts]
    filled = list(filter(None, present))
    marks = [text for text, kept in zip(texts, present, strict=True) if text and not kept]
    is_plain = _plain_values(filled, notation.mark) is not None
    n_numbers = len(filled) if is_plain else sum(map(spelling.is_number, filled))
    n_words = len(filled) - n_numbers
    # A mark of a gap may be all that kept a frame's own reader from seeing numbers.
    is_few = len(filled) <= MAX_MIXED_LEVELS
    has_excuse = bool(set(marks) - spelling.NOT_A_NUMBER if is_few else marks)
    if not n_words and (not (typed and filled) or has_excuse):
        if is_plain:
            read: Numbers | Unreadable = column.spread([text and float(text) for text in present])  # type: ignore[misc]
        else:
            read = _read_numbers(column, texts, present, notation)
        if isinstance(read, Unreadable):
            return read
        note = _gap_note(column, texts, set(marks) - spelling.NOT_A_NUMBER, notation, typed)
        return notation.without_codes(replace(read, note=note, is_padded=are_padded(filled)))
    is_truth = all(text.lower() in ("true", "false") for text in filled)
    if is_truth and all(notation.is_gap(mark) or notation.is_gap(mark.upper()) for mark in marks):
        note = _gap_note(column, texts, set(marks) - spelling.NOT_A_NUMBER, notation, typed)
        return replace(column.relabel([text and text.title() for text in present]), note=note)

    labels = _as_labels(column, texts, notation)
    remarks = [_gap_note(column, texts, set(filter(notation.is_gap, marks)), notation, typed)]
    if not n_numbers:
        # A few entries such as "unknown" do not turn dates into a factor.
        if 2 * sum(map(spelling.is_date, filled[:200])) > len(filled[:200]):
            return replace(labels, is_date=True)
        remarks.append(case_note(labels.levels))
        if doubtful := [mark for mark in marks if not (notation.is_gap(mark) or mark.isalpha())]:
            remarks.append(
                f"has the level {doubtful[0]!r}; if that marks a gap, "
                f"name it in {option('missing_values')}"
            )
    elif n_words:
        words = [position for position, text in enumerate(texts) if notation.is_word(text)]
        row = column.first_row(words)
        word = texts[column.codes[row]]
        remedy = f"if it marks a gap, name it in {option('missing_values')}"
        if not (is_few or n_words > min(n_numbers, max(MAX_MIXED_LEVELS, n_numbers // 10))):
            fault = f"{word!r} is not a number, unlike most of the column"
            return Unreadable(labels, row, f"{fault}; {remedy}, or else correct the cell")
        remarks.append(
            f"mixes numbers with text such as {word!r}, so it is taken as a factor; {remedy}"
        )
    elif not is_few:
        remarks.append("holds numbers stored as text, so it is taken as a factor")
    return replace(labels, note=". It ".join(filter(None, remarks)) or None)


def _as_labels(column: Texts, texts: list[str], notation: Notation) -> Labels:
    return column.relabel([None if notation.is_gap(text) else text for text in texts])


def _gap_note(
    column: Texts, texts: list[str], marks: set[str], notation: Notation, typed: bool
) -> str | None:
    if not marks or notation.missing is not None:
        return None
    count = int(np.array([text in marks for text in (*texts, "")])[column.codes].sum())
    remedy = "make the column categorical" if typed else f"give {_KEEP}"
    return (
        f"has {' or '.join(map(repr, sorted(marks)))} in {count:,} row{'s' * (count != 1)}, "
        f"taken as missing; if that is a real value, {remedy}"
    )


def case_note(levels: Sequence[str], noun: str = "levels") -> str | None:
    """Levels such as "yes" and "Yes" may be a slip, but "aa" and "Aa" are two genotypes."""
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(level.casefold(), level)) != level:
            return f"has {noun} that differ only in letter case, such as {twin!r} and {level!r}"
    return None


def _read_numbers(
    column: Texts, texts: list[str], present: list[str | None], notation: Notation
) -> Numbers | Unreadable:
    """Texts that are each missing, or a number under one decimal mark or the other."""
    mark, filled = notation.mark, list(filter(None, present))
    lead = 0 if notation.is_mark_given else spelling.comma_lead(filled)
    if lead and (mark is None or 2 * abs(lead) > len(texts)):
        mark = "," if lead > 0 else "."
    values = [spelling.read_number(text or "", mark or ".") for text in present]
    if mark is None:
        others = [spelling.read_number(text or "", ",") for text in present]
        faulty = [position for position, value in enumerate(values) if value != others[position]]
        fault = f"could hold a decimal mark or a thousands separator; give {option('decimal')}"
    else:
        faulty = [at for at, value in enumerate(values) if value is None and present[at]]
        fault = f"is not a number when the decimal mark is {mark!r}; "
        fault += f"correct the cell, or give {option('decimal')}"
    if not faulty and len(signs := spelling.currencies(filled)) > 1:
        faulty = [at for at, text in enumerate(texts) if signs[1] in text]
        fault = f"is in another currency than the amounts in {signs[0]}; convert them all to one"
    if not faulty:
        return column.spread(values)
    row = column.first_row(faulty)
    labels = _as_labels(column, texts, notation)
    return Unreadable(labels, row, f"{texts[column.codes[row]]!r} {fault}")
