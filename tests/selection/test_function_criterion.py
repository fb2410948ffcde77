"""A user's function as the criterion, against enumeration and the built-in criteria."""

import math
import operator
import pickle
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import matplotlib
import numpy as np
import pytest
import statsmodels.api as sm
from enumeration import Case, is_admissible, random_case, span_of

from combopt import AtMostOne, select, select_by_size

matplotlib.use("agg")


def bic(candidate):
    y, n = candidate.y.to_numpy(), len(candidate.y)
    axes = span_of(np.column_stack([np.ones((n, int(candidate.intercept))), candidate.X]))
    residual = y - axes @ (axes.T @ y)
    rank = axes.shape[1]
    if rank >= n:
        return math.nan
    return n * (np.log(2 * np.pi * (residual @ residual) / n) + 1) + np.log(n) * (rank + 1)


class Counting:
    def __init__(self, function=bic, fails_after=math.inf):
        self.calls, self.function, self.fails_after = Counter(), function, fails_after

    def __call__(self, candidate):
        if self.calls.total() >= self.fails_after:
            raise ZeroDivisionError
        self.calls[candidate.formula] += 1
        return self.function(candidate)


def correlated(seed, columns=25):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(120, columns)).cumsum(axis=1) / 3 + rng.normal(size=(120, columns))
    return x, x[:, ::3] @ rng.normal(0, 0.4, len(x.T[::3])) + rng.normal(size=120)


@pytest.mark.parametrize("seed", range(25))
def test_every_admissible_model_is_scored_once_and_ranked(seed):
    drawn = random_case(seed)
    options = {k: v for k, v in drawn.options.items() if k not in ("weights", "offset")}
    case = Case(drawn.frame, drawn.terms, options | {"criterion": "bic"})
    if not (expected := case.ranking()):
        pytest.skip("the case has no admissible model")
    function = Counting()
    result = select(
        case.frame, case.formula, **options | {"criterion": function, "method": "exact"}
    )
    assert result.proven and result.score == pytest.approx(expected[0][0])
    assert set(function.calls.values()) == {1} and len(function.calls) == result.evaluations
    for model in result.models:
        assert is_admissible(set(model.terms), case.terms, **options)
        assert model.score == pytest.approx(case.score(model.terms, model.intercept))


@pytest.mark.parametrize(
    "method", ["search", "forward", "backward", "stepwise", "tabu", "annealing", "genetic"]
)
def test_every_method_finds_a_plain_optimum_without_a_repeat(frame, method):
    function = Counting()
    result = select(frame, "y", criterion=function, method=method, rules=AtMostOne("c", "d"), rng=0)
    assert (result.terms, result.score) == (
        ("a", "b", "g"),
        pytest.approx(select(frame, "y").score),
    )
    assert set(function.calls.values()) == {1}


def test_the_default_finds_the_optimum_of_25_terms_and_claims_no_proof():
    for seed in range(5):
        result = select(*correlated(seed), criterion=bic)
        assert result.score == pytest.approx(select(*correlated(seed)).score)
        assert (result.evaluations, result.proven, result.bound) == (1500, False, None)


def test_the_best_of_each_size(frame):
    ours, expected = select_by_size(frame, "y", criterion=bic), select_by_size(frame, "y")
    assert ours.proven and [m.terms for m in ours] == [m.terms for m in expected]


def test_nan_bars_a_model_and_an_error_names_it(frame):
    result = select(frame, "y", criterion=lambda c: math.nan if "a" in c.terms else bic(c))
    assert result.proven and result.score == pytest.approx(select(frame, "y", exclude="a").score)
    with pytest.raises(ZeroDivisionError) as caught:
        select(frame, "y", criterion=Counting(fails_after=1))
    assert "was scoring y ~ a" in caught.value.__notes__[0]
    with pytest.raises(ValueError, match="no model a finite score"):
        select(frame, "y", criterion=lambda c: math.nan)
    with pytest.raises(TypeError, match="one number"):
        select(frame, "y", criterion=lambda c: c.X)


def test_workers_change_nothing():
    threads = set()

    def noting(candidate):
        threads.add(threading.get_ident())
        return bic(candidate)

    alone = select(*correlated(0), criterion=noting, max_evals=200)
    assert threads == {threading.get_ident()}
    assert select(*correlated(0), criterion=noting, max_evals=200, workers=3).models == alone.models
    assert len(threads) > 1
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        by_size = {"criterion": operator.attrgetter("X.size")}
        remote = select(*correlated(0), **by_size, max_evals=60, executor=pool)
    assert remote.models == select(*correlated(0), **by_size, max_evals=60).models


@pytest.mark.parametrize("method", ["auto", "stepwise", "genetic"])
def test_a_checkpoint_keeps_every_score(tmp_path, method):
    data, options = correlated(1, 9), {"method": method, "rng": 0}
    whole, broken, resumed = Counting(), Counting(fails_after=20), Counting()
    expected = select(*data, criterion=whole, **options)
    with pytest.raises(ZeroDivisionError):
        select(*data, criterion=broken, checkpoint=tmp_path / "c", **options)
    result = select(*data, criterion=resumed, checkpoint=tmp_path / "c", **options)
    assert result.models == expected.models
    assert resumed.calls.total() == whole.calls.total() - 20 + 1
    with pytest.raises(ValueError, match="another criterion"):
        select(
            *data, criterion=Counting(lambda c: 2 * bic(c)), checkpoint=tmp_path / "c", **options
        )
    with pytest.raises(ValueError, match="other data"):
        select(data[0], -data[1], criterion=resumed, checkpoint=tmp_path / "c", **options)


def test_a_candidate_holds_the_rows_in_use_and_whole_factors(frame):
    frame.loc[3, "c"] = np.nan
    result = select(frame, "y ~ a + b + c + g", criterion=bic)
    best = result.candidate
    assert list(best.X) == ["a", "b", "g[T.q]", "g[T.r]", "g[T.s]"]
    assert best.y.equals(frame["y"].drop(3)) and best.X.index.equals(best.y.index)
    assert sm.OLS(best.y, sm.add_constant(best.X)).fit().bic == pytest.approx(
        result.score - np.log(119)
    )


def test_other_responses_reach_the_function_as_they_are(frame):
    def response(formula):
        return select(frame, formula, criterion=lambda c: len(c.terms)).candidate.y

    assert response("g ~ a").tolist() == frame["g"].tolist()
    assert response("Surv(y, h == 'v') ~ a").to_numpy().tolist() == (
        np.column_stack([frame["y"], frame["h"] == "v"]).tolist()
    )


def test_estimates_are_given_only_for_a_named_family(frame, tmp_path):
    result = pickle.loads(pickle.dumps(select(frame, "y", criterion=bic)))
    assert (result.coefficients, result.family) == ({}, None)
    assert "Scored by bic" in result.summary()
    result.report(tmp_path / "page.html")
    with pytest.raises(ValueError, match="fitted its own models"):
        result.predict(frame)
    named = select(frame, "y", criterion=bic, family="gaussian")
    assert named.predict(frame) == pytest.approx(select(frame, "y").predict(frame))
