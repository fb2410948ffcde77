"""Text files with an edge on each line, and tables with one in each row."""

import contextlib
import re
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from combopt.formats import spelling
from combopt.formats.dialect import SEPARATORS, split
from combopt.formats.graphs.graph import Graph, Locate, named_graph, numbered_graph
from combopt.formats.layout import Record, data_rows, usual_width
from combopt.formats.table import Numbers, Table, tidy

_SAMPLE = 200
# A comment's mark is followed by a space, unlike that of a hashtag. NetworkX appends "{...}".
_COMMENT = re.compile(r"\n[ \t]*[#%](?![^\s#%]).*")
_ATTRIBUTES = re.compile(r"[ \t]\{.*\}$", re.M)
_LEADING_ZERO = re.compile(r"0(?<![\d.]0)\d")
_END_NAME = re.compile(
    r"(source|target|from|to|src|dst|dest|destination|origin|head|tail)[ _]?(node|vertex)?[ _]?(id)?"
    r"|(node|vertex|v|id|var|name|item)[ _]?[12ab]",
    re.IGNORECASE,
)


def _named_ends(names: Sequence[str]) -> list[int] | None:
    """The two columns whose names, such as source and target, say that they hold the ends."""
    found = [at for at, name in enumerate(names) if _END_NAME.fullmatch(name.strip())]
    return found[:2] if len(found) > 1 else None


def _ignored(width: int, ends: Sequence[int]) -> list[str]:
    note = f"Columns {ends[0] + 1} and {ends[1] + 1} are the edges' ends; the others were ignored."
    return [note] if width > 2 else []


def _graph_of_cells(cells: list[str], locate: Locate, notes: list[str]) -> Graph:
    """The graph of ends written as text, which are numbers if they can be without loss."""
    spellings = {cell: tidy(cell) for cell in dict.fromkeys(cells)}
    words = {name for name in spellings.values() if not spelling.is_number(name)}
    absent = words if words <= spelling.MISSING else words & {""}
    if absent:
        at = next(at for at, cell in enumerate(cells) if spellings[cell] in absent)
        raise ValueError(f"{locate(at // 2)} lacks an end")
    if not words and not any(map(_LEADING_ZERO.match, spellings.values())):
        with contextlib.suppress(ValueError):
            numbers = np.array(cells, float)
            if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any():
                cells = []
        if not cells:
            return numbered_graph(numbers.reshape(-1, 2), locate, notes)
    return named_graph(list(map(spellings.__getitem__, cells)), locate, notes)


def table_graph(table: Table) -> Graph:
    usable = [at for at, name in enumerate(table.names) if name != table.row_labels]
    if len(usable) < 2:
        raise ValueError("a table of edges needs two columns, one for each end")
    ends = _named_ends(table.names) or usable[:2]
    notes = [*table.notes, *_ignored(len(usable), ends)]
    one, other = (table.column(table.names[at]) for at in ends)
    if isinstance(one, Numbers) and isinstance(other, Numbers):
        return numbered_graph(np.column_stack([one.values, other.values]), table.locate, notes)
    labels = [table.labels(table.names[at]) for at in ends]
    names = [np.array([*column.levels, ""], object)[column.codes] for column in labels]
    return _graph_of_cells(np.column_stack(names).ravel().tolist(), table.locate, notes)


def _find_edges(sample: list[Record]) -> tuple[int, list[int]]:
    """How many records come before the first edge, and which cells hold the ends."""
    rows = [[cell.strip() for cell in cells] for _, cells in sample]
    width = usual_width(sample)
    # Spreadsheets leave an empty margin, and R and pandas an unnamed column of row numbers.
    ends = [at for at in range(width) if rows[-1][at : at + 1] != [""]][:2]
    ends = ends if len(ends) == 2 and not rows[-1][0] and not rows[len(rows) // 2][0] else [0, 1]
    for start, row in enumerate(rows[:-1]):
        later = rows[start + 1 :]
        vertices = {cell for cells in later for cell in cells}
        if any(map(spelling.is_number, row[:2])) and len(row) > 1 and row[1]:
            is_edge = len(row) == width or all(map(spelling.is_number, row[:2]))
        else:
            is_edge = False
        if is_edge or not vertices.isdisjoint(filter(None, row[ends[0] : ends[1] + 1])):
            return start, ends
        if named := _named_ends(row):
            if len(row) == width:
                return start + 1, named
            if len(row) == len(named) == width - 1:
                raise ValueError(
                    f"line {sample[start][0]} names 2 columns, but the edges have {width}; "
                    "give each column a name"
                )
        elif len(row) == width > 2 and not row[0] and all(row[1:3]):
            return start + 1, [1, 2]
        elif len(row) == width and all(row[at] for at in ends):
            tail = [cell for cells in later[len(later) // 2 :] for cell in cells[ends[0] :][:2]]
            if not all(map(spelling.is_number, tail)) and not any(map(_named_ends, later[:5])):
                return start, ends
    return len(rows) - 1, ends


def read_edge_list(text: str) -> Graph:
    text = _COMMENT.sub("\n", f"\n{text}")[1:] if "#" in text or "%" in text else text
    lines = (_ATTRIBUTES.sub("", text) if "{" in text else text).split("\n")
    head = list(islice(filter(str.strip, lines), _SAMPLE))
    usual = (mark for mark in SEPARATORS if 2 * sum(mark in line for line in head) > len(head))
    separator = next(usual, " ")
    sample = list(islice(split(lines, separator), _SAMPLE))
    if not sample or (width := usual_width(sample)) < 2 or _named_ends(sample[-1][1]):
        raise ValueError("it has no edges; write the two ends of one on each line")
    start, ends = _find_edges(sample)
    first = sample[start][0]
    notes = _ignored(sum(any(row[at:][:1] > [""] for _, row in sample) for at in range(width)), ends)
    if start and not _named_ends(sample[start - 1][1]):
        notes.append(f"The edges begin at line {first}; what is above was skipped.")

    def locate(row: int) -> str:
        return f"line {next(islice(split(lines, separator), start + row, None))[0]}"

    if not _LEADING_ZERO.search(text):
        kinds = [(f"f{at}", np.int64 if at in ends else "U1") for at in range(width)]
        try:  # many times faster than splitting, where the vertices are plain integers
            delimiter = None if separator == " " else separator
            rows = np.loadtxt(lines[first - 1 :], kinds, None, delimiter, ndmin=1)
        except ValueError:
            pass
        else:
            return numbered_graph(np.column_stack([rows[f"f{at}"] for at in ends]), locate, notes)
    records = data_rows(islice(split(lines, separator), start, None), width)
    cells = chain.from_iterable((row[ends[0]], row[ends[1]]) for _, row in records)
    return _graph_of_cells(list(cells), locate, notes)
