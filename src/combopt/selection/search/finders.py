"""Where `auto` and `exact` get the models that their proofs start from."""

import math
from collections.abc import Callable

import numpy as np

from combopt.methods.tabu import Tabu
from combopt.runtime.budget import Budget
from combopt.selection.problem import Problem
from combopt.selection.scores.ranking import Ranking
from combopt.selection.search.heuristic import Search
from combopt.selection.search.stepwise import Walk, has_full_model, run_stepwise


class TabuFinder:
    """Tabu search from a first guess. Budgets are in steps, each of which prices every flip."""

    def __init__(self, problem: Problem, ranking: Ranking, budget: Budget, seed: int) -> None:
        start = problem.regression.first_guess() if problem.start is None else problem.start
        self._search = Search(problem, ranking, Tabu(), budget, seed, start=start)
        self._budget, self._groups = budget, problem.n_groups
        self._steps_a_second = 1e9 / problem.regression.step_cost(
            problem.rules
        )  # by count, not by the clock

    @property
    def evaluations(self) -> int:
        return self._search.evaluations

    def _take(self, steps: float) -> None:
        self._search.run(self._groups * steps)

    def _persist(self, steps: float, most: float, earned: Callable[[float], float]) -> None:
        """Take `steps`, or as many as the step of the last improvement has `earned`, to `most`."""
        while not self._budget.stop_reason and self.evaluations < min(steps, most) * self._groups:
            self._take(min(steps, most))
            steps = max(steps, earned(self._search.improved_at / self._groups))

    def search_briefly(self) -> None:
        """Where steps are dear, it ends soon after the first descent."""
        steps = max(0.02 * self._steps_a_second, 3)
        self._persist(steps, min(self._groups, 50), lambda found_at: found_at + 3)

    def search_longer(self) -> None:
        self._take(min(10 * self._groups, 0.05 * self._steps_a_second))

    def search_fully(self, seconds: float = math.inf) -> None:
        """Search for up to a second, and longer if the best has not stood for half of the time."""
        steps = min(400 * self._groups, self._steps_a_second)
        self._persist(steps, min(seconds, 3) * self._steps_a_second, lambda found_at: 2 * found_at)


class PathFinder:
    """Good models of every size: the forward and backward paths, and then their neighbours."""

    def __init__(self, problem: Problem, ranking: Ranking, budget: Budget) -> None:
        self._problem, self._ranking, self._budget = problem, ranking, budget
        self.evaluations = 0
        self._surveyed: set[bytes] = set()

    def _follow(self, method: str) -> None:
        self.evaluations += run_stepwise(
            self._problem, self._ranking, self._budget, method
        ).evaluations

    def search_briefly(self) -> None:
        self._follow("forward")

    def search_longer(self) -> None:
        if has_full_model(self._problem):
            self._follow("backward")
        self.search_fully()

    def search_fully(self, seconds: float = math.inf) -> None:
        walk, surveyed = Walk(self._problem, self._ranking, self._budget), self._surveyed
        while not self._budget.stop_reason:
            ranked = self._ranking.models[np.isfinite(self._ranking.scores)]
            fresh = [model for model in ranked if model.tobytes() not in surveyed]
            if not fresh:
                break
            for model in fresh:
                if not self._budget.stop_reason:
                    surveyed.add(model.tobytes())
                    walk.model = model
                    walk.survey(True, True)
        self.evaluations += walk.evaluations
