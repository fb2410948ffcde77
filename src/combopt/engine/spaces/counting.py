"""How many partitions there are, and the laws by which to draw one uniformly."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray


def bell(n: int) -> int:
    """The number of partitions of n items: Σ C(n, k)·D(n − k)·kⁿ / n!, D counting derangements."""
    total, derangements, ways = 0, 1, 1
    for left in range(n):
        total += ways * derangements * (n - left) ** n
        derangements = (left + 1) * derangements + (1 if left % 2 else -1)
        ways = ways * (n - left) // (left + 1)
    return total // math.factorial(n)


def stirling(n: int, groups: int) -> int:
    """The number of partitions of n items into exactly that many groups."""
    if n - groups < 64:  # S(j + e, j) = S(j − 1 + e, j − 1) + j·S(j + e − 1, j)
        row = [1] * groups
        for _ in range(n - groups):
            row = list(itertools.accumulate(j * count for j, count in enumerate(row, 1)))
        return row[-1]
    onto = sum((-1) ** j * math.comb(groups, j) * (groups - j) ** n for j in range(groups))
    return int(onto // math.factorial(groups))


def _weights(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = np.exp(logarithms - logarithms.max())
    return weights


def urn_weights(n: int) -> NDArray[np.float64]:
    """Weights kⁿ/k! for k = 1, 2, …: throwing n items into k urns is then a uniform partition."""
    logs = np.log(np.arange(1, n + 40))
    return _weights(n * logs - np.cumsum(logs))


def size_weights(n: int, groups: int) -> NDArray[np.float64]:
    """Poisson weights for a group's size 1, 2, …, with the mean n/groups.

    Independent sizes of any such law, given that they add up to n, are those of a uniform
    partition. This mean makes that sum likeliest.
    """
    low, high = 0.0, n / groups
    for _ in range(50):
        rate = (low + high) / 2
        low, high = (rate, high) if rate / -math.expm1(-rate) < n / groups else (low, rate)
    logs = np.log(np.arange(1, n - groups + 2))
    return _weights(np.cumsum(math.log(high) - logs))
