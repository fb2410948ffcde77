"""A kept factor of many levels is absorbed, and changes nothing but the time."""

import pickle

import numpy as np
import pandas as pd
import pytest

from combopt import load_model, select, select_by_size
from combopt.selection.design import absorbed

FORMULA = "y ~ firm + a + b + c + d + g + size + a:g + offset(shift)"
KINDS = [
    ("gaussian", None),
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("gamma", "log"),
]


def panel(seed, family, firms=25, n=400):
    """Levels of very unequal size, some with one row or one outcome; `size` is constant in each."""
    rng = np.random.default_rng(seed)
    firm = np.append(np.arange(firms), (firms * rng.random(n - firms) ** 3).astype(int))
    effects = rng.normal(size=firms) * rng.choice([0.3, 1.5])
    table = pd.DataFrame(rng.normal(size=(n, 4)) + effects[firm, None], columns=list("abcd"))
    table = table.assign(firm=firm.astype(str), g=rng.choice(list("pqr"), n), size=firm * 0.1 + 7)
    table = table.assign(w=rng.integers(1, 4, n), shift=rng.normal(0, 0.3, n))
    eta = effects[firm] / 2 + 0.3 * table["a"] - 0.15 * table["b"] + 0.4 * (table["g"] == "q")
    draws = {
        "gaussian": lambda: rng.normal(eta + 1e3),
        "binomial": lambda: rng.logistic(eta) > 0,
        "poisson": lambda: rng.poisson(np.exp(eta - 1)),
        "gamma": lambda: rng.gamma(3, np.exp(eta)),
    }
    return table.assign(y=draws[family]())


@pytest.fixture
def both(monkeypatch):
    def run(table, formula=FORMULA, function=select, **options):
        dense = function(table, formula, keep="firm", **options)
        with monkeypatch.context() as patch:
            patch.setattr(absorbed, "LEAST_LEVELS", 5)
            return function(table, formula, keep="firm", **options), dense

    return run


@pytest.mark.parametrize(("family", "link"), KINDS)
@pytest.mark.parametrize("seed", range(12))
def test_ranking_and_estimates_are_those_with_indicators(both, family, link, seed, without_search):
    table = panel(seed, family)
    criteria = ["aic", "bic", "aicc", {"gaussian": "cp", "poisson": "qaic"}.get(family, "ebic")]
    formula = FORMULA if seed % 2 else FORMULA.replace(" + size", "")
    options = {"criterion": criteria[seed % 4], "weights": "w" if seed % 3 == 0 else None}
    ours, dense = both(table, formula, family=family, link=link, **options)
    assert ours.proven
    assert len(ours.best.fixed_effects) == 25
    for one, other in zip(ours.models, dense.models, strict=True):
        assert (one.terms, one.score) == (other.terms, pytest.approx(other.score, rel=1e-6))
    names = list(ours.coefficients)
    for errors in ({}, {"errors": "robust"}, {"cluster": "firm"}):
        expected = dense.best.table(**errors).loc[names]
        np.testing.assert_allclose(ours.best.table(**errors), expected, rtol=2e-3, atol=1e-6)
    np.testing.assert_allclose(ours.predict(table), dense.predict(table), atol=1e-4)
    assert ours.statistics == pytest.approx(dense.statistics, rel=1e-4)
    tests, expected = (dict(one.best.anova()["p_value"]) for one in (ours, dense))
    assert tests | {"firm": expected["firm"]} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_rest_of_a_result_works_or_names_the_cause(both, family, tmp_path):
    table = panel(1, family)
    ours, dense = both(table, family=family)
    assert any("Aliased with the kept terms, so of no use: size" in note for note in ours.notes)
    assert dict(ours.importance) == pytest.approx(dict(dense.importance), abs=1e-5)
    assert ours.best.fixed_effects["0"] == pytest.approx(dense.coefficients["Intercept"], abs=1e-5)
    ours.best.save(tmp_path / "model.json")
    for copy in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(ours))):
        np.testing.assert_allclose(copy.predict(table), ours.predict(table))
    assert ours.stability(5)["a"] > 0.5
    for kind in ("forest", "effects", "residuals"):
        assert ours.best.plot(kind).axes
    with pytest.raises(ValueError, match="absorbed effects of firm have no errors"):
        ours.best.predict(table, interval=0.9)
    for method in (ours.best.to_statsmodels, ours.validate):
        with pytest.raises(ValueError, match="which is absorbed"):
            method()
    for method in ("averaged", "selective")[: 1 + (family == "gaussian")]:
        found = getattr(ours, method)()
        expected = getattr(dense, method)().loc[found.index]
        np.testing.assert_allclose(found, expected, rtol=0.01, atol=1e-3)
    ours.report(tmp_path / "report.html")
    for one, other in zip(
        *(r.models for r in both(table, FORMULA, select_by_size, family=family)), strict=True
    ):
        assert one.score == pytest.approx(other.score)


def test_a_criterion_that_needs_the_columns_gets_them(both):
    ours, dense = both(panel(0, "gaussian"), criterion="adjr2")
    assert (ours.score, ours.best.fixed_effects) == (dense.score, {})


def test_thousands_of_levels_are_absorbed_by_default():
    table = panel(0, "poisson", firms=5000, n=20_000)
    result = select(table, "y ~ 0 + firm + a + b + c + d + g", family="poisson", keep="firm")
    assert (result.proven, result.terms) == (True, ("a", "b", "firm", "g"))
    assert result.coefficients["a"] == pytest.approx(0.3, abs=0.03)
