"""Test functions with known minima."""

import math

import numpy as np
from numpy.typing import ArrayLike

from combopt.compiled import kernel
from combopt.engine.objective import Point
from combopt.engine.problem import Problem
from combopt.engine.spaces.bits import Bits
from combopt.engine.spaces.integers import Integers
from combopt.engine.spaces.reals import Reals
from combopt.engine.spaces.space import MAX_LENGTH
from combopt.runtime.checks import whole

# In tenths, by how many of a triple's bits differ from the optimum.
_ZEBRA_LOSS = (0, 7, 4, 1)
_RIDGE_AT, _RIDGE_HEIGHT = (0, 50, 100, 300, 400, 700, 799), (0, 100, 0, 0, 25, 0, 50)
_HILBERT_BOUND = 16384


@kernel
def _zebra(x: Point) -> float:
    tenths = 0
    for triple in range(len(x) // 3):
        ones = x[3 * triple] + x[3 * triple + 1] + x[3 * triple + 2]
        tenths += _ZEBRA_LOSS[3 - ones if triple & 1 else ones]
    return tenths / 10


class Zebra3(Problem):
    """Clerc's deceptive function of `d` bits. Its minimum, 0, is at 000 111 000 111 …"""

    function = staticmethod(_zebra)
    target = 0.0

    def __init__(self, d: int = 15) -> None:
        if whole("d", d, 3, MAX_LENGTH) % 3:
            raise ValueError(f"d counts bits and must be a multiple of 3, not {d}")
        self.space = Bits(d)


@kernel
def _air_ship(x: Point) -> float:
    end = 1
    while _RIDGE_AT[end] < x[0]:
        end += 1
    along = (x[0] - _RIDGE_AT[end - 1]) / (_RIDGE_AT[end] - _RIDGE_AT[end - 1])
    return float(0 - _RIDGE_HEIGHT[end - 1] * (1 - along) - _RIDGE_HEIGHT[end] * along)


class AirShip(Problem):
    """Minus the height of a ridge with three peaks, over 0 to 799. Its minimum, −100, is at 50."""

    function = staticmethod(_air_ship)
    target = -100.0

    def __init__(self) -> None:
        self.space = Integers(0, _RIDGE_AT[-1])


@kernel
def _sum(x: Point) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


class Sum(Problem):
    """Σ xᵢ over a box of integers. Its minimum is at `low`."""

    function = staticmethod(_sum)

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.space = box = Integers(low, high)
        self.target = self(box.low)


@kernel
def _sum_sin(x: Point) -> float:
    total = 0.0
    for i in range(len(x)):
        total += abs(x[i] * math.sin(x[i]))
    return total


class SumSin(Problem):
    """Σ |xᵢ sin xᵢ| over a box of integers. If that holds the origin, the target is 0."""

    function = staticmethod(_sum_sin)

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.space = box = Integers(low, high)
        self.target = 0.0 if max(box.low) <= 0 <= min(box.high) else None


@kernel
def _squares(x: Point) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


class DeJong1(Problem):
    """Σ xᵢ² for `d` reals within ±5.12. Its minimum is 0, and its target 0.01."""

    function = staticmethod(_squares)
    target = 0.01

    def __init__(self, d: int = 3) -> None:
        self.space = Reals(-5.12, np.full(whole("d", d, most=MAX_LENGTH), 5.12))


@kernel
def _hilbert(x: Point) -> float:
    order, total = int(math.sqrt(len(x))), 0
    for row in range(order):
        for column in range(order):
            entry = -420 * (row == column)  # 420·H has only integers
            for k in range(order):
                entry += 420 // (row + k + 1) * x[k * order + column]
            total += abs(entry)
    return total / 420


class Hilbert(Problem):
    """Σ |HX − I| for the Hilbert matrix H and an integer X of `d` entries within ±16,384.

    Its minimum, 0, is at the inverse of H, read row by row. `d` is 1, 4, 9 or 16.
    """

    function = staticmethod(_hilbert)
    target = 0.0

    def __init__(self, d: int = 16) -> None:
        if whole("d", d) not in (1, 4, 9, 16):
            raise ValueError(f"d counts the matrix's entries and must be 1, 4, 9 or 16, not {d}")
        self.space = Integers(-_HILBERT_BOUND, [_HILBERT_BOUND] * int(d))
