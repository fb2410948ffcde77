"""Sending a batch's points to workers."""

import contextlib
import functools
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import numpy as np

from combopt.engine.callee import Callee, is_compiled
from combopt.engine.checks import whole
from combopt.optimize.deferred import Desk
from combopt.optimize.request import Request


def check_workers(workers: int | None, executor: Executor | None) -> bool:
    """Return whether evaluations are to leave the calling thread."""
    if executor is None:
        return workers is not None and whole("workers", workers, most=10_000) > 1
    if workers is not None:
        raise ValueError("give workers or executor, not both: an executor has its own workers")
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures executor, not {executor!r}")
    return True


def _check_portable(objective: Callable[..., Any]) -> None:
    try:
        pickle.dumps(objective)
    except Exception as error:
        raise TypeError(
            f"the objective cannot be sent to the executor's processes, as it does not pickle "
            f"({error}); define it at the top level of a module, or use workers= for threads"
        ) from error


@contextlib.contextmanager
def parallel_desk(
    objective: Callable[..., Any], request: Request, workers: int | None, executor: Executor | None
) -> Iterator[Desk]:
    """Evaluate on `executor`, or else on threads that end with the `with` block."""
    if isinstance(executor, ProcessPoolExecutor):
        _check_portable(objective)
    elif is_compiled(objective) and (executor is None or isinstance(executor, ThreadPoolExecutor)):
        example: Any = np.zeros(request.space.length, request.space.dtype)
        objective = Callee("the objective", objective, example).without_gil
    with contextlib.ExitStack() as stack:
        executor = executor or stack.enter_context(ThreadPoolExecutor(workers))
        desk = Desk(functools.partial(executor.submit, objective), request.constraint, wait=True)
        stack.callback(desk.close)
        yield desk
