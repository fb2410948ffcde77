"""A function with its data, pickled once by the caller and unpickled once by each worker."""

import pickle
import secrets
import threading
from collections.abc import Callable
from typing import Any

from combopt.runtime.release import release

Function = Callable[..., Any]


class Payload:
    """Holds `function`. It is pickled only if it leaves the process, by `dumps`."""

    def __init__(self, role: str, function: Function, dumps: Callable[[Any], bytes]) -> None:
        self.token = secrets.token_hex(8)
        self._role, self._function, self._dumps = role, function, dumps
        self._pickled: PickledPayload | None = None

    def pickled(self) -> "PickledPayload":
        if self._pickled is None:
            try:
                self._pickled = PickledPayload(self._role, self._dumps(self._function), release())
            except Exception as error:
                raise TypeError(
                    f"{self._role} cannot be sent to the executor's processes, as it does not "
                    f"pickle ({error}); define it at the top level of a module, with no open "
                    "file or lock in it, or use workers= for threads"
                ) from error
        return self._pickled

    def load(self) -> Function:
        return self._function

    def __reduce__(self) -> Any:
        return self.pickled().__reduce__()


class PickledPayload:
    """A payload at its destination. A task loads it, so that a failure is that task's."""

    def __init__(self, role: str, contents: bytes, sender: str) -> None:
        self._role, self._contents, self._sender = role, contents, sender
        self._function: Function | None = None
        self._lock = threading.Lock()

    def load(self) -> Function:
        with self._lock:
            if self._function is None:
                if self._sender != release():
                    raise ValueError(
                        f"a worker has combopt {release()}, but the caller has {self._sender}; "
                        "install the same on both"
                    )
                try:
                    self._function = pickle.loads(self._contents)
                except Exception as error:
                    raise TypeError(
                        f"{self._role} cannot be loaded by the executor's processes ({error}); "
                        "define it in a module that they can import"
                    ) from error
            return self._function

    def __reduce__(self) -> Any:
        return PickledPayload, (self._role, self._contents, self._sender)
