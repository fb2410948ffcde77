"""Cross-validation of the size, against the same loop written out with independent fits."""

import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from combopt import CrossValidation, select, select_by_size

matplotlib.use("agg")
NAMES = list("abcd")


@pytest.fixture
def table():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(90, 4)), columns=NAMES).assign(fold=np.arange(90) % 4)
    mean = np.exp(0.6 * frame["a"] - 0.4 * frame["c"] + 0.1 * frame["d"])
    return frame.assign(
        gaussian=np.log(mean) + rng.normal(size=90),
        binomial=1 * (rng.random(90) < mean / (1 + mean)),
        poisson=rng.poisson(mean),
        gamma=rng.gamma(3, mean),
        negative_binomial=rng.poisson(mean * rng.gamma(1, 3, 90)),
        cox=rng.exponential(1 / mean),
    )


def held_out_deviance(family, rows, is_test, terms):
    """The training fit's deviance on the training rows, and on the others."""
    y, x = rows[family].to_numpy(float), np.column_stack([np.ones(len(rows)), rows[terms]])
    if family == "cox":
        x = x[:, 1:] if terms else x
        whole, part = sm.PHReg(y, x), sm.PHReg(y[~is_test], x[~is_test])
        beta = part.fit().params if terms else np.zeros(1)
        return -part.loglike(beta), -2 * (whole.loglike(beta) - part.loglike(beta))
    links = {"gamma": [sm.families.links.Log()]}
    kind = getattr(sm.families, family.title())(*links.get(family, []))
    fit = sm.GLM(y[~is_test], x[~is_test], kind).fit(tol=1e-12)
    return fit.deviance, kind.deviance(y[is_test], fit.predict(x[is_test]))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "cox"])
def test_errors_are_those_of_selecting_again_in_each_fold(table, family):
    errors = np.zeros((4, 5))
    for fold, size in np.ndindex(errors.shape):
        subsets = map(list, itertools.combinations(NAMES, size))
        is_test = (table["fold"] == fold).to_numpy()
        errors[fold, size] = min(held_out_deviance(family, table, is_test, s) for s in subsets)[1]
    data, options = table[[*NAMES, "fold", family]], {"link": "log"} if family == "gamma" else {}
    options |= {"family": family}
    result = select(data, family, criterion=CrossValidation(4, groups="fold"), **options)
    expected = errors.sum(axis=0) / 90
    assert result.cross_validation.errors == pytest.approx(expected, 1e-5)
    best = select_by_size(data, family, exclude="fold", **options)[int(expected.argmin())]
    assert (result.terms, result.score) == (best.terms, pytest.approx(expected.min(), 1e-5))
    assert result.proven and result.coefficients == best.coefficients

    sizes = np.bincount(table["fold"])
    spread = np.sqrt(np.average((errors / sizes[:, None] - expected) ** 2, 0, sizes) / 3)
    sparing = CrossValidation(4, groups=table["fold"], one_se=True)
    result = select(data, family, criterion=sparing, top=1, **options)
    assert result.cross_validation.standard_errors == pytest.approx(spread, 1e-4)
    assert len(result.terms) == np.argmax(expected <= expected.min() + spread[expected.argmin()])


def test_leaving_one_out_of_a_fixed_model_is_press(table):
    options = {"keep": NAMES, "weights": "I(1 + a^2)", "offset": "I(b / 3)"}
    formula, weight = "gaussian ~ a + b + c + d", (1 + table["a"] ** 2).sum()
    result = select(table, formula, criterion=CrossValidation(90), **options)
    assert result.score * weight == pytest.approx(
        select(table, formula, criterion="press", **options).score
    )


def test_the_seed_sets_the_folds_and_workers_change_nothing(table, monkeypatch):
    monkeypatch.setattr("combopt.selection.search.cross_validation._WORTH_THREADS", 0)
    formula, options = "negative_binomial ~ a + b + c + d", {"family": "negative_binomial"}
    one, same, other = (
        select(table, formula, criterion="cv", rng=rng, workers=workers, **options)
        for rng, workers in [(0, 1), (0, 3), (1, 1)]
    )
    assert one.cross_validation == same.cross_validation != other.cross_validation
    assert "a" in one.terms


def test_a_rare_level_and_a_rare_outcome_survive_every_fold(table):
    table["g"] = ["lone"] + ["u", "v"] * 44 + ["u"]
    table["y"] = 1 * (table["gaussian"] > table["gaussian"].quantile(0.96))
    assert np.isfinite(select(table, "y ~ a + c + g", criterion="cv", rng=0).score)


def test_a_stepwise_path_is_repeated_but_proves_nothing(table, tmp_path):
    result = select(table, "gaussian ~ a + b + c + d", criterion="cv", method="forward", rng=0)
    assert (result.proven, result.bound) == (False, None)
    assert result.to_dict()["cross_validation"]["sizes"] == [0, 1, 2, 3, 4]
    assert result.plot("size").axes[0].get_title() == "Error against size"
    assert result.stability(5)["a"] > 0.5
    with pytest.raises(ValueError, match="cross-validation makes many"):
        select(table, "gaussian ~ a", criterion="cv", checkpoint=tmp_path / "c")
    with pytest.raises(ValueError, match="folds must be at least 2"):
        CrossValidation(1)
