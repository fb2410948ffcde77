"""The separator and decimal mark of a text file."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, takewhile
from typing import NamedTuple

from combopt.formats import spelling
from combopt.formats.layout import Record, is_blank, is_comment, usual_width
from combopt.formats.options import option

SEPARATORS = ("\t", ";", "|", ",", " ")
"""A space stands for any run of spaces and tabs."""

_END = "\uffff"

_SLACK = 4
"""How many rows a wrong separator may gain by fitting title lines."""


_QUOTED = re.compile(r'(?<![^,;|\s])"(?:[^"]|"")*+"(?![^,;|\s])')
_SINGLY_QUOTED = re.compile(r"(?<![^,;|\s])'[^']*'(?![^,;|\s])")


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'


def first_lines(file: Iterable[str]) -> list[str]:
    """Enough lines to show the layout: 200 rows, or as few as 20 if they are long."""
    lines: list[str] = []
    size = n_rows = n_quotes = 0
    for line in file:
        lines.append(line)
        n_quotes += line.count('"')
        if line.strip() and line[0] != "#":
            size += len(line)
            n_rows += n_quotes % 2 == 0
        if n_rows == 200 or (n_rows >= 20 and size > 20_000) or len(lines) == 5000:
            break
    return lines


def find_dialect(lines: list[str], separator: str | None, suffix: str) -> Dialect:
    text = "".join(lines)
    is_single = "'" in text and 2 * sum(map(bool, map(_SINGLY_QUOTED.search, lines))) > len(lines)
    quote = "'" if is_single and not _QUOTED.search(text) else '"'
    if separator is None:
        # Under a wrong separator, the lines within one quoted cell would pass for rows.
        text = _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), text) if '"' in text else text
        separator = _find_separator([f"{line}\n" for line in text.split("\n") if line], quote)
        if separator == " " and suffix == ".csv" and len(lines[0].split()) == 1:
            separator = ","  # one column, of phrases
    return Dialect(separator, quote)


def split(
    lines: Iterable[str], separator: str, quote: str = '"', *, first: int = 1, whole: bool = True
) -> Iterator[Record]:
    """The records that are not blank, each with the line on which it starts.

    Unless `lines` are the `whole` file, they may stop in the middle of a quoted cell.
    """
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    # The end mark is a record by itself, unless an open quote has swallowed the last lines.
    reader = csv.reader(
        chain(lines, [_END]), delimiter=separator, quotechar=quote, skipinitialspace=True
    )
    start = first
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            if not is_blank(cells):
                yield start, cells
            start = reader.line_num + first
    if whole:
        raise ValueError(
            f"line {start} opens a quote that is never closed, "
            f"or has a cell of over {csv.field_size_limit():,} characters"
        )


class _Fit(NamedTuple):
    rows: int
    """How many rows have the usual number of cells."""
    digits: int
    """How many digits, in the last few of them, fall in cells that are numbers."""
    has_header: bool
    """Whether those numbers lie directly below a row of as many names."""


def _find_separator(lines: list[str], quote: str) -> str:
    """The separator that makes a rectangle of `lines` and keeps their numbers whole.

    CleverCSV takes longer to import than most files take to read, so it is asked only when
    there is no clear winner.
    """
    text = "".join(lines)
    present = [mark for mark in SEPARATORS if mark in text or (mark == " " and "\t" in text)]
    fits = {separator: fit for separator in present if (fit := _fit(lines, separator, quote))}
    if not fits:
        return ","
    most_rows = max(fit.rows for fit in fits.values())
    fits = {separator: fit for separator, fit in fits.items() if fit.rows >= most_rows - _SLACK}
    fits = {separator: fit for separator, fit in fits.items() if fit.has_header} or fits
    if " " in fits and len(fits) > 1:
        # Phrases line up by chance far more often than commas or tabs do.
        only_aligned = "\t\t" in text and "\t" in fits and _beats(fits[" "], fits["\t"])
        if not only_aligned and (fits[" "].has_header or "\t" in fits):
            del fits[" "]
    rivals = [
        separator
        for separator, fit in fits.items()
        if not any(_beats(other, fit) for other in fits.values())
    ]
    if len(rivals) == 1:
        return rivals[0]
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=rivals)
    if dialect is None or dialect.delimiter not in rivals:
        choices = " or ".join(map(repr, rivals))
        raise ValueError(f"its columns could be separated by {choices}; give {option('separator')}")
    return str(dialect.delimiter)


def _fit(lines: list[str], separator: str, quote: str) -> _Fit | None:
    sample = list(split(lines, separator, quote, whole=False))
    sample = [record for record in sample if not is_comment(record[1])] or sample
    if not sample or (width := usual_width(sample)) == 1:
        return None
    rows = [cells for _, cells in sample if len(cells) == width]
    cells = (cell.strip() for row in rows[-3:] for cell in row)
    digits = len(re.sub(r"\D+", "", "".join(filter(spelling.is_number, cells))))
    run = takewhile(lambda record: len(record[1]) == width, reversed(sample))
    has_names = any(all(map(_could_be_name, row)) for _, row in run)
    return _Fit(len(rows), digits, has_names and digits > 0)


def _could_be_name(cell: str) -> bool:
    # A lone quote is the trace of a split inside a quoted name.
    return not spelling.is_number(cell.strip()) and cell.count('"') % 2 == 0


def _beats(fit: _Fit, other: _Fit) -> bool:
    return fit[:2] != other[:2] and fit.rows >= other.rows and fit.digits >= other.digits


def find_decimal_mark(rows: list[Record], separator: str) -> str | None:
    """The mark that the cells of `rows` call for, or None if they leave it open."""
    cells = [cell.strip() for _, cells in rows for cell in cells[:200]]
    has_commas = "," in "".join(cells)
    if not has_commas and separator != ";":
        return "."
    lead = spelling.comma_lead(cells)
    if separator == ";":
        return None if not lead else "," if lead > 0 else "."
    # Away from semicolons, a decimal comma or two is more likely a slip than a convention.
    if lead > 2:
        return ","
    return None if separator != "," and lead >= 0 else "."
