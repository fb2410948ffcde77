"""Turning Ctrl-C into a flag, so that a job can wind down and keep its best answer."""

import signal
import threading
from typing import Self

import numpy as np


class Interrupt:
    """Within `with`, a first Ctrl-C only sets `requested`; a second raises `KeyboardInterrupt`.

    Outside the main thread, or where the program has its own handler, signals are left alone.
    Python runs a handler only when the main thread is outside compiled code.
    """

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.int64)  # an array, so that kernels on other threads can watch it
        self._installed = False

    @property
    def requested(self) -> bool:
        return bool(self.flag[0])

    def _handle(self, *signal_and_frame: object) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.flag[0] = 1

    def __enter__(self) -> Self:
        self._installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._installed:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)
