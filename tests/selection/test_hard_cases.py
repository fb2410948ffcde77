"""Separation, extreme values and clashing names, each against a value worked out independently."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from combopt import AtMostOne, Requires, select, select_by_size
from combopt.selection.procedure import Procedure


@pytest.fixture
def noise():
    return pd.DataFrame(np.random.default_rng(3).normal(size=(60, 6)), columns=list("abcdef"))


def names_separator(result, name):
    return any("separate the outcomes completely" in n and name in n for n in result.notes)


@pytest.mark.parametrize("method", ["backward", "stepwise"])
@pytest.mark.parametrize("rules", [None, Requires("b", "a"), AtMostOne("a", "b")])
def test_deletion_finds_its_way_down_to_a_small_separating_model(noise, method, rules):
    data = noise.assign(y=1 * (noise["f"] > 0), twin=noise["f"] ** 3, again=np.sinh(noise["f"]))
    result = select(data, "y", method=method, rules=rules, time_limit=20)
    assert result.stop_reason == "converged"
    assert result.terms in [("f",), ("twin",), ("again",)]
    assert select_by_size(data, "y", method="backward", time_limit=20).stop_reason == "converged"


@pytest.mark.parametrize("weight", [1e-6, 1e-3, 1.0, 1e4])
def test_separation_is_found_whatever_the_weights_and_offset(noise, weight):
    data = noise.assign(y=1 * (noise["f"] > 0), w=weight, o=noise["a"] / 10)
    result = select(data, "y", weights="w", offset="o", criterion=0)
    assert (result.terms, result.score) == (("f",), 0)
    few = select(data[:16], "y", weights="w", offset="o", criterion=0)
    assert "f" not in few.terms
    assert names_separator(few, "f")


def cox_deviance(time, x, weights):
    def loss(beta):
        return sum(
            w * (logsumexp(beta * x[time >= t], b=weights[time >= t]) - beta * own)
            for t, own, w in zip(time, x, weights, strict=True)
        )

    return 2 * minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 1e-10}).fun


@pytest.mark.parametrize("weight", [1.0, 1e-3])
def test_cox_with_an_extreme_covariate(noise, weight):
    time = np.random.default_rng(0).exponential(np.exp(-1.5 * noise["a"].to_numpy()))
    x, weights = noise["a"].to_numpy(copy=True), weight * np.linspace(0.5, 1.5, 60)
    x[time.argmin()] = 2000.0
    data = {"time": time, "x": x, "w": weights}
    result = select(data, "time", family="cox", weights="w", criterion=0)
    assert result.proven and result.terms == ("x",)
    assert result.score == pytest.approx(cox_deviance(time, x, weights), abs=1e-6)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_covariate_that_orders_all_events_competes_at_its_limit(noise, tied, weighted):
    time = np.exp(noise["a"])
    time = np.ceil(2 * time) if tied else time
    data = noise.drop(columns="a").assign(time=time, leak=-time)
    result = select(data, "time", family="cox", weights=np.exp(noise["a"]) if weighted else None)
    assert result.proven and result.terms == result.best.separated == ("leak",)
    assert result.score == pytest.approx(-2 * result.statistics["log_likelihood"] + np.log(60))


def test_a_failed_fit_forbids_a_proof(noise, monkeypatch):
    search = Procedure._search

    def with_a_failure(self, task, *others):
        task.model_space.failures[0] += 1
        return search(self, task, *others)

    monkeypatch.setattr(Procedure, "_search", with_a_failure)
    result = select(noise.assign(y=np.arange(60) % 2), "y")
    assert (result.proven, result.bound, result.stop_reason) == (False, None, "failed_fits")
    assert "could not be fitted" in " ".join(result.summary().split())


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ("x:g + g:h", "g + x:g + g:h"),
        ("x:z + x:g", "x + x:z + x:g"),
        ("g:h + g:k", "g:h + g:k"),
        ("x + x:g", "x + x:g"),
    ],
)
def test_formula_holds_the_margins_that_r_would_assume(noise, asked, written):
    rows = np.arange(60)
    data = {"x": noise["a"], "z": noise["b"], "y": noise["c"]}
    data |= {
        name: [f"v{row // step % 2}" for row in rows]
        for name, step in zip("ghk", (1, 2, 4), strict=True)
    }
    result = select(data, f"y ~ {asked}", criterion=0)
    assert result.formula == f"y ~ {written}"
    assert select(data, result.formula, criterion=0).score == pytest.approx(result.score)


def test_compound_responses_are_bracketed(noise):
    counts = np.random.default_rng(0).integers(0, 5, (2, 60))
    data = noise.assign(s=counts[0], t=counts[1], m=12)
    result = select(data, "s + t ~ a", trials="m", keep="a")
    assert result.formula == "cbind((s + t), m - (s + t)) ~ a"
    assert select(data, result.formula, keep="a").score == pytest.approx(result.score)


def test_one_is_the_event_whatever_the_order_of_levels(noise):
    y = pd.Categorical(1 * (noise["a"] + noise["b"] > 0), categories=[1, 0])
    result = select(noise.assign(y=y), "y ~ a")
    assert result.positive == "1" and result.coefficients["a"] > 0


def test_columns_named_like_other_coefficients(noise):
    data = noise.rename(columns={"a": "Intercept", "b": "c:d"})
    data["y"] = 5 + 2 * noise["a"] + 3 * noise["b"] + 4 * noise["c"] * noise["d"]
    result = select(data, "y ~ Intercept + `c:d` + c:d")
    expected = {"Intercept": 5, "`Intercept`": 2, "c:d": 3, "`c:d`": 4}
    assert result.coefficients == pytest.approx(expected)
    assert result.predict(data) == pytest.approx(data["y"].to_numpy())
    assert dict(result.to_statsmodels().params) == pytest.approx(expected)


def test_press_names_a_row_that_cannot_be_left_out(noise):
    data = noise.assign(g=["lone"] + ["u", "v"] * 29 + ["u"])
    with pytest.raises(ValueError, match="cannot be predicted from the others"):
        select(data, "a", criterion="press", keep="g")


def test_an_exact_gamma_fit_is_noted(noise):
    result = select(noise.assign(y=np.exp(noise["b"])), "y", family="gamma", link="log")
    assert result.terms == ("b",) and any("exact" in note for note in result.notes)


def test_hierarchy_is_true_or_false(noise):
    with pytest.raises(TypeError, match="hierarchy"):
        select(noise, "a", hierarchy="no")


@pytest.mark.parametrize(("name", "is_used"), [("rownames", False), ("ID", False), ("week", True)])
def test_row_numbers_are_no_predictor_but_a_trend_is(noise, name, is_used):
    data = noise.assign(y=noise["a"] + np.arange(60))
    data.insert(0, name, np.arange(1, 61))
    assert (name in select(data, "y").terms) == is_used
    assert name in select(data, f"y ~ . + {name}").terms


def test_factors_with_hundreds_of_levels():
    rng = np.random.default_rng(0)
    g, h = rng.permuted(np.tile(np.arange(2500) % 260, (2, 1)), axis=1)
    y = 5 * rng.normal(size=260)[g] + rng.normal(size=2500)
    result = select({"g": pd.Categorical(g), "h": pd.Categorical(h), "y": y}, "y")
    within = y - pd.Series(y).groupby(g).transform("mean")
    assert result.proven and result.terms == ("g",)
    assert result.statistics["rss"] == pytest.approx(within @ within, rel=1e-10)


def test_a_long_ranking_is_the_enumeration(noise):
    result = select(noise, "a ~ .^2", exclude="f", hierarchy=False, top=1024, criterion="aic")
    scores = np.array([model.score for model in result.models])
    assert len({model.terms for model in result.models}) == 1024 == result.proven_places
    assert (np.diff(scores) > -1e-7).all()


def test_several_columns_are_no_factor(noise):
    with pytest.raises(ValueError, match="several columns"):
        select(noise, "a ~ factor(poly(b, 2))")
