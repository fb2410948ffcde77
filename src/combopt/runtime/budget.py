"""The time limit, Ctrl-C and the progress line of one job."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numba.core import event

from combopt.report.progress import ProgressLine
from combopt.runtime.checks import number
from combopt.runtime.interrupt import Interrupt


class Budget(event.Listener):  # type: ignore[misc]
    """Counts a job's seconds, and says when it must stop.

        with Budget(time_limit, progress) as budget:  # compilation stops the clock
            data = read(...)
            with budget.searching():  # Ctrl-C becomes a `stop_reason`, and progress is shown
                while not budget.poll():
                    work_for_a_few_milliseconds()

    A part of a job that has a time limit of its own shares the job's `interrupt`. A copy that is
    sent to another process has no limit.

    Attributes:
        halt: `poll` turns it from 0 to 1 when time is up or on Ctrl-C. A long kernel on another
            thread watches it with `combopt.compiled.flags.read_shared`.
        status: Gives the text of the progress line.
        on_poll: What else `poll` does, such as writing a checkpoint that is due.
        earlier_seconds: Those of the calls before the checkpoint that the job has resumed.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        progress: bool | None = False,
        interrupt: Interrupt | None = None,
    ) -> None:
        self.limit = math.inf if time_limit is None else number("time_limit", time_limit, 0)
        self.interrupt, self.progress = interrupt or Interrupt(), ProgressLine(progress)
        self.halt = np.zeros(1, np.int64)
        self.status: Callable[[], str] | None = None
        self.on_poll: Callable[[], object] | None = None
        self.earlier_seconds = self._preparation = 0.0
        self._began = self._paused_at = time.perf_counter()
        self._pauses, self._thread = 0, threading.get_ident()

    def __reduce__(self) -> Any:
        return Budget, ()

    def __enter__(self) -> Self:
        event.register("numba:compiler_lock", self)
        return self

    def __exit__(self, *exception: object) -> None:
        event.unregister("numba:compiler_lock", self)

    def on_start(self, compilation: Any) -> None:
        if self._pauses == 0:
            self._paused_at = time.perf_counter()
        self._pauses += 1

    def on_end(self, compilation: Any) -> None:
        self._pauses = max(self._pauses - 1, 0)
        if self._pauses == 0:
            self._began += time.perf_counter() - self._paused_at

    def restart(self) -> None:
        """Count nothing of the time so far."""
        self._began = time.perf_counter()

    def end_preparation(self) -> None:
        """However long the data took to read, leave the search half of the time limit."""
        self._preparation = max(self.elapsed - self.limit / 2, 0.0)
        self._began += self._preparation

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        self.end_preparation()
        with self.interrupt, self.progress:
            yield

    @property
    def elapsed(self) -> float:
        """The seconds that count against the limit."""
        return (self._paused_at if self._pauses else time.perf_counter()) - self._began

    @property
    def remaining(self) -> float:
        return self.limit - self.elapsed

    @property
    def seconds(self) -> float:
        """What a result reports."""
        return self.earlier_seconds + self._preparation + self.elapsed

    @property
    def stop_reason(self) -> str | None:
        """Why the job must end now, if it must."""
        if self.interrupt.requested:
            return "interrupted"
        return "time_limit" if self.limit < math.inf and self.remaining <= 0 else None

    def poll(self) -> str | None:
        """Return `stop_reason`. On the job's own thread, first do what is due."""
        if threading.get_ident() == self._thread:
            if self.on_poll is not None:
                self.on_poll()
            if self.status is not None and self.progress.due:
                self.progress.show(self.status())
        if (reason := self.stop_reason) in ("interrupted", "time_limit"):
            self.halt[0] = 1
        return reason

    def abort(self) -> None:
        """Stop the job's other threads, as Ctrl-C would."""
        self.interrupt.flag[0] = self.halt[0] = 1
