"""Tours coded as integers, so that every method for boxes applies, and the tour of a grid."""

from typing import NamedTuple

import numpy as np

from combopt.compiled import implements, kernel, routine
from combopt.compiled.memory import copy_into
from combopt.engine.objective import Move, Point, evaluate, price
from combopt.engine.problem import Problem
from combopt.engine.spaces.integers import Integers, Lattice
from combopt.engine.spaces.space import apply_move
from combopt.problems.distances import minkowski
from combopt.problems.tour import Legs, Tour
from combopt.runtime.checks import number, whole


class Picks(NamedTuple):
    legs: Legs
    space: Lattice
    order: Point
    scratch: Point


class CodedTour(Problem):
    """A `Tour` in which `x[k]` picks the next city by its place among the unvisited.

    A closed tour begins with city 0, which needs no pick.
    """

    space: Integers

    def __init__(self, tour: Tour) -> None:
        self._tour, self.target, self.tolerance = tour, tour.target, tour.tolerance
        picks = max(tour.space.n - tour.closed, 1)
        self.space = Integers(0, np.arange(picks - 1, -1, -1))

    def route(self, x: Point) -> Point:
        """The cities as visited."""
        order = np.zeros(self._tour.space.n, np.int64)
        _decode_once(self.space.point(x), order)
        return self._tour.route(order)

    def incremental(self) -> Picks:
        order, scratch = (np.zeros(n, np.int64) for n in (self._tour.space.n, self.space.length))
        return Picks(self._tour.incremental(), self.space.compiled(), order, scratch)


class GridTour(CodedTour):
    """The closed tour through a unit grid, numbered row by row, under the L_`q` distance."""

    def __init__(self, rows: int = 3, columns: int = 3, *, q: float = 2) -> None:
        rows, columns = whole("rows", rows, 2, 100), whole("columns", columns, 2, 100)
        q, n = number("q", q, 1), rows * columns
        points = np.column_stack(divmod(np.arange(n, dtype=float), columns))
        super().__init__(Tour(minkowski(points, q)))
        self.tolerance = 1e-9
        self.target = n - 1 + 2 ** (1 / q) if n % 2 else float(n)


@routine
def _decode(x: Point, order: Point) -> None:
    """The unvisited cities wait, in ascending order, behind those that have been picked."""
    for place in range(len(order)):
        order[place] = place
    for k in range(len(x)):
        place = len(order) - len(x) + k
        picked = order[place + x[k]]
        copy_into(order[place + 1 :], order[place : place + x[k]])
        order[place] = picked


@kernel
def _decode_once(x: Point, order: Point) -> None:
    _decode(x, order)


@implements(evaluate, Picks)
def _evaluate(picks: Picks, x: Point) -> float:
    _decode(x, picks.order)
    return evaluate(picks.legs, picks.order)


@implements(price, Picks)
def _price(picks: Picks, x: Point, move: Move) -> float:
    copy_into(picks.scratch, x)
    apply_move(picks.space, picks.scratch, move)
    return evaluate(picks, picks.scratch)
