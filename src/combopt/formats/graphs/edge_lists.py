"""Text files with an edge on each line, and tables with one in each row."""

import contextlib
import re
from collections.abc import Collection, Sequence
from itertools import chain, combinations, islice

import numpy as np
from numpy.typing import NDArray

from combopt.formats import spelling
from combopt.formats.dialect import SEPARATORS, split
from combopt.formats.graphs.graph import Graph, Locate, named_graph, numbered_graph
from combopt.formats.grid import data_rows
from combopt.formats.layout import Record, usual_width
from combopt.formats.table import Numbers, Table, tidy

_SAMPLE = 200
# A comment's mark is followed by a space, unlike that of a hashtag. NetworkX appends "{...}".
_COMMENT = re.compile(r"\n[ \t]*[#%](?![^\s#%]).*")
_ATTRIBUTES = re.compile(r"[ \t](\{.*\}|# .*)$", re.M)
_BRACKETED = re.compile(r"^[ \t]*[(\[]+([^()\[\]\n]*)[)\]]+,?[ \t]*$", re.M)
_ARROW = re.compile(r"[ \t]+(?:--|->|<->)[ \t]+(.*?);?[ \t]*$", re.M)
_NEIGHBOURS = re.compile(r"\s*[^\s:]+:(\s|$)")
_SERIAL = re.compile(r"(\D+?)[ _]?(\d+|[a-z])")
_ROW_NUMBERS = ("id", "index", "edge", "edge_id")
_LEADING_ZERO = re.compile(r"0(?<![\d.]0)\d")
_PLAIN_INTEGER = re.compile(r"\s*(0|[1-9][0-9]{0,14})\s*")
_WEIGHT_NAME = re.compile(r"weight|cost|distance|length|count|value", re.IGNORECASE)
_END_NAME = re.compile(
    r"(?:(?P<first>source|from|src|origin|tail)|target|to|dst|dest|destination|head)"
    r"[ _]?(?P<suffix>(node|vertex)?[ _]?(id)?)"
    r"|(?P<prefix>node|vertex|v|id|var|name|item)[ _]?(?:(?P<one>[1a])|[2b])",
    re.IGNORECASE,
)


def _named_ends(names: Sequence[str], stems: Collection[str] = ()) -> list[int] | None:
    """The two columns whose names, such as source and target, say that they hold the ends.

    `stems` are those of the vertices' names: beside v3 and v4, v1 and v2 are no header.
    """
    names = [name.strip().casefold() for name in names]
    found = [
        (at, bool(match["first"] or match["one"]), match["suffix"] or match["prefix"])
        for at, name in enumerate(names)
        if (match := _END_NAME.fullmatch(name)) and _stem(name) not in stems
    ]
    # Opposite ends, and if possible named alike: source with target, not with target_id.
    pairs = [
        (kind != other_kind, at, other_at)
        for (at, is_first, kind), (other_at, other_is_first, other_kind) in combinations(found, 2)
        if is_first != other_is_first
    ]
    if pairs:
        return list(min(pairs)[1:])
    if len(names) > 2 and names[0] in _ROW_NUMBERS:
        is_an_end = _WEIGHT_NAME.fullmatch(names[2]) or (
            names[1].endswith("_id") and not names[2].endswith("_id")
        )
        return [0, 1] if is_an_end else [1, 2]
    return None


def _stem(name: str) -> str:
    """What comes before the number or letter that ends a name such as v3 or node_c."""
    match = _SERIAL.fullmatch(name.casefold())
    return match[1] if match else name


def _vertex_stems(sample: list[Record]) -> set[str]:
    cells = {cell.strip() for _, row in sample for cell in row}
    return {_stem(cell) for cell in cells if not _END_NAME.fullmatch(cell)} & {
        _stem(cell) for cell in cells if cell[-1:] in "12abAB"
    }


def _ignored(width: int, ends: Sequence[int]) -> list[str]:
    note = f"Columns {ends[0] + 1} and {ends[1] + 1} are the edges' ends; the others were ignored."
    return [note] if width > 2 else []


def _whole_number(name: str) -> int | None:
    """The integer that a name can become without loss, as the postcode 01234 cannot."""
    is_numeric = name[:1].isdigit() or name[:1] in "+-"
    value = spelling.read_number(name, ".") if is_numeric and name[-1:].isdigit() else None
    is_exact = value is not None and value.is_integer() and abs(value) < 2**53
    return int(value or 0) if is_exact and not _LEADING_ZERO.match(name) else None


def _graph_of_cells(cells: list[str], locate: Locate, notes: list[str]) -> Graph:
    spellings = {cell: tidy(cell) for cell in dict.fromkeys(cells)}
    numbers = {cell: _whole_number(name) for cell, name in spellings.items()}
    words = {spellings[cell] for cell, number in numbers.items() if number is None}
    if any(map(str.isdecimal, spellings.values())):  # then 1.000 may be a thousand
        words |= {name for name in spellings.values() if name.endswith(".000")}
    if not words:
        pairs = np.array(list(map(numbers.__getitem__, cells)), np.int64)
        return numbered_graph(pairs.reshape(-1, 2), locate, notes)
    # NA is missing among numbers, but among names it may be Namibia.
    absent = words if all(map(spelling.is_missing_number, words)) else words & {""}
    if absent or 2 * len(words) < len(spellings):
        at = next(at for at, cell in enumerate(cells) if spellings[cell] in (absent or words))
        if absent:
            raise ValueError(f"{locate(at // 2)} lacks an end")
        notes.append(f"All vertices are names, since {locate(at // 2)} has {cells[at][:40]!r}.")
    return named_graph(list(map(spellings.__getitem__, cells)), locate, notes)


def table_graph(table: Table) -> Graph:
    usable = [at for at, name in enumerate(table.names) if name not in table.row_labels]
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


def _filled_columns(rows: list[list[str]], width: int) -> list[int]:
    return [at for at in range(width) if any(any(row[at : at + 1]) for row in rows)]


def _is_edge(
    row: list[str], later: list[list[str]], ends: list[int], width: int, stems: set[str]
) -> bool:
    """Whether a row near the top is an edge, rather than a title or a header.

    In doubt it is one: a needless edge between two new vertices spoils no colouring.
    """
    cells = [row[at] for at in ends if at < len(row) and row[at]]
    numbers = sum(map(spelling.is_number, cells))
    recurs = any(cell in other for other in later for cell in cells)
    if numbers == 2 or (recurs and len(cells) == 2):
        return True
    if len(row) == width and len(cells) == 1 and (numbers or recurs):
        return True  # with an end missing
    if len(row) != width or len(cells) < 2 or _named_ends(row, stems):
        return False
    last = [other[at] for other in later[len(later) // 2 :] for at in ends if at < len(other)]
    is_above_header = any(_named_ends(other, stems) for other in later[:5])
    return not is_above_header and (numbers > 0 or not all(map(spelling.is_number, last)))


def _find_edges(sample: list[Record], width: int, stems: set[str]) -> tuple[int, list[int]]:
    """How many records come before the first edge, and which cells hold the ends."""
    rows = [[cell.strip() for cell in cells] for _, cells in sample]
    filled = _filled_columns(rows[len(rows) // 2 :], width)
    ends = filled[:2] if len(filled) > 1 and len(rows) > 2 else [0, 1]
    for start, row in enumerate(rows[:-1]):
        if _is_edge(row, rows[start + 1 :], ends, width, stems):
            return start, ends
        named = _named_ends(row, stems)
        if named and len(row) == width:
            return start + 1, named
        if named and len(row) == width - 1 == 2:
            raise ValueError(
                f"line {sample[start][0]} names 2 columns, but the edges have 3; "
                "give each column a name"
            )
        if len(row) == width and len(filled) > 2 and _filled_columns([row], width) == filled[1:]:
            return start + 1, filled[1:3]  # after the row numbers of R or pandas
    return len(rows) - 1, ends


def _bare(text: str) -> str:
    """The lines without comments and attributes, or the brackets and arrows that dress an edge."""
    text = _COMMENT.sub("\n", f"\n{text}")[1:] if "#" in text or "%" in text else text
    text = _ATTRIBUTES.sub("", text) if "{" in text or "#" in text else text
    text = _BRACKETED.sub(r"\1", text) if "(" in text or "[" in text else text
    return _ARROW.sub(r"\t\1", text) if "--" in text or "->" in text else text


def _without_counts(pairs: NDArray[np.int64], notes: list[str]) -> NDArray[np.int64]:
    """Many files begin with the numbers of vertices and of edges, which look like an edge."""
    if len(pairs) < 3 or pairs[0, 1] != len(pairs) - 1:
        return pairs
    (vertices, edges), highest = pairs[0], pairs[1:].max()
    if vertices < highest:
        return pairs
    if edges > highest + 1 or edges == vertices:
        notes.append("The first line counts the vertices and edges, and was skipped.")
        return pairs[1:]
    notes.append("The first line was read as an edge; remove it if it counts vertices and edges.")
    return pairs


def read_edge_list(text: str) -> Graph:
    lines = (text := _bare(text)).split("\n")
    head = list(islice(filter(str.strip, lines), _SAMPLE))
    if 2 * sum(_NEIGHBOURS.match(line) is not None for line in head) > len(head):
        raise ValueError("it lists each vertex's neighbours; write one edge on each line")
    usual = (mark for mark in SEPARATORS if 2 * sum(mark in line for line in head) > len(head))
    separator = next(usual, " ")
    sample = list(islice(split(lines, separator), _SAMPLE))
    stems = _vertex_stems(sample)
    if not sample or (width := usual_width(sample)) < 2 or _named_ends(sample[-1][1], stems):
        raise ValueError("it has no edges; write the two ends of one on each line")
    start, ends = _find_edges(sample, width, stems)
    first = sample[start][0]
    notes = _ignored(len(_filled_columns([row for _, row in sample], width)), ends)
    if start and not _named_ends(sample[start - 1][1], stems):
        notes.append(f"The edges begin at line {first}; what is above was skipped.")

    def locate(row: int) -> str:
        return f"line {next(islice(split(lines, separator), start + row, None))[0]}"

    pairs = None
    if not _LEADING_ZERO.search(text):
        kinds = [(f"f{at}", np.int64 if at in ends else "U1") for at in range(width)]
        with contextlib.suppress(ValueError):  # far faster than splitting, for plain integers
            delimiter = None if separator == " " else separator
            rows = np.loadtxt(lines[first - 1 :], kinds, None, delimiter, ndmin=1)
            pairs = np.column_stack([rows[f"f{at}"] for at in ends])
    if pairs is None:
        records = data_rows(islice(split(lines, separator), start, None), width)
        cells = list(chain.from_iterable((row[ends[0]], row[ends[1]]) for _, row in records))
        if not all(map(_PLAIN_INTEGER.fullmatch, cells)):
            return _graph_of_cells(cells, locate, notes)
        pairs = np.array(list(map(int, cells)), np.int64).reshape(-1, 2)
    edges = _without_counts(pairs, notes)
    start += len(pairs) - len(edges)
    return numbered_graph(edges, locate, notes)
