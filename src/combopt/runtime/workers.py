"""How many workers a job may use."""

import os

from combopt.runtime.checks import whole


def resolve_workers(workers: int | None) -> int:
    """Return `workers`, or for `None` the number of cores that this process may run on."""
    if workers is not None:
        return whole("workers", workers)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
