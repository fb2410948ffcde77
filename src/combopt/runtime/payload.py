"""A function with its data, pickled once by the caller and unpickled once by each worker."""

import pickle
import secrets
import threading
from collections.abc import Callable
from typing import Any

from combopt.runtime.release import release

Function = Callable[..., Any]


class Parcel:
    """Holds `function`. It is pickled only if it leaves the process, by `dumps`."""

    def __init__(self, role: str, function: Function, dumps: Callable[[Any], bytes]) -> None:
        self.token = secrets.token_hex(8)
        self._role, self._function, self._dumps = role, function, dumps
        self._sealed: Sealed | None = None

    def seal(self) -> "Sealed":
        if self._sealed is None:
            try:
                self._sealed = Sealed(self._role, self._dumps(self._function), release())
            except Exception as error:
                raise TypeError(
                    f"{self._role} cannot be sent to the executor's processes, as it does not "
                    f"pickle ({error}); define it at the top level of a module, with no open "
                    "file or lock in it, or use workers= for threads"
                ) from error
        return self._sealed

    def open(self) -> Function:
        return self._function

    def __reduce__(self) -> Any:
        return self.seal().__reduce__()


class Sealed:
    """A parcel at its destination. It is opened within a task, so that a failure is that task's."""

    def __init__(self, role: str, contents: bytes, sender: str) -> None:
        self._role, self._contents, self._sender = role, contents, sender
        self._function: Function | None = None
        self._lock = threading.Lock()

    def open(self) -> Function:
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
        return Sealed, (self._role, self._contents, self._sender)
