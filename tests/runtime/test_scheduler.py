"""The scheduler answers each item once, wherever it runs, and stops when the budget says so."""

import signal
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from searching import Inline

from combopt.runtime.budget import Budget
from combopt.runtime.scheduler import Scheduler


@settings(max_examples=30)
@given(st.integers(0, 500), st.integers(1, 4), st.booleans(), st.sampled_from([-1, 1e-5, 1]))
def test_every_item_is_answered_once(count, workers, on_executor, task_seconds):
    """With little time for a task, chunks hand back most of their items."""

    class Hurried(Scheduler):
        pass

    Hurried.task_seconds, calls = task_seconds, []
    where = (workers, Inline() if on_executor else None)
    with Hurried(lambda item: calls.append(item) or -item, Budget(), *where) as scheduler:
        answers = list(scheduler.map(range(count)))
    assert sorted(answers) == [(item, -item) for item in range(count)]
    assert sorted(calls) == list(range(count))


def test_one_worker_is_the_calling_thread():
    with Scheduler(lambda _: threading.current_thread(), Budget(), 1) as scheduler:
        assert dict(scheduler.map([0])) == {0: threading.current_thread()}


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("reason", ["interrupted", "time_limit"])
def test_a_stop_loses_no_answer_of_a_thread(workers, reason):
    budget, calls, answered = Budget(0.05 if reason == "time_limit" else None), [], []

    def work(item):
        time.sleep(0.001)
        calls.append(item)

    with budget.searching(), Scheduler(work, budget, workers) as scheduler:
        for item, _ in scheduler.map(range(100_000)):
            answered.append(item)
            if reason == "interrupted" and len(answered) == 20:
                signal.raise_signal(signal.SIGINT)
    assert budget.stop_reason == reason
    assert sorted(answered) == sorted(calls) and len(calls) < 50_000


def test_an_exception_stops_the_other_threads():
    budget = Budget()

    def work(item):
        while item and not budget.poll():
            time.sleep(0.001)
        return 1 / item

    with pytest.raises(ZeroDivisionError), Scheduler(work, budget, 2) as scheduler:
        dict(scheduler.map([1, 0]))
