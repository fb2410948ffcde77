"""Turning Ctrl-C into a flag, so that a job can wind down and keep its best answer."""

import signal
import threading
from typing import Self

import numpy as np


class Interrupt:
    """Within `with`, a first Ctrl-C only sets `requested`; a second raises `KeyboardInterrupt`.

    Outside the main thread, or where the program has its own handler, signals are left alone.
    Python runs a handler only when the main thread is outside compiled code. The parts of a job may
    enter it again, on any thread.
    """

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)  # an array, so that kernels on other threads can watch it
        self._installed: list[bool] = []
        """For each open `with` of the main thread, whether it set the handler."""

    @property
    def requested(self) -> bool:
        return bool(self.flag[0])

    def _handle(self, *signal_and_frame: object) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.flag[0] = 1

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._installed.append(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
            if self._installed[-1]:
                signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        if threading.current_thread() is threading.main_thread() and self._installed.pop():
            signal.signal(signal.SIGINT, signal.default_int_handler)
