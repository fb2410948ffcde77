"""Where `auto` and `exact` get the models that their proofs start from."""

import numpy as np

from combopt.methods.tabu import Tabu
from combopt.selection.clock import Clock
from combopt.selection.ranking import Ranking
from combopt.selection.search import Search
from combopt.selection.stepwise import Walk, has_full_model, run_stepwise
from combopt.selection.task import Task


class TabuFinder:
    """Tabu search from the empty model. Budgets are in steps, each of which prices every flip."""

    def __init__(self, task: Task, ranking: Ranking, clock: Clock, seed: int) -> None:
        self._search, self._units = Search(task, ranking, Tabu(), clock, seed), task.n_units
        self._clock = clock
        self._steps_a_second = 1e9 / task.regression.step_cost(task.rules)  # by count, not clock

    @property
    def evaluations(self) -> int:
        return self._search.evaluations

    def _take(self, steps: float) -> None:
        self._search.run(self._units * steps)

    def glance(self) -> None:
        self._take(min(self._units, 50))

    def look(self) -> None:
        self._take(min(10 * self._units, 0.05 * self._steps_a_second))

    def hunt(self) -> None:
        """Go on until the best has stood for as long as it took to find, and some more."""
        steps = min(100 * self._units, self._steps_a_second)
        while not self._clock.stop_reason and self.evaluations < steps * self._units:
            self._take(steps)
            steps = max(steps, 2 * self._search.improved_at / self._units)


class PathFinder:
    """Good models of every size: the forward and backward paths, and then their neighbours."""

    def __init__(self, task: Task, ranking: Ranking, clock: Clock) -> None:
        self._task, self._ranking, self._clock = task, ranking, clock
        self.evaluations = 0

    def _follow(self, method: str) -> None:
        self.evaluations += run_stepwise(self._task, self._ranking, self._clock, method).evaluations

    def glance(self) -> None:
        self._follow("forward")

    def look(self) -> None:
        if has_full_model(self._task):
            self._follow("backward")
        self.hunt()

    def hunt(self) -> None:
        walk, surveyed = Walk(self._task, self._ranking, self._clock), set[bytes]()
        while not self._clock.stop_reason:
            ranked = self._ranking.models[np.isfinite(self._ranking.scores)]
            fresh = [model for model in ranked if model.tobytes() not in surveyed]
            if not fresh:
                break
            for model in fresh:
                if not self._clock.stop_reason:
                    surveyed.add(model.tobytes())
                    walk.model = model
                    walk.survey(True, True)
        self.evaluations += walk.evaluations
