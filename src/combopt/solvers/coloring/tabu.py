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
from combopt.solvers.coloring.cores import Adjacency, around

_TALLY = layout(integers="troubled conflicts fewest unsaved steps work")
_NO_CONFLICT = -1
WIDEST_WINDOW = 128
# A tenure is random up to the spread, and longer by a share of the vertices in conflict.
_TENURE_SPREAD, _TENURE_SHARE = 10, 0.6
# It also grows by 1 for each so many steps that leave the conflicts as they were.
_PLATEAU_STEPS = 64


class Tabucol(NamedTuple):
    graph: Adjacency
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


def new_tabucol(core: Adjacency, k: int, seed: int) -> Tabucol:
    counts, until = np.empty((2, core.size, -(-k // BLOCK) * BLOCK), np.int32)
    colors, best, troubled, places, unsaved = np.empty((5, core.size), np.int32)
    ties = np.empty(max(WIDEST_WINDOW, k) + 1, np.int32)
    arrays = colors, best, counts, until, troubled, places, unsaved, ties
    return packed(Tabucol(core, k, record(_TALLY), new_stream(seed), *arrays))


@routine
def _review(tabucol: Tabucol, vertex: int) -> None:
    """Enter the vertex among those in conflict, or strike it off."""
    tally, place = tabucol.tally, tabucol.places[vertex]
    if tabucol.counts[vertex, tabucol.colors[vertex]]:
        if place == _NO_CONFLICT:
            tabucol.troubled[tally.troubled], tabucol.places[vertex] = vertex, tally.troubled
            tally.troubled += 1
    elif place != _NO_CONFLICT:
        tally.troubled -= 1
        last = tabucol.troubled[tally.troubled]
        tabucol.troubled[place], tabucol.places[last] = last, place
        tabucol.places[vertex] = _NO_CONFLICT


@inline
def _begin(tabucol: Tabucol) -> None:
    tally, twice = tabucol.tally, 0
    tally.troubled = tally.unsaved = 0
    for vertex in range(len(tabucol.colors)):
        counts, until, own = tabucol.counts[vertex], tabucol.until[vertex], tabucol.colors[vertex]
        for color in range(len(counts)):
            counts[color] = 0 if color < tabucol.k else BARRED
            until[color] = 0
        for other in around(tabucol.graph, vertex):
            counts[np.uint32(tabucol.colors[np.uint32(other)])] += 1
        until[own], tabucol.places[vertex] = BARRED, _NO_CONFLICT
        twice += counts[own]
        _review(tabucol, vertex)
    tally.conflicts = tally.fewest = twice // 2
    tally.work = 2 * len(tabucol.graph.neighbours)
    copy_into(tabucol.best, tabucol.colors)


@inline
def _choose(tabucol: Tabucol, window: int, now: int) -> tuple[int, int]:
    """One of the best moves that are not tabu or would set a record, or else a random one."""
    tally, ties = tabucol.tally, tabucol.ties
    to_record = tally.fewest - tally.conflicts
    looks = min(tally.troubled, window)
    at = below(tabucol.stream, tally.troubled) if looks < tally.troubled else 0
    least, tied = BARRED, 0
    for _ in range(looks):
        vertex = np.uint32(tabucol.troubled[at])
        at = at + 1 if at + 1 < tally.troubled else 0
        counts = tabucol.counts[vertex]
        own = counts[np.uint32(tabucol.colors[vertex])]
        change = least_allowed(counts, tabucol.until[vertex], now, own + to_record) - own
        tied *= change >= least
        least = min(least, change)
        ties[tied] = vertex
        tied += change == least
    tally.work += looks * (4 + tabucol.counts.shape[1] // BLOCK) + tabucol.k

    chosen = ties[below(tabucol.stream, tied)]
    counts, until, old = tabucol.counts[chosen], tabucol.until[chosen], tabucol.colors[chosen]
    wanted, tied = counts[old] + least, 0
    for color in range(tabucol.k):
        ties[tied] = color
        tied += (counts[color] == wanted) & ((until[color] <= now) | (least < to_record))
    if tied == 0:
        return chosen, (old + 1 + below(tabucol.stream, tabucol.k - 1)) % tabucol.k
    return chosen, ties[below(tabucol.stream, tied)]


@inline
def _recolor(tabucol: Tabucol, vertex: int, new: int) -> None:
    counts, colors, old = tabucol.counts, tabucol.colors, tabucol.colors[vertex]
    tabucol.tally.conflicts += counts[vertex, new] - counts[vertex, old]
    colors[vertex] = new
    _review(tabucol, vertex)
    neighbours = around(tabucol.graph, vertex)
    for signed in neighbours:
        other = np.uint32(signed)
        counts[other, np.uint32(old)] -= 1
        counts[other, np.uint32(new)] += 1
        if (colors[other] == old) | (colors[other] == new):
            _review(tabucol, signed)
    tabucol.tally.work += 30 + len(neighbours)


@inline
def _keep_if_best(tabucol: Tabucol, moved: int) -> None:
    """Keep the latest of the best colourings, at a constant cost for each step."""
    tally, unsaved = tabucol.tally, tabucol.unsaved
    unsaved[min(tally.unsaved, len(unsaved) - 1)] = moved
    tally.unsaved += 1
    if tally.conflicts <= tally.fewest:
        if tally.unsaved > len(unsaved):
            copy_into(tabucol.best, tabucol.colors)
        else:
            for vertex in unsaved[: tally.unsaved]:
                tabucol.best[vertex] = tabucol.colors[vertex]
        tally.fewest, tally.unsaved = tally.conflicts, 0


@kernel
def walk(tabucol: Tabucol, window: int, steps: int, enough: int, halt: NDArray[np.int64]) -> None:
    """Improve on `colors`, into `best`, for so many steps or until there are `enough` conflicts.

    A step looks at no more than `window` of the vertices in conflict.
    """
    tally, now, level = tabucol.tally, 0, 0
    _begin(tabucol)
    while now < steps and tally.fewest > enough and not read_shared(halt):
        vertex, new = _choose(tabucol, window, now)
        old, before = tabucol.colors[vertex], tally.conflicts
        _recolor(tabucol, vertex, new)
        now += 1
        level = level + 1 if tally.conflicts == before else 0
        tenure = below(tabucol.stream, _TENURE_SPREAD) + level // _PLATEAU_STEPS
        tabucol.until[vertex, old] = now + tenure + int(_TENURE_SHARE * min(tally.troubled, window))
        tabucol.until[vertex, new] = BARRED
        _keep_if_best(tabucol, vertex)
    tally.steps = now
