"""Making one run after another in the same memory.

Setting up a run takes about as long as a short run does, and holds the GIL. So a run is set up
once, and everything that it can write to is put back before each new seed.
"""

from collections.abc import Callable

import numpy as np

from combopt.compiled.random import first_position
from combopt.engine.arrays import leaves, own_arrays
from combopt.engine.driver import NEVER
from combopt.optimize.job import Job


def _start_of(job: Job) -> list[bytes]:
    return [np.asarray(leaf).tobytes() for _, leaf in leaves((job.plan.state, job.run.starts))]


class Repeater:
    """Gives, for any seed, a job that runs just as `new_job(seed)` would. For one thread."""

    def __init__(self, new_job: Callable[[int], Job]) -> None:
        self._new_job = new_job
        job, twin = new_job(0), new_job(1)
        # Users' operators and stratified starts take the seed as they are set up.
        self._job = job if _start_of(job) == _start_of(twin) else None
        job.state["trace_at"] = NEVER
        # The log, which comes last, is emptied by its counters.
        own = own_arrays(job.arguments[:-1], "", twin.arguments[:-1]).values()
        parts = [array.ravel("K").view(np.uint8) for array in own]
        self._saved = [(part.data, part.tobytes()) for part in parts]

    def job(self, seed: int) -> Job:
        if self._job is None:
            return self._new_job(seed)
        for memory, contents in self._saved:
            memory[:] = contents
        self._job.run.stream["position"] = first_position(seed)
        return self._job
