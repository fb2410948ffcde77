"""Joining the sub-tours of a child into one tour."""

import numpy as np

from combopt.compiled import routine
from combopt.solvers.tours.child import Child, exchange, fits, length_of, node_at, subtour_at, trace
from combopt.solvers.tours.cycles import Cycles
from combopt.solvers.tours.graph import Graph, Nodes, is_tied, leg, signed

_REACH = 20
_LONGEST_PARTNER = 400  # nodes in a cycle


@routine
def make_whole(
    graph: Graph,
    child: Child,
    order: Nodes,
    place: Nodes,
    allowance: float,
    cycles: Cycles,
    side: int,
    partners: int,
) -> bool:
    """Join the sub-tours, smallest first, unless that adds `allowance` to the length.

    A join exchanges two edges. Up to `partners` times it may instead be another of the `cycles`,
    which is how tours pass on changes that only work together.
    """
    child.state.traced = child.state.segments = 0
    while True:
        subtours, smallest = trace(child, order, place), 0
        if subtours == 1:
            return True
        for subtour in range(subtours):
            if child.sizes[subtour] < child.sizes[smallest]:
                smallest = subtour
        cost, partner = _cheapest_join(graph, child, order, place, smallest, allowance), -1
        for cycle in range(cycles.state.count if partners else 0):
            rise = cycles.gain[cycle] * (2 * side - 1)
            if rise < cost and _leads_out(child, place, smallest, cycles, cycle, side):
                partner, cost = cycle, rise
        if cost >= allowance:
            return False
        allowance -= cost
        if partner < 0:
            exchange(child, child.spare, 0, 4, 0)
        else:
            exchange(child, cycles.nodes, cycles.starts[partner], cycles.starts[partner + 1], side)
            partners -= 1


@routine
def _leads_out(
    child: Child, place: Nodes, subtour: int, cycles: Cycles, cycle: int, side: int
) -> bool:
    first, last, inside = cycles.starts[cycle], cycles.starts[cycle + 1], 0
    if last - first > _LONGEST_PARTNER:
        return False
    for i in range(first, last):
        inside += subtour_at(child, signed(place[cycles.nodes[i]])) == subtour
    return bool(0 < inside < last - first) and fits(child, cycles.nodes, first, last, side)


@routine
def _cheapest_join(
    graph: Graph, child: Child, order: Nodes, place: Nodes, subtour: int, cost: float
) -> float:
    """Look for a–b in `subtour` and c–d outside it to swap for a–c and b–d at less than `cost`.

    Return the least cost, and leave that cycle in `spare`. Only nodes a near a cut are tried.
    """
    links, found = child.links, child.spare
    for segment in range(child.state.segments):
        if child.subtour[segment] != subtour:
            continue
        low, length = child.starts[segment], length_of(child, segment)
        for step in range(min(length, 2 * _REACH)):
            a = node_at(order, low + (length - 1 - (step >> 1) if step & 1 else step >> 1))
            spans = leg(graph, a, signed(links[a, 0])), leg(graph, a, signed(links[a, 1]))
            for k in range(graph.near.shape[1]):
                if graph.near_length[a, k] - max(spans[0], spans[1]) >= max(cost, 0.0):
                    break
                c = signed(graph.near[a, k])
                at = signed(place[c])
                if np.uint64(at - low) < np.uint64(length) or subtour_at(child, at) == subtour:
                    continue
                for j in range(2):
                    d = signed(links[c, j])
                    opened = graph.near_length[a, k] - leg(graph, c, d)
                    for i in range(2):
                        b = signed(links[a, i])
                        total = opened - spans[i] + leg(graph, b, d)
                        if total < cost and not (is_tied(graph, a, b) or is_tied(graph, c, d)):
                            cost, found[0], found[1], found[2], found[3] = total, a, b, d, c
    return cost
