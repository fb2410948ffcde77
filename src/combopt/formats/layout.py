"""Finding the table in a grid of text: its title lines, its header and its rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from combopt.formats import spelling
from combopt.formats.cells import read_cells
from combopt.formats.table import Numbers, Reading, Table, tidy

Record = tuple[int, list[str]]
"""A row's line number and cells."""

ROW_LABELS = "Unnamed: 0"
"""The name of an unnamed first column: the one that pandas gives it."""


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """One for each cell of a row; empty where the header gives none."""
    start: int
    """How many records come before the first row of data."""
    notes: tuple[str, ...]


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def usual_width(sample: Sequence[Record]) -> int:
    """The commonest number of cells; the larger on a tie, since titles are short."""
    counts = Counter(len(cells) for _, cells in sample)
    return max(counts, key=lambda width: (counts[width], width))


def find_layout(sample: Sequence[Record], *, spaced: bool = False) -> Layout:
    """Lay out a file from its first records. `spaced` says that words split into cells."""
    if not sample:
        raise ValueError("it is empty")
    rows = [[tidy(cell) for cell in cells] for _, cells in sample]
    width = usual_width(sample)
    full = [index for index, row in enumerate(rows) if len(row) == width]
    # Spreadsheets pad a title with empty cells to the width of the table.
    most_filled = max(_n_filled(rows[index]) for index in full)
    enough = min(most_filled, max(2, most_filled // 2 + 1))
    first = next(index for index in full if _n_filled(rows[index]) >= enough)
    numeric = numeric_positions([rows[index] for index in full if index > first][-30:])
    if spaced and numeric and len(rows) > first + 2 and len(rows[first + 1]) == width:
        # A title can have as many words as the table has columns.
        below = [rows[first + 1][position] for position in numeric]
        first += len(numeric) > 1 and not any(map(_fits_numbers, below))

    above = rows[first - 1] if first else []
    if not _is_data(rows[first], numeric):
        if numeric or not 2 <= len(above) == width - 1:
            return Layout(rows[first], first + 1, _title_notes(sample[:first]))
    elif not above:
        note = f"line {sample[0][0]} holds data, not names, so the columns are named x0, x1, ..."
        return Layout([f"x{position}" for position in range(width)], 0, (note,))

    # The header is the line above, although it does not name every cell.
    notes = _title_notes(sample[: first - 1])
    body = rows[first:]
    if len(above) == width and _n_filled(above) + (not above[0]) > 1:
        return Layout(above, first, notes)
    if all(is_blank(row[len(above) :]) for row in body) and is_blank(above[width:]):
        return Layout((above + [""] * width)[:width], first, notes)
    if len(above) == width - 1 and len({row[0] for row in body}) == len(body):
        return Layout(["", *above], first, notes)  # as R's write.table leaves it
    raise ValueError(
        f"line {sample[first - 1][0]} has {_n_filled(above)} names but line {sample[first][0]} has "
        f"{width} cells; give each column one name, quoting any that contains the separator"
    )


def numeric_positions(rows: Sequence[list[str]]) -> list[int]:
    """The columns that hold mostly numbers, judged from a few rows of equal length."""
    return [
        position
        for position, cells in enumerate(zip(*rows, strict=True))
        if 2 * sum(map(spelling.is_number, cells)) > sum(c not in spelling.MISSING for c in cells)
    ]


def _n_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _fits_numbers(cell: str) -> bool:
    return spelling.is_number(cell) or spelling.is_missing_number(cell)


def _is_data(row: list[str], numeric: list[int]) -> bool:
    """Whether a row has numbers wherever later rows do, other than names like 2019, 2020."""
    cells = [row[position] for position in numeric]
    if not (all(map(_fits_numbers, cells)) and any(map(spelling.is_number, cells))):
        return False
    cells = [cell for cell in cells if cell]
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return True
    counts_up = all(int(after) - int(before) == 1 for before, after in pairwise(cells))
    return not (counts_up and (cells[0] == "0" or 1800 < int(cells[0]) < 2200))


def _title_notes(titles: Sequence[Record]) -> tuple[str, ...]:
    if not titles:
        return ()
    first, last = titles[0][0], titles[-1][0]
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return (f"skipped {lines}, above the header",)


def data_rows(records: Iterable[Record], width: int) -> Iterator[Record]:
    """The records below the header, each checked to have `width` cells."""
    for line, cells in records:
        if len(cells) != width:
            if len(cells) < width or not is_blank(cells[width:]):
                raise ValueError(
                    f"line {line} has {len(cells)} cells but the table has {width} columns; "
                    "look for a missing cell, or a separator inside a value that is not quoted"
                )
            del cells[width:]
        yield line, cells


def grid_table(records: Sequence[Record], layout: Layout, mark: str | None, unit: str) -> Table:
    """The table in `records`, all held in memory. `unit` is the user's word for a record."""
    body = list(data_rows(records[layout.start :], len(layout.names)))
    lines = [line for line, _ in body]
    columns = list(zip(*(cells for _, cells in body), strict=True))
    return named_table(
        layout,
        len(body),
        lambda position: read_cells(columns[position], mark),
        lambda row: f"{unit} {lines[row]}",
    )


def named_table(
    layout: Layout, n_rows: int, convert: Callable[[int], Reading], locate: Callable[[int], str]
) -> Table:
    """Name the columns, leaving out margins that have neither a name nor a value."""
    if not n_rows:
        raise ValueError("it has a header but no rows of data")

    def is_margin(position: int) -> bool:
        column = convert(position)
        return isinstance(column, Numbers) and bool(np.isnan(column.values).all())

    kept = [at for at, name in enumerate(layout.names) if name or not is_margin(at)]
    names = [layout.names[at] or f"Unnamed: {index}" for index, at in enumerate(kept)]
    return Table(
        names,
        n_rows,
        lambda index: convert(kept[index]),
        locate=locate,
        row_labels=row_labels_among(names),
        notes=layout.notes,
    )


def row_labels_among(names: Sequence[str]) -> str | None:
    """The column of row names, as R, pandas, Polars or a Parquet file presents it."""
    if names and names[0] in ("", ROW_LABELS):
        return names[0]
    return names[-1] if names and names[-1] == "__index_level_0__" else None
