"""A trial change of a tour: exchange some edges, trace the sub-tours, and keep or undo it.

The parent's array stays as it is during the trial. The removed edges cut it into segments, and the
sub-tours are traced from segment to segment, so a trial costs nothing for the nodes in between.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.graph import Nodes, signed

_STATE = layout(integers="exchanges traced segments")


class Child(NamedTuple):
    links: Nodes  # each node's two neighbours
    exchanges: Nodes  # rows a, b, c: the edge a–b left and b–c entered
    starts: NDArray[np.int64]  # the segments' first places, ascending; the last one wraps round
    segment_at: Nodes  # by node, for the ends of segments
    subtour: NDArray[np.int64]  # by segment
    sizes: NDArray[np.int64]  # by sub-tour
    route: NDArray[np.int64]  # segments as traced; ~s if s was entered at its far end
    spare: Nodes
    state: Record


def new_child(n: int) -> Child:
    links, exchanges = np.zeros((n, 2), np.uint32), np.zeros((3 * n, 3), np.uint32)
    starts, subtour, sizes, route = np.zeros((4, n + 1), np.int64)
    segment_at, spare = np.zeros((2, n), np.uint32)
    return Child(links, exchanges, starts, segment_at, subtour, sizes, route, spare, record(_STATE))


@routine
def adopt(child: Child, order: Nodes) -> None:
    before, node = order[-2], order[-1]
    for i in range(len(order)):
        child.links[node, 0], child.links[node, 1] = before, order[i]
        before, node = node, order[i]


@inline
def _are_linked(child: Child, one: int, other: int) -> bool:
    return bool((child.links[one, 0] == other) | (child.links[one, 1] == other))


@inline
def _relink(child: Child, node: int, old: int, new: int) -> None:
    child.links[node, np.uint64(child.links[node, 0] != old)] = new


@routine
def fits(child: Child, nodes: Nodes, first: int, last: int, side: int) -> bool:
    """Whether `exchange` can be made: an earlier one may have changed the cycle's edges."""
    for i in range(first, last):
        a, b = signed(nodes[i]), signed(nodes[i + 1 if i + 1 < last else first])
        if _are_linked(child, a, b) != ((i - first) & 1 == side):
            return False
    return True


@routine
def exchange(child: Child, nodes: Nodes, first: int, last: int, side: int) -> None:
    """Along the cycle `nodes[first:last]`, swap the edges of tour `side` for the other's."""
    for i in range(first + side, last, 2):
        before = signed(nodes[i - 1 if i > first else last - 1])
        a, b = signed(nodes[i]), signed(nodes[i + 1 if i + 1 < last else first])
        after = signed(nodes[i + 2 if i + 2 < last else i + 2 - last + first])
        _relink(child, a, b, before)
        _relink(child, b, a, after)
        rows, k = child.exchanges, child.state.exchanges
        rows[k, 0], rows[k, 1], rows[k, 2] = a, b, after
        child.state.exchanges = k + 1


@routine
def undo(child: Child, order: Nodes, place: Nodes) -> None:
    for k in range(child.state.exchanges):
        for end in range(2):
            node = child.exchanges[k, end]
            i = signed(place[node])
            child.links[node, 0], child.links[node, 1] = order[i - 1], order[i + 1 - len(order)]


@inline
def length_of(child: Child, segment: int) -> int:
    return int(child.starts[segment + 1] - child.starts[segment])


@inline
def node_at(order: Nodes, place: int) -> int:
    return signed(order[np.uint64(place if place < len(order) else place - len(order))])


@inline
def _cut(child: Child, order: Nodes, place: Nodes) -> None:
    """Cut the parent wherever an edge has left it since the last call."""
    n, starts, count = len(order), child.starts, child.state.segments
    for k in range(child.state.traced, child.state.exchanges):
        i, j = signed(place[child.exchanges[k, 0]]), signed(place[child.exchanges[k, 1]])
        if abs(i - j) == 1 or abs(i - j) == n - 1:
            start, at = (max(i, j) if abs(i - j) == 1 else 0), count
            while at > 0 and starts[at - 1] > start:
                at -= 1
            if at == 0 or starts[at - 1] != start:
                for later in range(count - at):
                    starts[count - later] = starts[count - later - 1]
                starts[at], count = start, count + 1
    child.state.traced = child.state.exchanges
    starts[count], child.state.segments = starts[0] + n, count


@routine
def trace(child: Child, order: Nodes, place: Nodes) -> int:
    """Find the sub-tours, and return their number."""
    _cut(child, order, place)
    starts, count = child.starts, child.state.segments
    for segment in range(count):
        child.segment_at[node_at(order, starts[segment])] = segment
        child.segment_at[node_at(order, starts[segment + 1] - 1)] = segment
        child.subtour[segment] = -1
    subtours = traced = 0
    for first in range(count):
        if child.subtour[first] >= 0:
            continue
        segment, node, size = first, node_at(order, starts[first]), 0
        inner = node_at(order, starts[first] + 1) if length_of(child, first) > 1 else -1
        behind = signed(child.links[node, np.uint64(child.links[node, 0] == inner)])
        while child.subtour[segment] < 0:
            low, high = starts[segment], starts[segment + 1] - 1
            forwards = node == node_at(order, low)
            child.subtour[segment] = subtours
            child.route[traced] = segment if forwards else ~segment
            size, traced = size + high - low + 1, traced + 1
            if high > low:
                node = node_at(order, high if forwards else low)
                behind = node_at(order, high - 1 if forwards else low + 1)
            behind, node = node, signed(child.links[node, 0] ^ child.links[node, 1]) ^ behind
            segment = signed(child.segment_at[node])
        child.sizes[subtours], subtours = size, subtours + 1
    return subtours


@inline
def subtour_at(child: Child, place: int) -> int:
    first, count = 0, child.state.segments
    if place < child.starts[0]:
        return int(child.subtour[count - 1])
    while count > 1:
        half = count >> 1
        first += half * (child.starts[np.uint64(first + half)] <= place)
        count -= half
    return int(child.subtour[first])


@routine
def keep(child: Child, order: Nodes, place: Nodes) -> None:
    """Rewrite the parent as the child, traced and whole. Its longest segment stays where it is."""
    count, route, spare, longest = child.state.segments, child.route, child.spare, 0
    for k in range(count):
        if length_of(child, _unsigned(route[k])) > length_of(child, _unsigned(route[longest])):
            longest = k
    way, filled = (1 if route[longest] >= 0 else -1), 0
    for k in range(1, count):
        entry = route[(longest + way * k) % count]
        low, length = child.starts[_unsigned(entry)], length_of(child, _unsigned(entry))
        first, step = (low, 1) if (entry >= 0) == (way > 0) else (low + length - 1, -1)
        for i in range(length):
            spare[np.uint64(filled + i)] = node_at(order, first + step * i)
        filled += length
    at = child.starts[_unsigned(route[longest]) + 1]
    for i in range(filled):
        at = at if at < len(order) else at - len(order)
        order[np.uint64(at)], place[spare[i]] = spare[i], at
        at += 1


@inline
def _unsigned(entry: int) -> int:
    return max(entry, ~entry)
