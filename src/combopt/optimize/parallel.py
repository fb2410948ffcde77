"""Sending a batch's points to workers."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from combopt.engine.callee import Callee, is_compiled
from combopt.optimize.deferred import Desk
from combopt.optimize.request import Request
from combopt.runtime.pool import is_local, open_pool


@contextlib.contextmanager
def parallel_desk(
    objective: Callable[..., Any], request: Request, workers: int | None, executor: Any
) -> Iterator[Desk]:
    """Evaluate on `executor`, or else on threads that end with the `with` block."""
    if is_compiled(objective) and is_local(executor):
        example: Any = np.zeros(request.space.length, request.space.dtype)
        objective = Callee("the objective", objective, example).without_gil
    with open_pool("the objective", objective, executor, workers) as pool:
        desk = Desk(pool.submit, request.constraint, wait=True)
        with contextlib.closing(desk):
            yield desk
