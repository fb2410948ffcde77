"""Closing the gap between the best colouring and the bound below it."""

import numpy as np

from combopt.array_types import Int32s
from combopt.compiled.random import new_stream
from combopt.problems.coloring import Coloring
from combopt.solvers.budget import SolverBudget
from combopt.solvers.coloring.backtracking import MOST_VERTICES, Backtracking
from combopt.solvers.coloring.clique import CliqueSearch
from combopt.solvers.coloring.cores import Cores, fill_in
from combopt.solvers.coloring.crossover import keep_largest
from combopt.solvers.coloring.dsatur import dsatur
from combopt.solvers.coloring.head import Head

# Work is counted in look-ups of a table, of about a nanosecond. Without a limit, the search ends
# after this much work without progress, for each vertex of the core and at most.
_PATIENCE_PER_VERTEX, _MOST_PATIENCE = 10_000_000, 3_000_000_000
_MOST_WORK = 12_000_000_000  # for one number of colours
# Progress is a fall in conflicts by the first share, or the second if only zero is of any use.
_PROGRESS, _PROGRESS_TO_ZERO = 0.01, 0.2
# The share of the work that goes to each of the clique and, on a small core, to backtracking.
_PROOF_SHARE, _SMALL_CORE = 0.04, 100
_FIRST_PROOF_WORK, _PROOF_SLICE = 100_000, 20_000_000


class ColoringSearch:
    """Seeks the fewest colours, or with `limit` the fewest conflicts with so many.

    Attributes:
        colors: The best colouring, in the order of `cores`.
        needed: No proper colouring has fewer colours.
    """

    def __init__(self, cores: Cores, limit: int | None, budget: SolverBudget) -> None:
        self._cores, self._limit, self._budget = cores, limit, budget
        self._rng, self._stream = np.random.default_rng(budget.seed), new_stream(budget.seed)
        self._cliques = CliqueSearch(cores)
        self._proper = self.colors = dsatur(cores.whole)
        self.needed = min(self._count(), 3)  # DSATUR is exact for two colours
        self._exhausted = False
        if limit is not None and self._count() > limit:
            self.colors = self._reduced(limit)
        self._adopt(self.colors, 1)
        self._seek_clique(_FIRST_PROOF_WORK + 10 * len(cores.edges))

    def _count(self) -> int:
        return int(self._proper.max()) + 1

    def _reduced(self, k: int) -> Int32s:
        """The proper colouring, with the vertices of its smallest classes forced into k colours."""
        colors = keep_largest(self._proper, k)
        fill_in(self._cores.whole, colors, np.zeros(k, np.int32), self._stream)
        return colors

    @property
    def clique(self) -> Int32s:
        return self._cliques.clique

    @property
    def bound(self) -> int:
        """No colouring has a lower value."""
        if self._limit is None:
            return self.needed
        if self._limit == 1 or self._exhausted:
            return int(self._budget.best)
        # A clique has the fewest conflicts when its colour classes are as equal as can be.
        size, larger = divmod(len(self.clique), self._limit)
        within = self._limit * size * (size - 1) // 2 + larger * size
        return max(within, int(self.needed > self._limit))

    def _is_over(self) -> bool:
        return self._budget.best <= self.bound or self._budget.poll() is not None

    def _adopt(self, colors: Int32s, evaluations: int = 0) -> None:
        """Take a colouring of a core that is better than the best, or else the first."""
        if len(colors) < self._cores.whole.size:
            colors = self._cores.extend(colors, self._k, self._stream)
        conflicts = self._cores.conflicts(colors)
        self.colors = (np.cumsum(np.bincount(colors) > 0, dtype=np.int32) - 1)[colors]
        if not conflicts:
            self._proper = self.colors
        self._budget.record(self._count() if self._limit is None else conflicts, evaluations)

    @property
    def _k(self) -> int:
        return self._limit or self._count() - 1

    def _seek_clique(self, work: int) -> None:
        while work > 0 and not self._cliques.finished and not self._is_over():
            self._cliques.advance(min(work, _PROOF_SLICE))
            self.needed = max(self.needed, len(self.clique))
            work -= _PROOF_SLICE

    def run(self) -> None:
        while not self._is_over() and self._try(self._k):
            pass

    def _try(self, k: int) -> bool:
        """Search with k colours, and return whether a proper colouring was found."""
        budget, core = self._budget, self._cores.core(k)
        if core.size == 0:
            self._adopt(np.zeros(0, np.int32))
            return True
        enough = 0 if self._limit is None else int(max(self.bound, min(budget.target, 2**62)))
        head = Head(core, k, self._proper[: core.size], enough, self._rng)
        tree = Backtracking(core, k, self.clique) if core.size <= MOST_VERTICES else None
        patience = min(_PATIENCE_PER_VERTEX * core.size, _MOST_PATIENCE)
        improved_at, fewest = 0, head.conflicts
        while not self._is_over() and (
            budget.open_ended or head.work < min(improved_at + patience, _MOST_WORK)
        ):
            before = head.work
            head.advance(budget)
            if head.conflicts <= fewest * (1 - (_PROGRESS if self._limit else _PROGRESS_TO_ZERO)):
                improved_at, fewest = head.work, head.conflicts
            if head.conflicts == 0 or (self._limit and head.conflicts < budget.best):
                self._adopt(head.best)
            if head.conflicts == 0:
                return True

            work = head.work - before
            self._seek_clique(int(_PROOF_SHARE * work))
            if tree is not None and self.needed <= k:
                share = 1 if core.size <= _SMALL_CORE else _PROOF_SHARE
                tree.advance(min(int(share * work), _PROOF_SLICE))
                self.needed = k + 1 if tree.refuted else self.needed
                if tree.solved:
                    self._adopt(tree.colors)
                    return True
        return False

    def run_general(self) -> None:
        """Hand the whole graph to a general method, for one number of colours after another."""
        budget = self._budget
        while not self._is_over():
            problem = Coloring(self._cores.edges, self._k)
            start = self.colors if self._limit else self._reduced(self._k)
            goal = max(self.bound, budget.target) if self._limit else 0
            result = budget.run_general(problem, record=bool(self._limit), x0=start, target=goal)
            if result.x is not None and result.value <= (budget.best if self._limit else 0):
                self._adopt(result.x.astype(np.int32))
            if result.proven and result.value > 0:
                self.needed, self._exhausted = self._k + 1, True
            if self._limit or result.value > 0:
                return
