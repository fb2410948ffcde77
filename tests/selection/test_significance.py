import itertools
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from combopt import Significance, select
from combopt.compiled import kernel
from combopt.selection.scores.tails import log_chi_squared_tail, log_f_tail


@kernel
def _tails(statistic, unexplained, degrees, spare):
    return log_chi_squared_tail(statistic, degrees), log_f_tail(unexplained, degrees, spare)


@given(st.floats(0, 1200), st.floats(0.05, 1), st.integers(1, 300), st.integers(1, 400))
def test_tails_agree_with_scipy(statistic, unexplained, degrees, spare):
    expected = (
        stats.chi2.logsf(statistic, degrees),
        stats.beta.logcdf(unexplained, spare / 2, degrees / 2),
    )
    assert _tails(statistic, unexplained, 1.0 * degrees, 1.0 * spare) == pytest.approx(
        expected, 1e-9, 1e-10
    )


def test_tails_go_on_where_probabilities_underflow():
    # On one degree of freedom chi-squared is a normal squared; on two, F's tail is a power.
    assert _tails(1e6, 0.5, 1.0, 9.0)[0] == pytest.approx(math.log(2) + special.log_ndtr(-1e3))
    assert _tails(1.0, 1e-9, 2.0, 1e5)[1] == pytest.approx(5e4 * math.log(1e-9))


def objective(frame, terms, family, settings):
    if not terms:
        return 0.0
    fit, null = (fitted(frame, right, family) for right in (" + ".join(terms), "1"))
    first = int(family != "cox")
    b, covariance = np.array(fit.params)[first:], np.array(fit.cov_params())[first:, first:]
    k, n = len(b), len(frame)
    if settings.test == "wald":
        log_p = stats.chi2.logsf(b @ np.linalg.solve(covariance, b), k)
    elif family == "cox":
        log_p = stats.chi2.logsf(2 * (fit.llf - fit.model.loglike(0 * b)), k)
    elif settings.test == "F":
        log_p = stats.f.logsf((null.deviance / fit.deviance - 1) * (n - k - 1) / k, k, n - k - 1)
    else:
        ours, theirs = (
            one.model.loglike(
                one.params, scale=one.deviance / n if family in ("gaussian", "gamma") else 1
            )
            for one in (fit, null)
        )
        log_p = stats.chi2.logsf(2 * (ours - theirs), k)
    weak = np.sum(b**2 <= settings.threshold**2 * np.diag(covariance))
    too_large = len(terms) > (settings.max_terms or math.inf)
    return log_p / math.log(10) + settings.weak_penalty * weak + settings.size_penalty * too_large


def fitted(frame, right, family):
    if family == "cox":
        return None if right == "1" else smf.phreg(f"y ~ {right}", frame, ties="efron").fit()
    link = {"link": sm.families.links.Log()} if family == "gamma" else {}
    return smf.glm(f"y ~ {right}", frame, family=getattr(sm.families, family.title())(**link)).fit(
        tol=1e-12
    )


CASES = itertools.product(
    ["gaussian", "binomial", "poisson", "gamma", "cox"], ["F", "likelihood_ratio", "wald"]
)


@pytest.mark.parametrize(("family", "test"), [case for case in CASES if case != ("cox", "F")])
@pytest.mark.parametrize("seed", range(3))
def test_the_proven_ranking_is_enumerations(family, test, seed, without_search):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.standard_normal((90, 4)) + rng.standard_normal((90, 1)), columns=list("abcd")
    )
    frame["g"] = rng.choice(list("pqr"), 90)
    terms, eta = list(frame), 0.5 * frame["a"] - 0.3 * frame["b"] + 0.6 * (frame["g"] != "p")
    draws = {
        "gaussian": rng.normal(eta),
        "binomial": 1 * (rng.logistic(2 * eta) > 0),
        "poisson": rng.poisson(np.exp(eta)),
    }
    frame["y"] = draws.get(family, rng.gamma(2, np.exp(eta)))
    soft = {"weak_penalty": 0.3, "size_penalty": 1, "max_terms": 2, "threshold": 2.5}
    settings = Significance(test=test, **[{}, {"max_terms": 2}, soft][seed])
    subsets = (model for size in range(6) for model in itertools.combinations(terms, size))
    expected = sorted((objective(frame, model, family, settings), model) for model in subsets)[:4]
    link = "log" if family == "gamma" else None
    result = select(frame, "y", family=family, link=link, criterion=settings, top=4)
    assert (result.proven_places, result.criterion, result.best.weight) == (4, "significance", None)
    assert [model.terms for model in result.models] == [model for _, model in expected]
    assert [model.score for model in result.models] == pytest.approx(
        [score for score, _ in expected], 1e-4
    )


@pytest.mark.parametrize("family", ["negative_binomial", "cox"])
@pytest.mark.parametrize("test", ["F", "likelihood ratio", "Wald"])
def test_proof_and_listing_agree_for_the_other_families(frame, family, test):
    frame["y"] = np.random.default_rng(0).poisson(np.exp(frame["y"] / 3 + frame["d"] ** 3 / 20))
    options = {"family": family, "criterion": Significance(test=test), "top": 3}
    assert (
        select(frame, "y", **options).models
        == select(frame, "y", method="exhaustive", **options).models
    )


def test_scores_stay_ordered_below_the_smallest_double():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3000, 4))
    result = select(
        x, x[:, 0] + 0.1 * x[:, 2] + 0.01 * rng.standard_normal(3000), criterion="significance"
    )
    assert result.terms == ("x0", "x2")
    assert -math.inf < result.score < result.models[1].score < -308


def test_what_significance_cannot_do_is_refused(frame):
    for formula, options in [
        ("y ~ a - 1", {}),
        ("y ~ a * g", {"hierarchy": False}),
        ("y", {"method": "efroymson"}),
    ]:
        with pytest.raises(ValueError, match="Significance"):
            select(frame, formula, criterion="significance", **options)
    with pytest.raises(ValueError, match="test must be"):
        Significance(test="t")
