"""What every method promises on every space."""

import itertools
import math
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from searching import ALLOWED, PAIRINGS, SPACES, Recorder, is_refused, outcome, rugged

import combopt
from combopt.methods.names import METHOD_NAMES, resolve_method


@pytest.fixture(params=ALLOWED, ids="-".join)
def pairing(request):
    method, space = request.param
    return {"method": method, "space": SPACES[space], "rng": 0}


@pytest.fixture
def run(pairing):
    def run(objective=rugged, optimize=combopt.minimize, **options):
        return optimize(objective, **pairing | {"max_evals": 300} | options)

    return run


@pytest.mark.parametrize(("method", "space"), [pair for pair in PAIRINGS if is_refused(*pair)])
def test_senseless_pairings_are_refused_by_name(method, space):
    names = f"{type(resolve_method(method)).__name__}.*{type(SPACES[space]).__name__}"
    with pytest.raises(ValueError, match=names):
        combopt.minimize(rugged, SPACES[space], method=method)


def test_the_objective_gets_points_of_the_space_in_standard_form(run, pairing):
    def objective(x):
        assert x.dtype == pairing["space"].dtype
        assert pairing["space"].point(x).tolist() == x.tolist()
        return rugged(x)

    assert run(objective).evaluations == 300


@pytest.mark.parametrize("scale", [1, 1e-18])
def test_the_result_is_the_best_pair_seen(run, scale):
    recorder = Recorder(lambda x: scale * rugged(x))
    result = run(recorder)
    best = int(np.argmin(recorder.values))
    assert (tuple(result.x), result.value) == (recorder.points[best], recorder.values[best])
    records = [
        (count, value)
        for count, value in enumerate(recorder.values, 1)
        if value < min(recorder.values[: count - 1], default=math.inf)
    ]
    assert list(result.history) == records
    assert result.history.trace["value"].tolist() == recorder.values


@pytest.mark.parametrize("lucky", [0, 299])
def test_the_first_and_the_last_evaluation_can_win(run, lucky):
    calls = itertools.count()
    recorder = Recorder(lambda x: -99 if next(calls) == lucky else rugged(x))
    result = run(recorder)
    assert (tuple(result.x), result.value) == (recorder.points[lucky], -99)


def test_only_feasible_points_are_evaluated_or_returned(run):
    recorder = Recorder()
    result = run(recorder, constraint=lambda x: rugged(x) > -1)
    assert min(recorder.values) == result.value > -1
    assert result.evaluations == len(recorder.values)


def test_a_run_without_a_feasible_point_ends_and_says_so(run):
    result = run(Recorder(), constraint=lambda x: False, max_evals=50)
    assert (result.x, result.evaluations, result.found) == (None, 0, False)
    assert "no feasible point" in str(result)


def test_a_cache_spares_every_repeat_and_changes_no_value(run):
    recorder = Recorder()
    result = run(recorder, cache=True, max_evals=150)
    assert len(set(recorder.points)) == len(recorder.points) == result.evaluations
    assert result.value == min(recorder.values)
    _ = str(result), result.to_dict()
    assert len(recorder.points) == result.evaluations


@pytest.mark.parametrize("budget", [1, 7, 51, 257])
def test_the_budget_is_spent_exactly(run, budget):
    recorder = Recorder()
    result = run(recorder, max_evals=budget)
    assert len(recorder.points) == result.evaluations == budget
    assert (result.stop_reason, result.proven) == ("max_evals", False)


def test_a_value_equal_to_the_target_ends_the_run(run):
    count, value = run().history[-1]
    result = run(target=value)
    assert (result.evaluations, result.reached_target, result.stop_reason) == (
        count,
        True,
        "target",
    )
    assert not run(target=value - 1e-9).reached_target


def test_patience_counts_from_the_last_improvement(run):
    result = run(patience=20, max_evals=10_000)
    assert (result.evaluations, result.stop_reason) == (result.history[-1][0] + 20, "patience")


def test_no_evaluation_begins_long_after_the_time_limit(run):
    run(max_evals=1)
    calls = itertools.count()

    def slowing(x):
        if next(calls) >= 40:
            time.sleep(0.1)
        return 0.0

    result = run(slowing, time_limit=0.03)
    assert result.stop_reason == "time_limit"
    assert result.evaluations <= 42  # one spare, for a busy machine


def test_nan_is_counted_and_never_best_or_current(run):
    calls = itertools.count()
    recorder = Recorder(lambda x: math.nan if next(calls) % 3 == 0 else rugged(x))
    result = run(recorder)
    assert result.value == np.nanmin(recorder.values)
    assert result.failures == 100
    assert (
        np.isfinite(result.history.trace["current"][-1])
        or not np.isfinite(result.history.trace["current"]).any()
    )


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_a_run_without_a_usable_value_reports_failure(run, value):
    result = run(lambda x: value)
    assert (result.x, result.evaluations, result.proven) == (None, 300, False)
    assert math.isnan(result.value)
    assert "No result" in str(result)


def test_infinite_values_do_not_derail_a_search(run):
    recorder = Recorder(lambda x: (math.inf, -math.inf, 1e308, -1e308)[int(99 * rugged(x)) % 4])
    assert run(recorder).value == min(recorder.values)
    assert len(set(recorder.points)) > 5


def test_maximising_the_negative_is_the_same_run(run):
    low, high = Recorder(), Recorder(lambda x: -rugged(x))
    assert run(low).value == -run(high, combopt.maximize).value
    assert low.points == high.points


def test_scaling_the_objective_leaves_the_run_unchanged(run):
    plain, scaled = Recorder(), Recorder(lambda x: 1024 * rugged(x))
    run(plain), run(scaled)
    assert plain.points == scaled.points


def test_a_flat_objective_ends(run):
    assert run(lambda x: 1).evaluations == 300


def test_the_seed_alone_decides_the_run(run, pairing):
    before = np.random.get_bit_generator().state["state"]["key"].copy(), random.getstate()
    fresh = run(rng=None)
    assert outcome(run(rng=fresh.seed)) == outcome(fresh)
    assert (before[0] == np.random.get_bit_generator().state["state"]["key"]).all()
    assert before[1] == random.getstate()
    assert (run(rng=0).history == run(rng=1).history) == (pairing["method"] == "exhaustive")


compiled_rugged = numba.njit(rugged)


def test_a_compiled_twin_gives_the_same_run(run):
    assert outcome(run(compiled_rugged)) == outcome(run(lambda x: compiled_rugged(x)))


@pytest.mark.parametrize(
    "options",
    [{}, {"batch": 4, "cache": True, "patience": 60, "constraint": lambda x: rugged(x) - 2}],
    ids=["plain", "everything"],
)
def test_workers_and_ask_and_tell_give_the_same_run(run, pairing, options):
    options = options | {"max_evals": 100}
    expected = outcome(run(**options))
    recorder = Recorder()
    assert outcome(run(recorder, workers=2, **options)) == expected
    assert len(recorder.points) == expected["evaluations"]

    search = combopt.Search(**pairing | options)
    while not search.done:
        for x in reversed(search.ask_batch()):
            search.tell(x, rugged(x))
    assert outcome(search.result()) == expected


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_comes_through_with_the_best_so_far(run, error):
    def failing(x):
        if len(recorder.values) == 70:
            raise error
        return rugged(x)

    recorder, handler = Recorder(failing), signal.getsignal(signal.SIGINT)
    with pytest.raises(error) as caught:
        run(recorder)
    assert caught.value.result.value == min(recorder.values)
    assert caught.value.result.evaluations == 70
    assert signal.getsignal(signal.SIGINT) is handler
    if error is ZeroDivisionError:
        assert str(np.array(recorder.points[-1])) in caught.value.__notes__[0]


def test_runs_on_other_threads_do_not_disturb_each_other(run):
    expected = outcome(run(compiled_rugged))
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(run, [compiled_rugged, lambda x: compiled_rugged(x)] * 2)
    assert [outcome(result) for result in results] == [expected] * 4


def scribbling(x):
    value = compiled_rugged(x)
    x[:] = 77
    return value


@pytest.mark.parametrize("objective", [scribbling, numba.njit(scribbling)], ids=["python", "njit"])
def test_an_objective_cannot_corrupt_the_search(run, objective):
    options = {"cache": True, "max_evals": 150}
    assert outcome(run(objective, **options)) == outcome(run(compiled_rugged, **options))


def test_the_start_point_is_evaluated_first(run):
    start, recorder = run().x, Recorder()
    run(recorder, x0=start)
    assert recorder.points[0] == tuple(start)


TINY = [
    ("bits", combopt.Bits(1)),
    ("bits", combopt.Bits(3)),
    ("integers", combopt.Integers([4, 4], [4, 4])),
    ("integers", combopt.Integers([4, 0], [4, 1])),
    ("choices", combopt.Choices([1])),
    ("choices", combopt.Choices([1, 2])),
    *(("subsets", combopt.Subsets(n, k)) for n, k in [(1, 1), (3, 0), (3, 3), (2, 1), (3, 2)]),
    *(("permutations", combopt.Permutations(n)) for n in (1, 2, 3)),
    *(("permutations", combopt.Permutations(2, moves=kind)) for kind in ("insert", "swap")),
    *(("partitions", combopt.Partitions(n)) for n in (1, 2, 3)),
    *(("groups", combopt.Partitions(3, groups)) for groups in (1, 2, 3)),
    ("reals", combopt.Reals(2, 2)),
]


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("method", ["auto", *METHOD_NAMES])
def test_tiny_spaces_are_solved(method, cache):
    for space in (space for name, space in TINY if not is_refused(method, name)):
        best = combopt.minimize(rugged, space, method="exhaustive")
        result = combopt.minimize(rugged, space, method=method, max_evals=1000, cache=cache, rng=0)
        assert result.value == best.value, space
        if cache:
            assert result.evaluations <= space.size
            assert result.proven == (result.evaluations == space.size)


@pytest.mark.parametrize("method", METHOD_NAMES)
@pytest.mark.parametrize("bound", [2**62, 2**63 - 1])
def test_huge_bounds_never_wrap_around(method, bound):
    low, high = [-bound, bound - 3, -bound], [bound, bound, 2 - bound]
    recorder = Recorder(lambda x: -abs(float(x[0])))
    combopt.minimize(recorder, combopt.Integers(low, high), method=method, max_evals=2000, rng=0)
    points = np.array(recorder.points)
    assert ((low <= points) & (points <= high)).all()
