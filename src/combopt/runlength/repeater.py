"""Making one run after another in the same memory.

Setting up a run takes about as long as a short run does, and holds the GIL. So a run is set up
once, and everything that it can write to is put back before each new seed.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.compiled.packed import unpacked
from combopt.compiled.random import first_position
from combopt.engine.driver import NEVER
from combopt.optimize.job import Job


def _memory(value: Any) -> Iterator[NDArray[np.uint8]]:
    """The bytes of each array and record within nested tuples."""
    value = unpacked(value)
    if isinstance(value, tuple):
        for field in value:
            yield from _memory(field)
    elif isinstance(value, np.void):
        yield from _memory(value.base)  # the array that the record is a view of
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        yield value.ravel("K").view(np.uint8)


def _same(first: Any, second: Any) -> bool:
    first, second = unpacked(first), unpacked(second)
    if isinstance(first, tuple):
        return all(map(_same, first, second))
    return np.asarray(first).tobytes() == np.asarray(second).tobytes()


class Repeater:
    """Gives, for any seed, a job that runs just as `new_job(seed)` would. For one thread."""

    def __init__(self, new_job: Callable[[int], Job]) -> None:
        self._new_job = new_job
        job, twin = new_job(0), new_job(1)
        # Users' operators and stratified starts take the seed as they are set up.
        reusable = _same((job.plan.state, job.run.starts), (twin.plan.state, twin.run.starts))
        self._job = job if reusable else None
        job.state["trace_at"] = NEVER
        # What the twin shares, such as a table of distances, is never written to. The log, which
        # comes last, is emptied by its counters.
        pairs = zip(_memory(job.arguments[:-1]), _memory(twin.arguments[:-1]), strict=True)
        own = [
            ours for ours, theirs in pairs if len(ours) and not np.may_share_memory(ours, theirs)
        ]
        self._saved = [(part.data, part.tobytes()) for part in own]

    def job(self, seed: int) -> Job:
        if self._job is None:
            return self._new_job(seed)
        for memory, contents in self._saved:
            memory[:] = contents
        self._job.run.stream["position"] = first_position(seed)
        return self._job
