"""Colourings as partitions, whose colours' names do not matter."""

import numpy as np

from combopt.array_types import Int32s
from combopt.compiled import kernel
from combopt.compiled.random import below
from combopt.compiled.records import Record
from combopt.solvers.coloring.cores import UNCOLORED


@kernel
def _inherit(parents: Int32s, sizes: Int32s, child: Int32s, stream: Record) -> None:
    k = sizes.shape[1]
    for color in range(k):
        donor = color & 1
        largest = candidate = below(stream, k)
        for _ in range(k):
            candidate = candidate + 1 if candidate + 1 < k else 0
            if sizes[donor, candidate] > sizes[donor, largest]:
                largest = candidate
        for vertex in range(len(child)):
            if parents[donor, vertex] == largest and child[vertex] == UNCOLORED:
                child[vertex] = color
                sizes[0, parents[0, vertex]] -= 1
                sizes[1, parents[1, vertex]] -= 1
    for vertex in range(len(child)):
        if child[vertex] == UNCOLORED:
            child[vertex] = below(stream, k)


def cross(one: Int32s, other: Int32s, k: int, stream: Record) -> Int32s:
    """Galinier and Hao's greedy partition crossover.

    The parents take turns to hand down their largest class, less the vertices already placed.
    """
    sizes = np.array([np.bincount(parent, minlength=k) for parent in (one, other)], np.int32)
    child = np.full(len(one), UNCOLORED, np.int32)
    _inherit(np.array([one, other]), sizes, child, stream)
    return child


def likeness(one: Int32s, other: Int32s, k: int) -> float:
    """The share of vertices that stay together when each class of `one` finds its best match."""
    overlaps = np.bincount(one * k + other, minlength=k * k).reshape(k, k)
    return float(overlaps.max(axis=1).sum() / len(one))


def keep_largest(colors: Int32s, k: int, *, vary: bool = False) -> Int32s:
    """Uncolour all but the k largest classes. To `vary`, the next one replaces the last of them."""
    by_size = np.argsort(-np.bincount(colors, minlength=k + 1), kind="stable")
    renamed = np.full(len(by_size), UNCOLORED, np.int32)
    renamed[by_size[: k - 1]] = np.arange(k - 1)
    renamed[by_size[k if vary else k - 1]] = k - 1
    return renamed[colors]
