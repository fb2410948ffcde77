"""Ordinal, multinomial, stratified Cox and conditional logistic models, as a user meets them."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_fits import cox_choices

import combopt
from combopt import select

FORMULAS = {
    "ordinal": "grade ~ a + b + c + g",
    "multinomial": "kind ~ a + b + c + g",
    "cox": "Surv(start, stop, event) ~ a + b + c + g + strata(h) + cluster(pair)",
    "conditional_logistic": "event ~ a + b + c + g + strata(set)",
}


@pytest.fixture
def table(frame):
    rng, signal = np.random.default_rng(0), (frame["a"] - frame["b"]).to_numpy()
    grade = pd.cut(signal + rng.logistic(size=120), [-99, -1, 1, 99], labels=["low", "mid", "high"])
    utility = signal * [[0], [1], [-1]] + rng.gumbel(size=(3, 120))
    start, wait = rng.random(120), rng.exponential(np.exp(-signal))
    return frame.assign(
        grade=grade,
        kind=np.array(["bus", "car", "rail"])[utility.argmax(axis=0)],
        start=start,
        stop=start + np.minimum(wait, 1),
        event=wait < 1,
        pair=np.arange(120) // 2,
        set=np.arange(120) // 5,
    )


def reference_cases(shared):
    cases = json.loads((shared / "reference" / "models.json").read_text())
    return [one for one in cases if one["options"].get("family") in FORMULAS]


@pytest.mark.parametrize("number", range(9))
def test_reference_case(shared, number):
    case = reference_cases(shared)[number]
    data = pd.read_csv(shared / "data" / case["file"])
    for name in data.columns.difference(data.select_dtypes("number").columns):  # as R sorts them
        data[name] = pd.Categorical(data[name], sorted(set(data[name]), key=str.casefold))
    result = select(data, case["formula"], top=3, **case["options"])
    assert result.proven and result.n_rows == case["n_rows"]
    for found, expected in zip(result.models, case["models"], strict=True):
        assert found.score == pytest.approx(expected["score"], abs=1e-5)
        assert list(found.terms) == expected["terms"]
    for ours, theirs in [("coefficients", "estimates"), ("standard_errors", "standard_errors")]:
        renamed = {
            re.sub(r"\[(?:T\.)?(.*?)\]", r"\1", name).replace("Intercept", "(Intercept)"): value
            for name, value in getattr(result, ours).items()
        }
        assert renamed == pytest.approx(case[theirs], rel=1e-5)


def test_clustered_errors_and_stratified_survival_are_those_of_coxph(shared):
    cgd = pd.read_csv(shared / "data" / "survival" / "cgd.csv")
    formula = "Surv(tstart, tstop, status) ~ treat + age + strata(hos.cat)"
    fit = select(cgd, formula + " + cluster(id)", keep=".")
    assert list(fit.table()["std_error"]) == pytest.approx([0.299896591, 0.015433250])
    assert list(fit.table(errors="model")["std_error"]) == pytest.approx([0.26378978, 0.01405299])
    new = {"treat": ["placebo", "rIFN-g"], "age": [10, 20], "hos.cat": ["US:NIH", "Europe:other"]}
    curves = np.array([[0.798738716, 0.485252098], [0.944577250, 0.888268251]])
    assert np.array(fit.survival(new, [100, 250])) == pytest.approx(curves)
    assert fit.validate(2).apparent["c_index"] == pytest.approx(0.683172003)
    weighted = select(cgd.assign(w=1 + cgd["id"] % 3 / 4), formula, keep=".", weights="w")
    assert weighted.statistics["log_likelihood"] == pytest.approx(-347.426659)
    assert list(weighted.standard_errors.values()) == pytest.approx([0.2599916650, 0.0138451858])


@pytest.mark.parametrize(
    ("link", "robust", "chances"),
    [
        ("logit", [0.0773614, 0.0835194, 0.00151478, 0.0522326], [0.499670351, 0.350353426]),
        ("probit", [0.0468137, 0.0492020, 0.00090885, 0.0314049], [0.501882192, 0.349263238]),
        ("cloglog", [0.0463537, 0.0466622, 0.00089634, 0.0307320], [0.505206032, 0.34905536]),
    ],
)
def test_ordinal_chances_are_those_of_clm_and_errors_of_sandwich(shared, link, robust, chances):
    path = shared / "data" / "categorical" / "wvs.csv"
    fit = select(path, "poverty ~ age + gender", family="ordinal", link=link, keep=".")
    assert list(fit.predict({"age": [40], "gender": ["male"]}).iloc[0, :2]) == pytest.approx(
        chances
    )
    # `polr`, which `sandwich` takes, has a numerical Hessian.
    assert list(fit.table(errors="robust")["std_error"]) == pytest.approx(robust, rel=2e-3)


def test_sets_with_several_cases_have_the_exact_likelihood_of_clogit(shared):
    infert = pd.read_csv(shared / "data" / "survival" / "infert.csv")
    infert["large"] = infert["stratum"] // 6
    fit = select(infert, "case ~ induced + spontaneous + strata(large)", keep=".")
    assert fit.statistics["log_likelihood"] == pytest.approx(-116.204833)
    assert list(fit.coefficients.values()) == pytest.approx([0.52917175, 1.27371281])
    assert list(fit.standard_errors.values()) == pytest.approx([0.227288232, 0.224624463])
    matched = select(infert, "case ~ age + parity + induced + strata(stratum)")
    assert matched.n_candidates == 1 and "compared, so of no use: age and parity" in str(
        matched.notes
    )


@pytest.mark.parametrize("family", FORMULAS)
def test_fits_agree_with_statsmodels(table, family):
    fit = select(table, FORMULAS[family], keep=".")
    theirs, ours = fit.to_statsmodels(), fit.table(errors="model")
    assert fit.family == family and theirs.llf == pytest.approx(fit.statistics["log_likelihood"])
    slopes = slice(2 * (family == "ordinal"), None)
    errors = np.array(theirs.bse).T.ravel()[: len(ours[slopes])]
    assert errors == pytest.approx(ours["std_error"][slopes].to_numpy(), rel=1e-3)
    if family == "multinomial":
        sandwich = theirs.model.fit(cov_type="HC0", disp=False).bse.to_numpy().T.ravel()
        assert fit.table(errors="robust")["std_error"].to_numpy() == pytest.approx(sandwich)
        assert fit.predict(table).to_numpy() == pytest.approx(theirs.predict())


@pytest.mark.parametrize("family", FORMULAS)
@pytest.mark.parametrize("method", ["forward", "backward", "stepwise", "annealing", "genetic"])
def test_every_method_finds_the_clear_answer(table, family, method):
    exact, other = (select(table, FORMULAS[family], method=one, rng=0) for one in ("exact", method))
    assert (
        other.terms == exact.terms
        and {"a", "b"} <= set(exact.terms)
        and other.score == pytest.approx(exact.score)
    )


@pytest.mark.filterwarnings("ignore:By sample splitting")
@pytest.mark.parametrize("family", FORMULAS)
def test_the_whole_analysis(table, family, tmp_path):
    best = select(table, FORMULAS[family], checkpoint=tmp_path / "proof", rng=0)
    assert select(table, FORMULAS[family], checkpoint=tmp_path / "proof").score == best.score
    assert select(table, best.formula, family=family, keep=".").score == pytest.approx(best.score)
    assert {"a", "b"} <= set(select(table, FORMULAS[family], criterion="cv", rng=0).terms)
    assert {"a", "b"} <= set(
        select(table, FORMULAS[family], criterion=combopt.Significance()).terms
    )
    assert best.importance["a"] > 0.9 > best.importance["c"] and best.stability(10)["a"] > 0.5
    assert list(best.anova()["df"]) == [1 + (family == "multinomial")] * len(best.terms)
    for adjusted in (best.selective(), best.averaged(), best.table(errors="robust")):
        shown = adjusted.loc[[name for name in best.coefficients if name[-1] in "ab"]]
        assert (shown["low"] < shown["high"]).all() and shown["p_value"].between(0, 1).all()
    validation = best.validate(10)
    assert 0 < validation.corrected["r2"] < validation.apparent["r2"] + 0.05
    best.save(tmp_path / "model.json")
    for copy in (combopt.load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(best))):
        assert np.array(copy.predict(table)) == pytest.approx(np.array(best.predict(table)))
        if family == "cox":
            assert copy.survival(table, [0.5, 1]).equals(best.survival(table, [0.5, 1]))
    bands = best.predict(table[:5], interval=0.9)
    assert np.all(np.array(bands["low"]) < np.array(bands["high"]))
    assert validation.plot().axes and best.plot("forest").axes and best.plot("effects").axes


def test_the_default_family_follows_the_response(table):
    assert select(table.assign(grade=table["grade"].cat.as_unordered()), "grade ~ a").family == (
        "multinomial"
    )
    assert select(table, "kind ~ a", positive="car").family == "binomial"
    assert select(table.assign(a=table["a"].shift()), "grade ~ a").family == "ordinal"
    assert select(table.astype({"grade": str}), "ordered(grade) ~ a").family == "ordinal"
    assert select(table, "cut(y, 3, ordered_result=TRUE) ~ a").family == "ordinal"
    numbered = select(table.assign(y=table["grade"].cat.codes), "y ~ a")
    assert numbered.family == "gaussian" and "'ordinal' or 'multinomial'" in str(numbered.notes)


def test_the_alphabet_does_not_order_classes(table):
    words, expected = table.astype({"grade": str}), select(table, "grade ~ a").coefficients
    with pytest.raises(ValueError, match="in which order"):
        select(words, "grade ~ a", family="ordinal")
    formula = 'factor(grade, levels=c("low", "mid", "high")) ~ a'
    assert select(words, formula, family="ordinal").coefficients == pytest.approx(expected)
    stages = words.replace({"low": "I", "mid": "II", "high": "III"})
    assert list(select(stages, "grade ~ a", family="ordinal").coefficients)[:2] == [
        "I|II",
        "II|III",
    ]


@pytest.mark.parametrize("response", ["grade", "kind"])
def test_separation_is_handled_as_for_the_binomial(table, response):
    codes = pd.Categorical(table[response]).codes
    partly = select(table.assign(x=codes == 2), f"{response} ~ x + c")
    assert partly.proven and any("x" in name for name in partly.best.separated)
    wholly = select(table.assign(x=codes + table["c"] / 100), f"{response} ~ x + d")
    assert wholly.proven and wholly.separating_terms == ("x",)
    assert wholly.statistics["log_likelihood"] == pytest.approx(0, abs=1e-6)
    few = select(table.assign(x=codes)[:12], f"{response} ~ x + d")
    assert "x" not in few.terms and "did not compete" in str(few)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 7.0]))
def test_risk_sets_lose_nothing_when_a_huge_risk_leaves(seed, spread):
    rng = np.random.default_rng(seed)
    start, event, offset = rng.integers(0, 40, 60), rng.random(60) < 0.6, rng.normal(0, spread, 60)
    stop = start + rng.integers(1, 30, 60)
    weights = np.exp(offset * ~event)  # only of rows that are censored
    data = {"start": start, "stop": stop, "event": event, "w": weights}
    loss = cox_choices(start, stop, event, 0 * start, weights, 0 * offset).fit(np.ones((60, 1)))[0]
    assert select(data, "Surv(start, stop, event) ~ 1", weights="w").score == pytest.approx(
        2 * loss
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("kind ~ a + offset(b)", {}, "takes no offset"),
        ("kind ~ a", {"family": "multinomial", "positive": "car"}, "positive does not apply"),
        ("a ~ b", {"family": "multinomial"}, "120 classes"),
        ("kind ~ a + strata(h)", {"family": "multinomial"}, "not supported"),
        ("event ~ a", {"family": "conditional_logistic"}, "needs the matched sets"),
        ("event ~ a + strata(event)", {}, "both a case and a control"),
        ("event ~ a + strata(set)", {"weights": "stop"}, "whole matched set"),
        ("Surv(stop, start, event) ~ a", {}, "is after the stop"),
    ],
)
def test_bad_input_names_its_cause(table, formula, options, message):
    with pytest.raises(ValueError, match=message):
        select(table, formula, **options)


def test_the_command_selects_saves_and_predicts(table, tmp_path):
    table.to_csv(data := tmp_path / "data.csv", index=False)
    command, model = [sys.executable, "-m", "combopt"], tmp_path / "model.json"
    subprocess.run(
        [*command, "select", data, "--formula", "kind ~ a + b", "--save", model], check=True
    )
    written = subprocess.run([*command, "predict", model, data], capture_output=True, text=True)
    assert written.stdout.splitlines()[0].endswith("bus,car,rail")


def test_other_families_do_not_load_these():
    code = "import combopt as c, sys; c.select(c.example_homes(), 'garden'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "families.binomial" in loaded
    assert not re.search(r"families\.(ordinal|multinomial|cox|choice|conditional)", loaded)


def test_estimators_fit_one_multinomial_model(table):
    from sklearn.linear_model import LogisticRegression

    from combopt.sklearn import SubsetClassifier, SubsetSelector

    x, y = table[["a", "b", "c"]], table["kind"]
    model = SubsetClassifier(criterion="bic").fit(x, y)
    assert list(model.support_) == list(SubsetSelector(criterion="bic").fit(x, y).support_)
    plain = LogisticRegression(C=1e12, tol=1e-10).fit(used := x.loc[:, model.support_], y)
    assert model.predict_proba(x) == pytest.approx(plain.predict_proba(used), abs=1e-5)
    assert model.coef_[:, model.support_] == pytest.approx(plain.coef_ - plain.coef_[0], abs=1e-4)
    apart = SubsetClassifier().fit(x.assign(c=pd.Categorical(y).codes), y)
    assert apart.support_[2] and not apart.selection_.best.separated
