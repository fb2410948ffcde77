"""From a tour problem to the graph that is searched, and from its tours back to cities."""

from collections.abc import Callable

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.engine.objective import Point
from combopt.problems.distances import MATRIX, Metric, embedding
from combopt.problems.tour import NOWHERE, Tour
from combopt.solvers.budget import SolverBudget
from combopt.solvers.tours.graph import Graph, Nodes, new_graph
from combopt.solvers.tours.neighbours import (
    NEAREST,
    OUTLYING,
    build_tree,
    search_matrix,
    search_tree,
)

_WIDTH = NEAREST + OUTLYING
_MOST_LEAVES = 200  # in many dimensions, an exact search would look at every point
_ROWS_AT_ONCE = 2000


class Reduction:
    """`items` are the places, in the problem's `cities`, of those at distinct points."""

    graph: Graph

    def __init__(self, problem: Tour, *, merge_twins: bool) -> None:
        self.problem, self.is_matrix = problem, problem.metric.kind == MATRIX
        self.items = self._twin = np.arange(len(problem.cities))
        if merge_twins and not self.is_matrix:
            self.items, self._twin = _distinct(problem.metric.table[problem.cities])
        self._item_of_node = self.items

    def stop_matrix(self) -> Floats:
        """The distances between the items, after a first row and column for an open path's ends."""
        problem = self.problem
        exits = entries = problem.cities[self.items]
        if not problem.closed:
            exits, entries = np.append(problem.start, exits), np.append(problem.end, entries)
        if self.is_matrix:
            return _submatrix(problem.metric.table, exits, entries)
        n = len(exits)
        return problem.legs(np.repeat(exits, n), np.tile(entries, n)).reshape(n, n)

    def connect(self, budget: SolverBudget) -> None:
        """Build the graph. An open path's ends are its first nodes, and a blank is near to all."""
        problem = self.problem
        if not problem.symmetric:
            self.graph = _directed_graph(self.stop_matrix(), problem, budget)
            stops = np.append(np.full(int(not problem.closed), -1), self.items)
            self._item_of_node = np.column_stack([stops, np.full(len(stops), -1)]).ravel()
            return
        ends = [] if problem.closed else list(dict.fromkeys([problem.end, problem.start]))
        blank = ends.index(NOWHERE) if NOWHERE in ends else -1
        cities = np.concatenate([ends, problem.cities[self.items]]).astype(np.int64)
        real = np.flatnonzero(cities != NOWHERE)  # the node of each row that is searched
        near = np.full((len(cities), _WIDTH + (blank >= 0)), blank)
        if self.is_matrix:
            order, table = np.arange(len(cities)), problem.metric.table
            table = _submatrix(table, cities, cities) if ends else table
            among = table if blank < 0 else _submatrix(table, real, real)
            found = _search_matrix(among, OUTLYING, budget)
        else:
            # Numbering the nodes as the tree does keeps those that are close together in memory.
            leaf_order, found = _search_points(embedding(problem.metric)[cities[real]], budget)
            leaves = real[leaf_order]
            order = np.append(np.arange(len(ends)), leaves[leaves >= len(ends)])
            table, real = problem.metric.table[cities[order]], np.argsort(order)[leaves]
        near[real, :_WIDTH] = np.where(found < 0, -1, real[found])
        self._item_of_node = np.append(np.full(len(ends), -1), self.items)[order]
        tied = 2 if len(ends) == 2 else 0
        self.graph = new_graph(problem.metric._replace(table=table), False, tied, blank, near)

    def route_of_items(self, items: Indices) -> Point:
        """The cities, given the order of the items. Cities at one point follow each other."""
        if len(self.items) < len(self._twin):
            place = np.zeros(len(self._twin), np.int64)
            place[items] = np.arange(len(items))
            items = np.argsort(place[self._twin], kind="stable")
        return self.problem.route(items)

    def route_of_nodes(self, order: Nodes) -> Point:
        order = np.roll(order, -int(order.argmin()))
        if self.graph.tied and order[1] != 1:
            order = order[::-1]
        items = self._item_of_node[order]
        return self.route_of_items(items[items >= 0])


def _distinct(points: Floats) -> tuple[Indices, Indices]:
    """The first item at each point, and for every item the first at its point.

    Many cities at one point would fill each other's lists of candidates.
    """
    items, order = np.arange(len(points)), np.lexsort(points.T)
    is_first = np.append(True, (np.diff(points[order], axis=0) != 0).any(axis=1))
    twin = np.empty_like(items)
    twin[order] = order[is_first][np.cumsum(is_first) - 1]
    return items[twin == items], twin


def _submatrix(table: Floats, rows: Indices, columns: Indices) -> Floats:
    part = table[np.ix_(rows, columns)]
    part[rows == NOWHERE], part[:, columns == NOWHERE] = 0, 0
    return part


def _directed_graph(table: Floats, problem: Tour, budget: SolverBudget) -> Graph:
    """Taking a constant from a row or column changes every tour alike, and shows what is near."""
    has_free_start = not problem.closed and problem.start == NOWHERE
    has_free_end = not problem.closed and problem.end == NOWHERE
    np.fill_diagonal(table, np.inf)
    table -= table[:, int(has_free_end) :].min(axis=1, keepdims=True)
    table -= table[int(has_free_start) :].min(axis=0)
    onwards, backwards = _search_matrix(table, 0, budget), _search_matrix(table.T.copy(), 0, budget)
    near = np.stack([2 * backwards + 1, 2 * onwards], axis=1).reshape(2 * len(table), -1)
    return new_graph(Metric(table, MATRIX), True, len(near), -1, near)


def _by_rows(search: Callable[[int, int], None], n: int, rows: int, budget: SolverBudget) -> None:
    budget.map(
        lambda first: search(first, min(first + rows, n)), range(0, n, rows), brief=n <= rows
    )


def _search_matrix(table: Floats, outlying: int, budget: SolverBudget) -> Indices:
    n = len(table)
    near = np.full((n, _WIDTH), -1)

    def search(first: int, last: int) -> None:
        search_matrix(table, first, last, near, np.empty(n), outlying)

    _by_rows(search, n, 250, budget)
    return near


def _search_points(points: Floats, budget: SolverBudget) -> tuple[Indices, Indices]:
    tree, order = build_tree(points)
    near = np.full((len(points), _WIDTH), -1)

    def search(first: int, last: int) -> None:
        search_tree(tree, first, last, near, np.empty(_WIDTH), np.empty(64, np.int64), _MOST_LEAVES)

    _by_rows(search, len(points), _ROWS_AT_ONCE, budget)
    return order, near
