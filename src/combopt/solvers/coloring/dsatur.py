"""Brélaz's DSATUR: colour next the vertex that sees the most colours, with the lowest one free."""

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Int32s
from combopt.compiled import inline, kernel
from combopt.solvers.coloring.cores import UNCOLORED, Adjacency, around

_DONE = -1
# An urgency holds the number of colours seen, above the vertex's rank by degree.
_ONE_COLOR = 1 << 32


@inline
def _promote(tree: NDArray[np.int64], leaf: int) -> None:
    node = leaf >> 1
    while node and tree[node] < tree[leaf]:
        tree[node] = tree[leaf]
        node >>= 1


@kernel
def _color(
    graph: Adjacency,
    by_rank: Int32s,
    tree: NDArray[np.int64],
    seen: NDArray[np.bool_],
    colors: Int32s,
) -> None:
    """`tree` is a tournament: its second half has the urgencies, and each node its children's most.

    A vertex of degree d never needs a colour above d, so it has d + 1 flags in `seen`. A higher
    colour counts as new each time, which keeps memory in proportion to the edges.
    """
    count = len(colors)
    for leaf in range(count, 2 * count):
        _promote(tree, leaf)
    for _ in range(count):
        vertex = by_rank[tree[1] & (_ONE_COLOR - 1)]
        node = count + vertex
        tree[node] = _DONE
        while node > 1:
            tree[node >> 1] = max(tree[node], tree[node ^ 1])
            node >>= 1
        color = 0
        while seen[graph.firsts[vertex] + vertex + color]:
            color += 1
        colors[vertex] = color
        for other in around(graph, vertex):
            if colors[other] != UNCOLORED:
                continue
            flag = graph.firsts[other] + other + color
            if flag <= graph.firsts[other + 1] + other:
                if seen[flag]:
                    continue
                seen[flag] = True
            tree[count + other] += _ONE_COLOR
            _promote(tree, count + other)


def dsatur(graph: Adjacency) -> Int32s:
    """A proper colouring, which has two colours if two will do."""
    count = graph.size
    by_rank = np.argsort(np.diff(graph.firsts), kind="stable").astype(np.int32)
    tree = np.full(2 * count, _DONE, np.int64)
    tree[count + by_rank] = np.arange(count)
    colors = np.full(count, UNCOLORED, np.int32)
    _color(graph, by_rank, tree, np.zeros(len(graph.neighbours) + count, bool), colors)
    return colors
