import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from combopt import RunLengths

MEASURES = ["mean", "median", 0.9, "mean_log", "mean_rate", "feoktistov", "reliability"]


@st.composite
def samples(draw):
    cutoff = draw(st.integers(1, 12))
    successes = draw(st.lists(st.integers(1, cutoff), min_size=1, max_size=8))
    return RunLengths(successes, len(successes) + draw(st.integers(0, 12)), cutoff)


def observed(lengths, cutoff):
    return RunLengths(lengths[lengths <= cutoff], len(lengths), cutoff)


def simulated_costs(runs, count=200_000):
    """Draw one observed run after another until one is a success."""
    rng, listed = np.random.default_rng(0), [*runs.successes, *runs.early_failures]
    lengths = np.array(listed + [runs.cutoff] * (runs.runs - len(listed)))
    costs, going = np.zeros(count), np.arange(count)
    while len(going):
        drawn = rng.integers(runs.runs, size=len(going))
        costs[going] += lengths[drawn]
        going = going[drawn >= len(runs.successes)]
    return costs


def test_a_small_case_worked_by_hand():
    runs = RunLengths(successes=[1, 3, 3, 4], runs=10, cutoff=4)
    levels = [0.05, 0.25, 0.4, 0.5, 0.64, 0.75, 0.9, 0.95, 0.99]
    assert runs.quantile(levels).tolist() == [1, 3, 4, 7, 8, 12, 19, 24, 37]
    assert (runs.mean(), runs.reliability, runs.feoktistov()) == (8.75, 0.4, 6.875)
    assert runs.mean_log() == pytest.approx(1.797374, abs=1e-6)
    assert runs.mean_rate() == pytest.approx(0.253379, abs=1e-6)
    assert runs.std_success() == pytest.approx(np.std([1, 3, 3, 4], ddof=1))
    assert runs.curve()[1] == pytest.approx([10, 28 / 3, 8.75])


def test_the_published_row_that_rests_on_one_run():
    runs = RunLengths([134], 100, 134)
    quantiles = runs.quantile([0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
    assert quantiles.tolist() == [3886, 9246, 18492, 30820, 40066, 61506]
    assert (runs.mean(), round(runs.mean_log(), 2)) == (pytest.approx(13400), 8.95)
    lost = [1 - runs.mean_of(lambda n: n, points=m) / 13400 for m in (10, 100, 1000)]
    assert lost == pytest.approx([0.034, 0.004, 0.0003], rel=0.15)


@given(samples(), st.integers(1, 999), st.integers(1, 30))
def test_quantiles_equal_rational_brute_force_also_on_jumps(runs, per_mille, jump):
    chances, unsolved = [Fraction(0)], Fraction(1)
    while chances[-1] < Fraction(999, 1000):
        for step in range(1, runs.cutoff + 1):
            share = Fraction(int(np.sum(runs.successes == step)), runs.runs)
            chances.append(chances[-1] + unsolved * share)
        unsolved = 1 - chances[-1]
    for level in Fraction(per_mille, 1000), chances[min(jump, len(chances) - 1)]:
        if 0 < level <= Fraction(999, 1000):
            expected = next(n for n, chance in enumerate(chances) if chance >= level)
            assert runs.quantile(float(level)) == expected
    assert runs.cdf(range(len(chances))) == pytest.approx(list(map(float, chances)))


@given(samples())
def test_the_transform_agrees_with_the_series(runs):
    assert runs.mean() == pytest.approx(runs.mean_of(lambda n: n), rel=1e-10)
    assert runs.mean_log() == pytest.approx(runs.mean_of(math.log), rel=1e-9, abs=1e-10)
    assert runs.mean_rate() == pytest.approx(runs.mean_of(lambda n: 1 / n), rel=1e-9)


@given(samples(), st.lists(st.integers(1, 12), max_size=3), st.sampled_from(MEASURES))
def test_a_curve_holds_the_measure_at_each_cutoff_and_the_best_of_all(runs, early, measure):
    early = [length for length in early if length < runs.cutoff]
    runs = RunLengths(runs.successes, runs.runs + len(early), runs.cutoff, early_failures=early)
    everywhere = [runs.restarted_at(n).measure(measure) for n in range(1, runs.cutoff + 1)]
    cutoffs, values = runs.curve(measure)
    assert values == pytest.approx([everywhere[n - 1] for n in cutoffs], abs=1e-9)
    best = max if measure in ("mean_rate", "reliability") else min
    chosen = runs.best_cutoff(measure, plain=True)
    assert everywhere[chosen - 1] == pytest.approx(best(everywhere), abs=1e-9)


@pytest.mark.parametrize("early", [[], [2, 2, 30, 70]])
def test_measures_agree_with_simulated_restarts(early):
    runs = RunLengths([3, 17, 18, 40, 95], 14, 100, early_failures=early)
    costs = simulated_costs(runs)
    assert runs.mean() == pytest.approx(costs.mean(), rel=0.01)
    assert runs.mean_log() == pytest.approx(np.log(costs).mean(), rel=0.01)
    assert runs.mean_rate() == pytest.approx((1 / costs).mean(), rel=0.02)
    for level in 0.1, 0.5, 0.9:
        assert np.mean(costs <= runs.quantile(level)) > level - 0.005
        assert early or np.mean(costs < runs.quantile(level)) < level + 0.005


def test_failed_runs_are_charged():
    runs = RunLengths([10, 30], 4, 100)
    assert (runs.mean(), runs.feoktistov(), runs.mean_success()) == (120, 40, 20)
    assert RunLengths([3], 2, 4).quantile(0.8) == 11  # two failures of 4, and then 3


def test_without_a_success_the_cost_is_infinite():
    runs = RunLengths([], 50, 10)
    costs = runs.mean(), runs.mean_log(), runs.quantile(0.1), runs.feoktistov()
    assert (costs, runs.mean_rate(), runs.cdf(99)) == ((math.inf,) * 4, 0, 0)
    assert runs.mean_of(np.log) == runs.mean_of(np.log, points=5) == math.inf
    assert "no cut-off can be recommended" in str(runs)
    assert json.loads(json.dumps(runs.to_dict(), allow_nan=False))["mean"] is None
    with pytest.raises(ValueError, match="none of the 50 runs succeeded"):
        runs.best_cutoff()


def test_without_a_failure_the_measures_are_the_plain_ones():
    runs = RunLengths([8, 2, 5, 1], 4, 1000)
    assert runs.quantile([0.25, 0.26, 0.5, 0.99]).tolist() == [1, 2, 2, 8]
    assert runs.mean() == runs.feoktistov() == 4
    assert runs.mean_log() == pytest.approx(math.log(80) / 4)


def test_one_lucky_run_does_not_decide():
    runs = RunLengths([5, *range(1000, 1900, 10)], 100, 10_000)
    assert (runs.best_cutoff(plain=True), runs.best_cutoff()) == (5, 1890)
    assert "plain optimum, 500.0 at 5, rests on 1 run." in str(runs.recommend())
    assert RunLengths([1, 2, *[9000] * 90], 100, 10_000).best_cutoff() == 9000


def test_recommendations_hold_up_and_their_intervals_cover():
    rng = np.random.default_rng(0)

    def draw(count):
        return np.ceil(rng.lognormal(7, 1.8, count))

    truth, careful, plain, covered = observed(draw(300_000), 10**5), [], [], 0
    cutoffs, costs = truth.curve()
    for _ in range(100):
        advice = observed(draw(100), 10**5).recommend()
        careful.append(np.interp(advice.cutoff, cutoffs, costs))
        plain.append(np.interp(advice.plain_cutoff, cutoffs, costs))
        covered += advice.interval[0] <= careful[-1] <= advice.interval[1]
    assert np.mean(careful) < min(np.mean(plain), 1.25 * costs[10:].min())
    assert covered >= 90


def test_a_large_sample_has_the_interval_of_normal_theory():
    lengths = np.random.default_rng(0).integers(1, 10**6, 20_000)
    low, high = observed(lengths, 10**6).interval()
    assert (high - low) / 2 == pytest.approx(1.96 * lengths.std() / math.sqrt(20_000), rel=0.1)


def test_it_pickles_prints_and_plots():
    runs = RunLengths([1, 3, 3, 4], 10, 4)
    assert pickle.loads(pickle.dumps(runs)) == runs
    assert "Feoktistov" in runs._repr_html_()
    assert runs.to_frame().loc[4, 0.9] == 19
    assert runs.plot(3).lines[1].get_ydata()[-1] == pytest.approx(1 - 0.7 * 0.9)
    assert len(runs.plot_cutoffs().axes) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RunLengths([5], 3, 4), "beyond the cutoff of 4"),
        (lambda: RunLengths([0], 3, 4), "at least 1"),
        (lambda: RunLengths([1.5], 3, 4), "whole numbers"),
        (lambda: RunLengths([math.nan], 3, 4), "whole numbers"),
        (lambda: RunLengths([1, 2], 1, 4), "runs is 1"),
        (lambda: RunLengths(3, 5, 4), "successes must be a list"),
        (lambda: RunLengths([1], 3, 4).restarted_at(5), "followed for 4"),
        (lambda: RunLengths([1], 3, 4).quantile(1), "strictly between"),
        (lambda: RunLengths([1], 3, 4).best_cutoff("average"), "measure must be one of"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
