"""The arguments `workers` and `executor`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from combopt.runtime.checks import whole

MOST_WORKERS = 10_000


class AnyExecutor(Protocol):
    """A `concurrent.futures` executor or a Dask client."""

    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any: ...


def resolve_workers(workers: int | None) -> int:
    """Return `workers`, or for `None` the number of cores that this process may run on."""
    if workers is not None:
        return whole("workers", workers)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def is_dask(executor: Any) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def is_local(executor: Any) -> bool:
    """Whether calls are known to stay in this process."""
    return executor is None or isinstance(executor, ThreadPoolExecutor)


def workers_of(executor: Any) -> int | None:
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
    if workers is not None and (is_dask(executor) or workers_of(executor)):
        raise ValueError("give workers or executor, not both: an executor has its own workers")
