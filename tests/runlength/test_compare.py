import json
import pickle
import signal
import threading

import numpy as np
import pytest

import combopt
from combopt import (
    RMFIF,
    Annealing,
    Bits,
    FastAnnealing,
    Genetic,
    LocalSearch,
    Restarts,
    compare,
    minimize,
    problems,
    tune,
)
from combopt.methods.names import resolve_method
from combopt.runlength.runs import run_seeds

ZEBRA = problems.Zebra3(15)


def shake(x, rng):
    return x ^ (rng.random(len(x)) < 0.2)


METHODS = {
    "rmfif": RMFIF(),
    "genetic": Genetic(population=10),
    "local": LocalSearch(),
    "one descent": LocalSearch(starts=1),
    "stratified": LocalSearch(starts=4, sampling="stratified"),
    "thermostat": Annealing(),
    "geometric": Annealing(temperature=1, rate=0.9, stage_length=20),
    "own proposal": Annealing(proposal=shake),
    "fast": FastAnnealing(),
    "fast on its own clock": FastAnnealing(timescale=50),
    "restarted": Restarts(Annealing(), cutoff=50),
}


@pytest.mark.parametrize(
    ("problem", "methods", "options"),
    [
        (problems.Zebra3(9), METHODS, {}),
        (problems.Zebra3(9), {"cached": Annealing()}, {"cache": True}),
        (problems.Coloring.kings(4), {"incremental": Annealing()}, {}),
        (problems.Zebra3(15), {"auto": "auto", "tabu": "tabu"}, {"target": 0.3}),
    ],
)
def test_each_run_is_the_one_that_minimize_makes_from_its_seed(problem, methods, options):
    options = options | {"max_evals": 300}
    study = compare(problem, methods, runs=40, rng=1, workers=3, **options)
    assert study == compare(problem, methods, runs=40, rng=1, workers=1, **options)
    for name, method in methods.items():
        runs = [minimize(problem, method=method, rng=s, **options) for s in run_seeds(1, name, 40)]
        lengths = sorted(run.evaluations for run in runs if run.reached_target)
        assert lengths and study[name].successes.tolist() == lengths
        assert study[name].mean() == pytest.approx(sum(r.evaluations for r in runs) / len(lengths))


@pytest.mark.parametrize("name", METHODS)
def test_a_short_run_begins_a_long_one_unless_the_method_is_paced(name):
    short, long = (
        minimize(ZEBRA, method=METHODS[name], max_evals=n, target=-1, rng=0).history.trace["value"]
        for n in (300, 3000)
    )
    assert np.array_equal(short, long[:300]) != resolve_method(METHODS[name]).paced


def test_rmfif_clearly_leads_on_zebra():
    study = compare(ZEBRA, ["rmfif", "fast_annealing"], runs=200, max_evals=10_000, rng=0)
    assert (study.leader, study.clear_leader, study.paced) == ("rmfif", True, ("fast_annealing",))
    assert study["rmfif"].reliability >= 0.9 and 650 <= study["rmfif"].mean_success() <= 900
    described = json.loads(json.dumps(study.to_dict(), allow_nan=False))
    assert described["methods"]["fast_annealing"]["advice"] is None


def test_an_unknown_optimum_is_the_best_value_found():
    threads = set()

    def ones(x):
        threads.add(threading.get_ident())
        return x.sum()

    options = {"space": Bits(12), "maximize": True, "runs": 20, "max_evals": 40, "rng": 0}
    study = compare(ones, "local_search", **options)
    assert (study.target, threads) == (12, {threading.get_ident()})
    assert study.methods == compare(ones, "local_search", target=12, **options).methods


def test_restarting_pays_as_predicted():
    method = RMFIF(population=6)
    runs = compare(ZEBRA, {"m": method}, runs=300, max_evals=10_000, rng=0)["m"]
    advice = runs.recommend()
    restarted = Restarts(method, cutoff=advice.cutoff)
    fresh = compare(ZEBRA, {"m": restarted}, runs=500, max_evals=10**6, rng=1)["m"]
    assert fresh.reliability == 1 and fresh.mean() < runs.mean() / 2
    assert advice.interval[0] < fresh.mean() < advice.interval[1]


def test_ctrl_c_keeps_the_complete_runs_and_an_error_comes_through():
    calls = iter(range(10**6))

    def interrupted(x):
        if next(calls) == 555:
            signal.raise_signal(signal.SIGINT)
        return 1.0

    with pytest.raises(KeyboardInterrupt) as caught:
        compare(interrupted, "local_search", space=Bits(12), target=0, max_evals=100)
    assert caught.value.result["local_search"].runs == 5
    with pytest.raises(ZeroDivisionError):
        compare(lambda x: 1 / 0, "local_search", space=Bits(12), workers=2)


def test_tuning_drops_the_hopeless_and_its_figure_holds():
    grid = {"population": [2, 12, 200], "sigma": [0.001, 5]}
    tuned = tune(ZEBRA, RMFIF, grid, max_evals=5000, rng=0)
    assert tuned.method == RMFIF(population=12)
    assert tuned.to_frame()["dropped"].tolist() == [False] + [True] * 5
    fresh = compare(ZEBRA, {"m": tuned.restarts}, runs=400, max_evals=10**6, rng=1)["m"]
    low, high = tuned.confirmed[0].interval(level=0.99)
    assert low < fresh.mean() < high
    again = tune(ZEBRA, "rmfif", grid, max_evals=5000, rng=0, workers=1)
    assert pickle.loads(pickle.dumps(again)).to_dict() == tuned.to_dict()
    assert "Use Restarts(method=RMFIF(population=12)" in str(tuned)
    cells = tuned.plot().images[0].get_array()
    assert (cells.shape, cells.argmin()) == ((2, 3), 1)


def test_a_paced_method_is_run_at_each_cutoff_and_a_given_cutoff_is_kept():
    smaller = [problems.Zebra3(6), problems.Zebra3(9)]
    tuned = tune(smaller, Annealing, max_evals=256, runs=32, rng=0)
    assert [trial.lengths[0].cutoff for trial in tuned.trials] == [256, 128, 64, 32, 16]
    assert [runs.cutoff for runs in tuned.confirmed] == [tuned.cutoff] * 2
    assert tuned.plot().images[0].get_array().shape == (1, 5)
    fixed = tune(smaller, RMFIF(sigma=0.01), {"population": [5, 9]}, cutoff=300, race=False, rng=0)
    assert (fixed.cutoff, fixed.method.sigma) == (300, 0.01)
    assert fixed.to_frame()["runs"].tolist() == [256, 256]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare(ZEBRA, []), "methods is empty"),
        (lambda: compare(ZEBRA, ["rmfif", "rmfif"]), "twice"),
        (lambda: compare(ZEBRA, [RMFIF]), "not a class"),
        (lambda: compare(np.sum, "rmfif"), "space must be"),
        (lambda: compare(ZEBRA, "rmfif", runs=0), "runs must be"),
        (lambda: tune(ZEBRA, RMFIF, {"size": [3]}), "'size', which is not a setting"),
        (lambda: tune(ZEBRA, RMFIF, {"population": 3}), "list of values"),
        (lambda: tune(ZEBRA, RMFIF, measure="mean_success"), "ignores failed runs"),
        (lambda: tune(ZEBRA, RMFIF, target=-1, max_evals=20), "no setting reached"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_method_that_holds_a_function_keeps_its_name_and_its_checkpoint(tmp_path):
    def study(max_evals):
        def flip(x, rng):
            x[rng.integers(len(x))] ^= 1
            return x

        method, zebra = combopt.Genetic(mutation=flip), combopt.problems.Zebra3(6)
        file = tmp_path / "study.ckpt"
        return combopt.compare(zebra, [method], runs=3, max_evals=max_evals, checkpoint=file, rng=0)

    first, second = study(1e3), study(1000)
    assert list(first) == ["Genetic(mutation=flip)"]
    assert dict(first) == dict(second)


def test_a_target_allows_for_the_rounding_of_incremental_values():
    tour = combopt.problems.Tour(np.random.default_rng(0).random((7, 2)))
    best = combopt.minimize(tour, method="exhaustive").value
    study = combopt.compare(tour, "annealing", target=best, runs=20, max_evals=5000, rng=0)
    assert (study["annealing"].reliability, study.target) == (1, best)
