"""The travelling salesman's closed tour, as a problem over permutations."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from combopt.compiled import implements, inline, routine
from combopt.compiled.memory import copy_into
from combopt.engine.checks import number
from combopt.engine.objective import Move, Point, evaluate, jump, price, take
from combopt.engine.problem import Problem
from combopt.engine.spaces.permutations import INSERT, REVERSE, CompiledPermutations, Permutations
from combopt.engine.spaces.space import apply_move
from combopt.problems.tables import finite_matrix


class Legs(NamedTuple):
    table: NDArray[np.float64]  # distances, or the coordinates of the cities
    is_matrix: bool
    symmetric: bool
    space: CompiledPermutations
    scratch: Point
    length: NDArray[np.float64]  # of the current tour


class Tour(Problem):
    """The length of the closed tour that visits cities in the order `x`.

    Give `points`, with a row of coordinates for each city, or `distances`, a square matrix that
    need not be symmetric. Nothing is rounded.
    """

    space: Permutations

    def __init__(
        self,
        points: ArrayLike | None = None,
        *,
        distances: ArrayLike | None = None,
        target: float | None = None,
    ) -> None:
        if (points is None) == (distances is None):
            raise ValueError("give either points or distances")
        self._is_matrix = points is None
        table = finite_matrix(*(("distances", distances) if points is None else ("points", points)))
        if self._is_matrix and table.shape[0] != table.shape[1]:
            raise ValueError(f"distances must be square, not {table.shape[0]} by {table.shape[1]}")
        self._table = table
        self._symmetric = not self._is_matrix or np.array_equal(table, table.T)
        moves = ("reverse", "insert") if self._symmetric else ("reverse", "insert", "swap")
        self.space = Permutations(len(table), moves=moves)
        self.tolerance = 1e-11 * len(table) * float(np.median(np.abs(table - table[0])))
        self.target = None if target is None else number("target", target) + self.tolerance

    def incremental(self) -> Legs:
        scratch = np.zeros(self.space.n, np.int64)
        compiled = self.space.compiled()
        return Legs(self._table, self._is_matrix, self._symmetric, compiled, scratch, np.zeros(1))


@inline
def _leg(legs: Legs, one: int, other: int) -> float:
    if legs.is_matrix:
        return float(legs.table[one, other])
    total = 0.0
    for axis in range(legs.table.shape[1]):
        total += (legs.table[one, axis] - legs.table[other, axis]) ** 2
    return math.sqrt(total)


@implements(evaluate, Legs)
def _evaluate(legs: Legs, x: Point) -> float:
    total = 0.0
    for i in range(len(x) if len(x) > 1 else 0):
        total += _leg(legs, x[i - 1], x[i])
    return total


@routine
def _exchange(legs: Legs, a: int, b: int, c: int, d: int) -> float:
    """The change of length when legs a→b and c→d give way to a→c and b→d."""
    return _leg(legs, a, c) + _leg(legs, b, d) - _leg(legs, a, b) - _leg(legs, c, d)


@routine
def _detour(legs: Legs, a: int, city: int, b: int) -> float:
    return _leg(legs, a, city) + _leg(legs, city, b) - _leg(legs, a, b)


@implements(price, Legs)
def _price(legs: Legs, x: Point, move: Move) -> float:
    n, kind, i, j = len(x), move[0], move[1], move[2]
    length, after = legs.length[0], 0.0
    # An index of k + 1 − n wraps round to the city after k.
    if len(move) == 3 and abs(i - j) < n - 1:
        if kind == REVERSE and legs.symmetric:
            after = length + _exchange(legs, x[i - 1], x[i], x[j], x[j + 1 - n])
        elif kind == INSERT:
            before = j if i < j else j - 1
            after = length + _detour(legs, x[before], x[i], x[before + 1 - n])
            after -= _detour(legs, x[i - 1], x[i], x[i + 1 - n])
    if abs(after) > 1e-3 * abs(length):  # else a prohibitive leg would leave its rounding error
        return after
    copy_into(legs.scratch, x)
    apply_move(legs.space, legs.scratch, move)
    return evaluate(legs, legs.scratch)


@implements(take, Legs)
def _take(legs: Legs, x: Point, move: Move) -> None:
    legs.length[0] = price(legs, x, move)


@implements(jump, Legs)
def _jump(legs: Legs, x: Point) -> None:
    legs.length[0] = evaluate(legs, x)
