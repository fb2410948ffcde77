"""Making one good tour: a nearest-neighbour walk, a descent by chains, and kicks."""

import math

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import kernel, routine
from combopt.compiled.flags import read_shared
from combopt.compiled.random import below, scramble, uniform
from combopt.solvers.tours.graph import (
    ROUNDING_ERROR,
    Graph,
    Nodes,
    is_tied,
    leg,
    signed,
    tour_length,
)
from combopt.solvers.tours.lin_kernighan import (
    JOURNAL_ROWS,
    LinKernighan,
    flip,
    improve_next,
    undo_to,
    wake_since,
)
from combopt.solvers.tours.two_level_list import beside, load, write

_LONGEST_KICKED_PATH = 30


@kernel
def walk(
    graph: Graph, search: LinKernighan, order: Nodes, seed: int, window: int, stray: float
) -> None:
    """From a random node, keep going to the nearest unvisited, or by chance `stray` past it.

    If all candidates are visited, look at `window` unvisited nodes on each side in the numbering.
    """
    n, visited = len(order), search.queued
    lower, higher = search.tour.place, search.tour.spare  # a linked list of the unvisited
    for node in range(n):
        lower[node], higher[node] = (node if node else n) - 1, (node + 1 if node + 1 < n else 0)
        visited[node] = False
    search.stream.position = scramble(seed)
    node = below(search.stream, n)
    for i in range(n):
        order[i], visited[node] = node, True
        down, up = signed(lower[node]), signed(higher[node])
        higher[down], lower[up] = up, down
        if node < graph.tied and not visited[node ^ 1]:
            node ^= 1
            continue
        nearest, least = -1, math.inf
        for k in range(graph.near.shape[1]):
            if not visited[graph.near[node, k]] and graph.near_length[node, k] < math.inf:
                nearest = signed(graph.near[node, k])
                if uniform(search.stream) > stray:
                    break
        if nearest < 0:
            for _ in range(min(window, (n - i) // 2)):
                for other in (down, up):
                    length = leg(graph, node, other)
                    if length < least:
                        nearest, least = other, length
                down, up = signed(lower[down]), signed(higher[up])
        node = nearest


@kernel
def improve(
    graph: Graph,
    search: LinKernighan,
    order: Nodes,
    seed: int,
    depth: int,
    kicks: int,
    halt: NDArray[np.int64],
) -> tuple[float, int]:
    """Descend to a local optimum; or, from one, make `kicks` and keep those that end shorter.

    Return the length, and the number of kicks made before `halt`.
    """
    state, n = search.state, len(order)
    load(search.tour, order)
    search.stream.position = scramble(seed)
    for i in range(n):
        search.queue[i], search.queued[i] = order[i], kicks == 0
    state.front, state.waiting = 0, (n if kicks == 0 else 0)
    while state.waiting and not read_shared(halt):
        state.flips = 0
        improve_next(graph, search, depth)
    made = 0
    while made < kicks and not read_shared(halt):
        state.flips, made = 0, made + 1
        gain = _double_bridge(graph, search)
        margin = ROUNDING_ERROR * search.move.peak
        wake_since(search, 0)
        while state.waiting:
            room = state.flips + 3 * depth <= JOURNAL_ROWS
            gain += improve_next(graph, search, depth if room else 0)
        if gain < margin:
            undo_to(search, 0)
    write(search.tour, order)
    return tour_length(graph, order), made


@routine
def _double_bridge(graph: Graph, search: LinKernighan) -> float:
    """Put three short paths that follow each other in the opposite order. Return the gain."""
    n = len(search.queue)
    longest = min(_LONGEST_KICKED_PATH, n // 4 - 2)
    a, b = _next_gap(graph, search, below(search.stream, n), 1)
    c, d = _next_gap(graph, search, b, longest)
    e, f = _next_gap(graph, search, d, longest)
    g, h = _next_gap(graph, search, f, longest)
    flip(search, a, b, g, h)
    flip(search, a, g, f, e)
    flip(search, g, e, d, c)
    flip(search, e, c, b, h)
    gain = peak = 0.0
    for one, old, new in ((a, b, f), (c, d, h), (e, f, b), (g, h, d)):
        removed, added = leg(graph, one, old), leg(graph, one, new)
        gain, peak = gain + removed - added, max(peak, abs(removed) + abs(added))
    search.move.peak = peak
    return gain


@routine
def _next_gap(graph: Graph, search: LinKernighan, node: int, within: int) -> tuple[int, int]:
    """The ends of an edge that may be removed, a random number of steps after `node`."""
    steps = below(search.stream, within)
    while True:
        following = beside(search.tour, node, 1)
        if steps <= 0 and not is_tied(graph, node, following):
            return node, following
        node, steps = following, steps - 1
