"""Tables from large text files, whose rows a compiled scan reads."""

import codecs
import csv
import io
import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile

import numpy as np

from combopt.formats import spelling
from combopt.formats.blocks import Scanned, scan_columns
from combopt.formats.cells import Notation, Texts, are_padded, common_width, read_texts
from combopt.formats.dialect import Dialect, split
from combopt.formats.footers import count_footer
from combopt.formats.grid import KEEP_FOOTER, data_rows, named_table
from combopt.formats.layout import Layout, Record
from combopt.formats.source import Source
from combopt.formats.table import Numbers, Reading, Table

_TAIL_BYTES, _TAIL_LINES = 1 << 16, 200
_MOST_SINGLE_PASSES = 3


@dataclass
class _Rows:
    """The part of a file that holds the rows of data."""

    source: Source
    dialect: Dialect
    first_line: int
    end: int
    """The byte at which any footer starts."""
    width: int
    mark: str | None
    texts: dict[int, Texts] = field(default_factory=dict)
    """The columns that have been read as text so far."""
    n_passes: int = 0

    def records(self) -> Iterator[Record]:
        with self.source.open_text() as file:
            below = islice(file, self.first_line - 1, None)
            records = split(below, *self.dialect, first=self.first_line)
            if self.end < self.source.size:
                last = len(self.source.read(self.end).splitlines())
                records = takewhile(lambda record: record[0] <= last, records)
            yield from data_rows(records, self.width)

    def regular(self) -> "_Rows":
        """The same rows as plain CSV. This is also what names a faulty line."""
        held = io.BytesIO()
        file = io.TextIOWrapper(held, encoding="utf-8", newline="", write_through=True)
        csv.writer(file).writerows(cells for _, cells in self.records())
        source = Source(self.source.name, held.getvalue(), held.tell())
        return _Rows(source, Dialect(","), 1, source.size, self.width, self.mark)

    def scan(self, numeric: Sequence[int], textual: Sequence[int]) -> Scanned | None:
        with self.source.open() as file:
            start = len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8)
            file.seek(start)
            lines = io.TextIOWrapper(file, encoding="latin-1", newline="")  # a letter for each byte
            start += sum(map(len, islice(lines, self.first_line - 1)))
            content: bytes | mmap.mmap = (
                self.source.content
                if isinstance(self.source.content, bytes)
                else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            )
        span = range(start, self.end)
        scanned = scan_columns(content, span, self.dialect, self.mark, self.width, numeric, textual)
        self.texts |= scanned.texts if scanned else {}
        return scanned

    def written(self, position: int) -> Texts:
        """How a column is spelt. Whoever asks that of several will likely ask it of all."""
        if position not in self.texts:
            self.n_passes += 1
            others = [at for at in range(self.width) if at not in self.texts]
            self.scan([], others if self.n_passes > _MOST_SINGLE_PASSES else [position])
        return self.texts[position]


def large_table(
    source: Source,
    dialect: Dialect,
    sample: list[Record],
    layout: Layout,
    notation: Notation,
    footer: int | None,
) -> Table:
    """`sample` holds the first rows of data."""
    width, row_bytes = len(layout.names), sum(len(cell) + 1 for cell in sample[0][1])
    end, count = _find_end(source, dialect, layout, notation, footer, row_bytes)
    if count and footer is None:
        last = "row" if count == 1 else f"{count} rows"
        note = f"skipped the last {last}, below the table; {KEEP_FOOTER}"
        layout = replace(layout, notes=(*layout.notes, note))
    heads = list(zip(*(cells for _, cells in sample if len(cells) == width), strict=True))
    numeric = [at for at, cells in enumerate(heads) if all(map(_is_plain, cells[:3]))]
    textual = sorted(set(range(width)) - set(numeric))
    rows = original = _Rows(source, dialect, sample[0][0], end, width, notation.mark)
    if not (scanned := rows.scan(numeric, textual)):
        rows = rows.regular()
        scanned = rows.scan(numeric, textual)
    assert scanned
    n_rows, numbers, _ = scanned
    if doubtful := sorted(set(numeric) - set(numbers)):
        rows.scan([], doubtful)

    def convert(position: int) -> Reading:
        if position not in numbers:
            return read_texts(rows.texts[position], notation)
        values, digits = numbers[position], common_width(heads[position])
        may_be_padded = 2 < digits < 300 and np.fmin.reduce(values) < 10.0 ** (digits - 1)
        is_padded = bool(may_be_padded) and are_padded(rows.written(position).distinct)
        column = Numbers(values, partial(rows.written, position), is_padded=is_padded)
        return notation.without_codes(column)

    def locate(row: int) -> str:
        return f"line {next(islice(original.records(), row, None))[0]}"

    return named_table(layout, n_rows, convert, locate, notation, footer)


def _find_end(
    source: Source,
    dialect: Dialect,
    layout: Layout,
    notation: Notation,
    footer: int | None,
    row_bytes: int,
) -> tuple[int, int]:
    """The byte at which the last row of data ends, and how many records follow."""
    start = max(source.size - _TAIL_BYTES - 4 * row_bytes * (footer or 0), 0)
    lines = source.read(start=start).splitlines(keepends=True)[start > 0 :]
    lines = lines[-_TAIL_LINES - 4 * (footer or 0) :]
    # Quotes pair up from the end, so a row starts where an even number of them is left.
    is_inside = np.cumsum([line.count(b'"') for line in reversed(lines)])[::-1] % 2
    lines = lines[int(is_inside.argmin()) :] if lines else []
    tail: list[Record] = []
    with suppress(ValueError):  # the parse of the whole file will name the line
        tail = list(split((line.decode(errors="replace") for line in lines), *dialect))
    count = (
        count_footer(tail, layout, notation, dialect.separator == " ") if footer is None else footer
    )
    if not count:
        return source.size, 0
    if count >= len(tail):
        raise ValueError(f"cannot find {count} rows to skip at its end; delete them instead")
    line, cells = tail[-count - 1]  # so that the blank lines above a footer go with it
    return source.size - sum(map(len, lines[line + "".join(cells).count("\n") :])), count


def _is_plain(cell: str) -> bool:
    """Whether the scan is likely to read `cell` as a number. A wrong guess only costs time."""
    return not cell.strip("0123456789.,+-eE ") or cell in spelling.NOT_A_NUMBER
