"""The one form in which the search sees every task: an undirected closed tour through nodes.

Nodes 2i and 2i + 1 below `tied` must be neighbours in the tour. With one-way distances every city
is such a pair, its entrance and its exit (Jonker and Volgenant, 1983). An open path is closed by
tying its ends together. An end that is left free is a `blank` node, at distance 0 from all others.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel, routine
from combopt.compiled.packed import packed
from combopt.problems.distances import Metric, distance

# Unsigned, so that Numba does not test each index for a minus sign.
Nodes = NDArray[np.uint32]
# An entry of `Nodes` as the one integer type for which routines are compiled.
signed = cast(Callable[[Any], int], np.int64)

# A gain counts only if it is above this share of the largest sum met on the way to it.
ROUNDING_ERROR = 1e-13


class Graph(NamedTuple):
    metric: Metric
    directed: bool
    tied: int
    blank: int  # −1 if there is none
    near: Nodes  # each node's candidates for a new edge, nearest first
    near_length: Floats  # infinite where a node has fewer candidates


def new_graph(
    metric: Metric, directed: bool, tied: int, blank: int, near: NDArray[np.int64]
) -> Graph:
    """`near` may list a node's candidates in any order, more than once, and with −1 for none."""
    n, width = near.shape
    graph = packed(
        Graph(
            metric,
            directed,
            tied,
            blank,
            np.zeros((n, width), np.uint32),
            np.full((n, width), np.inf),
        )
    )
    _sort_candidates(graph, near)
    return graph


@kernel
def _sort_candidates(graph: Graph, given: NDArray[np.int64]) -> None:
    for node in range(len(given)):
        near, lengths, count = graph.near[node], graph.near_length[node], 0
        for k in range(len(near)):
            near[k] = node
        for k in range(len(near)):
            other = given[node, k]
            is_usable = other >= 0 and other != node and not is_tied(graph, node, other)
            for earlier in range(count):
                is_usable &= near[earlier] != other
            if is_usable:
                length, at, count = leg(graph, node, other), count, count + 1
                while at > 0 and length < lengths[at - 1]:
                    near[at], lengths[at] = near[at - 1], lengths[at - 1]
                    at -= 1
                near[at], lengths[at] = other, length


@inline
def leg(graph: Graph, one: int, other: int) -> float:
    if graph.directed:
        if (one ^ other) & 1 == 0:
            return math.inf
        if one ^ other == 1:
            return 0.0
        way_out, way_in = (one, other) if one & 1 else (other, one)
        return float(graph.metric.table[way_out >> 1, way_in >> 1])
    if one == graph.blank or other == graph.blank:
        return 0.0
    return distance(graph.metric, one, other)


@inline
def is_tied(graph: Graph, one: int, other: int) -> bool:
    return one < graph.tied and one ^ other == 1


@routine
def tour_length(graph: Graph, order: Nodes) -> float:
    total, last = 0.0, signed(order[-1])
    for i in range(len(order)):
        node = signed(order[i])
        total += leg(graph, last, node)
        last = node
    return total
