"""A tour of a grid, coded as integers so that every method for boxes applies."""

from typing import NamedTuple

import numpy as np

from combopt.compiled import implements
from combopt.compiled.memory import copy_into
from combopt.engine.checks import number, whole
from combopt.engine.objective import Move, Point, evaluate, price
from combopt.engine.problem import Problem
from combopt.engine.spaces.integers import Integers, Lattice
from combopt.engine.spaces.space import apply_move


class Grid(NamedTuple):
    columns: int
    legs: Point  # the length of a leg, by the rows and columns that it crosses
    space: Lattice
    unvisited: Point
    scratch: Point


class GridTour(Problem):
    """The closed tour from city 0 through a unit grid, under the L_`q` distance.

    Cities are numbered row by row. `x[k]` picks the next one by its place among the unvisited.
    """

    space: Integers
    tolerance = 1e-9

    def __init__(self, rows: int = 3, columns: int = 3, *, q: float = 2) -> None:
        rows, columns = whole("rows", rows, 2, 100), whole("columns", columns, 2, 100)
        q, n = number("q", q, 1), rows * columns
        self._columns = columns
        self._legs = np.linalg.norm(np.indices((rows, columns)), q, axis=0)
        self.space = Integers(0, np.arange(n - 2, -1, -1))
        self.target = (n - 1 + 2 ** (1 / q) if n % 2 else n) + self.tolerance

    def incremental(self) -> Grid:
        unvisited, scratch = np.zeros((2, self.space.length), np.int64)
        return Grid(self._columns, self._legs, self.space.compiled(), unvisited, scratch)


@implements(evaluate, Grid)
def _evaluate(grid: Grid, x: Point) -> float:
    unvisited = grid.unvisited
    for k in range(len(x)):
        unvisited[k] = k + 1
    row = column = 0
    total = 0.0
    for k in range(len(x)):
        next_row, next_column = divmod(unvisited[x[k]], grid.columns)
        copy_into(unvisited[x[k] :], unvisited[x[k] + 1 : len(x) - k])
        total += grid.legs[abs(next_row - row), abs(next_column - column)]
        row, column = next_row, next_column
    return float(total + grid.legs[row, column])


@implements(price, Grid)
def _price(grid: Grid, x: Point, move: Move) -> float:
    copy_into(grid.scratch, x)
    apply_move(grid.space, grid.scratch, move)
    return evaluate(grid, grid.scratch)
