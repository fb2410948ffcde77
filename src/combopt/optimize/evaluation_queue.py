"""Values that arrive later: from an executor's workers, or from a caller's `tell`.

The kernel calls an `EvaluationQueue` as if it were the objective. When the queue has no answer it
raises `Pending`, which leaves the run where it was; Python then submits the rest of the batch and
enters the kernel again. Values are thus always taken in the order of proposal.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from combopt.engine.blackbox import BlackBox, look_ahead, violation_of
from combopt.engine.callee import as_number
from combopt.engine.objective import Point
from combopt.engine.runner import Runner

# While a value takes long, Python gets a turn this often to save those that have arrived.
_PATIENCE_SECONDS = 0.5


class Pending(Exception):
    """The kernel needs a value that is not there yet."""


class EvaluationQueue:
    """Holds the future value of each point submitted. With `wait`, asking for one blocks."""

    def __init__(
        self,
        submit: Callable[[Sequence[Point]], list[Future[Any]]],
        constraint: Callable[[Point], Any] | None,
        wait: bool,
    ) -> None:
        self._submit, self._patience = submit, _PATIENCE_SECONDS if wait else 0
        self._preloaded: dict[bytes, float] = {}
        self._violation = None if constraint is None else violation_of(constraint)
        self._violations: dict[bytes, float] = {}
        self._futures: dict[bytes, deque[Future[Any]]] = {}

    def __call__(self, x: Point) -> Any:
        key = x.tobytes()
        pending = self._futures.get(key)
        if not pending:
            raise Pending
        try:
            pending[0].exception(self._patience)
        except TimeoutError:
            raise Pending from None
        value = pending[0].result()
        pending.popleft()
        if not pending:
            del self._futures[key]
        return value

    def evaluate(self, x: Point) -> Any:
        """Get a value that is no part of the run."""
        return self._submit([x])[0].result()

    def preload(self, points: Iterable[Point], values: Iterable[float]) -> None:
        """Take values that had `arrived` in an earlier process, so as not to ask for them again."""
        self._preloaded = {x.tobytes(): float(y) for x, y in zip(points, values, strict=True)}

    def violation(self, x: Point) -> float:
        """The constraint, remembered for the length of a batch so that it is asked only once."""
        if self._violation is None:
            return 0.0
        key = x.tobytes()
        if key not in self._violations:
            if len(self._violations) > 100_000:
                self._violations.clear()
            self._violations[key] = self._violation(x.copy())
        return self._violations[key]

    def submit_batch(self, runner: Runner, box: BlackBox) -> None:
        """After `Pending`, submit the points that the run is sure to need, target aside."""
        state, key = runner.state, box.x.tobytes()
        box.tally["calling"] = 0
        if key in self._futures:
            return
        rows = min(state["batch_size"] - state["cursor"], state["restart_at"] - state["steps"])
        rows = 1 if self._futures else int(rows)
        points = np.empty((rows, len(box.x)), box.x.dtype)
        count = look_ahead(box, runner.compiled_space, runner.run, rows, points)
        last = min(state["max_evals"], state["improved_at"] + state["patience"])
        room = last - state["evaluations"]
        self._violations = {key: 0.0}
        wanted = []
        for x in points[:count]:
            repeated = box.tally["capacity"] and x.tobytes() in self._futures
            if room and not repeated and self.violation(x) <= 0:
                pending = self._futures.setdefault(x.tobytes(), deque())
                if x.tobytes() in self._preloaded:
                    pending.append(Future())
                    pending[-1].set_result(self._preloaded.pop(x.tobytes()))
                else:
                    wanted.append((x.copy(), pending))
                room -= 1
        futures = self._submit([x for x, _ in wanted]) if wanted else []
        for (_, pending), future in zip(wanted, futures, strict=True):
            pending.append(future)

    def close(self) -> None:
        """Cancel what has not begun and wait for the rest, so that no call outlives the run."""
        futures = [future for pending in self._futures.values() for future in pending]
        for future in [future for future in reversed(futures) if not future.cancel()]:
            future.exception()

    def begun(self) -> int:
        """Count the values submitted, not cancelled, and not yet taken."""
        return sum(
            not future.cancelled() for pending in self._futures.values() for future in pending
        )

    def arrived(self, dtype: type) -> list[tuple[Point, float]]:
        """List the points whose values are there but have not been taken."""
        found: list[tuple[Point, float]] = []
        for key, pending in self._futures.items():
            for future in pending:
                if future.done() and not future.cancelled() and future.exception() is None:
                    with contextlib.suppress(TypeError):
                        value = as_number("the objective", future.result())
                        found.append((np.frombuffer(key, dtype).copy(), value))
        return found
