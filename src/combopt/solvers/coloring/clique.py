"""Looking for a large clique, whose vertices all need different colours.

Each vertex in turn is the root of a branch and bound among its lower-numbered neighbours, which
are no more than its core number. Sets are bits, and a greedy colouring bounds each branch.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from combopt.array_types import Int32s
from combopt.compiled import inline, kernel, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.packed import packed
from combopt.compiled.records import Record, layout, record
from combopt.solvers.coloring.cores import Adjacency, Cores, around

Sets = NDArray[np.int64]

_PROGRESS = layout(integers="size root work cut_short")
_OUTSIDE = -1
# The branches for each root, round by round. The last takes a fraction of a second.
_ALLOWANCES = (50, 400, 3000, 25_000, 200_000)


class _State(NamedTuple):
    graph: Adjacency
    progress: Record
    best: Int32s
    local: Int32s  # each vertex's index among the root's neighbours
    joined: Sets  # by local index
    candidates: Sets  # by depth
    branches: Sets  # by depth: the candidates that are still to be tried
    path: Int32s
    free: Sets


@inline
def _lowest(members: Sets, words: int) -> int:
    for word in range(words):
        if members[word]:
            return int(64 * word + trailing_zeros(members[word]))
    return _OUTSIDE


@inline
def _toggle(members: Sets, member: int) -> None:
    members[member >> 6] ^= 1 << (member & 63)


@routine
def _choose_branches(tree: _State, depth: int, words: int) -> None:
    """Strike out as many independent sets as could not beat the best clique."""
    branches, free = tree.branches[depth], tree.free
    copy_into(branches, tree.candidates[depth])
    for _ in range(tree.progress.size - depth - 1):
        copy_into(free, branches)
        member = _lowest(free, words)
        if member == _OUTSIDE:
            return
        while member != _OUTSIDE:
            _toggle(branches, member)
            _toggle(free, member)
            for word in range(words):
                free[word] &= ~tree.joined[member, word]
            tree.progress.work += 4 + words
            member = _lowest(free, words)


@routine
def _gather(tree: _State, root: int) -> int:
    """Write the graph among the root's lower neighbours, and return their number."""
    members, count = around(tree.graph, root), 0
    while count < len(members) and members[count] < root:
        tree.local[members[count]] = count
        count += 1
    for word in range(tree.joined.shape[1]):
        tree.candidates[0, word] = 0
    for member in range(count if count >= tree.progress.size else 0):
        _toggle(tree.candidates[0], member)
        for word in range(tree.joined.shape[1]):
            tree.joined[member, word] = 0
        for other in around(tree.graph, members[member]):
            if other >= members[member]:
                break
            tree.progress.work += 2
            if tree.local[other] != _OUTSIDE:
                _toggle(tree.joined[member], tree.local[other])
                _toggle(tree.joined[tree.local[other]], member)
    for member in range(count):
        tree.local[members[member]] = _OUTSIDE
    return count


@kernel
def _search(tree: _State, allowance: int, budget: int) -> None:
    """Take roots until the work reaches `budget`, giving each at most `allowance` branches."""
    progress = tree.progress
    while progress.root < len(tree.local) and progress.work < budget:
        root = progress.root
        progress.root += 1
        words = (_gather(tree, root) + 63) >> 6
        depth, left = 0, allowance + 64 * words
        _choose_branches(tree, 0, words)
        while depth >= 0 and left > 0:
            member = _lowest(tree.branches[depth], words)
            if member == _OUTSIDE:
                depth -= 1
                continue
            left -= 1
            _toggle(tree.branches[depth], member)
            _toggle(tree.candidates[depth], member)
            tree.path[depth] = around(tree.graph, root)[member]
            for word in range(words):
                common = tree.candidates[depth, word] & tree.joined[member, word]
                tree.candidates[depth + 1, word] = common
            depth += 1
            if depth >= progress.size:
                copy_into(tree.best, tree.path[:depth])
                tree.best[depth], progress.size = root, depth + 1
            _choose_branches(tree, depth, words)
        progress.cut_short |= depth >= 0


class CliqueSearch:
    """Goes over the roots in ever deeper rounds, at most until one cuts nothing short."""

    def __init__(self, cores: Cores) -> None:
        most = int(cores.depths[0]) + 1
        sets = [np.zeros((most + 1, (most + 63) // 64), np.int64) for _ in range(3)]
        best, path = np.zeros((2, most), np.int32)
        local = np.full(cores.whole.size, _OUTSIDE, np.int32)
        self._progress = record(_PROGRESS, size=2)
        best[:2] = cores.edges[0]
        joined, candidates, branches = sets
        free = joined[0].copy()
        self._tree = packed(
            _State(
                cores.whole, self._progress, best, local, joined, candidates, branches, path, free
            )
        )
        self._round = self._budget = 0
        self.finished = False

    @property
    def clique(self) -> Int32s:
        return self._tree.best[: self._progress["size"]]

    def advance(self, work: int) -> None:
        progress = self._progress
        self._budget += work
        while not self.finished and progress["work"] < self._budget:
            _search(self._tree, _ALLOWANCES[self._round], self._budget)
            if progress["root"] == len(self._tree.local):
                self._round += 1
                self.finished = not progress["cut_short"] or self._round == len(_ALLOWANCES)
                progress["root"] = progress["cut_short"] = 0
