"""The rows of a large text file, parsed by Arrow on all cores."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

from combopt.formats import spelling
from combopt.formats.arrow import arrow_numbers, arrow_texts
from combopt.formats.cells import read_texts
from combopt.formats.layout import Record
from combopt.formats.table import Reading


def read_large(
    path: Path, body: Callable[[], Iterator[Record]], separator: str, mark: str | None
) -> tuple[int, Callable[[int], Reading]]:
    """The number of rows that `body` would give, and a function that converts each column."""
    sample = list(islice(body(), 20))
    # Where 1.234 may be a thousand, Arrow is left only whole numbers and commas, or nothing.
    plain = [
        mark is not None and all(_is_plain(cell, mark) for cell in cells)
        for cells in zip(*(cells for _, cells in sample), strict=True)
    ]
    if mark is None:
        plain = [
            all(cell.strip().lstrip("-").isdecimal() for cell in cells)
            for cells in zip(*(cells for _, cells in sample), strict=True)
        ]
    block_size = max(1 << 20, 500 * sum(len(cell) + 1 for cell in sample[0][1]))

    def parse(source: Path, separator: str, skip: int) -> pa.Table:
        return _parse(source, separator, skip, plain, mark, min(block_size, 1 << 26))

    table = None
    with suppress(pa.ArrowInvalid):
        table = parse(path, separator, sample[0][0] - 1)
    if table is None or table.num_columns != len(plain) or _may_have_blank_rows(table):
        # Arrow knows nothing of aligned columns or blank rows, and cannot name a faulty line.
        del table
        with TemporaryDirectory() as folder:
            regular = Path(folder, "rows.csv")
            with regular.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(cells for _, cells in body())
            table = parse(regular, ",", 0)
    columns, n_rows = table.columns, table.num_rows

    def convert(position: int) -> Reading:
        column = columns[position]
        if pa.types.is_string(column.type):
            return read_texts(arrow_texts(column), mark)
        numbers = arrow_numbers(column)
        # Hold the joined values in place of the pieces, so the table is in memory only once.
        buffers = [None, pa.py_buffer(numbers.values)]
        columns[position] = pa.chunked_array([pa.Array.from_buffers(pa.float64(), n_rows, buffers)])
        return numbers

    return n_rows, convert


def _is_plain(cell: str, mark: str) -> bool:
    if cell in spelling.MISSING:
        return True
    try:
        float(cell if mark == "." else cell.replace(".", "?").replace(",", "."))
    except ValueError:
        return False
    return True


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
                    decimal_point=mark or "\x01",
                ),
            )

    texts = {name: pa.string() for name, is_plain in zip(names, plain, strict=True) if not is_plain}
    try:
        return parse(dict.fromkeys(names, pa.float64()) | texts)
    except pa.ArrowInvalid:
        # Some column stops being plain further down. Letting Arrow find it takes more memory.
        table = parse(texts)
    for position, column in enumerate(table.columns):
        if pa.types.is_temporal(column.type) or pa.types.is_binary(column.type):
            table = table.set_column(position, names[position], column.cast(pa.string()))
    return table


def _may_have_blank_rows(table: pa.Table) -> bool:
    blank = np.ones(table.num_rows, dtype=np.bool_)
    for column in table.columns:
        if pa.types.is_string(column.type):
            texts = arrow_texts(column)
            blank &= np.array([not text.strip() for text in (*texts.distinct, "")])[texts.codes]
        else:
            blank &= np.isnan(arrow_numbers(column).values)
        if not blank.any():
            return False
    return True
