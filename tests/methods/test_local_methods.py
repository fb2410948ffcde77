"""Local search, tabu search, restarts and hybrids."""

import itertools
import pickle

import numpy as np
import pytest
from searching import Recorder, outcome, rugged, visited

from combopt import (
    RMFIF,
    Annealing,
    Bits,
    Genetic,
    IteratedLocalSearch,
    LocalSearch,
    Permutations,
    RandomSearch,
    Restarts,
    Tabu,
    minimize,
)
from combopt.methods.names import METHOD_NAMES, resolve_method


def flips(x, radius=1):
    for count in range(1, radius + 1):
        for positions in itertools.combinations(range(len(x)), count):
            yield np.array([bit ^ (i in positions) for i, bit in enumerate(x)])


@pytest.mark.parametrize("radius", [1, 2])
@pytest.mark.parametrize("strategy", ["first", "steepest"])
def test_a_descent_ends_at_a_local_minimum(strategy, radius):
    method = LocalSearch(strategy=strategy, radius=radius, starts=1)
    for seed in range(10):
        result = minimize(rugged, Bits(12), method=method, rng=seed)
        assert min(map(rugged, flips(result.x, radius))) >= result.value


def test_steepest_descent_follows_the_best_neighbour():
    x, steps = np.zeros(12, int), 0
    while rugged(best := min(flips(x), key=rugged)) < rugged(x):
        x, steps = best, steps + 1
    method = LocalSearch(strategy="steepest", starts=1)
    result = minimize(rugged, Bits(12), method=method, x0=[0] * 12)
    assert (result.x.tolist(), result.evaluations) == (x.tolist(), 1 + 12 * (steps + 1))


def test_shoot_and_go_abandons_a_descent():
    method = LocalSearch(strategy="steepest", starts=3, max_steps=2)
    assert len(visited(Bits(30), np.sum, method=method)) == 3 * (1 + 2 * 30)
    shooting = visited(Bits(30), method=LocalSearch(max_steps=0), max_evals=99)
    assert shooting == visited(Bits(30), method=RandomSearch(), max_evals=99)


def test_kicks_stay_near_a_sparse_best_point_and_remove_ones_too():
    best = np.arange(500) < 5
    method = IteratedLocalSearch(kick=4)
    options = {"method": method, "x0": best, "max_evals": 30_000}
    points = np.array(visited(Bits(500), lambda x: (x != best).sum(), **options))
    assert (points != best).sum(axis=1).max() == 5
    assert points[:, :5].sum(axis=1).min() <= 2


def test_tabu_climbs_out_and_does_not_step_straight_back():
    method = Tabu(tenure=2, stall=50)
    points = np.array(visited(Bits(8), np.sum, method=method, x0=[0] * 8, max_evals=1 + 8 * 30))
    path = points[1:].reshape(30, 8, 8).mean(axis=1).round()  # each scan surrounds one point
    moved = np.abs(np.diff(path, axis=0))
    assert (moved.sum(axis=1) == 1).all()
    assert not (moved[1:] * moved[:-1]).any()


def test_aspiration_overrides_a_tabu():
    # The walk adds bits 0, 1 and 2 in turn; dropping bit 0 is then forbidden, but best of all.
    values = {(0, 0, 0): 5, (1, 0, 0): 4, (1, 1, 0): 3, (1, 1, 1): 2, (0, 1, 1): 0}
    options = {"method": Tabu(tenure=1000), "x0": [0] * 4, "max_evals": 18, "rng": 0}
    result = minimize(lambda x: values.get(tuple(x[:3]), 9) + 9 * x[3], Bits(4), **options)
    assert result.history.trace["current"][1::4].tolist() == [5, 4, 3, 2, 0]


def restart_lengths(method, count=200):
    trace = minimize(rugged, Bits(12), method=method, max_evals=count, rng=0).history.trace
    return np.bincount(trace["restart"]).tolist()


@pytest.mark.parametrize("method", sorted(set(METHOD_NAMES) - {"exhaustive", "restarts"}))
def test_any_method_restarts_at_its_cutoff_from_a_new_point(method):
    assert restart_lengths(Restarts(method, cutoff=60)) == [60, 60, 60, 20]
    points = visited(Bits(40), method=Restarts(method, cutoff=60), max_evals=600)
    assert len(set(points[::60])) == 10


def test_restarts_can_follow_luby_or_wait_for_the_end():
    lengths = restart_lengths(Restarts("tabu", cutoff=5, schedule="luby"), 160)
    assert lengths == [5 * k for k in (1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8)]
    assert restart_lengths(Restarts(Annealing(stages=[(1, 79)]))) == [80, 80, 40]


@pytest.mark.parametrize("max_steps", [None, 1])
def test_a_hybrid_breeds_from_the_ends_of_its_descents(max_steps):
    parents = []

    def mutation(x, rng):
        parents.append(x.sum())
        return np.ones(9, int)

    method = Genetic(population=4, mutation=mutation, generations=2)
    improve = LocalSearch(max_steps=max_steps)
    minimize(np.sum, Bits(9), method=method, improve=improve, x0=np.ones((4, 9)), rng=0)
    assert set(parents) == {8 if max_steps else 0}


@pytest.mark.parametrize(
    "method", [RMFIF(), RandomSearch(), Restarts("genetic", cutoff=99)], ids=repr
)
def test_a_hybrid_keeps_its_budget_and_helps(method):
    recorder = Recorder(np.sum)
    result = minimize(
        recorder, Bits(30), method=method, improve="local_search", max_evals=97, rng=0
    )
    assert (result.evaluations, len(recorder.points), result.value) == (97, 97, 0)


@pytest.mark.parametrize("workers", [None, 2])
def test_an_improving_function_is_applied_once_and_inherited(workers):
    given = []

    def improve(x):
        given.append(x.copy())
        return np.r_[np.sort(x[:4]), x[4:]]

    method = Genetic(population=6, crossover_rate=0, gene_mutation_rate=0, generations=3)
    points = visited(Permutations(6), method=method, improve=improve, workers=workers)
    assert len(given) == len(points)
    assert (np.diff(np.array(points)[:, :4]) > 0).all()
    assert (np.diff(np.array(given)[6:, :4]) > 0).all()


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_methods_are_values_that_a_run_does_not_change(name):
    method = resolve_method(name)
    assert pickle.loads(pickle.dumps(method)) == method
    assert hash(method) == hash(resolve_method(name))
    first, second = (minimize(rugged, Bits(9), method=method, max_evals=99, rng=0) for _ in "12")
    assert outcome(first) == outcome(second)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LocalSearch(strategy="best"), "strategy must be one of"),
        (lambda: Tabu(tenure=0), "tenure must be at least 1"),
        (lambda: Annealing(temperature=-1), "temperature must be"),
        (lambda: Annealing(rate=1.1), "rate must be from 0 to 1"),
        (lambda: Annealing(stages=[1, 2]), "stages must be pairs"),
        (lambda: Annealing(stages=[(1, 2)], rate=0.5), "stages is a whole schedule"),
        (lambda: Genetic(population=5, elitism=5), "elitism must be at most 4"),
        (lambda: Genetic(crossover_rate=80), "crossover_rate must be from 0 to 1"),
        (lambda: Genetic(mutation="cauchy", gene_mutation_rate=0.1), "individual_mutation_rate"),
        (lambda: RMFIF(mutation_temperatures=[]), "mutation_temperatures must be a number"),
        (lambda: Restarts("exhaustive"), "nothing to add"),
        (lambda: Restarts(Tabu), r"write Tabu\(\)"),
        (lambda: minimize(rugged, Bits(9), method=Genetic(crossover="order")), "crossover on Bits"),
        (lambda: minimize(rugged, Permutations(9), method=Genetic.reference()), "Permutations"),
        (lambda: minimize(rugged, Bits(9), method="tabu", improve=abs), "not with Tabu"),
        (lambda: minimize(rugged, Bits(9999), method=LocalSearch(radius=5)), "too many neighbours"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
