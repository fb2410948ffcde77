"""A graph as the kernels see it, and its cores.

The k-core is what remains once every vertex with fewer than k neighbours has been peeled off,
again and again. Put back in reverse order, each peeled vertex finds one of k colours free, so a
search with k colours needs only the core.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Int32s
from combopt.compiled import kernel
from combopt.compiled.jit import view
from combopt.compiled.random import below
from combopt.compiled.records import Record
from combopt.formats.graphs.graph import Pairs, adjacency

UNCOLORED = -1


class Adjacency(NamedTuple):
    firsts: NDArray[np.int64]  # where each vertex's neighbours begin
    neighbours: Int32s  # in rising order for each vertex

    @property
    def size(self) -> int:
        return len(self.firsts) - 1


@view
def around(graph: Adjacency, vertex: int) -> Int32s:
    return graph.neighbours[graph.firsts[vertex] : graph.firsts[vertex + 1]]


@kernel
def _peel(graph: Adjacency, degrees: Int32s, order: Int32s, places: Int32s, starts: Int32s) -> None:
    """Batagelj and Zaversnik's algorithm, which turns `degrees` into core numbers.

    `order` stays sorted by degree, with `places` its inverse and `starts` where each degree begins.
    """
    for turn in range(len(order)):
        vertex = order[turn]
        for other in around(graph, vertex):
            degree = degrees[other]
            if degree > degrees[vertex]:
                first, place = starts[degree], places[other]
                order[place], places[order[first]] = order[first], place
                order[first], places[other] = other, first
                starts[degree] += 1
                degrees[other] -= 1


class Cores:
    """A graph without its isolated vertices, renumbered so that every core is an initial range.

    Attributes:
        original: Each vertex's position in the user's graph.
        depths: The highest k for which each vertex is in the k-core; they never rise.
    """

    def __init__(self, edges: Pairs, count: int) -> None:
        graph = Adjacency(*adjacency(edges, count))
        degrees = np.diff(graph.firsts).astype(np.int32)
        isolated = count - np.count_nonzero(degrees)
        order = np.argsort(degrees, kind="stable").astype(np.int32)
        places = np.empty_like(order)
        places[order] = np.arange(count)
        starts = np.append(0, np.cumsum(np.bincount(degrees))).astype(np.int32)
        _peel(graph, degrees, order, places, starts)
        self.original = order[isolated:][::-1]
        self.depths = degrees[self.original]
        self.edges = (count - 1 - places.astype(np.int64))[edges]
        self.whole = Adjacency(*adjacency(self.edges, len(self.original)))

    def core(self, k: int) -> Adjacency:
        size = np.count_nonzero(self.depths >= k)
        firsts, neighbours = self.whole
        if size == self.whole.size:
            return self.whole
        inside = neighbours[: firsts[size]] < size
        kept = np.append(0, np.cumsum(inside))
        return Adjacency(kept[firsts[: size + 1]], neighbours[: firsts[size]][inside])

    def extend(self, colors: Int32s, k: int, stream: Record) -> Int32s:
        """Colour the whole graph like its k-core, with no further conflict."""
        extended = np.full(self.whole.size, UNCOLORED, np.int32)
        extended[: len(colors)] = colors
        fill_in(self.whole, extended, np.zeros(k, np.int32), stream)
        return extended

    def conflicts(self, colors: Int32s) -> int:
        return int(np.count_nonzero(colors[self.edges[:, 0]] == colors[self.edges[:, 1]]))


@kernel
def fill_in(graph: Adjacency, colors: Int32s, tally: Int32s, stream: Record) -> None:
    """Give each uncoloured vertex in turn a colour that is rarest among its neighbours.

    `tally` has a zero for each colour.
    """
    for vertex in range(len(colors)):
        if colors[vertex] != UNCOLORED:
            continue
        for other in around(graph, vertex):
            if colors[other] != UNCOLORED:
                tally[colors[other]] += 1
        color = rarest = below(stream, len(tally))
        for _ in range(len(tally)):
            if tally[rarest] == 0:
                break
            color = color + 1 if color + 1 < len(tally) else 0
            if tally[color] < tally[rarest]:
                rarest = color
        for other in around(graph, vertex):
            tally[max(colors[other], 0)] = 0
        colors[vertex] = rarest
