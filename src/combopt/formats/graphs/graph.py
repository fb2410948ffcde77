"""A graph in memory, whatever it was read from."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.formats import spelling

MAX_VERTICES = 10_000_000
LEADING_ZERO = re.compile(r"0(?<![\d.]0)\d")

Pairs = NDArray[np.int64]
Locate = Callable[[int], str]
"""Where the user finds the edge with this index: "line 12" or "edge 10"."""


@dataclass(frozen=True)
class Graph:
    """`edges` holds each edge once, as two positions in `vertices`, the lower first."""

    edges: Pairs
    vertices: Sequence[Any]
    notes: tuple[str, ...] = ()
    has_gaps: bool = False
    """Whether a vertex without edges is merely a number that the input did not use."""
    isolated: tuple[int, ...] = ()
    """Despite `has_gaps`, the input named the vertices at these positions."""

    def mentioned(self) -> NDArray[np.intp]:
        """The positions of the vertices that the input mentions."""
        if not self.has_gaps:
            return np.arange(len(self.vertices))
        return np.flatnonzero(np.bincount(np.append(self.edges, np.array(self.isolated, int))))


class Lone(NamedTuple):
    """A vertex that a row names by itself."""

    name: Any
    row: int
    may_be_cut: bool = False
    """Whether the row could as well be an edge that lost an end."""


def distinct_edges(pairs: Pairs, vertices: Sequence[Any], locate: Locate) -> Pairs:
    """Drop direction and repeats from pairs of positions, and refuse loops."""
    low, high = np.minimum(pairs[:, 0], pairs[:, 1]), np.maximum(pairs[:, 0], pairs[:, 1])
    if len(loops := np.flatnonzero(low == high)):
        raise ValueError(
            f"{locate(int(loops[0]))} joins vertex {vertices[low[loops[0]]]!r} to itself, "
            "which no colouring allows"
        )
    keys = np.sort(low << 32 | high)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def adjacency(edges: Pairs, count: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each of `count` vertices' neighbours begin, and all their neighbours end to end."""
    arcs = np.concatenate([edges[:, 0] << 32 | edges[:, 1], edges[:, 1] << 32 | edges[:, 0]])
    arcs.sort()
    firsts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(edges.ravel(), minlength=count), out=firsts[1:])
    return firsts, arcs.astype(np.int32)  # the low half of each


def numbered_graph(pairs: NDArray[Any], locate: Locate, notes: Iterable[str] = ()) -> Graph:
    """The graph in which a vertex's number is its position, if the numbers allow that."""
    if pairs.dtype.kind == "f":
        is_whole = (np.abs(pairs) < 2**53) & (pairs == np.floor(pairs))
        if not is_whole.all():
            row, end = np.argwhere(~is_whole)[0]
            value = pairs[row, end]
            fault = "lacks an end" if np.isnan(value) else f"has {value:g}, not a vertex number"
            raise ValueError(f"{locate(int(row))} {fault}")
        pairs = pairs.astype(np.int64)
    if pairs.min(initial=0) < 0 or int(pairs.max(initial=0)) >= MAX_VERTICES:
        note = (
            f"Vertex numbers outside 0 to {MAX_VERTICES - 1:,} cannot be positions, so vertices "
            "are in order of first appearance."
        )
        return named_graph(pairs.ravel().tolist(), locate, [*notes, note])
    vertices = range(int(pairs.max()) + 1 if len(pairs) else 0)
    edges = distinct_edges(pairs.astype(np.int64, copy=False), vertices, locate)
    return Graph(edges, vertices, tuple(notes), has_gaps=True)


def named_graph(
    ends: Sequence[Hashable],
    locate: Locate,
    notes: Iterable[str] = (),
    vertices: Iterable[Hashable] | None = None,
) -> Graph:
    """The graph whose edges join `ends` two by two, with vertices in order of first appearance."""
    names = tuple(dict.fromkeys(ends) if vertices is None else vertices)
    positions = dict(zip(names, range(len(names)), strict=True))
    pairs = np.fromiter(map(positions.__getitem__, ends), np.int64, len(ends)).reshape(-1, 2)
    return Graph(distinct_edges(pairs, names, locate), names, tuple(notes))


def whole_number(name: str) -> int | None:
    """The integer that a name can become without loss, as the postcode 01234 cannot."""
    is_numeric = name[:1].isdigit() or name[:1] in "+-"
    value = spelling.read_number(name, ".") if is_numeric and name[-1:].isdigit() else None
    is_exact = value is not None and value.is_integer() and abs(value) < 2**53
    return int(value or 0) if is_exact and not LEADING_ZERO.match(name) else None


def with_isolated(graph: Graph, lone: Sequence[Lone], locate: Locate) -> Graph:
    """The graph with further vertices, which follow those that have edges unless numbered."""
    if not lone:
        return graph
    joined = {graph.vertices[at] for at in np.unique(graph.edges).tolist()}
    is_numbered = bool(joined) and all(isinstance(vertex, int) for vertex in joined)
    added = {}
    for name, row, may_be_cut in lone:
        vertex = whole_number(name) if is_numbered and isinstance(name, str) else name
        if vertex is None or (may_be_cut and vertex in joined):
            raise ValueError(f"{locate(row)} lacks an end")
        if vertex not in joined:
            added[vertex] = row
    notes = graph.notes
    if added:
        vertex, row = next(iter(added.items()))
        others = f", and so are {len(added) - 1:,} more" if len(added) > 1 else ""
        notes += (f"{vertex!r:.40}, on {locate(row)}, is a vertex without edges{others}.",)
    if graph.has_gaps and all(isinstance(at, int) and 0 <= at < MAX_VERTICES for at in added):
        count = max([len(graph.vertices), *(at + 1 for at in added)])
        return replace(graph, vertices=range(count), notes=notes, isolated=tuple(added))
    used = graph.mentioned()
    vertices = (*(graph.vertices[at] for at in used.tolist()), *added)
    return Graph(np.searchsorted(used, graph.edges), vertices, notes)
