"""One line on standard error that says how a long job is going."""

import shutil
import sys
import time
from typing import Self

_DELAY = 0.5
_INTERVAL = 0.1


class ProgressLine:
    """A line that appears after half a second, rewrites itself, and is erased by leaving `with`.

    `enabled=None` shows it only on a terminal.
    """

    def __init__(self, enabled: bool | None = None) -> None:
        if enabled is None:
            enabled = sys.stderr is not None and sys.stderr.isatty()
        self.enabled = enabled
        self._next_time = time.monotonic() + _DELAY if enabled else float("inf")
        self._width = 0

    @property
    def due(self) -> bool:
        """Whether `show` would write now; ask first if the text is costly to make."""
        return time.monotonic() >= self._next_time

    def show(self, text: str) -> None:
        """Replace the line's text, at most ten times a second."""
        if self.due:
            self._next_time = time.monotonic() + _INTERVAL
            text = text[: shutil.get_terminal_size().columns - 1]
            print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
