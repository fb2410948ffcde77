"""The time limit, Ctrl-C and the progress line of one job."""

import math
import time
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from combopt.report.progress import ProgressLine
from combopt.runtime.interrupt import Interrupt


class Clock(event.Listener):  # type: ignore[misc]
    """Counts seconds, standing still while Numba compiles or loads a kernel."""

    def __init__(self, limit: float | None, interrupt: Interrupt, progress: ProgressLine) -> None:
        self.limit = math.inf if limit is None else limit
        self.interrupt, self.progress = interrupt, progress
        self._began = self._paused_at = time.perf_counter()
        self._pauses = 0
        self._preparation = 0.0

    def counting(self) -> AbstractContextManager[Any]:
        """Within this `with`, compilation stops the clock."""
        return event.install_listener("numba:compiler_lock", self)  # type: ignore[no-any-return]

    def end_preparation(self) -> None:
        """However long the data took to read, leave the search half of the time limit."""
        self._preparation = max(self.elapsed - self.limit / 2, 0.0)
        self._began += self._preparation

    @property
    def seconds(self) -> float:
        return self._preparation + self.elapsed

    def on_start(self, compilation: Any) -> None:
        if self._pauses == 0:
            self._paused_at = time.perf_counter()
        self._pauses += 1

    def on_end(self, compilation: Any) -> None:
        self._pauses = max(self._pauses - 1, 0)
        if self._pauses == 0:
            self._began += time.perf_counter() - self._paused_at

    @property
    def elapsed(self) -> float:
        return (self._paused_at if self._pauses else time.perf_counter()) - self._began

    @property
    def remaining(self) -> float:
        return self.limit - self.elapsed

    @property
    def stop_reason(self) -> str | None:
        """Why the job must end now, if it must."""
        if self.interrupt.requested:
            return "interrupted"
        return "time_limit" if self.remaining <= 0 else None
