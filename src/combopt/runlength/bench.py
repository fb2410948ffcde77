"""Sharing the runs of several experiments among threads."""

import functools
import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import numpy as np

from combopt.engine.interrupt import Interrupt
from combopt.engine.workers import resolve_workers
from combopt.report.progress import ProgressLine
from combopt.runlength.experiment import Experiment, Outcome
from combopt.runlength.repeater import Repeater

MOST_RUNS = 10**7
# This many experiments take turns, so that an interrupted study has some runs of each.
_IN_TURN = 16
_TURNS = 256


def run_seeds(seed: int, label: str, count: int) -> list[int]:
    """The seeds of the runs under `label`. More runs, or other labels, leave them as they are."""
    generator = np.random.default_rng([seed, zlib.crc32(label.encode(errors="replace"))])
    return list(generator.integers(2**53, size=count).tolist())


def threads_for(experiments: Iterable[Experiment], workers: int | None) -> int:
    """A Python function is called from one thread, unless the user says otherwise."""
    if workers is None and any(experiment.calls_python for experiment in experiments):
        return 1
    return resolve_workers(workers)


def run_all(
    orders: Sequence[tuple[Experiment, Sequence[int]]], threads: int, line: ProgressLine, stage: str
) -> tuple[list[list[Outcome]], bool]:
    """Run each experiment once for each of its seeds.

    Also return whether Ctrl-C cut that short. The outcomes then end before the first run that is
    missing, since taking whichever had finished would favour short runs.
    """
    for experiment, _ in orders:
        experiment.new_job(0)  # any complaint and any compilation come before the first run
    outcomes: list[list[Outcome | None]] = [[None] * len(seeds) for _, seeds in orders]
    turns = [
        (index // _IN_TURN, first / len(seeds), index, range(first, min(first + size, len(seeds))))
        for index, (_, seeds) in enumerate(orders)
        for size in [1 + len(seeds) // _TURNS]
        for first in range(0, len(seeds), size)
    ]
    queue = deque(sorted(turns))
    interrupt = Interrupt()

    def work(reports: bool) -> None:
        repeater = functools.lru_cache(_IN_TURN)(lambda index: Repeater(orders[index][0].new_job))
        while not interrupt.requested:
            try:
                _, _, index, places = queue.popleft()
            except IndexError:
                return
            experiment, seeds = orders[index]
            for place in places:
                job = repeater(index).job(seeds[place])
                job.finish(interrupt=interrupt)
                if interrupt.requested:
                    return
                outcomes[index][place] = experiment.outcome(job)
            if reports and line.due:
                line.show(f"{stage}: {1 - len(queue) / len(turns):.0%}")

    def work_or_stop_all(reports: bool) -> None:
        try:
            work(reports)
        except BaseException:
            interrupt.flag[0] = 1
            raise

    with interrupt, ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(work_or_stop_all, False) for _ in range(min(threads, len(turns)) - 1)]
        work_or_stop_all(True)
        for other in others:
            other.result()
    complete = [list(filter(None, takewhile(bool, column))) for column in outcomes]
    return complete, interrupt.requested
