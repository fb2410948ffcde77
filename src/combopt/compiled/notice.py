"""Telling the user why a first run is slow."""

import contextlib
import sys
from typing import Any

from numba.core import event


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, message: str) -> None:
        self._unsaid = [message]

    def on_start(self, compilation: Any) -> None:
        if self._unsaid:
            print(self._unsaid.pop(), file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


def announcing_compilation(
    message: str = "Compiling for this machine; later runs skip this step.",
) -> contextlib.AbstractContextManager[Any]:
    """Print `message` once on standard error if anything is compiled within the `with` block."""
    return event.install_listener("numba:compile", _Announcer(message))  # type: ignore[no-any-return]
