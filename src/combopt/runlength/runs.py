"""Making the runs of several experiments, on threads or on an executor's workers."""

import contextlib
import functools
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from combopt.formats.output import PathName
from combopt.runlength.checkpoint import RunsCheckpoint
from combopt.runlength.experiment import Experiment, RunOutcome
from combopt.runlength.repeater import Repeater
from combopt.runtime.budget import Budget
from combopt.runtime.checkpoint import Checkpoint
from combopt.runtime.scheduler import Scheduler
from combopt.runtime.seeds import resolve_seed

MOST_RUNS = 10**7
# This many batches take turns, so that an interrupted study has some runs of each.
_IN_TURN, _TURNS = 16, 256


class Batch(NamedTuple):
    """So many runs of `experiment`. Those before the `first` have been made already."""

    label: str
    experiment: Experiment
    runs: int
    first: int = 0
    cutoff: int | None = None  # in place of the experiment's own


def run_seeds(seed: int, label: str, count: int) -> list[int]:
    """The seeds of the runs under `label`. More runs, or other labels, leave them as they are."""
    generator = np.random.default_rng([seed, zlib.crc32(label.encode(errors="replace"))])
    return list(generator.integers(2**53, size=count).tolist())


class _Worker:
    """Makes one run. Each thread keeps the memory of the experiments that are taking turns."""

    def __init__(self, experiments: Sequence[Experiment], budget: Budget) -> None:
        self._experiments, self._budget, self._own = experiments, budget, threading.local()

    def __reduce__(self) -> Any:
        return _Worker, (self._experiments, self._budget)

    def _set_up(self, number: int, cutoff: int | None) -> tuple[Experiment, Repeater]:
        experiment = self._experiments[number].cut_off_at(cutoff)
        return experiment, Repeater(experiment.new_job)

    def __call__(self, run: tuple[Any, ...]) -> RunOutcome | None:
        if not hasattr(self._own, "set_up"):
            self._own.set_up = functools.lru_cache(_IN_TURN)(self._set_up)
        number, cutoff, seed = run[:3]
        experiment, repeater = self._own.set_up(number, cutoff)
        (job := repeater.job(seed)).finish(self._budget)
        return None if self._budget.halt[0] else experiment.outcome(job)


def _in_turns(columns: list[list[RunOutcome | None]]) -> Iterator[tuple[int, int]]:
    """The batch and place of each missing outcome, a few of one batch at a time."""
    turns = []
    for batch, column in enumerate(columns):
        places = [place for place, outcome in enumerate(column) if outcome is None]
        size = 1 + len(places) // _TURNS
        for first in range(0, len(places), size):
            turns.append(
                (batch // _IN_TURN, first / len(places), batch, places[first : first + size])
            )
    return ((batch, place) for *_, batch, places in sorted(turns) for place in places)


class RunMaker(contextlib.ExitStack):
    """Makes batches of these experiments for the function named `kind`, within a `with`.

    However the block ends, the checkpoint is saved.
    """

    def __init__(
        self,
        kind: str,
        experiments: Mapping[str, Experiment],
        checkpoint: PathName | None,
        rng: Any,
        workers: int | None,
        executor: Any,
        progress: bool | None,
    ) -> None:
        super().__init__()
        self.budget, self.seed, self.notes = (
            Budget(progress=progress),
            resolve_seed(rng),
            list[str](),
        )
        self._numbers = {each: number for number, each in enumerate(experiments.values())}
        if (
            executor is None
            and workers is None
            and any(each.calls_python for each in self._numbers)
        ):
            workers = 1  # a Python function may not be safe to call from several threads
        worker = _Worker(list(self._numbers), self.budget)
        self._scheduler = Scheduler(worker, self.budget, workers, executor, "the problem")
        self._saved: RunsCheckpoint | None = None
        if checkpoint is not None:
            file = Checkpoint(checkpoint, kind, rng, self.seed)
            self._saved = RunsCheckpoint(file, experiments, self.budget)
            self.seed, self.notes = file.seed, self._saved.notes
            self.callback(self._saved.save)
        self.enter_context(self._scheduler)
        self.enter_context(self.budget.progress)

    def make(self, batches: Sequence[Batch], stage: str) -> list[list[RunOutcome]]:
        """Each batch's outcomes; after Ctrl-C, up to the first gap: the rest favour short runs."""
        saved, seeds, series = self._saved, [], []
        columns: list[list[RunOutcome | None]] = []
        for label, experiment, runs, first, cutoff in batches:
            shortened = experiment.cut_off_at(cutoff)
            shortened.new_job(0)  # any complaint and any compilation come before the first run
            seeds.append(run_seeds(self.seed, label, runs)[first:])
            series.append(saved.series(label, shortened) if saved else 0)
            columns.append(
                saved.outcomes(series[-1], seeds[-1]) if saved else [None] * (runs - first)
            )
        missing = [
            (self._numbers[batches[at].experiment], batches[at].cutoff, seeds[at][place], at, place)
            for at, place in _in_turns(columns)
        ]
        total, left = sum(map(len, columns)), len(missing)
        self.budget.status = lambda: f"{stage}: {1 - left / total:.0%}"
        with self.budget.interrupt:
            for (_, _, seed, at, place), outcome in self._scheduler.map(missing):
                columns[at][place], left = outcome, left - 1
                if saved and outcome:
                    saved.add(series[at], seed, outcome)
        return [list(filter(None, takewhile(bool, column))) for column in columns]
