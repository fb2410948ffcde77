"""Finding the groups of entries that vary together in a population: a linkage tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Indices
from combopt.compiled import inline, routine
from combopt.compiled.memory import count_ones
from combopt.compiled.random import shuffle
from combopt.compiled.records import Record
from combopt.engine.objective import Point

_CLUSTER = np.dtype([(name, "i8") for name in ("first", "last", "size")], align=True)
_FAR = 9.0


class Linkage(NamedTuple):
    clusters: NDArray[np.void]  # the useful ones, each a run of the list that `following` links
    following: Indices
    # Scratch:
    columns: Indices  # by entry, a bit for each member
    entropies: NDArray[np.float64]
    distances: NDArray[np.float32]
    roots: NDArray[np.void]
    active: Indices
    chain: Indices
    k_log_k: NDArray[np.float64]


def new_linkage(n: int, members: int) -> Linkage:
    counts = np.arange(members + 1, dtype=np.float64)
    return Linkage(
        np.zeros(2 * n, _CLUSTER),
        np.zeros(n, np.int64),
        np.zeros((n, members // 64 + 2), np.int64),
        np.zeros(n),
        np.zeros((n, n), np.float32),
        np.zeros(n, _CLUSTER),
        np.zeros(n, np.int64),
        np.zeros(n + 1, np.int64),
        counts * np.log(np.maximum(counts, 1)),
    )


@inline
def _measure(tree: Linkage, members: Point, x: Point) -> None:
    """Distance is 1 − mutual information / joint entropy, of whether a member differs from `x`."""
    count, columns, plogp = len(members), tree.columns, tree.k_log_k
    words = (count + 63) >> 6
    for i in range(len(x)):
        for word in range(columns.shape[1]):
            columns[i, word] = 0
    for member in range(count):
        for i in range(len(x)):
            columns[i, member >> 6] |= int(members[member, i] != x[i]) << (member & 63)
    for i in range(len(x)):
        for word in range(words):
            columns[i, -1] += count_ones(columns[i, word])
        ones = columns[i, -1]
        tree.entropies[i] = plogp[count] - plogp[ones] - plogp[count - ones]
        tree.distances[i, i] = _FAR
        for j in range(i):
            both, others = 0, columns[j, -1]
            for word in range(words):
                both += count_ones(columns[i, word] & columns[j, word])
            neither = np.uint64(count - ones - others + both)
            joint = plogp[count] - plogp[both] - plogp[neither]
            joint -= plogp[np.uint64(ones - both)] + plogp[np.uint64(others - both)]
            shared = (tree.entropies[i] + tree.entropies[j]) / joint - 1 if joint > 1e-9 else 0.0
            tree.distances[i, j] = tree.distances[j, i] = 1 - shared


@routine
def build_tree(tree: Linkage, members: Point, x: Point, stream: Record) -> int:
    """List the clusters of average linkage, found by chains of nearest neighbours; count them.

    Single entries are left out, since a descent has tried them, and so are the parts of a cluster
    whose entries always vary together.
    """
    _measure(tree, members, x)
    distances, roots, active, chain = tree.distances, tree.roots, tree.active, tree.chain
    for i in range(len(x)):
        active[i] = roots[i].first = roots[i].last = i
        roots[i].size = 1
    shuffle(stream, active)
    left, depth, count = len(x), 0, 0
    while left > 1:
        if depth == 0:
            chain[0], depth = active[left - 1], 1
        one = chain[depth - 1]
        other = before = chain[depth - 2] if depth > 1 else one
        least = distances[one, other]
        for candidate in active[:left]:
            if distances[one, np.uint64(candidate)] < least:
                other, least = candidate, distances[one, candidate]
        if other != before:
            chain[depth], depth = other, depth + 1
            continue
        depth, kept, gone = depth - 2, roots[one], roots[other]
        for part in (kept, gone):
            if part.size > 1 and least > 1e-6:
                cluster = tree.clusters[count]
                cluster.first, cluster.size, count = part.first, part.size, count + 1
        weight, place = gone.size / (kept.size + gone.size), 0
        for at in range(left):
            k = np.uint64(active[at])
            merged = distances[one, k] + weight * (distances[other, k] - distances[one, k])
            distances[one, k] = distances[k, one] = merged
            place = at if active[at] == other else place
        distances[one, one], left = _FAR, left - 1
        active[place] = active[left]
        tree.following[kept.last] = gone.first
        kept.last, kept.size = gone.last, kept.size + gone.size
    return count
