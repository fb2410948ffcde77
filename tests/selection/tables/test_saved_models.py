"""Saved models predict as the result did, hold no row, and are checked as they are read."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from combopt import load_model, select
from combopt.sklearn import SubsetClassifier, SubsetRegressor, SubsetSelector

HERE = Path(__file__).parent
VERSION_1 = json.loads((HERE / "model_version_1.json").read_text())


def assert_same_after_saving(best, new, path, **options):
    best.save(path)
    model = pickle.loads(pickle.dumps(load_model(path)))
    assert (model.formula, model.terms, model.score) == (best.formula, best.terms, best.score)
    pd.testing.assert_frame_equal(model.table(), best.table())
    theirs, ours = (one.predict(new, interval=0.9, **options) for one in (best, model))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-12)
    assert model.summary() == best.fitted.summary()
    if best.family == "cox":
        assert model.survival(new, [3, 9]).equals(best.survival(new, [3, 9]))


def test_every_family(fit, case, made_up, tmp_path):
    assert_same_after_saving(fit(case), made_up[:9], tmp_path / "m.json")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ ns(x, 3) + bs(z, 5) + rcs(w, 4)", {}),
        ("y ~ I(scale(x)^2) + cut(z, 3) + relevel(g, 'b') + poly(x = w, degree = 2)", {}),
        ("y ~ factor(g, labels = c('p', 'q', 'r')) + cut(z, c(-Inf, 2, Inf)) + factor(k)", {}),
        ("y ~ ifelse(g %in% c('a', 'b'), x, 0) + pmin(z, w) + I(-(x + 1)^2)", {}),
        ("y ~ x + z", {"expand": ["inverse", "square", "log", "products"]}),
        ("y ~ ns(x, knots = quantile(x, c(0.3, 0.6))) + I(z - mean(z)) + I(w > median(w))", {}),
        ("y ~ cut(z, quantile(z), include.lowest = TRUE) + relevel(factor(k), 2)", {}),
        ("y ~ 1", {}),
        ("y ~ x + g + (1 + x | site)", {}),
        ("Surv(time - 1, time + k, died) ~ x + strata(g, z > median(z)) + cluster(site)", {}),
        ("yes ~ x + z + strata(site)", {"family": "conditional_logistic"}),
        ("k ~ x + g", {"family": "ordinal"}),
        ("g ~ x + z", {"family": "multinomial"}),
    ],
)
def test_every_kind_of_term(made_up, tmp_path, formula, options):
    best = select(made_up, formula, keep=".", **options)
    assert_same_after_saving(best, made_up[:2], tmp_path / "m.json")


def test_arrays_awkward_names_and_given_offsets(made_up, tmp_path):
    matrix, path = made_up[["x", "z"]].to_numpy(), tmp_path / "m.json"
    best = select(matrix, made_up["y"].to_numpy(), offset=made_up["w"].to_numpy())
    assert_same_after_saving(best, matrix[:4], path, offset=2.0)
    names = {"x": "a`b\\\n", "z": "__import__('os')", "w": "Intercept", "g": "TRUE"}
    odd = made_up[["y", *names]].rename(columns=names)
    assert_same_after_saving(select(odd, "y", keep="."), odd[:4], path)


def test_the_file_does_not_grow_with_the_rows(made_up, tmp_path):
    sizes = []
    for table in (made_up, pd.concat([made_up] * 50)):
        select(table, "yes ~ poly(x, 2) + g", keep=".").save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0] < 3000


def test_a_version_1_file_still_predicts():
    """It is `count ~ poly(x, 2) + ns(z, 2) + g + offset(log(w))` on made_up.csv, a Poisson model.
    The figures are R's."""
    model, case = load_model(HERE / "model_version_1.json"), {"x": 0.5, "z": 2, "g": "b", "w": 1.5}
    found = model.predict(case, interval=0.95).to_numpy()[0]
    assert found == pytest.approx([10.9408464, 9.34952559, 12.8030153], rel=1e-6)


def test_a_version_1_file_still_gives_survival():
    """It is `Surv(time, died) ~ x + z + strata(g)`, and the figures are R's."""
    model = load_model(HERE / "cox_model_version_1.json")
    found = model.survival({"x": 0.5, "z": 2, "g": "b"}, [2, 10]).to_numpy()[0]
    assert found == pytest.approx([0.791867086, 0.163647947], rel=1e-6)


def _edited(path, value):
    whole = part = json.loads(json.dumps(VERSION_1))
    for key in path[:-1]:
        part = part[key]
    if value is ...:
        del part[path[-1]]
    else:
        part[path[-1]] = value
    return json.dumps(whole)


WIDE = [{"expression": x, "levels": None, "degree": 900, "is_contrasted": False} for x in "abc"]
FAULTS = {
    "not JSON, or is cut short": json.dumps(VERSION_1)[:-50],
    "not a saved model": "[1, 2]",
    "nested too deeply": "[" * 100_000,
    "version is 2.*upgrade": _edited(["version"], 2),
    "lacks 'coefficients'": _edited(["coefficients"], ...),
    "unknown field 'code'": _edited(["code"], "1"),
    r"coefficients\['g\[T.b\]'\] must be a number": _edited(["coefficients", "g[T.b]"], "1"),
    "is not finite": _edited(["coefficients", "g[T.b]"], "nan"),
    "no term has the coefficient": _edited(["terms", 2, 0, "levels", 1], "d"),
    "repeated levels": _edited(["terms", 2, 0, "levels", 1], "a"),
    "7 rows of one length": _edited(["covariance_root", 0], []),
    "over 200,000 columns": _edited(["terms", 0], WIDE),
    "kind must be one of": _edited(["predictor_kind"], "os.system"),
    "link must be one of": _edited(["predictor", "link"], "eval"),
    "a centre for each": _edited(["predictor", "centres"], [0]),
    r"exec\(\) is not a function": _edited(["offsets", 0], "log(exec('1'))"),
    "cannot read the formula": _edited(["offsets", 0], "__import__('os').getcwd()"),
    r"learnt for poly\(x, 2\) does not fit": _edited(["learnt", "poly(x, 2)"], [1]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_malformed_file_is_refused_with_the_cause(tmp_path, cause):
    (tmp_path / "m.json").write_text(FAULTS[cause])
    with pytest.raises(ValueError, match=f"cannot load .*m.json.*{cause}"):
        load_model(tmp_path / "m.json")


def test_new_rows_never_stand_in_for_what_a_file_lacks(made_up, tmp_path):
    (tmp_path / "m.json").write_text(_edited(["learnt", "poly(x, 2)"], ...))
    with pytest.raises(ValueError, match=r"lacks what poly\(x, 2\) learnt"):
        load_model(tmp_path / "m.json").predict(made_up)


def _paths(value, path=()):
    keys = (
        value if isinstance(value, dict) else range(len(value[:3])) if type(value) is list else ()
    )
    for key in keys:
        yield (*path, key)
        yield from _paths(value[key], (*path, key))


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(list(_paths(VERSION_1))),
    st.sampled_from([..., None, True, -1, 0, 2.5, 10**400, "", "x", [], [[]], ["x"], {}, {"a": 1}]),
)
def test_any_damage_is_a_value_error_or_harmless(tmp_path, path, value):
    (tmp_path / "m.json").write_text(_edited(path, value))
    try:
        model = load_model(tmp_path / "m.json")
        shape = model.predict({"x": 0.5, "z": 2, "g": "b", "w": 1}, interval=0.9).shape
    except ValueError:
        return
    assert shape == (1, 3) and model.formula in model.summary()


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "m.json").open("wb") as stream:
        stream.truncate(100_000_001)
    with pytest.raises(ValueError, match="limit is 100 MB"):
        load_model(tmp_path / "m.json")


def test_only_a_saved_model_is_overwritten(fit, tmp_path):
    (tmp_path / "data.json").write_text('{"x": [1]}')
    with pytest.raises(ValueError, match="is not a saved model"):
        fit("linear").save(tmp_path / "data.json")
    assert (tmp_path / "data.json").read_text() == '{"x": [1]}'


@pytest.mark.parametrize("kind", [SubsetRegressor, SubsetClassifier, SubsetSelector])
def test_an_estimators_pickle_holds_no_row(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    y = X[:, 0] + rng.standard_normal(2000)
    model = kind().fit(X, y > 0 if kind is SubsetClassifier else y)
    content = pickle.dumps(model)
    assert len(content) < 5000 and X[7, 0].tobytes() not in content
    copy, method = pickle.loads(content), "transform" if kind is SubsetSelector else "predict"
    assert np.array_equal(getattr(copy, method)(X), getattr(model, method)(X))
    assert copy.selection_.proven and copy.selection_.terms == model.selection_.terms == ("x0",)
    whole = pickle.loads(pickle.dumps(model.set_params(pickle_rows=True)))
    assert whole.selection_.anova().equals(model.selection_.anova())
