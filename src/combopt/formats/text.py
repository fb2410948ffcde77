"""Tables from delimited text files."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from combopt.formats.dialect import find_decimal_mark, find_separator, split
from combopt.formats.layout import Record, data_rows, find_layout, grid_table, named_table
from combopt.formats.table import Table

LARGE_FILE_BYTES = 500_000
"""From here on Arrow's parser repays the time that it takes to import."""


def read_text(path: Path) -> Table:
    with _open(path) as file:
        lines = _first_lines(file)
    if any("\0" in line for line in lines):
        raise ValueError("it holds NUL bytes, so it is not UTF-8 text; save it as 'CSV UTF-8'")
    separator = find_separator(lines)
    if separator == " " and path.suffix.lower() == ".csv" and len(lines[0].split()) == 1:
        separator = ","  # one column, of phrases

    def records() -> Iterator[Record]:
        with _open(path) as file:
            yield from split(file, separator)

    sample = list(islice(records(), max(1, sum(1 for _ in split(lines, separator, whole=False)))))
    layout = find_layout(sample, spaced=separator == " ")
    mark = find_decimal_mark(sample[layout.start :], separator)
    if path.stat().st_size < LARGE_FILE_BYTES or len(sample) == layout.start:
        return grid_table(list(records()), layout, mark, "line")

    from combopt.formats.large_text import read_large

    def body() -> Iterator[Record]:
        return data_rows(islice(records(), layout.start, None), len(layout.names))

    def locate(row: int) -> str:
        return f"line {next(islice(body(), row, None))[0]}"

    return named_table(layout, *read_large(path, body, separator, mark), locate, mark)


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig")


def _first_lines(file: TextIO) -> list[str]:
    """Enough lines to show the layout: 200, or as few as 20 if they are long."""
    lines: list[str] = []
    size = 0
    for line in filter(str.strip, file):
        lines.append(line)
        size += len(line)
        if len(lines) == 200 or (len(lines) >= 20 and size > 20_000):
            break
    return lines
