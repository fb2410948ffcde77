"""The rows of a large text file, parsed by Arrow on all cores."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.csv

from combopt.formats import spelling
from combopt.formats.arrow import arrow_numbers, arrow_texts
from combopt.formats.cells import Texts, read_texts
from combopt.formats.layout import Record
from combopt.formats.table import Reading

_Parsed: TypeAlias = pa.ChunkedArray | Texts
_TEXT = pa.dictionary(pa.int32(), pa.string())
_NUMERIC = (pa.float64(), pa.int64(), pa.null())


def read_large(
    path: Path, body: Callable[[], Iterator[Record]], separator: str, mark: str | None
) -> tuple[int, Callable[[int], Reading]]:
    """The number of rows that `body` would give, and a function that converts each column."""
    sample = list(islice(body(), 3))
    plain = [
        all(_is_plain(cell, mark) for cell in cells)
        for cells in zip(*(cells for _, cells in sample), strict=True)
    ]
    # Blocks hold hundreds of rows, and in a long file leave pieces big enough to give back.
    row_bytes = sum(len(cell) + 1 for cell in sample[0][1])
    block_size = min(max(1 << 20, 500 * row_bytes, path.stat().st_size // 32), 1 << 24)
    block_size = max(block_size, 4 * row_bytes)

    def parse(source: Path, separator: str, skip: int) -> tuple[int, list[_Parsed]]:
        table = _parse(source, separator, skip, plain, mark, block_size)
        return table.num_rows, [
            column if column.type == pa.float64() else arrow_texts(column)
            for column in table.columns
        ]

    try:
        n_rows, columns = parse(path, separator, sample[0][0] - 1)
    except pa.ArrowInvalid:
        n_rows, columns = 0, []
    if not n_rows or _may_have_blank_rows(columns, n_rows) or _may_be_misquoted(columns):
        # Arrow knows nothing of aligned columns or blank rows, and cannot name a faulty line.
        columns.clear()
        with TemporaryDirectory() as folder:
            regular = Path(folder, "rows.csv")
            with regular.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(cells for _, cells in body())
            n_rows, columns = parse(regular, ",", 0)

    def convert(position: int) -> Reading:
        column = columns[position]
        if isinstance(column, Texts):
            return read_texts(column, mark)
        numbers = arrow_numbers(column)
        # Hold the joined values in place of the pieces, so as not to keep the table twice.
        buffers = [None, pa.py_buffer(numbers.values)]
        columns[position] = pa.chunked_array([pa.Array.from_buffers(pa.float64(), n_rows, buffers)])
        if n_rows > 100_000:
            pa.default_memory_pool().release_unused()
        return numbers

    return n_rows, convert


def _is_plain(cell: str, mark: str | None) -> bool:
    """Whether Arrow is likely to read `cell` as a number. A wrong guess only costs time."""
    digits = cell.strip().lower().replace(mark or "-", "").replace("e", "", 1)
    return cell in spelling.MISSING or digits.replace("-", "").replace("+", "").isdecimal()


def _parse(
    path: Path, separator: str, skip: int, plain: list[bool], mark: str | None, block_size: int
) -> pa.Table:
    names = [str(position) for position in range(len(plain))]

    def parse(types: dict[str, pa.DataType]) -> pa.Table:
        with pa.OSFile(str(path)) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=block_size),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=not all(plain)),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=sorted(spelling.MISSING),
                    true_values=[],
                    false_values=[],
                    # With the mark in doubt, Arrow must accept only whole numbers.
                    decimal_point=mark or "\x01",
                ),
            )

    def parse_with_numbers(numeric: list[str]) -> pa.Table:
        return parse(dict.fromkeys(names, _TEXT) | dict.fromkeys(numeric, pa.float64()))

    numeric = list(compress(names, plain))
    with suppress(pa.ArrowInvalid):
        return parse_with_numbers(numeric)
    # Some columns stop being plain further down: let Arrow find which.
    found = parse(dict.fromkeys(set(names) - set(numeric), _TEXT)).schema
    with suppress(pa.ArrowInvalid):
        return parse_with_numbers([field.name for field in found if field.type in _NUMERIC])
    return parse_with_numbers([])


def _may_be_misquoted(columns: list[_Parsed]) -> bool:
    """Arrow misses a quote that follows padding, and accepts one that is never closed."""
    texts = [column for column in columns if isinstance(column, Texts)]
    if any("\n" in column.distinct[column.codes[-1]] for column in texts):
        return True
    return any(
        ' "' in text and text.lstrip()[0] == '"' for column in texts for text in column.distinct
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
