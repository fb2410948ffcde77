"""How often each term is chosen when the rows are resampled."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from combopt.engine.interrupt import Interrupt
from combopt.report.progress import ProgressLine
from combopt.selection.task import Task, assemble


class Stability(dict[str, float]):
    """By term, the share of `resamples` bootstrap samples whose best model holds it."""

    resamples: int = 0

    def __repr__(self) -> str:
        return f"Stability({super().__repr__()}, over {self.resamples} resamples)"


def measure_stability(
    task: Task,
    choose: Callable[[Task, int, Interrupt], Iterable[str]],
    resamples: int,
    seed: int,
    workers: int,
    progress: bool | None,
) -> Stability:
    """`choose` selects on a task with a seed. Ctrl-C keeps the resamples finished so far."""
    task.columns.check_unchanged()
    n = task.design.n_rows
    fixed = replace(task.specification, criterion=task.criterion, max_terms=task.max_terms)

    def chosen_in(number: int) -> Iterable[str] | None:
        if interrupt.requested:
            return None
        rng = np.random.default_rng([seed, number])
        rows = np.sort(rng.integers(n, size=n))
        try:
            resampled = assemble(
                replace(fixed, design=task.design.take(rows), response=task.response.take(rows))
            )
            terms = choose(resampled, int(rng.integers(2**53)), interrupt)
        except ValueError:  # such as a resample in which the response is constant
            return None
        return None if interrupt.requested else terms

    counts, stability = Counter[str](), Stability()
    with (
        Interrupt() as interrupt,
        ProgressLine(progress) as line,
        ThreadPoolExecutor(workers) as pool,
    ):
        for number, terms in enumerate(pool.map(chosen_in, range(resamples)), 1):
            line.show(f"Resample {number:,} of {resamples:,}")
            if terms is not None:
                counts.update(terms)
                stability.resamples += 1
    if not stability.resamples:
        raise ValueError("no resample could be fitted")
    stability.update(
        (term.name, counts[term.name] / stability.resamples) for term in task.design.terms
    )
    return stability
