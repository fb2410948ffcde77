"""Finding the table in a grid of text: its title lines, its header and its rows."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from combopt.formats import spelling
from combopt.formats.cells import read_cells
from combopt.formats.table import Numbers, Reading, Table, tidy
from combopt.formats.totals import ends_in_totals, without_last_row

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
    rows = [list(map(str.strip, cells)) for _, cells in sample]
    width = usual_width(sample)
    full = [index for index, row in enumerate(rows) if len(row) == width]
    # Spreadsheets pad a title with empty cells to the width of the table.
    most_filled = max(_n_filled(rows[index]) for index in full)
    enough = min(most_filled, max(2, most_filled // 2 + 1))
    first = next(index for index in full if _n_filled(rows[index]) >= enough)
    later = [index for index in full if index > first]
    numeric = _numeric_positions([rows[index] for index in later[-15:]])
    stands_apart = bool(later) and sample[later[0]][0] > sample[first][0] + 1
    is_remark = rows[first][0].startswith("#") or ": " in f"{rows[first][0]} "
    names_groups = bool(later) and _n_filled(rows[first][1:]) < _n_filled(rows[later[0]][1:])
    may_be_title = spaced or stands_apart or is_remark or names_groups
    if may_be_title and _is_second_header([rows[index] for index in later], numeric):
        first = later[0]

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
    could_be_short = len(above) == width - 1 and (spaced or width > 2)
    if could_be_short and len({row[0] for row in body}) == len(body):
        return Layout(["", *above], first, notes)  # as R's write.table leaves it
    raise ValueError(
        f"line {sample[first - 1][0]} has {_count(_n_filled(above), 'name')} but line "
        f"{sample[first][0]} has {_count(width, 'cell')}; "
        "give each column one name, quoting any that contains the separator"
    )


def _numeric_positions(rows: Sequence[list[str]]) -> list[int]:
    """The columns that hold mostly numbers, among the first 200, judged from a few rows."""
    return [
        position
        for position, cells in enumerate(islice(zip(*rows, strict=True), 200))
        if 2 * sum(map(spelling.is_number, cells)) > sum(c not in spelling.MISSING for c in cells)
    ]


def _n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _fits_numbers(cell: str) -> bool:
    return spelling.is_number(cell) or spelling.is_missing_number(cell)


def _is_second_header(rows: list[list[str]], numeric: list[int]) -> bool:
    """Whether `rows` begin with names, because a title happens to be as wide as the table."""
    if len(rows) < 2 or not numeric:
        return False
    names = rows[0]
    if any(_fits_numbers(names[at]) or not any(map(str.isalpha, names[at])) for at in numeric):
        return False
    return not any(name == cell for row in rows[1:] for name, cell in zip(names, row, strict=True))


def _is_data(row: list[str], numeric: list[int]) -> bool:
    """Whether a row has numbers wherever later rows do, other than evenly spaced names."""
    cells = [row[position] for position in numeric]
    if not (all(map(_fits_numbers, cells)) and any(map(spelling.is_number, cells))):
        return False
    cells = [cell for cell in cells if cell]
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return True
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    if len(steps) > 1 or steps == {0}:
        return True
    counts_up = steps == {1} and (cells[0] == "0" or 1800 < int(cells[0]) < 2200)
    return len(cells) < 5 and not counts_up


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
                    f"line {line} has {_count(len(cells), 'cell')} where others have {width}; "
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
        mark,
    )


def named_table(
    layout: Layout,
    n_rows: int,
    convert: Callable[[int], Reading],
    locate: Callable[[int], str],
    mark: str | None,
) -> Table:
    """Name the columns, leaving out margins that have neither a name nor a value, and totals."""
    if not n_rows:
        raise ValueError("it has a header but no rows of data")

    convert = functools.cache(convert)

    def is_margin(position: int) -> bool:
        column = convert(position)
        return isinstance(column, Numbers) and bool(np.isnan(column.values).all())

    kept = [at for at, name in enumerate(layout.names) if name or not is_margin(at)]
    names = [tidy(layout.names[at]) or f"Unnamed: {index}" for index, at in enumerate(kept)]
    has_totals = bool(kept) and ends_in_totals(convert, kept)
    notes = [f"skipped {locate(n_rows - 1)}, which holds totals"] if has_totals else []

    def read(index: int) -> Reading:
        reading = convert(kept[index])
        return without_last_row(reading, mark) if has_totals else reading

    return Table(
        names,
        n_rows - has_totals,
        read,
        locate=locate,
        row_labels=row_labels_among(names),
        notes=(*layout.notes, *notes),
    )


def row_labels_among(names: Sequence[str]) -> str | None:
    """The column of row names, as R, pandas, Polars or a Parquet file presents it."""
    if names and names[0] in ("", ROW_LABELS, "rownames", "row.names", "...1"):
        return names[0]
    return names[-1] if names and names[-1] == "__index_level_0__" else None
