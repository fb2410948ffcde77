"""Sharing the runs of several experiments among threads, or among an executor's workers."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from combopt.report.progress import ProgressLine
from combopt.runlength.experiment import Experiment, Outcome
from combopt.runlength.ledger import Ledger
from combopt.runlength.remote import Dispatcher, Outpost
from combopt.runlength.repeater import Repeater
from combopt.runlength.worksheet import IN_TURN, Order, Worksheet
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.pool import open_pool
from combopt.runtime.workers import resolve_workers

MOST_RUNS = 10**7

# Fills in a worksheet unless interrupted, and calls its last argument now and then.
Workforce = Callable[[Worksheet, Interrupt, Callable[[], None]], None]


def run_seeds(seed: int, label: str, count: int) -> list[int]:
    """The seeds of the runs under `label`. More runs, or other labels, leave them as they are."""
    generator = np.random.default_rng([seed, zlib.crc32(label.encode(errors="replace"))])
    return list(generator.integers(2**53, size=count).tolist())


class Bench:
    def __init__(self, workforce: Workforce, ledger: Ledger | None, line: ProgressLine) -> None:
        self._workforce, self._ledger, self._line = workforce, ledger, line

    def run(self, orders: Sequence[Order], stage: str) -> tuple[list[list[Outcome]], bool]:
        """Return each order's outcomes, and whether Ctrl-C cut them short."""
        sheet = Worksheet(orders, self._ledger)
        for experiment in sheet.experiments:
            experiment.new_job(0)  # any complaint and any compilation come before the first run

        def report() -> None:
            if self._line.due:
                self._line.show(f"{stage}: {sheet.share_done:.0%}")

        with Interrupt() as interrupt:
            self._workforce(sheet, interrupt, report)
        return sheet.complete(), interrupt.requested


@contextlib.contextmanager
def open_bench(
    experiments: list[Experiment],
    workers: int | None,
    executor: Any,
    ledger: Ledger | None,
    progress: bool | None,
) -> Iterator[Bench]:
    """A bench for orders of these experiments. However the block ends, the ledger is saved."""
    with contextlib.ExitStack() as stack:
        if ledger is not None:
            stack.callback(ledger.save, if_due=False)
        workforce: Workforce
        if executor is not None:
            pool = stack.enter_context(
                open_pool("the problem", Outpost(experiments), executor, workers)
            )
            workforce = Dispatcher(pool, experiments).work
        else:  # a Python function is called from one thread, unless the user says otherwise
            alone = workers is None and any(each.calls_python for each in experiments)
            workforce = functools.partial(_on_threads, 1 if alone else resolve_workers(workers))
        yield Bench(workforce, ledger, stack.enter_context(ProgressLine(progress)))


def _on_threads(
    threads: int, sheet: Worksheet, interrupt: Interrupt, report: Callable[[], None]
) -> None:
    queue, on_slice = sheet.turns(), sheet.save_if_due if sheet.ledger else None

    def work(reports: bool) -> None:
        repeater = functools.lru_cache(IN_TURN)(lambda at: Repeater(sheet.experiments[at].new_job))
        while not interrupt.requested:
            try:
                index, places = queue.popleft()
            except IndexError:
                return
            for place in places:
                job = repeater(index).job(sheet.orders[index].seeds[place])
                job.finish(interrupt=interrupt, on_slice=on_slice)
                if interrupt.requested:
                    return
                sheet.enter(index, place, sheet.experiments[index].outcome(job))
            sheet.save_if_due()
            if reports:
                report()

    def work_or_stop_all(reports: bool) -> None:
        try:
            work(reports)
        except BaseException:
            interrupt.flag[0] = 1
            raise

    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(work_or_stop_all, False) for _ in range(min(threads, len(queue)) - 1)]
        work_or_stop_all(True)
        for other in others:
            other.result()
