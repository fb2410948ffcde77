"""One call of a ready solver: its limits, seed, threads, progress line and history."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import numpy as np

from combopt.engine.driver import NEVER, TRACE_ROW
from combopt.engine.history import History
from combopt.engine.method import Method
from combopt.engine.problem import Problem
from combopt.engine.result import Result
from combopt.engine.runner import LOG_ROWS
from combopt.methods.names import METHOD_NAMES, resolve_method
from combopt.optimize.minimize import minimize
from combopt.report.progress import ProgressLine
from combopt.runtime import checks
from combopt.runtime.clock import Clock
from combopt.runtime.interrupt import Interrupt
from combopt.runtime.seeds import resolve_seed
from combopt.runtime.workers import resolve_workers

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_WATCH_SECONDS = 0.02
_MOST_WORKERS = 256


class Effort:
    """Checks the options that all solvers take, and keeps the books of their search.

        with Effort("length", method=method, ...) as effort:
            cities = read(...)
            if effort.general is not None:
                tour = effort.run_general(Tour(cities)).x
            else:
                with effort.searching():
                    while not effort.stop_reason and (effort.open_ended or still_promising):
                        found = effort.map(improve, parts)
                        effort.record(best_length, evaluations=steps_taken)
        return Route(tour=tour, **effort.outcome("name of the specialist", proven=False))

    The clock runs within the outer `with`, and stands still while anything is compiled.

    Attributes:
        general: The general method asked for, or `None` for the solver's own.
        open_ended: Whether the caller set a limit, which then replaces the default effort.
        target: The value that is good enough; minus infinity if none was given.
        halt: During `map`, it turns from 0 to 1 when time is up or on Ctrl-C. Long kernels poll
            it with `combopt.compiled.flags.read_shared`.
    """

    def __init__(
        self,
        quantity: str,
        *,
        method: str | Method,
        time_limit: float | None,
        max_evals: int | None,
        target: float | None,
        rng: Any,
        workers: int | None,
        progress: bool | None,
    ) -> None:
        if isinstance(method, str):
            checks.one_of("method", method, ("auto", *METHOD_NAMES))
        self.general = None if method == "auto" else resolve_method(method)
        limit = None if time_limit is None else checks.number("time_limit", time_limit, 0)
        self.max_evals = None if max_evals is None else checks.whole("max_evals", max_evals)
        self.target = -math.inf if target is None else checks.number("target", target)
        self.seed = resolve_seed(rng)
        self.workers = min(resolve_workers(workers), _MOST_WORKERS)
        self.clock = Clock(limit, Interrupt(), ProgressLine(progress))
        self.open_ended = self.clock.limit < math.inf or max_evals is not None
        self.halt = np.zeros(1, np.int64)
        self.evaluations, self.best = 0, math.inf
        self._quantity = quantity
        self._improvements: list[tuple[int, float]] = []
        self._trace = np.zeros(0, TRACE_ROW)
        self._ended: str | None = None
        self._pool: ThreadPoolExecutor | None = None
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._exits.enter_context(self.clock.counting())
        return self

    def __exit__(self, *exception: object) -> None:
        self.halt[0] = 1  # after an exception, threads may still be at work
        self._exits.close()

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        """Within this `with`, Ctrl-C becomes a `stop_reason` and progress is shown."""
        self.clock.end_preparation()
        with self.clock.interrupt, self.clock.progress:
            yield
        self._ended = self.stop_reason or "finished"

    def portion(self, parts: int) -> "Effort":
        """An effort with the same options, and one of so many parts of what the limits leave."""
        return Effort(
            self._quantity,
            method=self.general or "auto",
            time_limit=max(self.clock.remaining, 0) / parts,
            max_evals=self.max_evals and max(self.evaluations_left // parts, 1),
            target=self.target,
            rng=self.seed,
            workers=self.workers,
            progress=self.clock.progress.enabled,
        )

    @property
    def stop_reason(self) -> str | None:
        """Why the search must end now, if it must. Asking also refreshes the progress line."""
        if self.clock.progress.due:
            best = f", best {self._quantity} {self.best:.10g}" if self.best < math.inf else ""
            limit = f" of {self.clock.limit:g}" if self.clock.limit < math.inf else ""
            self.clock.progress.show(f"{self.clock.elapsed:.0f}{limit} s{best}")
        if self.clock.interrupt.requested or self._ended == "interrupted":
            return "interrupted"
        if self.best <= self.target:
            return "target"
        if self.evaluations >= (self.max_evals or math.inf):
            return "max_evals"
        return self.clock.stop_reason

    @property
    def evaluations_left(self) -> int:
        return NEVER if self.max_evals is None else max(self.max_evals - self.evaluations, 0)

    def record(self, value: float, evaluations: int = 0) -> None:
        """Count so many more evaluations, which ended with a solution of this value."""
        self.evaluations += int(evaluations)
        if value < self.best:
            self.best = float(value)
            if len(self._improvements) == LOG_ROWS:
                del self._improvements[::2]
            self._improvements.append((max(self.evaluations, 1), self.best))

    def map(
        self, function: Callable[[Item], Answer], items: Iterable[Item], *, brief: bool = False
    ) -> list[Answer]:
        """Apply `function` to every item on the workers, while this thread looks after `halt`.

        For the same answer with any number of workers, give each item a random stream of its own.
        `brief` work, of a millisecond or so, is not worth handing over and is done here.
        """
        if brief:
            return [function(item) for item in items]
        if self._pool is None:
            self._pool = self._exits.enter_context(ThreadPoolExecutor(self.workers, "combopt"))
        futures = [self._pool.submit(function, item) for item in items]
        while True:
            if self.stop_reason in ("interrupted", "time_limit"):
                self.halt[0] = 1
            pause = _WATCH_SECONDS if self.halt[0] else min(_WATCH_SECONDS, self.clock.remaining)
            done, pending = wait(futures, max(pause, 0), FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not pending:
                return [future.result() for future in futures]

    def run_general(self, problem: Problem, *, record: bool = True, **options: Any) -> Result:
        """Run the general method for what is left of the limits, with more `options` of `minimize`.

        Without `record`, the problem's values are not the solver's: they stay out of its history,
        and the problem keeps its own target.
        """
        assert self.general is not None
        if self._ended is None:
            self.clock.end_preparation()
        if record and self.target > -math.inf:
            options.setdefault("target", self.target)
        try:
            result = minimize(
                problem,
                method=self.general,
                time_limit=max(self.clock.remaining, 0),
                max_evals=self.max_evals and max(self.evaluations_left, 1),
                rng=self.seed,
                progress=self.clock.progress.enabled,
                **options,
            )
        except KeyboardInterrupt as interruption:
            result = getattr(interruption, "result", None)  # type: ignore[assignment]
            if result is None or not result.found:
                raise
        before = self.evaluations
        if record:
            for evaluation, value in result.history:
                self.record(value, before + evaluation - self.evaluations)
            self._trace = result.history.trace
        self.evaluations, self._ended = before + result.evaluations, result.stop_reason
        if not record and self._ended == "target":
            self._ended = self.stop_reason or "finished"
        return result

    def outcome(self, specialist: str, *, proven: bool) -> dict[str, Any]:
        """The fields of a `Solution`. `specialist` names the solver's own method."""
        reason = self._ended or "finished"
        if reason != "interrupted":
            reason = "target" if self.best <= self.target else "finished" if proven else reason
        found_at = np.array([evaluation for evaluation, _ in self._improvements], np.int64)
        values = np.array([value for _, value in self._improvements], float)
        return {
            "proven": bool(proven),
            "reached_target": reason == "target" or self.best <= self.target,
            "stop_reason": reason,
            "method": specialist if self.general is None else repr(self.general),
            "evaluations": self.evaluations,
            "seconds": self.clock.seconds,
            "seed": self.seed,
            "history": History(found_at, values, self._trace),
        }
