"""Exact search gives what fitting every admissible model gives."""

import numpy as np
import pandas as pd
import pytest
from enumeration import Case, random_case
from hypothesis import given, settings
from hypothesis import strategies as st
from likelihoods import PAIRS, random_glm_case

import combopt
from combopt.selection.exact import proof


def run(case, function=combopt.select, **options):
    return function(case.frame, case.formula, rng=0, **case.options, **options)


def solvable(seed, pair=None, by_size=False):
    case = random_glm_case(seed, *pair) if pair else random_case(seed)
    expected = case.useful_ranking() if by_size else case.distinct_ranking()
    if not expected:
        with pytest.raises(ValueError, match=r"every model|kept terms|too few"):
            run(case)
    return case, expected


def assert_ranking(result, case, expected):
    assert result.proven
    assert result.proven_places == len(result.models)
    assert [model.score for model in result.models] == pytest.approx(expected, rel=1e-6, abs=1e-6)
    found = [(tuple(sorted(model.terms)), model.intercept) for model in result.models]
    assert len(set(found)) == len(found)
    is_cox = result.family == "cox"
    assert set(found) <= {
        (tuple(sorted(terms)), one and not is_cox) for terms, one in case.models()
    }
    for model in result.models:
        assert model.score == pytest.approx(case.score(model.terms, model.intercept), 1e-6, 1e-6)


@pytest.fixture
def split_everywhere(monkeypatch):
    monkeypatch.setattr(proof, "_SHORTEST_SLICE", 1.0)
    monkeypatch.setattr(proof, "_LONGEST_SLICE", 1.0)
    for name in ("_EASY_WORK", "_MOST_HEAD_START"):
        monkeypatch.setattr(f"combopt.selection.exact.schedule.{name}", 0.0)


@pytest.mark.parametrize("seed", range(400))
def test_the_top_ten_are_enumerations(seed, request):
    case, expected = solvable(seed)
    if expected:
        scores = [score for score, _ in expected]
        assert_ranking(run(case), case, scores[:10])
        request.getfixturevalue("without_search")
        assert_ranking(run(case, method="exact"), case, scores[:10])
        assert_ranking(run(case, method="exact", top=1), case, scores[:1])


@pytest.mark.parametrize("seed", range(400, 500))
def test_the_best_of_each_size_is_enumerations(seed, without_search):
    case, expected = solvable(seed, by_size=True)
    if expected:
        best = {len(terms): score for score, (terms, _) in reversed(expected)}
        result = run(case, combopt.select_by_size)
        assert_ranking(result, case, [best[size] for size in sorted(best)])
        assert result.score == pytest.approx(expected[0][0], 1e-6, 1e-6)
        assert all(len(result[size].terms) == size for size in best)


@pytest.mark.parametrize("seed", range(500, 560))
def test_splitting_at_every_node_loses_no_model(seed, without_search, split_everywhere):
    case, expected = solvable(seed)
    if expected:
        result = run(case, method="exact", top=2000, workers=3)
        assert_ranking(result, case, [score for score, _ in expected][:2000])


@pytest.mark.parametrize("seed", range(600, 640))
def test_importance_sums_the_weights_of_all_admissible_models(seed):
    case, expected = solvable(seed)
    if not expected or case.options["criterion"] in ("adjr2", "cp", "press"):
        assert not expected or run(case).importance is None
        return
    weights = np.exp([(expected[0][0] - score) / 2 for score, _ in expected])
    shares = {
        term: weights[[term in terms for _, (terms, _) in expected]].sum() / weights.sum()
        for term in case.terms
    }
    importance = run(case, top=1).importance
    assert importance.exact
    assert importance == pytest.approx(shares, abs=1e-6)
    assert run(case, top=1).best.weight == pytest.approx(weights[0] / weights.sum())


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), gap=st.sampled_from([1e-2, 1e-4, 1e-5, 1e-6]))
def test_nearly_equal_columns_lose_nothing(seed, gap):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((40, 8))).add_prefix("x")
    terms, difference = list(frame), rng.standard_normal(40)
    frame["x5"] = frame["x1"] + gap * difference
    frame["y"] = frame["x0"] + rng.choice([0, 1]) * difference + rng.standard_normal(40)
    case = Case(frame, terms, {"criterion": "aic"})
    assert_ranking(run(case), case, [score for score, _ in case.ranking()[:10]])


def test_the_bounds_hold_on_a_problem_large_enough_to_use_them(without_search):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120, 15)).cumsum(axis=1) / 3 + rng.standard_normal((120, 15))
    frame = pd.DataFrame(x).add_prefix("x")
    case = Case(frame.assign(y=x[:, ::3].sum(axis=1) / 8 + rng.standard_normal(120)), list(frame))
    case.options["criterion"] = "aic"
    result = run(case, top=30)
    assert result.evaluations < 2**15 / 4
    assert_ranking(result, case, [score for score, _ in case.ranking()[:30]])


# Two hundred problems for each family, shared among its links.
GLM_SEEDS = [
    (pair, seed)
    for pair in PAIRS
    for seed in range(-(-200 // sum(other[0] == pair[0] for other in PAIRS)))
]


@pytest.mark.parametrize(("pair", "seed"), GLM_SEEDS, ids=str)
def test_other_families_rankings_are_enumerations(pair, seed, request):
    case, expected = solvable(seed, pair)
    if expected:
        scores = [score for score, _ in expected]
        assert run(case, method="search").score == pytest.approx(scores[0], 1e-6)
        request.getfixturevalue("without_search")
        top = [1, 3, 10][seed % 3]
        assert_ranking(run(case, method="exact", top=top), case, scores[:top])


@pytest.mark.parametrize("pair", PAIRS, ids=str)
@pytest.mark.parametrize("seed", range(200, 204))
def test_other_families_by_size_and_split_among_threads(
    pair, seed, without_search, split_everywhere
):
    case, expected = solvable(seed, pair, by_size=True)
    best = {len(terms): score for score, (terms, _) in reversed(expected)}
    result = run(case, combopt.select_by_size, method="exact", workers=3)
    assert_ranking(result, case, [best[size] for size in sorted(best)])


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", "logit"), ("poisson", "log"), ("gamma", "log")],
)
@pytest.mark.parametrize("seed", range(3))
def test_dual_bounds_on_children_lose_nothing(family, link, seed, request):
    assert_pruning_loses_nothing(family, link, seed, request)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("binomial", "probit"),
        ("binomial", "cloglog"),
        ("gamma", "inverse"),
        ("cox", "log"),
        ("negative_binomial", "log"),
        ("poisson", "identity"),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_bounds_from_unfinished_fits_lose_nothing(family, link, seed, request):
    assert_pruning_loses_nothing(family, link, seed, request)


def assert_pruning_loses_nothing(family, link, seed, request):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3 + 10 * seed, (300, 13)) + rng.standard_normal((300, 1))
    mean = np.exp(np.clip(x @ (rng.normal(size=13) / np.arange(3, 16)), -3, 3))
    draws = {"binomial": rng.random(300) < mean / (1 + mean), "poisson": rng.poisson(mean)}
    draws["negative_binomial"] = rng.poisson(rng.gamma(2, mean))
    y = draws.get(family, rng.gamma(2, mean))
    options = {"family": family, "link": link, "criterion": "aic", "top": 5}
    listed = combopt.select(x, y, method="exhaustive", **options)
    request.getfixturevalue("without_search")
    result = combopt.select(x, y, method="exact", **options)
    assert result.models == listed.models
    assert result.evaluations < 2**13 / 2


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_each_size_among_numbers_and_factors(seed, without_search, split_everywhere):
    """The widest factor has more columns than it could ever pay for."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((150, 6))).add_prefix("x")
    y = frame @ rng.normal(0, 0.3, 6) + rng.standard_normal(150)
    for levels in (2, 3, 5, 40):
        codes = rng.integers(levels, size=150)
        frame[f"f{levels}"], y = [f"level{code}" for code in codes], y + rng.normal() * (codes == 1)
    case = Case(frame.assign(y=y), list(frame), {"criterion": "bic"})
    expected = case.ranking()
    best = {len(terms): score for score, (terms, _) in reversed(expected)}
    assert_ranking(run(case, combopt.select_by_size), case, [best[size] for size in sorted(best)])
    assert_ranking(run(case), case, [score for score, _ in expected[:10]])


def test_factors_do_not_make_the_best_of_each_size_a_listing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((500, 20))).add_prefix("x")
    frame["y"] = frame @ rng.normal(0, 0.2, 20) + rng.standard_normal(500)
    for name in "abcd":
        frame[name] = rng.choice(list("pqrst"), 500)
    result = combopt.select_by_size(frame, "y", method="exact", workers=1)
    assert result.proven
    assert result.evaluations < 2**24 / 500
