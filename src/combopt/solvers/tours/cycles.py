"""Splitting the edges in which two tours differ into cycles that alternate between the tours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import routine
from combopt.compiled.random import below, random_bits
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.graph import Nodes, signed

_STATE = layout(integers="count")


class Cycles(NamedTuple):
    """Cycle c is `nodes[starts[c] : starts[c + 1]]`, and its first edge is tour 0's."""

    nodes: Nodes
    starts: NDArray[np.int64]
    gain: Floats  # by cycle: by how much tour 0's edges are the longer
    state: Record
    own: Nodes  # by tour and node: the neighbours that the other tour does not share
    degree: NDArray[np.uint8]  # by tour and node: how many of those are not yet in a cycle
    differing: Nodes
    path: Nodes
    step_of: Nodes  # by the tour of the edge that leaves it, and node: a node's place on the path


def new_cycles(n: int) -> Cycles:
    nodes, path = np.zeros((2, 2 * n + 2), np.uint32)
    own, step_of = np.zeros((2, n, 2), np.uint32), np.zeros((2, n), np.uint32)
    starts, degree = np.zeros(n // 2 + 2, np.int64), np.zeros((2, n), np.uint8)
    gain, differing = np.zeros(len(starts)), np.zeros(n + 1, np.uint32)
    return Cycles(nodes, starts, gain, record(_STATE), own, degree, differing, path, step_of)


@routine
def note_own_edges(cycles: Cycles, side: int, order: Nodes, other_place: Nodes) -> int:
    """Note the edges of tour `side` that the other lacks. List a node of each, and count them."""
    n, count, last = len(order), 0, signed(other_place[order[-1]])
    for i in range(n):
        place = signed(other_place[order[i]])
        cycles.differing[np.uint64(count)] = i
        count += (abs(place - last) != 1) & (abs(place - last) != n - 1)
        last = place
    for k in range(count):
        i = signed(cycles.differing[k])
        for one, other in ((order[i - 1], order[i]), (order[i], order[i - 1])):
            cycles.own[side, one, cycles.degree[side, one]] = other
            cycles.degree[side, one] += 1
        cycles.differing[k] = order[i]
    return count


@routine
def split_into_cycles(cycles: Cycles, edges: int, stream: Record) -> None:
    """Walk the noted edges at random, and cut off each cycle as it closes."""
    own, degree, path = cycles.own, cycles.degree, cycles.path
    count = filled = 0
    first = below(stream, max(edges, 1))
    for k in range(first - edges, first):
        node, top = cycles.differing[k if k >= 0 else k + edges], 0
        path[0], cycles.step_of[0, node] = node, 0
        while degree[top & 1, node]:
            side = top & 1
            left = degree[side, node] = degree[side, node] - 1
            slot = random_bits(stream) & signed(left)
            ahead = own[side, node, slot]
            own[side, node, slot] = own[side, node, left]
            left = degree[side, ahead] = degree[side, ahead] - 1
            own[side, ahead, 0] = own[side, ahead, left if own[side, ahead, 0] == node else 0]
            node, top = ahead, top + 1
            path[top] = node
            earlier = signed(cycles.step_of[1 - side, node])
            if earlier < top and (top - earlier) & 1 == 0 and path[earlier] == node:
                for step in range(earlier, top):
                    cycles.nodes[filled] = path[step + (earlier & 1)]
                    filled += 1
                count, top = count + 1, earlier
                cycles.starts[count] = filled
            else:
                cycles.step_of[1 - side, node] = top
    cycles.state.count = count
