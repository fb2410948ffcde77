import math
from collections import Counter

import numpy as np
import pytest
from searching import Recorder, follows, rugged, visited

import combopt
from combopt import Annealing, Bits, FastAnnealing, Integers, minimize


def trace(method, space=None, objective=rugged, **options):
    options = {"max_evals": 4000, "rng": 0} | options
    return minimize(objective, space or Bits(12), method=method, **options).history.trace


@pytest.mark.parametrize(
    "space",
    [
        Bits(3),
        Integers([0, 0], [3, 1]),
        combopt.Choices([3, 2]),
        combopt.Subsets(5, 2),
        combopt.Permutations(3),
    ],
    ids=repr,
)
def test_a_fixed_temperature_gives_boltzmann_frequencies(space):
    values = [rugged(np.array(x)) for x in visited(space, method="exhaustive")]
    rows = trace(Annealing(temperature=1.5, rate=1), space, max_evals=4096 * 32)
    counts = Counter(rows["current"][1:].tolist())
    assert follows([counts[value] for value in values], np.exp(-np.array(values) / 1.5))


def test_a_proposal_function_gives_boltzmann_frequencies():
    method = Annealing(temperature=2, rate=1, proposal=lambda x, rng: rng.integers(4, size=1))
    current = trace(method, Integers(0, 3), lambda x: x[0], max_evals=4096 * 8)["current"][1:]
    assert follows(np.bincount(current.astype(int)), np.exp(-np.arange(4) / 2))


def temperatures(method, count):
    return trace(method, max_evals=count + 1)["temperature"][1:].tolist()


def test_geometric_cooling_with_growing_stages():
    method = Annealing(temperature=8, rate=0.5, stage_length=2, growth=2)
    assert temperatures(method, 15) == [8] * 2 + [4] * 4 + [2] * 8 + [1]


def test_reciprocal_cooling():
    expected = [5.0]
    while len(expected) < 20:
        expected.append(expected[-1] / (1 + 0.1 * expected[-1]))
    method = Annealing(temperature=5, cooling="reciprocal", rate=0.1)
    assert temperatures(method, 20) == pytest.approx(expected)


def test_logarithmic_cooling_is_that_of_r():
    expected = [10 / math.log(step // 10 * 10 + math.e) for step in range(45)]
    method = Annealing(temperature=10, cooling="logarithmic")
    assert temperatures(method, 45) == pytest.approx(expected)


def test_a_list_of_stages_ends_the_run():
    result = minimize(rugged, Bits(12), method=Annealing(stages=[(3, 2), (0.5, 3)]), batch=2)
    assert result.history.trace["temperature"][1:].tolist() == [3, 3, 0.5, 0.5, 0.5]
    assert result.stop_reason == "finished"


@pytest.mark.parametrize("options", [{}, {"cooling": "reciprocal"}, {"growth": 1.05}], ids=str)
def test_a_formula_without_a_rate_fits_the_budget(options):
    assert 1 / 1200 < temperatures(Annealing(temperature=1, **options), 3000)[-1] < 1 / 700


@pytest.mark.parametrize("cooling", ["geometric", "reciprocal", "logarithmic"])
def test_the_warm_up_follows_the_scale_of_the_objective(cooling):
    method = Annealing(cooling=cooling)
    plain, scaled = trace(method), trace(method, objective=lambda x: 1024 * rugged(x))
    assert (1024 * plain["value"] == scaled["value"]).all()
    assert 0.5 < plain["temperature"][201] < 10
    assert len(trace(method, objective=lambda x: 0)) == 4000


def test_temperature_zero_is_a_descent():
    assert (np.diff(trace(Annealing(temperature=0))["current"][1:]) <= 0).all()


@pytest.mark.parametrize("budget", [4000, 40_000])
def test_the_thermostat_freezes_as_the_budget_ends(budget):
    current = trace(Annealing(), Bits(60), np.sum, max_evals=budget)["current"][1:]
    tenth = len(current) // 10
    assert current[:tenth].mean() > 5
    assert current[-tenth:].mean() < 0.5


def test_without_a_budget_the_thermostat_cools_again_and_again():
    rows = trace(Annealing(), max_evals=None, patience=9000)
    cycles = Counter(rows["stage"] // 100)
    assert cycles[1] == pytest.approx(2 * cycles[0], rel=0.02)


def test_a_violation_leads_to_a_rare_feasible_region():
    options = {"method": "annealing", "target": 5, "rng": 0}
    result = combopt.maximize(np.sum, Bits(100), constraint=lambda x: x.sum() - 5, **options)
    assert result.value == 5


@pytest.mark.parametrize("exponent", [2, -1])
def test_fast_annealing_cools_by_its_formula(exponent):
    method = FastAnnealing(temperature=3, timescale=7, exponent=exponent)
    age = (np.arange(30) / 7) ** abs(exponent)
    expected = 3 / (1 + age) if exponent > 0 else 3 * np.exp(-age)
    rows = trace(method, combopt.Reals(0, [9] * 3), max_evals=32)
    assert rows["temperature"][2:] == pytest.approx(expected)


def test_fast_annealing_accepts_by_the_arctangent_rule():
    method = FastAnnealing(temperature=2, timescale=1e12, width=1)
    rows = trace(method, Bits(1), lambda x: 3 * x[0])[1:]
    for rise in (-3, 3):
        offered = (rows["value"] - rows["current"] == rise)[:-1]
        taken = (rows["current"][1:] == rows["value"][:-1])[offered]
        chance = 0.5 - math.atan(rise / 2) / math.pi
        assert follows([taken.sum(), (~taken).sum()], [chance, 1 - chance])


@pytest.mark.parametrize("width", [0.05, 0.7])
def test_cauchy_steps_follow_their_law(width):
    def only_the_origin(x):
        return math.inf if x.any() else 0

    method, space = FastAnnealing(width=width), Integers(-(10**9), [10**9] * 5)
    steps = np.ravel(visited(space, only_the_origin, method=method, x0=[0] * 5)[1:])
    edges = np.array([-1e10, -8.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 8.5, 1e10])
    assert follows(np.histogram(steps, edges)[0], np.diff(np.arctan(edges / width)))


@pytest.mark.parametrize("correction", ["mirror", "wrap", "clip"])
@pytest.mark.parametrize("space", [Integers(-3, [5] * 3), combopt.Reals(-3, [5] * 3)], ids=repr)
def test_steps_near_overflow_stay_within_bounds(space, correction):
    for method in (
        FastAnnealing(width=1e300, correction=correction),
        combopt.RMFIF(mutation_temperatures=[1e300], sigma=1e300, correction=correction),
    ):
        recorder = Recorder()
        minimize(recorder, space, method=method, max_evals=500, rng=0)
        assert -3 <= np.min(recorder.points) < np.max(recorder.points) <= 5
