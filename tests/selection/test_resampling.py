import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt import load_model, select
from combopt.selection.inference.resampling import Reselection
from combopt.selection.models.concordance import Concordance

PROSTATE = "lpsa ~ lcavol + lweight + age + lbph + svi + lcp + gleason + pgg45"
GBSG = "Surv(rfstime, status) ~ age + meno + size + grade + nodes + pgr + er + hormon"
NONE, BACKWARD = {"keep": "."}, {"criterion": "aic", "method": "backward"}
# The apparent value and the optimism from rms::validate, with 500 to 1,000 resamples.
RMS = [
    (
        "regression/prostate.csv",
        PROSTATE,
        NONE,
        {"r2": (0.66339, 0.0605), "calibration_slope": (1, 0.0357)},
    ),
    (
        "regression/prostate.csv",
        PROSTATE,
        BACKWARD,
        {"r2": (0.652615, 0.0642), "calibration_slope": (1, 0.0374)},
    ),
    (
        "glm/saheart.csv",
        "chd",
        NONE,
        {
            "r2": (0.3247, 0.0397),
            "c_index": (0.794785, 0.0181),
            "brier": (0.170834, -0.00933),
            "calibration_slope": (1, 0.0916),
        },
    ),
    (
        "glm/saheart.csv",
        "chd",
        BACKWARD,
        {
            "r2": (0.316573, 0.0359),
            "c_index": (0.7922185, 0.0165),
            "brier": (0.172235, -0.00851),
            "calibration_slope": (1, 0.0821),
        },
    ),
    (
        "survival/gbsg.csv",
        GBSG,
        NONE,
        {"r2": (0.138741, 0.0221), "c_index": (0.6879435, 0.0104), "calibration_slope": (1, 0.105)},
    ),
]


@pytest.mark.parametrize(("file", "formula", "options", "expected"), RMS)
def test_validation_agrees_with_rms(shared, file, formula, options, expected):
    found = select(shared / "data" / file, formula, rng=0, **options).validate(300)
    for name, (apparent, optimism) in expected.items():
        assert found.apparent[name] == pytest.approx(apparent, abs=2e-5)
        assert found.optimism[name] == pytest.approx(
            optimism, abs=3.5 * found.monte_carlo_error[name]
        )
        assert found.corrected[name] == found.apparent[name] - found.optimism[name]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 9999), st.booleans(), st.booleans())
def test_the_c_index_counts_every_pair(seed, has_strata, has_starts):
    times, risks, weights, strata, events, spells = (
        np.random.default_rng(seed).integers(1, [6, 5, 4, 3, 3, 5], (30, 6)).T
    )
    events, starts = events - 1.0, times - spells + 0.0
    later = (times[None] > times[:, None]) | ((times[None] == times[:, None]) & (events == 0))
    pairs = later * np.outer(events * weights, weights)
    pairs *= (strata[None] == strata[:, None]) | (not has_strata)
    pairs *= (starts[None] < times[:, None]) | (not has_starts)
    expected = (pairs * (1 + np.sign(risks[:, None] - risks[None])) / 2).sum() / pairs.sum()
    extras = strata if has_strata else None, starts if has_starts else None
    assert Concordance(times + 0.0, events, weights, *extras)(risks + 0.0) == pytest.approx(
        expected
    )


def test_selection_among_noise_is_found_out():
    rng = np.random.default_rng(0)
    best = select(rng.standard_normal((80, 20)), rng.standard_normal(80), criterion="aic", rng=0)
    found = best.validate(60)
    assert found.apparent["r2"] > 0.1 > 0.03 > found.corrected["r2"]
    assert found.shrinkage < 0.6


@pytest.fixture
def responses(frame):
    rng, eta = np.random.default_rng(1), 0.6 * frame["a"] - 0.4 * frame["b"]
    return frame.assign(
        hit=rng.random(120) < 1 / (1 + np.exp(-2 * eta)),
        count=rng.poisson(np.exp(eta + frame["d"] / 4)),
        time=rng.exponential(np.exp(-eta)),
        event=rng.random(120) < 0.8,
    )


@pytest.mark.parametrize(
    ("left", "options", "measures"),
    [
        ("y", {}, "r2 rmse"),
        ("y", {"intercept": False, "criterion": "cv"}, "r2 rmse"),
        ("hit", {"link": "probit"}, "r2 c_index brier"),
        ("count", {"family": "negative_binomial"}, "r2 rmse"),
        ("time", {"family": "gamma", "link": "log"}, "r2 rmse"),
        ("Surv(time, event)", {}, "r2 c_index"),
    ],
)
def test_each_family_validates_and_shrinks(responses, left, options, measures, tmp_path):
    best = select(responses, f"{left} ~ a + b + c + g", rng=0, **options)
    found = pickle.loads(pickle.dumps(best.validate(12)))
    assert list(found.corrected) == [*measures.split(), "calibration_slope"]
    assert found.optimism == best.validate(12, workers=2).optimism
    assert found.shrunken.coefficients["a"] == pytest.approx(
        found.shrinkage * best.coefficients["a"]
    )
    groups = found.calibration
    assert groups.observed == pytest.approx(groups.predicted, abs=0.1 + 4 * groups.errors.max())
    found.shrunken.save(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").predict(responses) == pytest.approx(
        found.shrunken.predict(responses)
    )
    assert json.loads(json.dumps(best.to_dict(validation=found), allow_nan=False))["validation"]
    assert "calibration slope" in best.summary(validation=found)


def test_the_shrunken_intercept_is_fitted_again_with_the_offset(responses):
    best = select(
        responses, "count ~ a + b + c + g + h + offset(d / 4)", family="poisson", keep=".", rng=0
    )
    found = best.validate(60)
    assert 0.5 < found.shrinkage < 1
    assert found.shrunken.predict(responses).sum() == pytest.approx(responses["count"].sum())


def test_the_shrunken_cox_model_has_its_own_baseline(responses):
    """Martingale residuals sum to zero."""
    model = select(responses, "Surv(time, event) ~ a + b + c", rng=0).validate(20).shrunken
    hazards = -np.log(np.diag(model.survival(responses, responses["time"])))
    assert hazards.sum() == pytest.approx(responses["event"].sum())


def test_a_table_of_counts_is_validated_as_its_individuals():
    doses = pd.DataFrame({"x": range(6), "hits": [1, 3, 4, 8, 7, 9], "n": 10})
    rows = doses.loc[doses.index.repeat(10)]
    rows = rows.assign(y=np.tile(range(10), 6) < rows["hits"])
    expected = select(rows, "y ~ x", keep=".", rng=0).validate(150)
    cells = rows.groupby(["x", "y"], as_index=False).size()
    for table, formula, options in [
        (doses, "hits ~ x", {"trials": "n"}),
        (doses, "I(hits / n) ~ x", {"weights": "n", "family": "binomial"}),
        (cells, "y ~ x", {"weights": "size"}),
    ]:
        best = select(table, formula, keep=".", rng=0, **options)
        found = best.validate(150)
        assert found.apparent == pytest.approx(expected.apparent)
        assert found.monte_carlo_error["brier"] == pytest.approx(
            expected.monte_carlo_error["brier"], rel=0.25
        )
        assert found.optimism["brier"] == pytest.approx(expected.optimism["brier"], abs=0.008)
        assert (
            1
            < best.selective(method="split").loc["x", "std_error"] / best.standard_errors["x"]
            < 2.5
        )


def test_the_stability_table_is_that_of_a_plain_loop(frame):
    best = select(frame, "y ~ a + b + c + d", criterion="aic", rng=3)
    found, draws = best.stability(25), []
    for number in range(25):
        rows = np.sort(np.random.default_rng([best.seed, number]).integers(120, size=120))
        draws.append(select(frame.iloc[rows], "y ~ a + b + c + d", criterion="aic").coefficients)
    draws, full = (
        pd.DataFrame(draws)["c"],
        sm.OLS(frame["y"], sm.add_constant(frame[[*"abcd"]])).fit(),
    )
    assert found.bootstrap["c"] == draws.notna().mean()
    expected = {
        "inclusion": found["c"],
        "full_estimate": full.params["c"],
        "full_std_error": full.bse["c"],
        "rmsd_ratio": ((draws.fillna(0) - full.params["c"]) ** 2).mean() ** 0.5 / full.bse["c"],
        "relative_bias": draws.mean() / full.params["c"] - 1,
        "high": draws.fillna(0).quantile(0.975),
    }
    assert found.table().loc["c", list(expected)].to_dict() == pytest.approx(expected)
    assert sum(found.models.values()) == pytest.approx(1)
    assert found.pairs().loc["a", "c"] == pytest.approx(found["c"])


def test_halves_choose_noise_as_often_as_new_data_would():
    """By AIC that is 16% of the time, and in a bootstrap 32%."""
    rng = np.random.default_rng(2)
    runs = [
        select(
            rng.standard_normal((400, 12)), rng.standard_normal(400), criterion="aic", rng=0
        ).stability(12)
        for _ in range(10)
    ]
    assert np.mean([[*run.values()] for run in runs]) == pytest.approx(0.16, abs=0.05)
    assert np.mean([[*run.bootstrap.values()] for run in runs]) == pytest.approx(0.32, abs=0.06)


def test_clusters_are_resampled_whole(frame):
    best, rng = select(frame.assign(y=np.arange(120.0)), "y"), np.random.default_rng(0)
    codes = rng.integers(15, size=120) * 2
    plain = Reselection.of(best._problem, best._procedure, best.best._groups, 1.0, 0)
    clustered = replace(plain, whole=replace(plain.whole, clusters=codes))
    copies = np.bincount(clustered.bootstrap(rng).family.y.astype(int), minlength=120)
    by_cluster = pd.Series(copies).groupby(codes)
    assert (by_cluster.nunique() == 1).all()
    assert by_cluster.first().sum() == 15
    first, second = (half.family.y.astype(int) for half in clustered.halves(rng))
    assert len(first) + len(second) == 120
    assert set(codes[first]).isdisjoint(codes[second])
