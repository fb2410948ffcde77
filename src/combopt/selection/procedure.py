"""Running the chosen method on a problem."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.engine.method import Method
from combopt.methods.names import METHOD_NAMES, resolve_method
from combopt.runtime.budget import Budget
from combopt.runtime.checks import one_of
from combopt.selection.exact.schedule import Prover
from combopt.selection.problem import Problem
from combopt.selection.scores.ranking import Ranking
from combopt.selection.search.finders import PathFinder, TabuFinder
from combopt.selection.search.heuristic import run_method
from combopt.selection.search.outcome import Outcome
from combopt.selection.search.stepwise import (
    DIRECTIONS,
    Efroymson,
    record_model,
    run_efroymson,
    run_stepwise,
)

_OWN_METHODS = ("auto", "exact", "search", *DIRECTIONS)


def _why_nothing_scores(problem: Problem) -> str:
    if problem.criterion.name == "press":
        return (
            "PRESS is infinite for every model: some row cannot be predicted from the others, as "
            "when it alone has a level of a kept factor; drop it, or choose another criterion"
        )
    return (
        f"{problem.design.n_rows} rows are too few for {problem.criterion.title} to score any model"
    )


@dataclass(frozen=True)
class Procedure:
    method: str | Method | Efroymson
    max_evals: int | None

    @classmethod
    def of(cls, method: Any, max_evals: int | None) -> "Procedure":
        if isinstance(method, str):
            one_of("method", method, (*_OWN_METHODS, "efroymson", *METHOD_NAMES))
        if method == "efroymson":
            method = Efroymson()
        if not (method in _OWN_METHODS or isinstance(method, Efroymson)):
            method = resolve_method(method)
        if max_evals is not None and not isinstance(method, Method):
            raise ValueError(
                f"max_evals applies to the methods of minimize, not {method!r}; use time_limit"
            )
        return cls(method, max_evals)

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else type(self.method).__name__

    @property
    def proves(self) -> bool:
        return self.method in ("auto", "exact")

    def run(
        self,
        problem: Problem,
        ranking: Ranking,
        budget: Budget,
        seed: int,
        workers: int,
        **aids: Any,
    ) -> Outcome:
        """Fill `ranking`, which then holds at least one model. `aids` are for a `Prover`."""
        outcome = self._search(problem, ranking, budget, seed, workers, aids)
        if ranking.scores.min() == math.inf:
            record_model(problem, ranking, budget, np.zeros(problem.n_groups, np.uint8))
        if ranking.scores.min() == math.inf:
            raise ValueError(_why_nothing_scores(problem))
        if (
            outcome.bound is not None and problem.regression.failures[0]
        ):  # any of them could be best
            reason = "failed_fits" if outcome.stop_reason == "proven" else outcome.stop_reason
            return Outcome(reason, outcome.evaluations)
        return outcome

    def _search(
        self,
        problem: Problem,
        ranking: Ranking,
        budget: Budget,
        seed: int,
        workers: int,
        aids: dict[str, Any],
    ) -> Outcome:
        method = self.method
        if isinstance(method, Efroymson):
            return run_efroymson(problem, ranking, budget, method)
        if isinstance(method, str) and method in DIRECTIONS:
            return run_stepwise(problem, ranking, budget, method)
        if problem.n_groups == 0:
            return Outcome("proven", 1, math.inf)
        if isinstance(method, Method):
            return run_method(problem, ranking, budget, method, seed, self.max_evals)
        by_size = len(ranking.scores) > 1
        finder = (
            PathFinder(problem, ranking, budget)
            if by_size
            else TabuFinder(problem, ranking, budget, seed)
        )
        if method != "search":
            gives_up = method == "auto"
            return Prover(
                problem, ranking, budget, finder, workers, gives_up=gives_up, **aids
            ).run()
        for stage in (finder.search_briefly, finder.search_longer, finder.search_fully):
            stage()
        return Outcome(budget.stop_reason or "converged", finder.evaluations)
