"""One function, called many times on threads, on any executor or on a Dask cluster."""

import contextlib
import functools
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Protocol, TypeVar

from combopt.runtime.budget import Budget
from combopt.runtime.payload import Function
from combopt.runtime.workers import check_executor, is_dask, is_local, resolve_workers, workers_of

Item = TypeVar("Item")

TASKS_PER_WORKER = 2  # the second hides the delay of the next
_POLL_SECONDS = 0.02
_CHUNK_GROWTH = 16
_CHUNK_OVERRUN = 4  # after so many times its planned length, a chunk hands back its other items


class Backend(Protocol):
    @property
    def width(self) -> int:
        """How many calls can run at once."""

    def submit(self, arguments: Sequence[Any]) -> list[Future[Any]]:
        """Call the function on each of these arguments."""

    def close(self) -> None:
        """Let the workers forget the function. The executor stays open."""


class _ThreadBackend(NamedTuple):
    executor: Executor
    function: Function
    width: int

    def submit(self, arguments: Sequence[Any]) -> list[Future[Any]]:
        return [self.executor.submit(self.function, argument) for argument in arguments]

    def close(self) -> None:
        pass


class _Chunk(NamedTuple):
    items: list[Any]
    seconds: float


def _perform(function: Function, budget: Budget, task: Any) -> Any:
    """In a worker: the answer to a task, or for a chunk its first answers and their seconds."""
    if not isinstance(task, _Chunk):
        return function(task)
    began, answers = time.perf_counter(), list[Any]()
    for item in task.items:
        if budget.halt[0] or (answers and time.perf_counter() - began > task.seconds):
            break
        answers.append(function(item))
    return answers, time.perf_counter() - began


class Scheduler(contextlib.ExitStack):
    """Calls `function` on `executor`, or else on `workers` threads that end with the `with` block.

        with budget.searching(), Scheduler(fit, budget, workers, executor) as scheduler:
            scores = dict(scheduler.map(folds))

    The function, with any data that it holds, goes to each worker once, and not before there is
    something to do. `role` names it in errors.
    """

    def __init__(
        self,
        function: Function,
        budget: Budget,
        workers: int | None = None,
        executor: Any = None,
        role: str = "the function",
    ) -> None:
        super().__init__()
        check_executor(executor, workers)
        self._function, self._budget, self._executor, self._role = function, budget, executor, role
        self._workers = workers_of(executor) or resolve_workers(workers)
        self._chunk_size = 1

    def __exit__(self, *exception: Any) -> bool:
        if exception[0] is not None:  # threads may still be at work, and are waited for
            self._budget.abort()
        return bool(super().__exit__(*exception))

    @functools.cached_property
    def _backend(self) -> Backend:
        executor, function = (
            self._executor,
            functools.partial(_perform, self._function, self._budget),
        )
        if executor is None:
            executor = ThreadPoolExecutor(self._workers, "combopt")
            self.callback(executor.shutdown, cancel_futures=True)
        backend: Backend
        if is_local(executor):
            backend = _ThreadBackend(executor, function, self._workers)
        elif is_dask(executor):
            from combopt.runtime.dask_backend import DaskBackend

            backend = DaskBackend(executor, self._role, function)
        else:
            from combopt.runtime.process_backend import ProcessBackend

            backend = ProcessBackend(executor, self._role, function, self._workers)
        return self.enter_context(contextlib.closing(backend))

    @property
    def width(self) -> int:
        """How many calls can run at once."""
        return self._backend.width

    @property
    def task_seconds(self) -> float:
        """How long a task should last: little to lose, yet at most 100 a second for the caller."""
        return max(0.25, self.width / 100)

    def submit(self, tasks: Sequence[Any]) -> list[Future[Any]]:
        return self._backend.submit(tasks) if tasks else []

    def collect(
        self, futures: Iterable[Future[Any]], until: str = FIRST_COMPLETED
    ) -> list[Future[Any]]:
        """Wait a moment for any of `futures`, and poll the budget. Return those that are done.

        Failures come last, so that the rest can be taken in first. After Ctrl-C those of other
        processes are left out, since a terminal sends it to them too.
        """
        budget, futures = self._budget, list(futures)
        pause = _POLL_SECONDS if budget.halt[0] else min(max(budget.remaining, 0), _POLL_SECONDS)
        wait(futures, pause, until)
        hides_failures = budget.poll() == "interrupted" and not is_local(self._executor)
        done = [future for future in futures if future.done()]
        failed = [future for future in done if future.cancelled() or future.exception() is not None]
        return [f for f in done if f not in failed] + ([] if hides_failures else failed)

    def map(self, items: Iterable[Item]) -> Iterator[tuple[Item, Any]]:
        """Yield each item with its answer, in any order, until the budget says to stop.

        Items go out in chunks, sized by how long earlier ones took. Once stopped, threads still
        deliver what they have finished, while the chunks in other processes are dropped. With one
        worker and no executor, the function is called on this thread.
        """
        budget, waiting = self._budget, deque(items)
        if self._executor is None and self._workers == 1:
            while waiting and not budget.poll():
                yield (item := waiting.popleft()), self._function(item)
            return
        out: dict[Future[Any], _Chunk] = {}
        try:
            while (waiting or out) and not budget.poll():
                chunks = list(self._next_chunks(waiting, len(out)))
                out.update(zip(self.submit(chunks), chunks, strict=True))
                for future in self.collect(out):
                    sent, (answers, seconds) = out.pop(future).items, future.result()
                    waiting.extendleft(reversed(sent[len(answers) :]))
                    affordable = int(len(answers) * self.task_seconds / max(seconds, 1e-9))
                    most = max(self._chunk_size, _CHUNK_GROWTH * len(answers))
                    self._chunk_size = max(min(affordable, most), 1)
                    yield from zip(sent, answers, strict=False)
        finally:
            running = [future for future in out if not future.cancel()]
        for future in running if is_local(self._executor) else ():
            yield from zip(out[future].items, future.result()[0], strict=False)

    def _next_chunks(self, waiting: deque[Any], out: int) -> Iterator[_Chunk]:
        """The last chunks get ever smaller, so that all workers finish together."""
        tasks = TASKS_PER_WORKER * self.width
        for _ in range(tasks - out):
            if size := min(self._chunk_size, -(-len(waiting) // tasks)):
                items = [waiting.popleft() for _ in range(size)]
                yield _Chunk(items, _CHUNK_OVERRUN * self.task_seconds)
