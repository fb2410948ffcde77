"""The separator and decimal mark of a text file."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress

from combopt.formats import spelling
from combopt.formats.layout import Record, is_blank, usual_width

SEPARATORS = ("\t", ";", "|", ",", " ")
"""A space stands for any run of spaces and tabs."""


def split(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The records that are not blank, each with the line on which it starts."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            if not is_blank(cells):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} cannot be split ({error}); is a quote unclosed?") from None


def find_separator(lines: list[str]) -> str:
    """The separator that makes a rectangle of `lines`.

    CleverCSV takes longer to import than most files take to read, so it is asked only when
    several separators do equally well.
    """
    fits = {separator: _rows_in_rectangle(lines, separator) for separator in SEPARATORS}
    best = max(fits.values())
    if not best:
        return ","
    rivals = [separator for separator in SEPARATORS if fits[separator] == best]
    if "\t" in rivals and " " in rivals:
        rivals.remove(" ")
    if len(rivals) == 1:
        return rivals[0]
    from clevercsv import Detector

    dialect = Detector().detect("".join(lines), delimiters=rivals)
    if dialect is None or dialect.delimiter not in rivals:
        choices = " or ".join(map(repr, rivals))
        raise ValueError(f"its columns could be separated by {choices}; quote the text in it")
    return str(dialect.delimiter)


def _rows_in_rectangle(lines: list[str], separator: str) -> int:
    with suppress(ValueError):
        sample = list(split(lines, separator))
        if sample and (width := usual_width(sample)) > 1:
            return sum(len(cells) == width for _, cells in sample)
    return 0


def find_decimal_mark(rows: list[Record], separator: str) -> str | None:
    """The mark that the cells of `rows` call for, or None if they leave it open."""
    cells = [cell.strip() for _, cells in rows for cell in cells[:200]]
    lead = spelling.comma_lead(cells)
    if separator == ";":
        return None if not lead else "," if lead > 0 else "."
    # Away from semicolons, a decimal comma or two is more likely a slip than a convention.
    if lead > 2:
        return ","
    return None if separator != "," and lead >= 0 and any("," in c for c in cells) else "."
