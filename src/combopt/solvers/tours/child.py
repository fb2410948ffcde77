"""A trial change of a tour: exchange some edges, join the sub-tours that result, keep or undo it.

The parent's array stays as it is during the trial. The removed edges cut it into segments, and the
sub-tours are traced from segment to segment, so a trial costs nothing for the nodes in between.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.graph import Graph, Nodes, is_tied, leg

_STATE = layout(integers="exchanges traced segments closing a b c d reach n_try n_trace n_seg n_scan n_cross n_keep n_cyc n_edge longest blocks", floats="gain peak cost")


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
def are_linked(child: Child, one: int, other: int) -> bool:
    return bool((child.links[one, 0] == other) | (child.links[one, 1] == other))


@inline
def _relink(child: Child, node: int, old: int, new: int) -> None:
    child.links[node, np.uint64(child.links[node, 0] != old)] = new


@routine
def fits(child: Child, nodes: Nodes, first: int, last: int, side: int) -> bool:
    """Whether `exchange` can be made: an earlier one may have changed the cycle's edges."""
    for i in range(first, last):
        a, b = np.int64(nodes[i]), np.int64(nodes[i + 1 if i + 1 < last else first])
        if are_linked(child, a, b) != ((i - first) & 1 == side):
            return False
    return True


@routine
def exchange(child: Child, nodes: Nodes, first: int, last: int, side: int) -> None:
    """Along the cycle `nodes[first:last]`, swap the edges that begin at parity `side` for the rest."""
    for i in range(first + side, last, 2):
        before = np.int64(nodes[i - 1 if i > first else last - 1])
        a, b = np.int64(nodes[i]), np.int64(nodes[i + 1 if i + 1 < last else first])
        after = np.int64(nodes[i + 2 if i + 2 < last else i + 2 - last + first])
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
            i = np.int64(place[node])
            child.links[node, 0], child.links[node, 1] = order[i - 1], order[i + 1 - len(order)]


@inline
def _length(child: Child, segment: int) -> int:
    return int(child.starts[segment + 1] - child.starts[segment])


@inline
def _node_at(order: Nodes, place: int) -> int:
    return np.int64(order[np.uint64(place if place < len(order) else place - len(order))])


@routine
def _trace(child: Child, order: Nodes, place: Nodes) -> int:
    """Cut the parent wherever an edge has left it, and find the sub-tours. Return their number."""
    n, starts, count = len(order), child.starts, child.state.segments
    for k in range(child.state.traced, child.state.exchanges):
        i, j = np.int64(place[child.exchanges[k, 0]]), np.int64(place[child.exchanges[k, 1]])
        if abs(i - j) == 1 or abs(i - j) == n - 1:
            start, at = (max(i, j) if abs(i - j) == 1 else 0), count
            while at > 0 and starts[at - 1] > start:
                at -= 1
            if at == 0 or starts[at - 1] != start:
                for later in range(count - at):
                    starts[count - later] = starts[count - later - 1]
                starts[at], count = start, count + 1
    child.state.n_trace += 1
    child.state.traced = child.state.exchanges
    child.state.n_seg += count
    starts[count], child.state.segments = starts[0] + n, count
    for segment in range(count):
        child.segment_at[_node_at(order, starts[segment])] = segment
        child.segment_at[_node_at(order, starts[segment + 1] - 1)] = segment
        child.subtour[segment] = -1
    subtours = traced = 0
    for first in range(count):
        if child.subtour[first] >= 0:
            continue
        segment, node, size = first, _node_at(order, starts[first]), 0
        inner = _node_at(order, starts[first] + 1) if _length(child, first) > 1 else -1
        behind = np.int64(child.links[node, np.uint64(child.links[node, 0] == inner)])
        while child.subtour[segment] < 0:
            low, high = starts[segment], starts[segment + 1] - 1
            forwards = node == _node_at(order, low)
            child.subtour[segment], child.route[traced] = subtours, segment if forwards else ~segment
            size, traced = size + high - low + 1, traced + 1
            if high > low:
                node = _node_at(order, high if forwards else low)
                behind = _node_at(order, high - 1 if forwards else low + 1)
            behind, node = node, np.int64(child.links[node, 0] ^ child.links[node, 1]) ^ behind
            segment = np.int64(child.segment_at[node])
        child.sizes[subtours], subtours = size, subtours + 1
    return subtours


@inline
def _subtour_at(child: Child, place: int) -> int:
    first, count = 0, child.state.segments
    if place < child.starts[0]:
        return int(child.subtour[count - 1])
    while count > 1:
        half = count >> 1
        first += half * (child.starts[np.uint64(first + half)] <= place)
        count -= half
    return int(child.subtour[first])


@routine
def _find_join(graph: Graph, child: Child, order: Nodes, place: Nodes, subtour: int) -> None:
    """Find the cheapest exchange of a–b in `subtour` and c–d outside it for a–c and b–d.

    Only nodes a within `reach` of a cut are tried. `cost` is the bound to beat, and the answer.
    """
    state, links, cost = child.state, child.links, child.state.cost
    for segment in range(state.segments):
        if child.subtour[segment] != subtour:
            continue
        low, length = child.starts[segment], _length(child, segment)
        for step in range(min(length, 2 * state.reach)):
            a = _node_at(order, low + (length - 1 - (step >> 1) if step & 1 else step >> 1))
            state.n_scan += 1
            spans = leg(graph, a, np.int64(links[a, 0])), leg(graph, a, np.int64(links[a, 1]))
            for k in range(graph.near.shape[1]):
                if graph.near_length[a, k] - max(spans[0], spans[1]) >= max(cost, 0.0):
                    break
                c = np.int64(graph.near[a, k])
                at = np.int64(place[c])
                if np.uint64(at - low) < np.uint64(length) or _subtour_at(child, at) == subtour:
                    continue
                state.n_cross += 1
                for i in range(2):
                    b = np.int64(links[a, i])
                    opened = graph.near_length[a, k] - spans[i]
                    for j in range(2):
                        d = np.int64(links[c, j])
                        total = opened - leg(graph, c, d) + leg(graph, b, d)
                        if total < cost and not (is_tied(graph, a, b) or is_tied(graph, c, d)):
                            cost, state.a, state.b, state.c, state.d = total, a, b, c, d
    state.cost = cost


@routine
def make_whole(graph: Graph, child: Child, order: Nodes, place: Nodes, cycles, gains, count: int, side: int) -> bool:
    """Join the sub-tours, smallest first. Give up once that has cost all the `gain`."""
    state = child.state
    allowed = state.blocks
    state.traced = state.segments = 0
    while True:
        subtours, smallest = _trace(child, order, place), 0
        if subtours == 1:
            return True
        for subtour in range(subtours):
            if child.sizes[subtour] < child.sizes[smallest]:
                smallest = subtour
        state.cost = state.gain
        _find_join(graph, child, order, place, smallest)
        chosen = -1
        for other in range(count if allowed else 0):
            cost = gains[other] * (2 * side - 1)
            if cost < state.cost and cycles.starts[other + 1] - cycles.starts[other] <= 2 * state.longest:
                first, last = cycles.starts[other], cycles.starts[other + 1]
                inside = 0
                for i in range(first, last):
                    inside += _subtour_at(child, np.int64(place[cycles.nodes[i]])) == smallest
                if 0 < inside < last - first and fits(child, cycles.nodes, first, last, side):
                    chosen, state.cost = other, cost
        if chosen >= 0:
            allowed -= 1
            state.gain -= state.cost
            exchange(child, cycles.nodes, cycles.starts[chosen], cycles.starts[chosen + 1], side)
            continue
        if state.cost >= state.gain:
            return False
        state.gain -= state.cost
        cycle = child.spare
        cycle[0], cycle[1], cycle[2], cycle[3] = state.a, state.b, state.d, state.c
        exchange(child, cycle, 0, 4, 0)


@routine
def keep(child: Child, order: Nodes, place: Nodes) -> None:
    """Rewrite the parent as the whole child. Its longest segment stays where it is."""
    n, count, route, longest = len(order), child.state.segments, child.route, 0
    for k in range(count):
        if _length(child, max(route[k], ~route[k])) > _length(
            child, max(route[longest], ~route[longest])
        ):
            longest = k
    child.state.n_keep += 1
    way, filled = (1 if route[longest] >= 0 else -1), 0
    for k in range(1, count):
        entry = route[(longest + way * k) % count]
        segment = max(entry, ~entry)
        low, length, forwards = child.starts[segment], _length(child, segment), (entry >= 0) == (way > 0)
        for i in range(length):
            child.spare[np.uint64(filled + i)] = _node_at(order, low + (i if forwards else length - 1 - i))
        filled += length
    at = child.starts[max(route[longest], ~route[longest]) + 1]
    for i in range(filled):
        at = at if at < n else at - n
        order[np.uint64(at)], place[child.spare[i]] = child.spare[i], at
        at += 1
