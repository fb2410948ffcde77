import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from combopt.runtime.interrupt import Interrupt


def test_a_first_ctrl_c_sets_the_flag_and_a_second_raises():
    with pytest.raises(KeyboardInterrupt), Interrupt() as interrupt:
        signal.raise_signal(signal.SIGINT)
        noticed = interrupt.requested
        signal.raise_signal(signal.SIGINT)
    assert noticed
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_other_threads_leave_signals_alone():
    def handler_within():
        with Interrupt():
            return signal.getsignal(signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(handler_within).result() is signal.default_int_handler


def test_entering_again_on_any_thread_still_gives_the_handler_back():
    def enter(interrupt):
        with interrupt:
            pass

    with Interrupt() as interrupt, ThreadPoolExecutor(1) as pool:
        enter(interrupt)
        pool.submit(enter, interrupt).result()
        assert signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
