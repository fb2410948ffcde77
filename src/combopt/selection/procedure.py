"""Running the chosen method on a problem."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from combopt.engine.method import Method
from combopt.methods.names import METHOD_NAMES, resolve_method
from combopt.runtime.budget import Budget
from combopt.runtime.checkpoint import Checkpoint
from combopt.runtime.checks import one_of
from combopt.runtime.workers import resolve_workers
from combopt.selection.exact.checkpoint import ProofCheckpoint
from combopt.selection.exact.distribution import proof_scheduler
from combopt.selection.exact.schedule import Prover
from combopt.selection.options import Options
from combopt.selection.problem import Problem, assemble
from combopt.selection.scores.ranking import Ranking
from combopt.selection.search.finders import PathFinder, TabuFinder, rank_cheap_models
from combopt.selection.search.heuristic import run_method
from combopt.selection.search.outcome import Outcome
from combopt.selection.search.size_cap import with_decisive_cap
from combopt.selection.search.stepwise import DIRECTIONS, Efroymson, run_efroymson, run_stepwise
from combopt.selection.specification import specify

_OWN_METHODS = ("auto", "exact", "search", *DIRECTIONS)
_GRACE_SECONDS = 0.3
"""How long a run that was stopped in a dear fit may go on, to have something to show."""


def prepare(options: Options) -> Problem:
    return with_decisive_cap(assemble(specify(options)))


class Resources(NamedTuple):
    """What a run may use."""

    budget: Budget
    seed: int
    workers: int | None = 1
    executor: Any = None
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True)
class Procedure:
    method: str | Method | Efroymson
    max_evals: int | None = None

    @classmethod
    def of(cls, method: Any, max_evals: int | None) -> "Procedure":
        if isinstance(method, str):
            one_of("method", method, (*_OWN_METHODS, "efroymson", *METHOD_NAMES))
        if method == "efroymson":
            method = Efroymson()
        if not (method in _OWN_METHODS or isinstance(method, Efroymson)):
            method = resolve_method(method)
        return cls(method, max_evals)

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else type(self.method).__name__

    def run(self, problem: Problem, ranking: Ranking, resources: Resources) -> Outcome:
        """Fill `ranking`, which then holds at least one model."""
        budget, space = resources.budget, problem.model_space
        with budget.searching(), space.stop_rule.applying(lambda: budget.stop_reason):
            outcome = self._search(problem, ranking, resources)
        if budget.stop_reason and outcome.bound != math.inf and budget.limit:
            with (
                Budget(_GRACE_SECONDS) as grace,
                space.stop_rule.applying(lambda: grace.stop_reason),
            ):
                rank_cheap_models(problem, ranking, grace)
        if ranking.scores.min() == math.inf:
            problem.rank(ranking, np.zeros((1, problem.n_groups), np.uint8))
        if ranking.scores.min() == math.inf:
            raise ValueError(problem.criterion.why_nothing_scores(problem.design.n_rows))
        if outcome.bound is not None and space.failures[0]:  # any of those models could be the best
            reason = "failed_fits" if outcome.stop_reason == "proven" else outcome.stop_reason
            return Outcome(reason, outcome.evaluations)
        return outcome

    def _search(self, problem: Problem, ranking: Ranking, resources: Resources) -> Outcome:
        method, budget, seed = self.method, resources.budget, resources.seed
        if self.max_evals is not None and not isinstance(method, Method):
            raise ValueError(
                f"max_evals applies to the methods of minimize, not {method!r}; use time_limit"
            )
        if resources.checkpoint is not None and method not in ("auto", "exact"):
            raise ValueError(
                f"checkpoint keeps a proof, which the method {self.name!r} does not make; "
                "use 'exact' or 'auto'"
            )
        if isinstance(method, Efroymson):
            return run_efroymson(problem, ranking, budget, method)
        if isinstance(method, str) and method in DIRECTIONS:
            return run_stepwise(problem, ranking, budget, method)
        if problem.n_groups == 0:
            return Outcome("proven", 1, math.inf)
        if isinstance(method, Method):
            return run_method(problem, ranking, budget, method, seed, self.max_evals)
        by_size = len(ranking.scores) > 1
        finder = (PathFinder if by_size else TabuFinder)(problem, ranking, budget, seed)
        if method != "search":
            return _prove(problem, ranking, finder, resources, gives_up=method == "auto")
        for stage in (finder.search_briefly, finder.search_longer, finder.search_fully):
            stage()
        return Outcome(budget.stop_reason or "converged", finder.evaluations)


def _prove(
    problem: Problem, ranking: Ranking, finder: Any, resources: Resources, *, gives_up: bool
) -> Outcome:
    budget, _, workers, executor, file = resources
    checkpoint = None if file is None else ProofCheckpoint(file, problem, ranking, budget)
    scheduler = None if executor is None else proof_scheduler(problem, budget, workers, executor)
    threads = resolve_workers(workers) if executor is None else 1
    with scheduler or contextlib.nullcontext():
        aids = {"gives_up": gives_up, "scheduler": scheduler, "checkpoint": checkpoint}
        return Prover(problem, ranking, budget, finder, threads, **aids).run()  # type: ignore[arg-type]
