"""Tabucol: recolour a vertex that is in conflict, and forbid its old colour for a while.

A table counts each vertex's neighbours of each colour, so a move is priced by two look-ups. In a
k-core every degree is at least k, and the table is in proportion to the edges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Int32s
from combopt.compiled import inline, kernel, routine
from combopt.compiled.flags import read_shared
from combopt.compiled.memory import copy_into
from combopt.compiled.packed import packed
from combopt.compiled.random import below, new_stream
from combopt.compiled.records import Record, layout, record
from combopt.solvers.coloring.choices import BARRED, BLOCK, least_allowed
from combopt.solvers.coloring.network import Network, around

_TALLY = layout(integers="troubled conflicts fewest unsaved steps work")
_CALM = -1
WIDEST_WINDOW = 128
# A tenure is random up to the spread, and longer by a share of the vertices in conflict.
_TENURE_SPREAD, _TENURE_SHARE = 10, 0.6
# It also grows by 1 for each so many steps that leave the conflicts as they were.
_PLATEAU_STEPS = 64


class Walker(NamedTuple):
    network: Network
    k: int
    tally: Record
    stream: Record
    colors: Int32s
    best: Int32s
    counts: Int32s  # by vertex and colour: the neighbours that have it
    until: Int32s  # by vertex and colour: the step from which it is allowed
    troubled: Int32s  # the vertices in conflict
    places: Int32s  # where each vertex is among them
    unsaved: Int32s  # the vertices recoloured since `best` was brought up to date
    ties: Int32s


def new_walker(core: Network, k: int, seed: int) -> Walker:
    counts, until = np.empty((2, core.size, -(-k // BLOCK) * BLOCK), np.int32)
    colors, best, troubled, places, unsaved = np.empty((5, core.size), np.int32)
    ties = np.empty(max(WIDEST_WINDOW, k) + 1, np.int32)
    arrays = colors, best, counts, until, troubled, places, unsaved, ties
    return packed(Walker(core, k, record(_TALLY), new_stream(seed), *arrays))


@routine
def _review(walker: Walker, vertex: int) -> None:
    """Enter the vertex among those in conflict, or strike it off."""
    tally, place = walker.tally, walker.places[vertex]
    if walker.counts[vertex, walker.colors[vertex]]:
        if place == _CALM:
            walker.troubled[tally.troubled], walker.places[vertex] = vertex, tally.troubled
            tally.troubled += 1
    elif place != _CALM:
        tally.troubled -= 1
        last = walker.troubled[tally.troubled]
        walker.troubled[place], walker.places[last] = last, place
        walker.places[vertex] = _CALM


@inline
def _begin(walker: Walker) -> None:
    tally, twice = walker.tally, 0
    tally.troubled = tally.unsaved = 0
    for vertex in range(len(walker.colors)):
        counts, until, own = walker.counts[vertex], walker.until[vertex], walker.colors[vertex]
        for color in range(len(counts)):
            counts[color] = 0 if color < walker.k else BARRED
            until[color] = 0
        for other in around(walker.network, vertex):
            counts[np.uint32(walker.colors[np.uint32(other)])] += 1
        until[own], walker.places[vertex] = BARRED, _CALM
        twice += counts[own]
        _review(walker, vertex)
    tally.conflicts = tally.fewest = twice // 2
    tally.work = 2 * len(walker.network.neighbours)
    copy_into(walker.best, walker.colors)


@inline
def _choose(walker: Walker, window: int, now: int) -> tuple[int, int]:
    """One of the best moves that are not tabu or would set a record, or else a random one."""
    tally, ties = walker.tally, walker.ties
    to_record = tally.fewest - tally.conflicts
    looks = min(tally.troubled, window)
    at = below(walker.stream, tally.troubled) if looks < tally.troubled else 0
    least, tied = BARRED, 0
    for _ in range(looks):
        vertex = np.uint32(walker.troubled[at])
        at = at + 1 if at + 1 < tally.troubled else 0
        counts = walker.counts[vertex]
        own = counts[np.uint32(walker.colors[vertex])]
        change = least_allowed(counts, walker.until[vertex], now, own + to_record) - own
        tied *= change >= least
        least = min(least, change)
        ties[tied] = vertex
        tied += change == least
    tally.work += looks * (4 + walker.counts.shape[1] // BLOCK) + walker.k

    chosen = ties[below(walker.stream, tied)]
    counts, until, old = walker.counts[chosen], walker.until[chosen], walker.colors[chosen]
    wanted, tied = counts[old] + least, 0
    for color in range(walker.k):
        ties[tied] = color
        tied += (counts[color] == wanted) & ((until[color] <= now) | (least < to_record))
    if tied == 0:
        return chosen, (old + 1 + below(walker.stream, walker.k - 1)) % walker.k
    return chosen, ties[below(walker.stream, tied)]


@inline
def _recolor(walker: Walker, vertex: int, new: int) -> None:
    counts, colors, old = walker.counts, walker.colors, walker.colors[vertex]
    walker.tally.conflicts += counts[vertex, new] - counts[vertex, old]
    colors[vertex] = new
    _review(walker, vertex)
    neighbours = around(walker.network, vertex)
    for signed in neighbours:
        other = np.uint32(signed)
        counts[other, np.uint32(old)] -= 1
        counts[other, np.uint32(new)] += 1
        if (colors[other] == old) | (colors[other] == new):
            _review(walker, signed)
    walker.tally.work += 30 + len(neighbours)


@inline
def _keep_if_best(walker: Walker, moved: int) -> None:
    """Keep the latest of the best colourings, at a constant cost for each step."""
    tally, unsaved = walker.tally, walker.unsaved
    unsaved[min(tally.unsaved, len(unsaved) - 1)] = moved
    tally.unsaved += 1
    if tally.conflicts <= tally.fewest:
        if tally.unsaved > len(unsaved):
            copy_into(walker.best, walker.colors)
        else:
            for vertex in unsaved[: tally.unsaved]:
                walker.best[vertex] = walker.colors[vertex]
        tally.fewest, tally.unsaved = tally.conflicts, 0


@kernel
def walk(walker: Walker, window: int, steps: int, enough: int, halt: NDArray[np.int64]) -> None:
    """Improve on `colors`, into `best`, for so many steps or until there are `enough` conflicts.

    A step looks at no more than `window` of the vertices in conflict.
    """
    tally, now, level = walker.tally, 0, 0
    _begin(walker)
    while now < steps and tally.fewest > enough and not read_shared(halt):
        vertex, new = _choose(walker, window, now)
        old, before = walker.colors[vertex], tally.conflicts
        _recolor(walker, vertex, new)
        now += 1
        level = level + 1 if tally.conflicts == before else 0
        tenure = below(walker.stream, _TENURE_SPREAD) + level // _PLATEAU_STEPS
        walker.until[vertex, old] = now + tenure + int(_TENURE_SHARE * min(tally.troubled, window))
        walker.until[vertex, new] = BARRED
        _keep_if_best(walker, vertex)
    tally.steps = now
