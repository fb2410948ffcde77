"""The plan of the search: one good tour at once, then ever larger populations, or else kicks.

A population's cost is in proportion to its size, and its distance from the optimum falls at least
as fast. Each starts afresh, and its best tour is then crossed with the incumbent.
"""

import math

import numpy as np

from combopt.solvers.tours.crossover import Generation, new_generation
from combopt.solvers.tours.graph import Graph
from combopt.solvers.tours.population import PopulationOperators

_DEEP, _SHALLOW, _STRAY = 12, 5, 0.45
_FIRST_SIZE, _SMALLEST_SIZE, _LARGEST_SIZE = 16, 8, 512
_MOST_NODES = 30_000_000  # in all the tours of a population
_DEFAULT_NODES, _DEFAULT_KICKS = 600_000, 100_000

_CYCLES_PER_CHILD = 25
_LAST_STAGE = 0.003  # the share of the first price from which cycles may have partners
_IDLE_GENERATIONS = 4
_LONG_CYCLE, _VERY_LONG_CYCLE, _PARTNERS = 400, 2000, 3


class TourSearch:
    def __init__(self, operators: PopulationOperators) -> None:
        self._operators, self._budget, self._n = operators, operators.budget, operators.n
        self._spacing = _spacing(operators.graph)
        self._pair = new_generation(2, self._n)
        self._largest = max(min(_LARGEST_SIZE, _MOST_NODES // self._n) // 2 * 2, _SMALLEST_SIZE)

    def run(self) -> None:
        budget, began = self._budget, self._budget.elapsed
        self._merge(self._operators.initial_population(2, depth=_DEEP, stray=0.0))
        # Only a search that nothing but time can end may let the clock shape its course.
        if (
            self._budget.limit < math.inf
            and budget.max_evals is None
            and budget.target == -math.inf
        ):
            self._fill_the_time(seconds_per_member=1.5 * (self._budget.elapsed - began))
        else:
            self._double()

    def _double(self) -> None:
        """Without a limit, stop at a fixed amount of work, or when two populations agree."""
        budget, size, previous = self._budget, _FIRST_SIZE, math.inf
        if not budget.open_ended and size * self._n > _DEFAULT_NODES:
            self._kick_incumbent(min(self._n // 2, _DEFAULT_KICKS))
            return
        while not budget.poll():
            reached = self._round(min(size, self._largest))
            agree = all(
                math.isclose(length, self._operators.incumbent_length, rel_tol=1e-12)
                for length in (previous, reached)
            )
            is_settled = agree and size > 2 * _FIRST_SIZE and budget.target == -math.inf
            is_last = size >= self._largest or 2 * size * self._n > _DEFAULT_NODES
            if not budget.open_ended and (is_settled or is_last):
                return
            size, previous = min(2 * size, self._largest), reached

    def _fill_the_time(self, seconds_per_member: float) -> None:
        """Small populations show the cost of a member, and then one takes the time that is left."""
        budget, size = self._budget, _FIRST_SIZE
        while not self._budget.poll():
            began, affordable = budget.elapsed, int(0.8 * budget.remaining / seconds_per_member)
            if affordable < _SMALLEST_SIZE:
                self._kick_incumbent(self._n // 8)
                continue
            size = min(size if affordable > 8 * size else affordable // 2 * 2, self._largest)
            self._round(size, deadline=began + 0.9 * budget.remaining)
            seconds_per_member, size = (budget.elapsed - began) / size, 4 * size

    def _round(self, size: int, deadline: float = math.inf) -> float:
        """Evolve a new population, and return the length that it reached by itself."""
        operators = self._operators
        rival, rival_length = operators.incumbent.copy(), operators.incumbent_length
        population = operators.initial_population(size, depth=_SHALLOW, stray=_STRAY)
        if not self._budget.poll():
            operators.count_edges(population)
            self._evolve(population, deadline)
        best = population.lengths.argmin()
        self._pair.tours[:] = population.tours[best], rival
        self._pair.lengths[:] = population.lengths[best], rival_length
        self._merge(self._pair)
        return float(population.lengths[best])

    def _evolve(self, population: Generation, deadline: float) -> None:
        """Lower the price of entropy just fast enough to keep children coming."""
        rules, began, share = population.rules, self._budget.elapsed, 1.0
        rules["longest_cycle"] = _LONG_CYCLE
        while share > _LAST_STAGE and not self._budget.poll():
            rules["price"] = share * self._spacing * len(population.tours)
            offered, kept = self._operators.cross(population)
            share *= min(max(kept * _CYCLES_PER_CHILD / max(offered, 1), 0.1), 1.0) ** 0.3
            spent = (self._budget.elapsed - began) / max(deadline - began, 1e-9)
            share = min(share, _LAST_STAGE ** min(spent, 1.0))
        self._finish(population, _IDLE_GENERATIONS)

    def _finish(self, population: Generation, patience: int) -> None:
        rules, idle = population.rules, 0
        rules["longest_cycle"], rules["partners"] = _VERY_LONG_CYCLE, _PARTNERS
        while idle < patience and not self._budget.poll():
            offered, kept = self._operators.cross(population)
            idle = 0 if kept else idle + 1 if offered else patience
            rules["price"] *= 0.8 if kept else 0.01

    def _merge(self, pair: Generation) -> None:
        """Let two tours take from each other whatever shortens them."""
        pair.rules["price"] = 0.0
        self._finish(pair, 1)

    def _kick_incumbent(self, kicks: int) -> None:
        """Two copies are kicked side by side, in batches so small that their gains seldom clash."""
        operators, pair, batch = self._operators, self._pair, self._n // 16 + 64
        while kicks > 0 and not self._budget.poll():
            pair.tours[:], pair.lengths[:] = operators.incumbent, operators.incumbent_length
            operators.kick(pair, min(batch, kicks), depth=_DEEP)
            self._merge(pair)
            kicks -= batch


def _spacing(graph: Graph) -> float:
    """How much longer than a node's shortest edges its next ones typically are."""
    lengths = graph.near_length
    spreads = np.diff(lengths[np.isfinite(lengths[:, 5])][:, [1, 5]])
    return float(np.median(spreads[spreads > 0])) if (spreads > 0).any() else 1.0
