"""The protocol for incremental objectives, on a quadratic function of bits."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

from combopt.compiled import implements
from combopt.engine.objective import evaluate, jump, price, take
from combopt.engine.runner import Runner
from combopt.engine.spaces.bits import Bits
from combopt.methods.local_search import IteratedLocalSearch, LocalSearch
from combopt.methods.tabu import Tabu
from combopt.runtime.budget import Budget


def run_method(method, space, objective, **options):
    runner = Runner(method, space, objective, **options)
    runner.finish(Budget())
    return runner


class Quadratic(NamedTuple):
    """x'Qx for a symmetric Q, with Qx and the value of the current point as its digest."""

    q: np.ndarray
    qx: np.ndarray
    value: np.ndarray


@implements(evaluate, Quadratic)
def _evaluate(objective, x):
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += x[i] * objective.q[i, j] * x[j]
    return total


@implements(price, Quadratic)
def _price(objective, x, move):
    total = objective.value[0]
    for i in move:
        total += 2 * (1 - 2 * x[i]) * objective.qx[i]
        for j in move:
            total += (1 - 2 * x[i]) * objective.q[i, j] * (1 - 2 * x[j])
    return total


@implements(take, Quadratic)
def _take(objective, x, move):
    objective.value[0] = price(objective, x, move)
    for i in move:
        for j in range(len(x)):
            objective.qx[j] += (1 - 2 * x[i]) * objective.q[i, j]


@implements(jump, Quadratic)
def _jump(objective, x):
    objective.value[0] = evaluate(objective, x)
    for i in range(len(x)):
        objective.qx[i] = 0.0
        for j in range(len(x)):
            objective.qx[i] += objective.q[i, j] * x[j]


def quadratic(n, seed):
    q = np.random.default_rng(seed).normal(size=(n, n))
    return Quadratic(q + q.T, np.zeros(n), np.zeros(1))


@pytest.mark.parametrize(
    "method",
    [
        Tabu(),
        IteratedLocalSearch(),
        IteratedLocalSearch(strategy="steepest"),
        LocalSearch(radius=2),
        LocalSearch(strategy="steepest", radius=3),
    ],
    ids=repr,
)
def test_methods_reach_the_enumerated_optimum(method):
    points = np.array(list(itertools.product((0, 1), repeat=14)))
    for seed in range(10):
        objective = quadratic(14, seed)
        values = ((points @ objective.q) * points).sum(axis=1)
        run = run_method(method, Bits(14), objective, seed=seed, max_evals=20_000, tolerance=1e-9)
        assert run.value == pytest.approx(values.min())
        assert run.x.tolist() == points[values.argmin()].tolist()
        assert (run.evaluations, run.stop_reason) == (20_000, "max_evals")


def test_rounding_errors_do_not_renew_patience():
    run = run_method(Tabu(), Bits(14), quadratic(14, 0), seed=0, patience=5000, tolerance=1e-9)
    improvements = run.log.improvements[: run.state["improvement_rows"]]
    reached_at = improvements["evaluation"][improvements["value"] < run.value + 1e-9][0]
    assert (run.evaluations, run.stop_reason) == (reached_at + 5000, "patience")
