"""The shortest tour of a few stops, by the dynamic programme of Bellman, Held and Karp."""

import math

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import kernel

MOST_STOPS = 17


def shortest_tour(matrix: Floats) -> NDArray[np.int64]:
    """The order of the stops, beginning with stop 0."""
    others = len(matrix) - 1
    shortest = np.full((2**others, others), np.inf)
    _fill(matrix, shortest)
    order, visited = [0], 2**others - 1
    while visited:
        last = int(np.argmin(shortest[visited] + matrix[1:, order[-1]]))
        order.append(last + 1)
        visited ^= 1 << last
    return np.array([0, *order[:0:-1]])


@kernel
def _fill(matrix: Floats, shortest: Floats) -> None:
    """`shortest[set, k]` is the best path from stop 0 through a set of the others to stop k + 1."""
    for visited in range(1, len(shortest)):
        for last in range(shortest.shape[1]):
            earlier = visited ^ (1 << last)
            if earlier < visited:
                best = math.inf if earlier else matrix[0, last + 1]
                for before in range(shortest.shape[1]):
                    best = min(best, shortest[earlier, before] + matrix[before + 1, last + 1])
                shortest[visited, last] = best
