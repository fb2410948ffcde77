"""One function, called many times on threads, on any executor or on a Dask cluster."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

from combopt.runtime.checks import whole
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.payload import Function
from combopt.runtime.workers import resolve_workers

MOST_WORKERS = 10_000


class AnyExecutor(Protocol):
    """A `concurrent.futures` executor or a Dask client."""

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any: ...


class Pool(Protocol):
    @property
    def width(self) -> int:
        """How many calls can run at once."""

    def submit(self, calls: Sequence[Any]) -> list[Future[Any]]:
        """Call the function on each of these arguments."""

    def close(self) -> None:
        """Let the workers forget the function. The executor stays open."""


class _Threads:
    def __init__(self, executor: Executor, function: Function, width: int) -> None:
        self._executor, self._function, self.width = executor, function, width

    def submit(self, calls: Sequence[Any]) -> list[Future[Any]]:
        return [self._executor.submit(self._function, argument) for argument in calls]

    def close(self) -> None:
        pass


def _is_dask(executor: Any) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def _own_width(executor: Any) -> int | None:
    """The standard executors and loky's have no public name for it. The other is mpi4py's."""
    return getattr(executor, "_max_workers", None) or getattr(executor, "num_workers", None)


def check_executor(executor: Any, workers: int | None) -> None:
    """`workers` goes with an executor only to say how many it has, if it does not say so itself."""
    if workers is not None:
        whole("workers", workers, most=MOST_WORKERS)
    if executor is None:
        return
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
        )
    if workers is not None and (_is_dask(executor) or _own_width(executor)):
        raise ValueError("give workers or executor, not both: an executor has its own workers")


def is_local(executor: Any) -> bool:
    """Whether calls are known to stay in this process."""
    return executor is None or isinstance(executor, ThreadPoolExecutor)


def task_seconds(width: int) -> float:
    """How long a task should last: little to lose, yet at most 100 a second for the caller."""
    return max(0.25, width / 100)


def some_finished(futures: Iterable[Future[Any]], interrupt: Interrupt) -> list[Future[Any]]:
    """Wait a moment for any of `futures`. Failures come last, so the rest can be taken in first.

    After Ctrl-C they are left out, since a terminal sends it to the worker processes too.
    """
    futures = list(futures)
    wait(futures, 0.05, FIRST_COMPLETED)
    done = [future for future in futures if future.done()]
    failed = [future for future in done if future.cancelled() or future.exception() is not None]
    return [f for f in done if f not in failed] + ([] if interrupt.requested else failed)


@contextlib.contextmanager
def open_pool(role: str, function: Function, executor: Any, workers: int | None) -> Iterator[Pool]:
    """Call `function` on `executor`, or else on threads that end with the `with` block.

    The function, with any data that it holds, goes to each worker once. `role` names it in errors.
    """
    with contextlib.ExitStack() as stack:
        width = _own_width(executor) or resolve_workers(workers)
        if executor is None:
            executor = ThreadPoolExecutor(width, "combopt")
            stack.callback(executor.shutdown, cancel_futures=True)
        pool: Pool
        if is_local(executor):
            pool = _Threads(executor, function, width)
        elif _is_dask(executor):
            from combopt.runtime.dask_backend import Cluster

            pool = Cluster(executor, role, function)
        else:
            from combopt.runtime.process_backend import Couriers

            pool = Couriers(executor, role, function, width)
        stack.callback(pool.close)
        yield pool
