import json
import pickle
from collections import Counter

import matplotlib
import numpy as np
import pytest
import statsmodels.formula.api as smf

import combopt
from combopt import select, select_by_size

matplotlib.use("agg")


def test_scores_are_statsmodels_with_the_variance_counted(frame):
    fit = smf.ols("y ~ a + b + g", frame).fit()
    result = select(frame, "y")
    assert result.score == pytest.approx(fit.bic + np.log(120))
    assert select(frame, "y ~ a + b + g", criterion="aic").score == pytest.approx(fit.aic + 2)
    assert result.statistics["adjusted_r_squared"] == pytest.approx(fit.rsquared_adj)
    assert result.bound == result.score


def test_every_ranked_model_goes_to_statsmodels(frame):
    frame.loc[5, "a"] = np.nan
    for model in select(frame, "y", weights=np.linspace(1, 3, 120), offset="d").models:
        fit = model.to_statsmodels()
        assert dict(fit.params) == pytest.approx(model.coefficients)
        assert dict(fit.bse) == pytest.approx(model.standard_errors)
        assert 5 not in fit.resid.index


def test_prediction_needs_only_the_models_columns_in_any_order(frame):
    result = select(frame, "y")
    expected = smf.ols("y ~ a + b + g", frame).fit().fittedvalues
    some = frame[frame["g"] == "r"]
    assert result.predict(some[["g", "b", "a"]]) == pytest.approx(expected[some.index].to_numpy())
    assert np.isnan(result.predict({"a": [np.nan, 1], "b": [1, 1], "g": ["p", None]})).all()
    with pytest.raises(ValueError, match="'t' on row 0"):
        result.predict(some.assign(g="t"))
    with pytest.raises(ValueError, match="'b' is not in the table"):
        result.predict(some.drop(columns="b"))


def test_prediction_adds_the_offset(frame):
    by_name, by_value = (
        select(frame, "y ~ a + b", offset=given) for given in ("c", 1 * frame["c"].values)
    )
    expected = smf.ols("I(y - c) ~ a + b", frame).fit().fittedvalues + frame["c"]
    assert by_name.predict(frame) == pytest.approx(expected.to_numpy())
    assert by_value.predict(frame, offset=frame["c"]) == pytest.approx(expected.to_numpy())
    with pytest.raises(ValueError, match="came as values"):
        by_value.predict(frame)


def test_weights_are_shares_of_all_models_whatever_top_is(frame):
    table = select(frame, "y", top=5).to_frame()
    everything = select(frame, "y", top=64).to_frame()
    assert everything["weight"].sum() == pytest.approx(1)
    assert table["weight"].tolist() == pytest.approx(everything["weight"][:5].tolist())
    assert np.log(table["weight"] / table["weight"][0]).tolist() == pytest.approx(
        -table["delta"] / 2
    )
    assert select(frame, "y", criterion="cp").models[0].weight is None


@pytest.mark.parametrize("function", [select, select_by_size])
def test_a_result_pickles_and_becomes_json(frame, function):
    result = function(frame, "y ~ poly(a, 2) + b + g")
    copy = pickle.loads(pickle.dumps(result))
    assert copy.predict(frame) == pytest.approx(result.predict(frame))
    plain = json.loads(json.dumps(copy.to_dict(importance=True), allow_nan=False))
    assert plain["terms"] == list(result.terms)
    assert plain["importance"] == pytest.approx(result.importance)
    assert all(hasattr(result, key) for key in result.to_dict())


def test_the_summary_says_what_is_proven_and_what_p_values_allow_for(frame):
    text = str(select(frame, "y"))
    assert all(part in text for part in ["Proven best of 2^6", "g[T.q]", "allow for the"])
    assert "gives no proof" in str(select(frame, "y", method="forward"))


def test_names_stay_text(frame):
    result = select(frame.rename(columns={"a": "<script>\x1b[2J", "b": r"$\nope$"}), "y")
    assert "\x1b" not in result.summary()
    assert "<script>" not in result._repr_html_()
    figure = result.plot()
    figure.canvas.draw()
    assert r"$\nope$" in [label.get_text() for label in figure.axes[1].get_yticklabels()]


def test_every_public_name_resolves():
    assert all(getattr(combopt, name) for name in combopt.__all__)


def test_averaged_predictions_weigh_the_ranked_models(frame):
    result = select(frame.assign(y=frame["y"] > 1), "y ~ a + c + d", top=8)
    fits = [model.to_statsmodels() for model in result.models]
    weights = np.exp([-fit.bic_llf / 2 for fit in fits])
    expected = np.average([fit.fittedvalues for fit in fits], axis=0, weights=weights)
    assert result.predict(frame, average=True) == pytest.approx(expected, 1e-5)
    with pytest.raises(ValueError, match="no weights"):
        select(frame, "y", criterion="cp").predict(frame, average=True)


@pytest.mark.parametrize("options", [{}, {"method": "forward"}, {"family": "gamma", "link": "log"}])
def test_stability_is_selection_repeated_on_resampled_rows(frame, options):
    frame["y"] += 10
    options |= {"criterion": "aic", "weights": "I(1 + c^2)", "offset": "I(d / 100)"}
    result, counts = select(frame, "y ~ a + c + d + g + h", **options), Counter()
    for number in range(25):
        rows = np.random.default_rng([3, number]).integers(120, size=120)
        counts.update(select(frame.iloc[rows], "y ~ a + c + d + g + h", **options).terms)
    stability = result.stability(25, rng=3)
    assert stability.bootstrap == {term: counts[term] / 25 for term in "acdgh"}
    assert stability == result.stability(25, rng=3, workers=1)
    assert stability["a"] == 1 > stability["h"]
    assert "25 resamples of half the rows" in result.summary(stability=stability)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_changing_the_table_afterwards_corrupts_nothing(frame, family):
    x, y = frame[["a", "b"]].to_numpy().copy(), frame["y"].abs().round().to_numpy().copy()
    expected, result = select(x.copy(), y.copy(), family=family), select(x, y, family=family)
    x[:, 0], y[:] = 0, 1
    assert result.coefficients == expected.coefficients
    for needs_the_rows in (result.stability, result.to_statsmodels):
        with pytest.raises(ValueError, match="has been changed"):
            needs_the_rows()
