"""One call of a ready solver: its limits, seed, threads, progress line and history."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future
from typing import Any, TypeVar

import numpy as np

from combopt.engine.driver import NEVER, TRACE_ROW
from combopt.engine.history import History
from combopt.engine.method import Method
from combopt.engine.problem import Problem
from combopt.engine.result import Result
from combopt.engine.runner import LOG_ROWS
from combopt.methods.names import METHOD_NAMES, resolve_method
from combopt.optimize.minimize import minimize
from combopt.runtime import checks
from combopt.runtime.budget import Budget
from combopt.runtime.scheduler import Scheduler
from combopt.runtime.seeds import resolve_seed
from combopt.runtime.workers import resolve_workers

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_WORKERS = 256


class SolverBudget(Budget):
    """Checks the options that all solvers take, and records the progress of their search.

        with SolverBudget("length", method, ...) as budget:
            cities = read(...)
            if budget.general is not None:
                tour = budget.run_general(Tour(cities)).x
            else:
                with budget.searching():
                    while not budget.poll() and (budget.open_ended or still_promising):
                        found = budget.map(improve, parts)
                        budget.record(best_length, evaluations=steps_taken)
        return Route(tour=tour, **budget.outcome("name of the specialist", proven=False))

    Attributes:
        general: The general method asked for, or `None` for the solver's own.
        open_ended: Whether the caller set a limit, which then replaces the default effort.
        target: The value that is good enough; minus infinity if none was given.
    """

    def __init__(
        self,
        quantity: str,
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
        super().__init__(time_limit, progress)
        self.max_evals = None if max_evals is None else checks.whole("max_evals", max_evals)
        self.target = -math.inf if target is None else checks.number("target", target)
        self.seed = resolve_seed(rng)
        self.workers = min(resolve_workers(workers), _MOST_WORKERS)
        self.open_ended = self.limit < math.inf or max_evals is not None
        self.evaluations, self.best = 0, math.inf
        self._quantity = quantity
        self._improvements: list[tuple[int, float]] = []
        self._trace = np.zeros(0, TRACE_ROW)
        self._ended: str | None = None
        self._scheduler = Scheduler(operator.call, self, self.workers)
        self.status = self._progress_text

    def __exit__(self, *exception: Any) -> None:
        self._scheduler.__exit__(*exception)
        super().__exit__(*exception)

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        with super().searching():
            yield
        self._ended = self.stop_reason or "finished"

    def portion(self, parts: int) -> "SolverBudget":
        """A budget with the same options, and one of so many parts of what the limits leave."""
        return SolverBudget(
            self._quantity,
            method=self.general or "auto",
            time_limit=max(self.remaining, 0) / parts,
            max_evals=self.max_evals and max(self.evaluations_left // parts, 1),
            target=self.target,
            rng=self.seed,
            workers=self.workers,
            progress=self.progress.enabled,
        )

    def _progress_text(self) -> str:
        best = f", best {self._quantity} {self.best:.10g}" if self.best < math.inf else ""
        limit = f" of {self.limit:g}" if self.limit < math.inf else ""
        return f"{self.elapsed:.0f}{limit} s{best}"

    @property
    def stop_reason(self) -> str | None:
        if self.interrupt.requested or self._ended == "interrupted":
            return "interrupted"
        if self.best <= self.target:
            return "target"
        if self.evaluations >= (self.max_evals or math.inf):
            return "max_evals"
        return super().stop_reason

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
        """Apply `function` to every item on the workers, while this thread polls.

        For the same answer with any number of workers, give each item a random stream of its own.
        `brief` work, of a millisecond or so, is not worth handing over and is done here.
        """
        if brief:
            return [function(item) for item in items]
        futures = self._scheduler.submit([functools.partial(function, item) for item in items])
        done: list[Future[Any]] = []
        while len(done) < len(futures):
            for future in (done := self._scheduler.collect(futures, FIRST_EXCEPTION)):
                future.result()
        return [future.result() for future in futures]

    def run_general(self, problem: Problem, *, record: bool = True, **options: Any) -> Result:
        """Run the general method for what is left of the limits, with more `options` of `minimize`.

        Without `record`, the problem's values are not the solver's: they stay out of its history,
        and the problem keeps its own target.
        """
        assert self.general is not None
        if self._ended is None:
            self.end_preparation()
        if record and self.target > -math.inf:
            options.setdefault("target", self.target)
        try:
            result = minimize(
                problem,
                method=self.general,
                time_limit=max(self.remaining, 0),
                max_evals=self.max_evals and max(self.evaluations_left, 1),
                rng=self.seed,
                progress=self.progress.enabled,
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
            "seconds": self.seconds,
            "seed": self.seed,
            "history": History(found_at, values, self._trace),
        }
