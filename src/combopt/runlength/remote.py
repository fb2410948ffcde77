"""Runs on an executor: the experiments go to each worker once, and a task is a list of seeds."""

import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from combopt.runlength.experiment import Experiment, Outcome
from combopt.runlength.repeater import Repeater
from combopt.runlength.worksheet import IN_TURN, Worksheet
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.pool import Pool, some_finished, task_seconds

_FIRST_RUNS, _GROWTH = 1, 16


class _Errand(NamedTuple):
    experiment: int
    cutoff: int | None
    seeds: list[int]
    seconds: float  # after which the runs not yet begun are handed back


class Outpost:
    """In a worker: makes the runs of an errand, and says how long they took."""

    def __init__(self, experiments: Sequence[Experiment]) -> None:
        self._experiments, self._own = experiments, threading.local()

    def __reduce__(self) -> Any:
        return Outpost, (self._experiments,)

    def _set_up(self, index: int, cutoff: int | None) -> tuple[Experiment, Repeater]:
        experiment = self._experiments[index].cut_off_at(cutoff)
        return experiment, Repeater(experiment.new_job)

    def __call__(self, errand: _Errand) -> tuple[list[Outcome], float]:
        if not hasattr(self._own, "set_up"):
            self._own.set_up = functools.lru_cache(IN_TURN)(self._set_up)
        experiment, repeater = self._own.set_up(errand.experiment, errand.cutoff)
        began, outcomes = time.perf_counter(), []
        for seed in errand.seeds:
            job = repeater.job(seed)
            job.finish()
            outcomes.append(experiment.outcome(job))
            if time.perf_counter() - began > errand.seconds:
                break
        return outcomes, time.perf_counter() - began


class Dispatcher:
    """Keeps two tasks out for each worker, and sizes them by how long earlier runs took."""

    def __init__(self, pool: Pool, experiments: Sequence[Experiment]) -> None:
        self._pool = pool
        self._numbers = {experiment: number for number, experiment in enumerate(experiments)}
        self._sizes = dict.fromkeys(experiments, _FIRST_RUNS)

    def work(self, sheet: Worksheet, interrupt: Interrupt, report: Callable[[], None]) -> None:
        missing = [deque(sheet.missing(index)) for index in range(len(sheet.orders))]
        turns = deque(index for index, places in enumerate(missing) if places)
        out: dict[Future[Any], tuple[int, list[int]]] = {}
        try:
            while (turns or out) and not interrupt.requested:
                shares = self._share_out(sheet, missing, turns, len(out))
                errands = [self._errand(sheet, *share) for share in shares]
                out.update(zip(self._pool.submit(errands), shares, strict=True))
                for future in some_finished(out, interrupt):
                    index, places = out.pop(future)
                    unmade = self._take_in(sheet, index, places, *future.result())
                    if unmade and not missing[index]:
                        turns.appendleft(index)
                    missing[index].extendleft(reversed(unmade))
                sheet.save_if_due()
                report()
        finally:
            for future in out:
                future.cancel()

    def _share_out(
        self, sheet: Worksheet, missing: list[deque[int]], turns: deque[int], out: int
    ) -> list[tuple[int, list[int]]]:
        """Take the next tasks' runs from the orders in turn. The last tasks get ever smaller."""
        width, left = self._pool.width, sum(len(missing[index]) for index in turns)
        shares: list[tuple[int, list[int]]] = []
        while turns and out + len(shares) < 2 * width:
            places = missing[index := turns.popleft()]
            size = min(self._sizes[sheet.orders[index].experiment], 1 + left // width, len(places))
            shares.append((index, [places.popleft() for _ in range(size)]))
            if places:
                turns.insert(IN_TURN - 1, index)
        return shares

    def _errand(self, sheet: Worksheet, index: int, places: list[int]) -> _Errand:
        _, experiment, seeds, cutoff = sheet.orders[index]
        longest = 4 * task_seconds(self._pool.width)
        return _Errand(self._numbers[experiment], cutoff, [seeds[at] for at in places], longest)

    def _take_in(
        self, sheet: Worksheet, index: int, places: list[int], made: list[Outcome], seconds: float
    ) -> list[int]:
        """Return the places that the worker did not get to."""
        for place, outcome in zip(places, made, strict=False):
            sheet.enter(index, place, outcome)
        experiment = sheet.orders[index].experiment
        affordable = task_seconds(self._pool.width) / max(seconds, 1e-9)
        most = max(self._sizes[experiment], _GROWTH * len(made))
        self._sizes[experiment] = max(1, min(int(affordable * len(made)), most))
        return places[len(made) :]
