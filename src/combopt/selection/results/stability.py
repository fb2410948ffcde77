"""How often each term is chosen when the rows are resampled."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from combopt.report.progress import ProgressLine
from combopt.runtime.clock import Clock
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.pool import Pool, check_executor, open_pool, some_finished, task_seconds
from combopt.selection.design.specification import Specification
from combopt.selection.problem import Problem, assemble
from combopt.selection.procedure import Procedure

Choice = tuple[str, ...] | None


class Stability(dict[str, float]):
    """By term, the share of `resamples` bootstrap samples whose best model holds it."""

    resamples: int = 0

    def __repr__(self) -> str:
        return f"Stability({super().__repr__()}, over {self.resamples} resamples)"


@dataclass(frozen=True)
class _Resampler:
    """Selects on the resamples with given numbers, and says how long that took."""

    specification: Specification
    procedure: Procedure
    time_limit: float
    seed: int
    interrupt: Interrupt

    def __call__(self, numbers: range) -> tuple[list[Choice], float]:
        began = time.perf_counter()
        return [self._choose(number) for number in numbers], time.perf_counter() - began

    def _choose(self, number: int) -> Choice:
        if self.interrupt.requested:
            return None
        whole, rng = self.specification, np.random.default_rng([self.seed, number])
        rows = np.sort(rng.integers(whole.design.n_rows, size=whole.design.n_rows))
        try:
            problem = assemble(
                replace(whole, design=whole.design.take(rows), response=whole.response.take(rows))
            )
            ranking = problem.ranking(1)
            clock = Clock(self.time_limit, self.interrupt, ProgressLine(False))
            with clock.counting():
                self.procedure.run(problem, ranking, clock, int(rng.integers(2**53)), workers=1)
        except ValueError:  # such as a resample in which the response is constant
            return None
        terms = problem.names(problem.groups.terms_of(ranking.models[0, 0]))
        return None if self.interrupt.requested else terms


def _choices(pool: Pool, resamples: int, interrupt: Interrupt) -> Iterator[Choice]:
    """Keep two tasks out for each worker, sized by how long earlier resamples took."""
    out: set[Future[Any]] = set()
    sent, size = 0, 1
    try:
        while (out or sent < resamples) and not interrupt.requested:
            width, shares = pool.width, list[range]()
            while sent < resamples and len(out) + len(shares) < 2 * width:
                shares.append(range(sent, sent + min(size, 1 + (resamples - sent) // (3 * width))))
                sent = shares[-1].stop
            out.update(pool.submit(shares))
            for future in some_finished(out, interrupt):
                out.remove(future)
                choices, seconds = future.result()
                affordable = int(len(choices) * task_seconds(width) / max(seconds, 1e-9))
                size = max(1, min(affordable, 4 * size))
                yield from choices
    finally:
        for future in out:
            future.cancel()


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
    check_executor(executor, workers)
    problem.columns.check_unchanged()
    fixed = replace(problem.specification, criterion=problem.criterion, max_terms=problem.max_terms)
    counts, stability, interrupt = Counter[str](), Stability(), Interrupt()
    resampler = _Resampler(fixed, procedure, time_limit, seed, interrupt)
    with (
        interrupt,
        ProgressLine(progress) as line,
        open_pool("the selection", resampler, executor, workers) as pool,
    ):
        for number, terms in enumerate(_choices(pool, resamples, interrupt), 1):
            line.show(f"Resample {number:,} of {resamples:,}")
            if terms is not None:
                counts.update(terms)
                stability.resamples += 1
    if not stability.resamples:
        raise (
            KeyboardInterrupt if interrupt.requested else ValueError("no resample could be fitted")
        )
    stability.update(
        (term.name, counts[term.name] / stability.resamples) for term in problem.design.terms
    )
    return stability
