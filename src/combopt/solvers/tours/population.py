"""Running the kernels on a population of tours, with the same outcome on any number of threads."""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from combopt.solvers.budget import SolverBudget
from combopt.solvers.tours.crossover import Generation, breed, new_breeder, new_generation
from combopt.solvers.tours.descent import improve, walk
from combopt.solvers.tours.edge_frequencies import count_exchanges, count_tour
from combopt.solvers.tours.lin_kernighan import new_lin_kernighan
from combopt.solvers.tours.reduction import Reduction

Answer = TypeVar("Answer")

_WALK_WINDOW = 50
_BRIEF_BREEDING = 12_000  # nodes in all the tours of a generation


class PopulationOperators:
    """Makes, kicks and crosses tours, and keeps the best of them: the `incumbent`."""

    def __init__(self, reduction: Reduction, budget: SolverBudget) -> None:
        self.reduction, self.graph, self.budget = reduction, reduction.graph, budget
        self.n = n = len(self.graph.near)
        self.incumbent, self.incumbent_length = np.zeros(n, np.uint32), np.inf
        self.route = np.zeros(0, np.int64)
        self.rng = np.random.default_rng(budget.seed)
        self._lin_kernighan = functools.cache(lambda thread: new_lin_kernighan(n))
        self._breeder = functools.cache(lambda thread: new_breeder(n))

    def _shared(
        self, work: Callable[[int, range], Answer], count: int, *, brief: bool = False
    ) -> list[Answer]:
        """Give each thread its number and an equal part of `range(count)`."""
        threads = min(1 if brief else self.budget.workers, count)
        return self.budget.map(
            lambda k: work(k, range(k * count // threads, (k + 1) * count // threads)),
            range(threads),
            brief=brief,
        )

    def _record(self, population: Generation, evaluations: int) -> None:
        best, length = population.lengths.argmin(), np.inf
        if population.lengths[best] < self.incumbent_length:
            self.incumbent[:], self.incumbent_length = (
                population.tours[best],
                population.lengths[best],
            )
            route = self.reduction.route_of_nodes(self.incumbent)
            length = self.reduction.problem.legs_along(route).sum()
            if length < self.budget.best:
                self.route = route
        self.budget.record(length, evaluations)

    def _seeds(self, count: int) -> list[int]:
        return [int(seed) for seed in self.rng.integers(2**62, size=count)]

    def initial_population(self, size: int, *, depth: int, stray: float) -> Generation:
        """A population of local optima. It is incomplete if the search must stop."""
        population, seeds, halt = new_generation(size, self.n), self._seeds(size), self.budget.halt
        window = self.n if self.reduction.is_matrix else _WALK_WINDOW

        def initialise(thread: int, members: range) -> None:
            search = self._lin_kernighan(thread)
            for member in members:
                if halt[0] and (member or len(self.route)):
                    return
                tour = population.tours[member]
                walk(self.graph, search, tour, seeds[member], window, stray)
                population.lengths[member], _ = improve(self.graph, search, tour, 0, depth, 0, halt)

        self._shared(initialise, min(size, self.budget.evaluations_left))
        self._record(population, np.isfinite(population.lengths).sum())
        return population

    def count_edges(self, population: Generation) -> None:
        for tour in population.tours:
            count_tour(population.frequencies, tour)

    def kick(self, population: Generation, kicks: int, *, depth: int) -> None:
        """Share so many kicks among the members."""
        size, halt = len(population.tours), self.budget.halt
        seeds, kicks = self._seeds(size), min(kicks, self.budget.evaluations_left)

        def kick(thread: int, members: range) -> int:
            total = 0
            for member in members:
                tour, share = population.tours[member], (kicks + size - 1 - member) // size
                population.lengths[member], made = improve(
                    self.graph, self._lin_kernighan(thread), tour, seeds[member], depth, share, halt
                )
                total += made
            return total

        self._record(population, sum(self._shared(kick, min(size, kicks))))

    def cross(self, population: Generation) -> tuple[int, int]:
        """Cross the members in random pairs. Count the cycles found, and the children kept."""
        size, halt = len(population.tours), self.budget.halt
        population.pairing[:], population.changed[:] = self.rng.permutation(size), 0
        population.rules["seed"] = self.rng.integers(2**62)

        def cross(thread: int, pairs: range) -> tuple[int, int]:
            return breed(
                self.graph, population, self._breeder(thread), pairs.start, pairs.stop, halt
            )

        pairs = min(size // 2, self.budget.evaluations_left)
        counts = self._shared(cross, pairs, brief=size * self.n < _BRIEF_BREEDING)
        count_exchanges(population.frequencies, population.exchanges, population.changed)
        self._record(population, pairs)
        return sum(offered for offered, _ in counts), sum(kept for _, kept in counts)
