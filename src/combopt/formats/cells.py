"""Deciding what a column of text holds: numbers, dates, truth values or levels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from combopt.formats import spelling
from combopt.formats.table import Labels, Numbers, Reading, Unreadable, tidy

MAX_MIXED_LEVELS = 20
"""Up to this many distinct values, numbers mixed with words (4, 6, rotary) are a factor."""
_MOST_KEPT_TEXTS = 1000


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


def read_cells(cells: Sequence[str], mark: str | None) -> Reading:
    """A file's column. `mark` is the file's decimal mark, if that is known."""
    joined = "".join(cells)
    # Python would read 1_2 as twelve.
    if "_" not in joined and (mark == "." or "." not in joined):
        with suppress(ValueError):
            return Numbers(np.fromiter(map(float, cells), np.float64, len(cells)))
    return read_texts(Texts.of(cells), mark)


def read_texts(column: Texts, mark: str | None = ".", *, typed: bool = False) -> Reading:
    """Interpret text. `typed` says that its source could have held numbers, and chose text."""
    texts = [tidy(text) for text in column.distinct]
    filled = [text for text in texts if not spelling.is_missing_number(text)]
    n_numbers = sum(map(spelling.is_number, filled))
    n_words = len(filled) - n_numbers
    if not n_words and not (typed and filled):
        return _read_numbers(column, texts, mark)
    if all(text.lower() in ("true", "false") for text in filled):
        truths = column.relabel([text.title() if text in filled else None for text in texts])
        return replace(truths, written=_as_labels(column, texts))

    labels = _as_labels(column, texts)
    if not n_numbers:
        # A few entries such as "unknown" do not turn dates into a factor.
        dated = 2 * sum(map(spelling.is_date, filled[:200])) > len(filled[:200])
        return replace(labels, is_date=dated, note=None if dated else _case_note(labels.levels))
    if not n_words:
        if len(filled) <= MAX_MIXED_LEVELS:
            return labels
        if any(text and spelling.is_missing_number(text) for text in texts):
            # The text "NA" is what kept the frame's own reader from seeing numbers.
            return _read_numbers(column, texts, mark)
        return replace(labels, note="holds numbers stored as text, so it is taken as a factor")
    return _read_mixture(column, texts, labels, n_numbers)


def _as_labels(column: Texts, texts: list[str]) -> Labels:
    return column.relabel([None if text in spelling.MISSING else text for text in texts])


def _case_note(levels: Sequence[str]) -> str | None:
    """Levels such as "yes" and "Yes" may be a slip, but "aa" and "Aa" are two genotypes."""
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(level.casefold(), level)) != level:
            return f"has levels that differ only in letter case, such as {twin!r} and {level!r}"
    return None


def _read_mixture(column: Texts, texts: list[str], labels: Labels, n_numbers: int) -> Reading:
    """Numbers and words together: either a factor, or numbers with a mistake among them."""
    words = [
        position
        for position, text in enumerate(texts)
        if not (spelling.is_number(text) or spelling.is_missing_number(text))
    ]
    row = column.first_row(words)
    word = texts[column.codes[row]]
    is_short = n_numbers + len(words) <= MAX_MIXED_LEVELS
    is_code_list = len(words) > max(MAX_MIXED_LEVELS, n_numbers // 10)
    if is_short or is_code_list or len(words) > n_numbers:
        note = f"mixes numbers with text such as {word!r}, so it is taken as a factor"
        return replace(labels, note=note)
    remedy = "correct the cell, leave it empty if the value is missing, or leave the column out"
    return Unreadable(labels, row, f"{word!r} is not a number, unlike most of the column; {remedy}")


def _read_numbers(column: Texts, texts: list[str], mark: str | None) -> Reading:
    """Texts that are each missing, or a number under one decimal mark or the other."""
    lead = spelling.comma_lead(texts)
    if lead and (mark is None or 2 * abs(lead) > len(texts)):
        mark = "," if lead > 0 else "."
    values = [spelling.read_number(text, mark or ".") for text in texts]
    if mark is None:
        others = [spelling.read_number(text, ",") for text in texts]
        faulty = [position for position, value in enumerate(values) if value != others[position]]
        fault = "could hold a decimal mark or a thousands separator; save the file without "
        fault += "thousands separators, with commas between columns and points for decimals"
    else:
        faulty = [
            position
            for position, value in enumerate(values)
            if value is None and not spelling.is_missing_number(texts[position])
        ]
        fault = f"is not a number when the decimal mark is {mark!r}, as elsewhere; correct the cell"
    if not faulty:
        written = _as_labels(column, texts) if len(texts) <= _MOST_KEPT_TEXTS else None
        return replace(column.spread(values), written=written)
    row = column.first_row(faulty)
    return Unreadable(_as_labels(column, texts), row, f"{texts[column.codes[row]]!r} {fault}")
