"""Each family's fit, response and failure modes, against statsmodels."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from likelihoods import PAIRS, random_glm_case
from scipy import stats

from combopt import select


def whole(frame, formula, **options):
    """The model with every term, scored by -2 ln L."""
    return select(frame, formula, criterion=0, top=1, **options)


def said(result, *words):
    return any(all(word in note for word in words) for note in result.notes)


@pytest.fixture
def outcomes(frame):
    rng, mean = np.random.default_rng(1), np.exp(0.5 + 0.4 * frame["a"] + 0.5 * (frame["g"] == "q"))
    return frame.drop(columns="y").assign(
        binomial=1 * (rng.random(120) < mean / (2 + mean)),
        poisson=rng.poisson(mean + 2),
        negative_binomial=rng.poisson(mean * rng.gamma(1, 3, 120)),
        gamma=rng.gamma(4, mean + 1),
        cox=np.ceil(rng.exponential(20 / mean)),
    )


@pytest.mark.parametrize("rows", [119, 120])
@pytest.mark.parametrize(("family", "link"), PAIRS)
def test_fits_agree_with_statsmodels(outcomes, family, link, rows):
    data = outcomes[:rows].assign(dead=np.arange(rows) % 3 > 0)
    options = {"event": "dead"} if family == "cox" else {}
    result = whole(data, f"{family} ~ a + b + g", family=family, link=link, **options)
    result = pickle.loads(pickle.dumps(result))
    fit = result.to_statsmodels()
    assert (result.family, result.link) == (family, link)
    assert list(result.coefficients.values()) == pytest.approx(np.array(fit.params), rel=1e-5)
    assert list(result.standard_errors.values()) == pytest.approx(np.array(fit.bse), rel=1e-4)
    log_likelihood = fit.llf
    if family == "gamma":  # at R's dispersion, the mean deviance
        log_likelihood = fit.model.loglike(fit.params, scale=fit.deviance / rows)
    assert result.score == pytest.approx(-2 * log_likelihood)
    assert result.statistics["log_likelihood"] == pytest.approx(log_likelihood)
    if family == "cox":
        predictor = fit.model.exog @ fit.params
        assert result.predict(data) == pytest.approx(np.exp(predictor - predictor.mean()), 1e-5)
    else:
        assert result.predict(data) == pytest.approx(fit.fittedvalues.to_numpy(), 1e-5)
    assert whole(data, result.formula, family=family, link=link).score == pytest.approx(
        result.score
    )


def test_theta_is_the_maximum_likelihood_one(outcomes):
    result = whole(outcomes, "negative_binomial ~ a + g", family="negative_binomial")
    fit = smf.negativebinomial("negative_binomial ~ a + g", outcomes).fit(method="newton", disp=0)
    assert result.statistics["theta"] == pytest.approx(1 / fit.params["alpha"], 1e-4)


@pytest.mark.parametrize(
    ("no", "yes"),
    [(0, 1), (1, 2), (False, True), ("no", "YES"), ("Absent", "Present"), ("zero", "Yes")],
)
def test_two_values_make_a_binomial_response(outcomes, no, yes):
    data = outcomes[["a", "b"]].assign(y=np.where(outcomes["binomial"], yes, no))
    expected, result = whole(outcomes, "binomial ~ a + b"), whole(data, "y")
    assert (result.family, result.positive) == ("binomial", str(yes))
    assert result.coefficients == pytest.approx(expected.coefficients)
    words = "for y on" if yes is True else f"event '{yes}' of y"
    assert words in result.summary().replace("\n", " ")
    flipped = whole(data, "y", positive=no)
    assert flipped.coefficients["a"] == pytest.approx(-expected.coefficients["a"])
    assert whole(data, flipped.formula).coefficients == pytest.approx(flipped.coefficients)


def test_grouped_and_single_rows_give_the_same_comparison(outcomes):
    groups = outcomes.groupby(["g", "h"])["binomial"].agg(hits="sum", tries="size").reset_index()
    groups["share"] = groups["hits"] / groups["tries"]
    groups.loc[len(groups)] = ["p", "u", 0, 0, 0.0]
    expected = select(outcomes, "binomial ~ g + h", criterion="aic")
    by_counts = select(groups, "hits ~ g + h", trials="tries", criterion="aic")
    for formula, options in [
        ("cbind(hits, tries - hits) ~ g + h", {}),
        ("share ~ g + h", {"trials": "tries"}),
        ("share ~ g + h", {"weights": "tries", "family": "binomial"}),
        ("hits ~ . - share", {"trials": "tries"}),
    ]:
        result = select(groups, formula, criterion="aic", **options)
        assert (result.n_rows, result.score) == (8, pytest.approx(by_counts.score))
        for ours, theirs in zip(result.models, expected.models, strict=True):
            assert ours.delta == pytest.approx(theirs.delta, abs=1e-6)
            assert ours.coefficients == pytest.approx(theirs.coefficients)
    chances = by_counts.predict(groups[:8])
    log_likelihood = stats.binom.logpmf(groups["hits"][:8], groups["tries"][:8], chances).sum()
    assert by_counts.statistics["log_likelihood"] == pytest.approx(log_likelihood)


def test_rows_without_exposure_are_dropped_only_if_they_have_no_count(outcomes):
    outcomes["years"] = np.where(np.arange(120) < 3, 0.0, 2.0)
    formula = "poisson ~ a + offset(log(years))"
    with pytest.raises(ValueError, match=r"log\(years\) is not finite on row 0"):
        select(outcomes, formula, family="poisson")
    outcomes.loc[:2, "poisson"] = 0
    result = select(outcomes, formula, family="poisson")
    assert said(result, "3 rows with no exposure")
    assert result.score == pytest.approx(select(outcomes[3:], formula, family="poisson").score)


@pytest.mark.parametrize(
    "method", ["auto", "search", "forward", "backward", "efroymson", "genetic"]
)
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_wins_only_if_it_cannot_be_chance(outcomes, method, link):
    outcomes["y"] = outcomes["c"] > 0.3
    result = select(outcomes, "y ~ a + b + c + d", method=method, link=link)
    assert (result.terms, result.score) == (("c",), pytest.approx(2 * math.log(120)))
    assert "c" in result.best.separated and said(result, "completely separated")
    assert result.predict(outcomes) == pytest.approx(1 * outcomes["y"].to_numpy(), abs=1e-6)
    few = select(outcomes[:18], "y ~ a + b + c + d", method=method, link=link)
    assert not any("c" in model.terms for model in few.models)
    assert said(few, "separate the outcomes completely", "1 term: c")
    assert "did not compete" in " ".join(few.summary().split("\n\n")[1].split())
    with pytest.raises(ValueError, match="separate the outcomes completely"):
        select(outcomes[:18], "y ~ a + c", keep="c")


@pytest.mark.parametrize(
    ("family", "alike"), [("binomial", 1), ("poisson", 0), ("negative_binomial", 0)]
)
def test_a_level_with_one_outcome_competes_at_its_limit_and_is_flagged(outcomes, family, alike):
    outcomes.loc[outcomes["g"] == "r", family] = alike
    result = select(outcomes, f"{family} ~ a + g", family=family, keep="a", criterion=0.1)
    without = whole(outcomes[outcomes["g"] != "r"], f"{family} ~ a + g", family=family)
    assert result.terms == ("a", "g")
    assert -2 * result.statistics["log_likelihood"] == pytest.approx(without.score)
    assert result.best.separated == ("g[T.r]",)
    assert said(result, "partly separated", "g[T.r]")
    assert result.predict({"a": [0.0], "g": ["r"]}) == pytest.approx([alike], abs=1e-6)
    assert not without.best.separated


def test_a_saturated_table_of_counts_is_not_separated():
    table = pd.DataFrame({"a": list("ppqq"), "b": list("uvuv"), "n": [40, 3, 5, 60]})
    result = select(table, "n ~ a * b", family="poisson", criterion="aic")
    assert (result.terms, result.notes) == (("a", "b", "a:b"), [])
    assert result.predict(table) == pytest.approx(table["n"].to_numpy())


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_predictors_of_800_stay_finite(outcomes, link):
    outcomes["push"] = np.where(np.arange(120) < 4, 800.0 * (2 * outcomes["binomial"] - 1), 0.0)
    result = whole(outcomes, "binomial ~ a + offset(push)", link=link)
    assert result.score == pytest.approx(whole(outcomes[4:], "binomial ~ a", link=link).score)


def test_huge_counts_give_finite_weights():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 4))
    y = rng.poisson(1e6 * np.exp(0.2 * x[:, 0] + 0.1 * rng.standard_normal(200)))
    result = select(x, y, family="poisson")
    fit = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    assert result.score == pytest.approx(fit.bic_llf, abs=1e-3)
    assert result.score > 1e6
    assert sum(model.weight for model in result.models) == pytest.approx(1)
    assert select(x, y, family="negative_binomial").terms == ("x0",)


def test_identity_link_means_stay_positive_at_the_edge():
    x = np.linspace(0, 1, 60)
    y = np.random.default_rng(0).poisson(np.maximum(20 * x - 8, 0))
    result = select({"x": x, "y": y}, "y", family="poisson", link="identity")
    assert result.predict({"x": x}).min() > 0
    assert result.coefficients["x"] == pytest.approx(y.sum() / x.sum())  # the line through zero
    assert said(result, "edge of the identity link")


def test_overdispersion_is_pointed_out_and_qaic_allows_for_it(outcomes):
    formula = "negative_binomial ~ a + b + c + d + g"
    assert said(
        select(outcomes, formula, family="poisson"), "overdispersed", "qaic", "negative_binomial"
    )
    assert not select(outcomes, "poisson ~ a + g", family="poisson").notes
    assert said(select(outcomes, formula), "looks like counts")
    result = select(outcomes, formula, family="poisson", criterion="qaic")
    full, best = (
        smf.glm(text, outcomes, family=sm.families.Poisson()).fit()
        for text in (formula, result.formula)
    )
    expected = -2 * best.llf / (full.pearson_chi2 / full.df_resid) + 2 * (len(best.params) + 1)
    assert result.score == pytest.approx(expected)


def test_surv_event_and_bic_by_events(outcomes):
    outcomes["status"] = np.arange(120) % 3
    by_option = select(outcomes, "cox ~ a + b", event="status", positive=2, keep=["a", "b"])
    assert by_option.formula == "Surv(cox, status == 2) ~ a + b"
    free = whole(outcomes, by_option.formula)
    assert by_option.score - free.score == pytest.approx(2 * math.log(40))
    assert not free.intercept


@pytest.mark.parametrize("pair", PAIRS, ids=str)
@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "efroymson", "annealing"])
def test_every_method_reports_true_scores(pair, method):
    for seed in range(300, 303):
        case = random_glm_case(seed, *pair)
        result = select(case.frame, case.formula, method=method, rng=0, **case.options)
        assert result.score == pytest.approx(case.score(result.terms, result.intercept), 1e-6)
        if method == "stepwise":  # it ends where no single step helps
            neighbours = [
                score
                for score, (terms, one) in case.ranking()
                if len({*terms} ^ {*result.terms}) == 1
                and one >= result.intercept >= (one and pair[0] != "cox")
            ]
            assert result.score <= min(neighbours, default=math.inf) + 1e-5


def test_importance_for_other_families(outcomes):
    result = select(outcomes, "binomial ~ a + b + g", top=8)
    shares = {term: sum(m.weight for m in result.models if term in m.terms) for term in "abg"}
    assert result.importance == pytest.approx(shares)


def test_wide_logistic_data():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 2000))
    y = 2 * (x[:, 5] - x[:, 1999] + x[:, 700]) + rng.logistic(size=300) > 0
    assert select(x, y, max_terms=3, method="search", rng=0).terms == ("x5", "x700", "x1999")
    assert select(x[:, :400], y, max_terms=1, method="exact").terms == ("x5",)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("gamma ~ a", {"family": "poisson"}, "needs counts, but gamma is not one on row 0"),
        ("a ~ b", {"family": "gamma"}, "positive response"),
        ("poisson ~ a", {"family": "binomial"}, "say with positive"),
        ("binomial ~ a", {"positive": "yes"}, "levels 0 and 1"),
        ("gamma ~ a", {"family": "gaussian", "positive": 1}, "positive applies"),
        ("gamma ~ a", {"family": "gamma", "link": "logit"}, "gamma family, link must be"),
        ("gamma ~ a", {"family": "gamma", "intercept": False}, "needs an intercept"),
        ("binomial ~ a", {"criterion": "adjr2"}, "for least squares"),
        ("gamma ~ a", {"criterion": "qaic"}, "binomial and poisson"),
        ("poisson ~ a", {"trials": "binomial"}, "more successes than trials"),
        ("poisson ~ a", {"trials": "cox", "family": "poisson"}, "belongs to the binomial"),
        ("cox ~ a", {"event": "g"}, "say with positive"),
        ("Surv(cox, 0 * binomial) ~ a", {}, "always 0"),
        ("Surv(a, b, cox, binomial) ~ b", {}, r"Surv\(time, event\)"),
        ("Surv(cox, binomial) ~ a", {"event": "binomial"}, "already gives the event"),
        ("I(0 * poisson) ~ a", {"family": "poisson"}, "constant"),
    ],
)
def test_bad_input_names_its_cause(outcomes, formula, options, message):
    with pytest.raises(ValueError, match=message):
        select(outcomes, formula, **options)
