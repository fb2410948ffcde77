"""Deciding whether a small graph has a colouring with k colours, by DSATUR with backtracking."""

from typing import NamedTuple

import numpy as np

from combopt.array_types import Int32s
from combopt.compiled import inline, kernel
from combopt.compiled.packed import packed
from combopt.compiled.records import Record, layout, record
from combopt.solvers.coloring.cores import UNCOLORED, Adjacency, around

_PROGRESS = layout(integers="depth")
# An urgency counts the colours that a vertex sees, and below them its uncoloured neighbours.
_ONE_COLOR, _COLORED = 1 << 12, 1 << 28
MOST_VERTICES = 1000


class _State(NamedTuple):
    graph: Adjacency
    progress: Record
    clique: Int32s  # these come first, and so get one colour each with no alternative
    colors: Int32s
    seen: Int32s  # by colour and vertex: how many neighbours have it
    urgency: Int32s
    path: Int32s  # the vertex at each depth
    used: Int32s  # how many colours are in use above each depth


@inline
def _spread(tree: _State, vertex: int, step: int) -> None:
    """Count the vertex's colour in, with a `step` of 1, or out again with −1."""
    seen = tree.seen[tree.colors[vertex]]
    tree.urgency[vertex] -= step * _COLORED
    for signed in around(tree.graph, vertex):
        other = np.uint64(signed)
        before = seen[other]
        seen[other] = before + step
        tree.urgency[other] += step * (_ONE_COLOR * (2 * before + step == 1) - 1)


@inline
def _most_urgent(urgency: Int32s) -> int:
    most = np.int32(0)
    for vertex in range(len(urgency)):
        most = max(most, urgency[vertex])
    vertex = 0
    while urgency[vertex] != most:
        vertex += 1
    return vertex


@kernel
def _search(tree: _State, steps: int) -> None:
    depth, k = tree.progress.depth, len(tree.seen)
    while steps > 0 and 0 <= depth < len(tree.colors):
        steps -= 1
        vertex = tree.path[depth]
        color = tree.colors[vertex] + 1
        if color > 0:
            _spread(tree, vertex, -1)
        limit = min(tree.used[depth] + 1, k)  # unused colours are all alike
        while color < limit and tree.seen[color, vertex]:
            color += 1
        if color >= limit:
            tree.colors[vertex] = UNCOLORED
            depth -= 1
            continue
        tree.colors[vertex] = color
        _spread(tree, vertex, 1)
        depth += 1
        if depth < len(tree.colors):
            tree.used[depth] = max(tree.used[depth - 1], color + 1)
            in_clique = depth < len(tree.clique)
            tree.path[depth] = tree.clique[depth] if in_clique else _most_urgent(tree.urgency)
    tree.progress.depth = depth


class Backtracking:
    """A complete search that can be advanced a little at a time."""

    def __init__(self, core: Adjacency, k: int, clique: Int32s) -> None:
        degrees = np.diff(core.firsts).astype(np.int32)
        self.colors = np.full(core.size, UNCOLORED, np.int32)
        self._progress = record(_PROGRESS)
        self._step_work = 10 + core.size // 2 + 4 * int(degrees.mean())
        clique = clique[clique < core.size]
        path, used = np.zeros((2, core.size), np.int32)
        path[0] = clique[0] if len(clique) else degrees.argmax()
        seen = np.zeros((k, core.size), np.int32)
        self._tree = packed(
            _State(core, self._progress, clique, self.colors, seen, degrees, path, used)
        )

    @property
    def refuted(self) -> bool:
        return bool(self._progress["depth"] < 0)

    @property
    def solved(self) -> bool:
        return bool(self._progress["depth"] == len(self.colors))

    def advance(self, work: int) -> None:
        _search(self._tree, 1 + work // self._step_work)
