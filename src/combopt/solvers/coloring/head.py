"""The search with k colours: Moalic and Gondran's HEAD, a memetic algorithm with two members.

Each generation crosses the pair both ways and improves the children by tabu search, on a thread
each. Every ten generations the best of the ten before those comes back, to keep the pair apart.

Crossover pays where good colourings share whole classes, as in dense graphs. Sparse ones yield
sooner to one long tabu search, so two such walks get a share of the turns. In a large graph there
is nearly always a level move, so that a walk that sees them all never climbs. The second walk
therefore looks at only a few vertices for each step: as few as it can without losing ground.
"""

import math

import numpy as np

from combopt.array_types import Int32s
from combopt.compiled.random import new_stream
from combopt.solvers.budget import SolverBudget
from combopt.solvers.coloring.cores import Adjacency, fill_in
from combopt.solvers.coloring.crossover import cross, keep_largest, likeness
from combopt.solvers.coloring.tabu import WIDEST_WINDOW, new_tabucol, walk

_CYCLE = 10
_STEPS_PER_VERTEX, _MOST_STEPS = 16, 2**28
_TOO_ALIKE, _LONGER = 0.98, 1.5
# The long walks get one turn in so many: the first figure while they lead, else the second.
_LEADING, _TRAILING = 2, 8
# Beyond this size a crossover undoes more than a generation can mend.
_MOST_BRED = 5000
_UNCACHED = 8  # and a look-up costs so many times more
_NARROW_WINDOWS, _LOST_GROUND = (2, 3, 4, 6, 10, 16), 1.25
_BRIEF_WORK = 400_000


class Head:
    """Improves on `start` until `enough` conflicts are left. `best` has `conflicts` of them."""

    def __init__(
        self, core: Adjacency, k: int, start: Int32s, enough: int, rng: np.random.Generator
    ) -> None:
        self._core, self._k, self._enough, self._rng = core, k, enough, rng
        self._stream, seeds = new_stream(int(rng.integers(2**53))), rng.integers(2**53, size=2)
        self._tabucols = [new_tabucol(core, k, int(seed)) for seed in seeds]
        self._breeds = core.size <= _MOST_BRED
        self._steps = max(_STEPS_PER_VERTEX * min(core.size, _MOST_BRED), 2 * core.size)
        self._wide, self._narrowness = WIDEST_WINDOW if self._breeds else _NARROW_WINDOWS[-1], 2
        self._walks = [keep_largest(start, k, vary=vary) for vary in (False, True)]
        for colors in self._walks:
            fill_in(core, colors, np.zeros(k, np.int32), self._stream)
        self._pair = self._walks
        self._elite = self._former_elite = self.best = self._walks[0]
        self._elite_conflicts = self._pair_conflicts = self.conflicts = math.inf
        self._generation = self._turns_to_walk = self.work = 0

    def advance(self, budget: SolverBudget) -> None:
        if self._turns_to_walk == 0 or not self._breeds:
            self._walk_on(budget)
        else:
            self._breed(budget)
        self._turns_to_walk -= 1

    def _walk_on(self, budget: SolverBudget) -> None:
        windows = self._wide, _NARROW_WINDOWS[self._narrowness]
        wide, narrow = self._improve(self._walks, windows, budget)
        self._walks = [tabucol.colors.copy() for tabucol in self._tabucols]
        if narrow < wide:
            self._walks[0] = self._tabucols[1].best.copy()
        # A few conflicts more or less are chance.
        is_losing = self._tabucols[1].tally["conflicts"] > _LOST_GROUND * self.conflicts + 20
        self._narrowness += 1 if is_losing else -1
        self._narrowness = min(max(self._narrowness, 0), len(_NARROW_WINDOWS) - 1)
        self._turns_to_walk = _LEADING if min(wide, narrow) < self._pair_conflicts else _TRAILING

    def _breed(self, budget: SolverBudget) -> None:
        conflicts = self._improve(self._children(), (self._wide, self._wide), budget)
        self._pair = [tabucol.best.copy() for tabucol in self._tabucols]
        self._pair_conflicts = min(conflicts)
        self._generation += 1
        if self._pair_conflicts < self._elite_conflicts:
            self._elite = self._pair[conflicts.index(self._pair_conflicts)]
            self._elite_conflicts = self._pair_conflicts

    def _random(self) -> Int32s:
        return self._rng.integers(self._k, size=self._core.size, dtype=np.int32)

    def _children(self) -> list[Int32s]:
        one, other = self._pair
        if self._generation and likeness(one, other, self._k) > _TOO_ALIKE:
            # The pair met too soon, so the next is given longer to move apart.
            self._generation, self._steps = 0, min(int(self._steps * _LONGER), _MOST_STEPS)
        if self._generation == 0:
            self._former_elite, self._elite_conflicts = self._random(), math.inf
            return [self._random(), self._random()]
        if self._generation % _CYCLE == 0:
            one, self._former_elite = self._former_elite, self._elite
            self._elite_conflicts = math.inf
        return [cross(one, other, self._k, self._stream), cross(other, one, self._k, self._stream)]

    def _improve(
        self, starts: list[Int32s], windows: tuple[int, int], budget: SolverBudget
    ) -> list[float]:
        """Run a tabu search from each start, and return the fewest conflicts of each."""
        steps = min(2 * self._steps, budget.evaluations_left)

        def search(at: int) -> None:
            walk(self._tabucols[at], windows[at], (steps + at) // 2, self._enough, budget.halt)

        for tabucol, colors in zip(self._tabucols, starts, strict=True):
            tabucol.colors[:] = colors
        step_work = 100 + len(self._core.neighbours) / self._core.size
        budget.map(search, (0, 1), brief=steps * step_work < _BRIEF_WORK)
        for tabucol in self._tabucols:
            budget.record(math.inf, tabucol.tally["steps"])
            self.work += int(tabucol.tally["work"]) * (1 if self._breeds else _UNCACHED)
            if tabucol.tally["fewest"] < self.conflicts:
                self.best, self.conflicts = tabucol.best.copy(), int(tabucol.tally["fewest"])
        return [int(tabucol.tally["fewest"]) for tabucol in self._tabucols]
