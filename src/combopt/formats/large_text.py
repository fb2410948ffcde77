"""The rows of a large text file, parsed by Arrow on all cores."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, takewhile
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv

from combopt.formats import spelling
from combopt.formats.arrow import arrow_numbers, arrow_texts
from combopt.formats.cells import Notation, Texts, are_padded, common_width, read_texts
from combopt.formats.dialect import Dialect, split
from combopt.formats.footers import count_footer
from combopt.formats.grid import KEEP_FOOTER, data_rows, named_table
from combopt.formats.layout import Layout, Record
from combopt.formats.source import Source
from combopt.formats.table import Numbers, Reading, Table

_Parsed: TypeAlias = pa.ChunkedArray | Texts
_TEXT = pa.dictionary(pa.int32(), pa.string())
_NUMERIC = (pa.float64(), pa.int64(), pa.null())
_TAIL_BYTES = 1 << 16


@dataclass
class _Rows:
    """The part of a file that holds the rows of data."""

    source: Source
    dialect: Dialect
    first_line: int
    end: int
    """The byte at which any footer starts."""
    width: int
    block_size: int
    mark: str | None
    numeric: list[int] = field(default_factory=list)

    def records(self) -> Iterator[Record]:
        with self.source.open() as file:
            lines = io.TextIOWrapper(file, encoding="utf-8-sig")
            below = islice(lines, self.first_line - 1, None)
            records = split(below, *self.dialect, first=self.first_line)
            if self.end < self.source.size:
                last = len(self.source.read(self.end).splitlines())
                records = takewhile(lambda record: record[0] <= last, records)
            yield from data_rows(records, self.width)

    def regular(self) -> "_Rows":
        """The same rows as plain CSV."""
        held = io.BytesIO()
        file = io.TextIOWrapper(held, encoding="utf-8", newline="", write_through=True)
        csv.writer(file).writerows(cells for _, cells in self.records())
        source = Source(self.source.name, held.getvalue(), held.tell())
        return replace(self, source=source, dialect=Dialect(","), first_line=1, end=source.size)

    def parse(self, types: dict[int, pa.DataType], *, only: bool = False) -> pa.Table:
        """Columns without one of `types` are left to Arrow, or with `only` left out."""
        content = self.source.content
        self.source.open().close()  # which checks that the file is still the same
        opened = pa.BufferReader(content) if isinstance(content, bytes) else pa.OSFile(str(content))
        with opened as file:
            return pyarrow.csv.read_csv(
                file.get_stream(0, self.end),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self.width))),
                    skip_rows=self.first_line - 1,
                    block_size=self.block_size,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quote,
                    newlines_in_values=len(self.numeric) < self.width,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={str(position): kind for position, kind in types.items()},
                    include_columns=list(map(str, types)) if only else [],
                    null_values=sorted(spelling.NOT_A_NUMBER),
                    true_values=[],
                    false_values=[],
                    # With the mark in doubt, Arrow must accept only whole numbers.
                    decimal_point=self.mark or "\x01",
                ),
            )

    def columns(self) -> tuple[int, list[_Parsed]]:
        """The number of rows, and each column as numbers if it is plainly that, else as text."""
        table = self._typed()
        return table.num_rows, [
            column if column.type == pa.float64() else arrow_texts(column)
            for column in table.columns
        ]

    def _typed(self) -> pa.Table:
        texts = dict.fromkeys(range(self.width), _TEXT)
        with suppress(pa.ArrowInvalid):
            return self.parse(texts | dict.fromkeys(self.numeric, pa.float64()))
        # Some columns stop being plain further down: let Arrow find which.
        found = self.parse(dict.fromkeys(set(texts) - set(self.numeric), _TEXT)).schema
        self.numeric = [int(column.name) for column in found if column.type in _NUMERIC]
        with suppress(pa.ArrowInvalid):
            return self.parse(texts | dict.fromkeys(self.numeric, pa.float64()))
        self.numeric = []
        return self.parse(texts)

    @cached_property
    def _spellings(self) -> pa.Table:
        return self.parse(dict.fromkeys(self.numeric, pa.string()), only=True)

    def written(self, position: int) -> Texts:
        """How a column of numbers is spelt, which is seldom asked and takes a second pass."""
        return arrow_texts(self._spellings.column(str(position)))


def large_table(
    source: Source,
    dialect: Dialect,
    sample: list[Record],
    layout: Layout,
    notation: Notation,
    footer: int | None,
) -> Table:
    """`sample` holds the first rows of data."""
    # Blocks hold hundreds of rows, and in a long file leave pieces big enough to give back.
    row_bytes = sum(len(cell) + 1 for cell in sample[0][1])
    block_size = min(max(1 << 20, 500 * row_bytes, source.size // 32), 1 << 24)
    width, block_size = len(layout.names), max(block_size, 4 * row_bytes)
    end, count = _find_end(source, dialect, layout, notation, footer, row_bytes)
    if count and footer is None:
        last = "row" if count == 1 else f"{count} rows"
        note = f"skipped the last {last}, below the table; {KEEP_FOOTER}"
        layout = replace(layout, notes=(*layout.notes, note))
    heads = list(zip(*(cells for _, cells in sample if len(cells) == width), strict=True))
    plain = [
        at
        for at, cells in enumerate(heads)
        if all(_is_plain(cell, notation.mark) for cell in cells[:3])
    ]
    rows = original = _Rows(
        source, dialect, sample[0][0], end, width, block_size, notation.mark, plain
    )
    try:
        n_rows, columns = rows.columns()
    except pa.ArrowInvalid:
        n_rows, columns = 0, []
    if (
        not n_rows
        or _may_have_blank_rows(columns, n_rows)
        or _may_be_misquoted(columns, dialect.quote)
    ):
        # Arrow knows nothing of aligned columns or blank rows, and cannot name a faulty line.
        columns.clear()
        rows = replace(rows, numeric=plain).regular()
        n_rows, columns = rows.columns() if rows.end else (0, [])

    def convert(position: int) -> Reading:
        column = columns[position]
        if isinstance(column, Texts):
            return read_texts(column, notation)
        values = arrow_numbers(column).values
        # Hold the joined values in place of the pieces, so as not to keep the table twice.
        buffers = [None, pa.py_buffer(values)]
        columns[position] = pa.chunked_array([pa.Array.from_buffers(pa.float64(), n_rows, buffers)])
        if n_rows > 100_000:
            pa.default_memory_pool().release_unused()
        written, digits = partial(rows.written, position), common_width(heads[position])
        may_be_padded = 2 < digits < 300 and np.fmin.reduce(values) < 10.0 ** (digits - 1)
        is_padded = may_be_padded and are_padded(written().distinct)
        return notation.without_codes(Numbers(values, written, is_padded=bool(is_padded)))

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


def _is_plain(cell: str, mark: str | None) -> bool:
    """Whether Arrow is likely to read `cell` as a number. A wrong guess only costs time."""
    digits = cell.strip().lower().replace(mark or "-", "").replace("e", "", 1)
    return cell in spelling.NOT_A_NUMBER or digits.replace("-", "").replace("+", "").isdecimal()


def _may_be_misquoted(columns: list[_Parsed], quote: str) -> bool:
    """Arrow misses a quote that follows padding, and accepts one that is never closed."""
    texts = [column for column in columns if isinstance(column, Texts)]
    if any("\n" in column.distinct[column.codes[-1]] for column in texts):
        return True
    padded = f" {quote}"
    return any(
        padded in text and text.lstrip()[0] == quote for column in texts for text in column.distinct
    )


def _may_have_blank_rows(columns: list[_Parsed], n_rows: int) -> bool:
    blank = np.ones(n_rows, dtype=np.bool_)
    for column in columns:
        if isinstance(column, Texts):
            blank &= np.array([not text.strip() for text in column.distinct])[column.codes]
        else:
            blank &= np.isnan(arrow_numbers(column).values)
        if not blank.any():
            return False
    return True
