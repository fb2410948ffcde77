"""The DIMACS format: `c` comments, `p edge VERTICES EDGES`, and `e U V` with vertices from 1."""

import re
from itertools import islice

import numpy as np

from combopt.formats.graphs.graph import MAX_VERTICES, Graph, distinct_edges

SUFFIXES = (".col", ".clq", ".dimacs")

_PROBLEM = re.compile(r"^[ \t]*p[ \t]+(?:edges?|col)[ \t]+\S+[ \t]+\S.*", re.M)
_COUNTS = re.compile(r"\s*p\s+\w+\s+([0-9]{1,99})\s+([0-9]{1,99})\s*")
_EDGE = re.compile(r"\s*e\s+([+-]?[0-9]{1,18})\s+([+-]?[0-9]{1,18})(\s|$)")
# Weights and the generator's parameters, which colouring has no use for.
_UNUSED = re.compile(r"\n[ \t]*[ndvx][ \t].*")
_ROW = np.dtype([("kind", "U2"), ("ends", np.int64, 2)])


def is_dimacs(text: str) -> bool:
    """Whether the text has a problem line, or begins with three edge lines."""
    start = text[:100_000].lower()
    lines = [line for line in start.split("\n") if line.strip() and line.lstrip()[0] != "c"]
    return bool(_PROBLEM.search(start) or (len(lines) > 2 and all(map(_EDGE.match, lines[:3]))))


def _content(lines: list[str], first: int) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, each with its number."""
    return [row for row in enumerate(lines, first) if row[1].lstrip()[:1] not in ("", "c")]


def _read_counts(line: str, number: int) -> tuple[int, int]:
    if not (counts := _COUNTS.fullmatch(line)):
        raise ValueError(f"line {number} must read 'p edge VERTICES EDGES', not {line[:60]!r}")
    vertices, edges = map(int, counts.groups())
    if vertices > MAX_VERTICES:
        raise ValueError(
            f"line {number} declares {vertices:,} vertices, and the limit is {MAX_VERTICES:,}"
        )
    return vertices, edges


def read_dimacs(text: str) -> Graph:
    text = text.lower()
    if not (problem := _PROBLEM.search(text)):
        raise ValueError("it has no line 'p edge VERTICES EDGES', which a DIMACS file needs")
    above = text[: problem.start()].split("\n")
    header = len(above)
    for number, line in _content(above, 1):
        if _EDGE.match(line):
            raise ValueError(f"line {number} gives an edge before the 'p' line, line {header}")
    count, declared = _read_counts(problem.group(), header)

    body = _UNUSED.sub("\n", text[problem.end() :])
    lines = body.split("\n")
    rows = np.zeros(0, _ROW)
    try:
        if any(line.lstrip()[:1] not in ("", "c") for line in lines):
            rows = np.loadtxt(lines, _ROW, comments="c", usecols=(0, 1, 2), ndmin=1)
        sound = (rows["kind"] == "e").all()
    except ValueError:
        sound = False
    if not sound:
        number, line = next(row for row in _content(lines, header) if not _EDGE.match(row[1]))
        raise ValueError(f"line {number} must read 'e U V', with two vertices, not {line[:60]!r}")

    def locate(row: int) -> str:
        return f"line {next(islice(_content(lines, header), row, None))[0]}"

    ends = rows["ends"]
    if len(strays := np.argwhere((ends < 1) | (ends > count))):
        row, end = strays[0]
        raise ValueError(
            f"{locate(row)} names vertex {ends[row, end]}, but line {header} declares "
            f"vertices 1 to {count:,}"
        )
    vertices = range(1, count + 1)
    edges = distinct_edges(ends - 1, vertices, locate)
    if declared == 2 * len(rows) == 2 * len(edges) > 0:
        # Several standard files do so. A file cut at exactly half would look the same.
        note = f"Line {header} was taken to count each of the {len(edges):,} edges twice."
        return Graph(edges, vertices, (note,))
    # Files that list each edge in both directions differ on which they count.
    if declared > len(rows):
        last = header + body.rstrip().count("\n")
        raise ValueError(
            f"it ends at line {last} after {len(rows):,} edges, but line {header} declares "
            f"{declared:,}; it may be truncated"
        )
    if declared not in (len(rows), len(edges)):
        raise ValueError(f"line {header} declares {declared:,} edges, but {len(rows):,} follow")
    return Graph(edges, vertices)
