"""How many tours of a population hold each edge, and what a change does to their entropy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel, routine
from combopt.compiled.packed import packed
from combopt.solvers.tours.graph import Nodes, signed

# An edge is counted in the row of its higher node. One that finds the row full passes for rare.
_SLOTS = 16


class EdgeFrequencies(NamedTuple):
    other_end: Nodes
    holders: NDArray[np.int32]
    entropy_rise: Floats  # of −p·ln p, when an edge with so many holders gains one more


def new_frequencies(n: int, size: int) -> EdgeFrequencies:
    shares = np.arange(1, size + 2) / size
    rise = np.diff(-shares * np.log(shares), prepend=0.0)
    return packed(
        EdgeFrequencies(np.zeros((n, _SLOTS), np.uint32), np.zeros((n, _SLOTS), np.int32), rise)
    )


@inline
def _holders(edges: EdgeFrequencies, one: int, other: int) -> int:
    row, end, total = max(one, other), np.uint32(min(one, other)), np.int32(0)
    for slot in range(_SLOTS):  # without branches, so that it becomes a few vector instructions
        total = np.int32(total + edges.holders[row, slot] * (edges.other_end[row, slot] == end))
    return min(signed(total), len(edges.entropy_rise) - 1)


@routine
def entropy_loss(edges: EdgeFrequencies, a: int, b: int, c: int) -> float:
    """What the population loses when one tour gives up the edge a–b for b–c."""
    leaving, entering = max(_holders(edges, a, b) - 1, 0), _holders(edges, b, c)
    return float(edges.entropy_rise[leaving] - edges.entropy_rise[entering])


@routine
def _count(edges: EdgeFrequencies, one: int, other: int, change: int) -> None:
    row, end, free = max(one, other), min(one, other), -1
    for slot in range(_SLOTS):
        if edges.other_end[row, slot] == end and edges.holders[row, slot] > 0:
            edges.holders[row, slot] += change
            return
    for slot in range(_SLOTS):
        if free < 0 and edges.holders[row, slot] == 0:
            free = slot
    if change > 0 and free >= 0:
        edges.other_end[row, free], edges.holders[row, free] = end, change


@kernel
def count_tour(edges: EdgeFrequencies, order: Nodes) -> None:
    for i in range(len(order)):
        _count(edges, signed(order[i - 1]), signed(order[i]), 1)


@kernel
def count_exchanges(edges: EdgeFrequencies, exchanges: Nodes, counts: NDArray[np.int64]) -> None:
    """Take in the first `counts[i]` rows of `exchanges[i]`: a–b left a tour for b–c."""
    for i in range(len(counts)):
        rows = exchanges[i]
        for k in range(counts[i]):
            _count(edges, signed(rows[k, 1]), signed(rows[k, 2]), 1)
        for k in range(counts[i]):
            _count(edges, signed(rows[k, 0]), signed(rows[k, 1]), -1)
