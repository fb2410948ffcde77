"""Getting a function's data to the processes of an executor that cannot address them singly.

A call normally carries only a token. The first few carry the payload too, and their workers keep
it. A call that reaches a worker without it comes back, and goes out again.
"""

import contextlib
import functools
import itertools
import pickle
import threading
from collections.abc import Sequence
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    InvalidStateError,
    ProcessPoolExecutor,
)
from typing import Any

import cloudpickle

from combopt.runtime.payload import Function, Payload, PickledPayload

# Nobody can tell a worker that a job has ended, so it keeps the payloads of the last few.
_MOST_KEPT = 4
_kept: dict[str, Payload | PickledPayload] = {}


def _call(
    token: str, payload: Payload | PickledPayload | None, argument: Any, serial: int
) -> tuple[bool, Any]:
    """In a worker: return whether the function was at hand, and its answer.

    `serial` makes every call distinct, since some executors, Dask's among them, merge equal ones.
    """
    payload = _kept.get(token) if payload is None else _kept.setdefault(token, payload)
    for stale in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(stale, None)
    return (False, None) if payload is None else (True, payload.load()(argument))


class _Call(Future[Any]):
    """The answer to a call, however many attempts it takes."""

    def __init__(self, argument: Any) -> None:
        super().__init__()
        self.argument = argument
        self.attempt: Future[Any] | None = None

    def cancel(self) -> bool:
        attempt = self.attempt
        return (attempt is None or attempt.cancel()) and super().cancel()

    def settle(self, answer: Any, error: BaseException | None) -> None:
        with contextlib.suppress(InvalidStateError):  # cancelled meanwhile
            self.set_result(answer) if error is None else self.set_exception(error)


class ProcessBackend:
    def __init__(self, executor: Executor, role: str, function: Function, width: int) -> None:
        self._executor, self.width = executor, width
        # Its workers import the caller's modules, in which an initializer may have set globals.
        by_name = type(executor) is ProcessPoolExecutor
        self._payload = Payload(role, function, pickle.dumps if by_name else cloudpickle.dumps)
        if by_name:
            self._payload.pickled()
        self._lock, self._serials = threading.Lock(), itertools.count()
        self._sent = self._payloads_out = 0
        self._returned: list[_Call] = []  # waiting, since a payload is on its way for each worker

    def submit(self, arguments: Sequence[Any]) -> list[Future[Any]]:
        made = [_Call(argument) for argument in arguments]
        for call in made:
            with self._lock:
                has_payload = self._sent < self.width
                self._sent += 1
                self._payloads_out += has_payload
            self._send(call, has_payload)
        return list(made)

    def _send(self, call: _Call, has_payload: bool) -> None:
        payload = self._payload if has_payload else None
        attempt: Future[Any] = Future()
        try:
            if call.cancelled():
                attempt.cancel()
            else:
                token, serial = self._payload.token, next(self._serials)
                attempt = self._executor.submit(_call, token, payload, call.argument, serial)
        except Exception as error:
            attempt.set_exception(error)
        call.attempt = attempt
        attempt.add_done_callback(functools.partial(self._receive, call, has_payload))

    def _receive(self, call: _Call, had_payload: bool, attempt: Future[Any]) -> None:
        error = None
        if attempt.cancelled():
            Future.cancel(call)
        elif (error := attempt.exception()) is not None:
            call.settle(None, error)
        elif attempt.result()[0]:
            call.settle(attempt.result()[1], None)
        else:
            self._send_again(call)
        if had_payload:
            with self._lock:
                self._payloads_out -= 1
                returned, self._returned = self._returned, []
            for other in returned:
                if isinstance(error, BrokenExecutor):  # it may hold the lock that `submit` takes
                    other.settle(None, error)
                else:
                    self._send(other, False)

    def _send_again(self, call: _Call) -> None:
        with self._lock:
            call.attempt = None
            if self._payloads_out >= self.width:
                self._returned.append(call)
                return
            self._payloads_out += 1
        self._send(call, True)

    def close(self) -> None:
        _kept.pop(self._payload.token, None)  # where the workers turned out to be our own threads
