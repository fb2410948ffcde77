"""How often each term is chosen when the rows are resampled."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from combopt.runtime.budget import Budget
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.scheduler import Scheduler
from combopt.selection.inference.weights import Shares
from combopt.selection.problem import Problem, assemble
from combopt.selection.procedure import Procedure
from combopt.selection.search.outcome import Resources
from combopt.selection.specification import Specification

Choice = tuple[str, ...] | None


class Stability(Shares):
    """By term, the share of `resamples` bootstrap samples whose best model holds it."""

    resamples: int = 0

    def __repr__(self) -> str:
        kept = f", kept: {', '.join(self.kept)}" * bool(self.kept)
        return f"Stability({super().__repr__()}, over {self.resamples} resamples{kept})"


@dataclass(frozen=True)
class _Resampler:
    """Selects on the resample with a given number."""

    specification: Specification
    procedure: Procedure
    time_limit: float
    seed: int
    interrupt: Interrupt

    def __call__(self, number: int) -> Choice:
        whole, rng = self.specification, np.random.default_rng([self.seed, number])
        rows = np.sort(rng.integers(whole.design.n_rows, size=whole.design.n_rows))
        try:
            problem = assemble(whole.take(rows))
            ranking = problem.ranking(1)
            with Budget(self.time_limit, interrupt=self.interrupt) as budget:
                self.procedure.run(problem, ranking, Resources(budget, int(rng.integers(2**53))))
        except ValueError:  # such as a resample in which the response is constant
            return None
        terms = problem.names(problem.groups.terms_of(ranking.models[0, 0]))
        return None if self.interrupt.requested else terms


def measure_stability(
    problem: Problem,
    procedure: Procedure,
    resamples: int,
    *,
    time_limit: float,
    seed: int,
    workers: int | None,
    executor: Any,
    progress: bool | None,
) -> Stability:
    """Ctrl-C keeps the resamples finished so far."""
    problem.columns.check_unchanged()
    fixed = replace(problem.specification, criterion=problem.criterion, max_terms=problem.max_terms)
    counts, stability, budget = Counter[str](), Stability(), Budget(progress=progress)
    resampler = _Resampler(fixed, procedure, time_limit, seed, budget.interrupt)
    with (
        budget.searching(),
        Scheduler(resampler, budget, workers, executor, "the selection") as scheduler,
    ):
        for done, (_, terms) in enumerate(scheduler.map(range(resamples)), 1):
            budget.progress.show(f"Resample {done:,} of {resamples:,}")
            if terms is not None:
                counts.update(terms)
                stability.resamples += 1
    if not stability.resamples:
        raise (
            KeyboardInterrupt if budget.stop_reason else ValueError("no resample could be fitted")
        )
    stability.update(
        (term.name, counts[term.name] / stability.resamples) for term in problem.design.terms
    )
    stability.kept = problem.names(problem.groups.kept)
    return stability
