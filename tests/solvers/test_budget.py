import json
import pickle
import signal
import time
from dataclasses import dataclass

import numpy as np
import pytest

from combopt.solvers.budget import SolverBudget
from combopt.solvers.solution import Solution


def new_budget(**options):
    unset = dict.fromkeys(["time_limit", "max_evals", "target", "workers", "progress"])
    return SolverBudget("cost", **unset | {"method": "auto", "rng": 3} | options)


def until_halted(budget):
    while not budget.halt[0]:
        time.sleep(0.001)
    return "halted"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pick(Solution):
    items: np.ndarray

    def _findings(self):
        return ["<b>found</b>"]


def test_the_time_limit_halts_the_workers():
    with new_budget(time_limit=0.02) as budget, budget.searching():
        assert budget.map(until_halted, [budget] * 3) == ["halted"] * 3
    assert budget.outcome("own", proven=False)["stop_reason"] == "time_limit"


def test_ctrl_c_halts_the_workers():
    with new_budget() as budget, budget.searching():
        signal.raise_signal(signal.SIGINT)
        assert budget.map(until_halted, [budget]) == ["halted"]
    assert budget.outcome("own", proven=False)["stop_reason"] == "interrupted"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_exception_in_one_worker_ends_the_others():
    with pytest.raises(ZeroDivisionError), new_budget(workers=2) as budget:
        budget.map(lambda wait: until_halted(budget) if wait else 1 / 0, [True, False])


def test_a_solution_keeps_the_books_and_travels():
    with new_budget(target=5) as budget, budget.searching():
        values = iter([9, 7, 8, 5, 1])
        while not budget.poll():
            budget.record(next(values), 10)
    pick = Pick(items=np.arange(2), notes=("a note",), **budget.outcome("own", proven=False))
    assert list(pick.history) == [(10, 9), (20, 7), (40, 5)]
    assert (pick.stop_reason, pick.reached_target, pick.seed) == ("target", True, 3)
    assert pickle.loads(pickle.dumps(pick)).to_dict() == json.loads(json.dumps(pick.to_dict()))
    assert "- a note" in repr(pick)
    assert "<b>" not in pick._repr_html_()


@pytest.mark.parametrize("name", ["time_limit", "max_evals", "workers", "rng", "method"])
def test_a_bad_option_is_named(name):
    with pytest.raises((TypeError, ValueError), match=name):
        new_budget(**{name: -1})
