import importlib.util
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from awkward import awkward_problem
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from combopt import AtMostOne, Requires, select
from combopt.selection.inference import selection_event, truncated
from combopt.selection.results import adjustment

OPTIONS = [
    {"criterion": "aic"},
    {"criterion": "ebic", "keep": ["x3"]},
    {"criterion": "cp", "rules": [AtMostOne("x1", "x2"), Requires("x0", "x4")]},
    {"criterion": "adjr2", "max_terms": 3},
    {"criterion": "aicc", "weights": "w"},
    {"criterion": "bic", "intercept": False, "exclude": ["g"]},
    {"criterion": "aic", "aliased": True},
]


def weak_effects(seed, rows=60):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 5)) + 0.8 * rng.standard_normal((rows, 1))
    table = pd.DataFrame(x).add_prefix("x").assign(g=np.resize(list("pqr"), rows))
    mean = x[:, :3] @ [0.7, -0.4, 0.25] + 0.6 * (table["g"] == "q")
    return table.assign(w=rng.uniform(0.5, 2, rows), y=mean + rng.standard_normal(rows))


def admitted_by_enumeration(table, everything, name, sigma, weights):
    """Along a fine grid of standard errors, whether the best of all the models stays the same."""
    columns = {"Intercept": np.ones(len(table))} | dict(table.items())
    columns |= {f"g[T.{level}]": table["g"] == level for level in "qr"}

    def matrix(model):
        wanted = [np.asarray(columns[one], float) for one in model.coefficients]
        return np.reshape(wanted, (-1, len(table))).T * np.sqrt(weights)[:, None]

    contrast = np.linalg.pinv(matrix(everything.best))[list(everything.coefficients).index(name)]
    error, grid = sigma * np.linalg.norm(contrast), np.sinh(np.linspace(-7, 7, 140_001))
    both = np.column_stack([table["y"] * np.sqrt(weights), contrast * sigma**2 / error])
    stays = np.ones(len(grid), bool)
    for model in everything.models[1:]:
        residuals = both - matrix(model) @ np.linalg.lstsq(matrix(model), both)[0]
        (rss, cross), (_, bend) = residuals.T @ residuals
        change = grid * (2 * cross + grid * bend)
        if everything.criterion == "adjr2":
            change = model.score * change / rss
        elif everything.criterion == "cp":
            change /= everything.variance
        else:
            change = len(table) * np.log1p(change / rss)
        stays &= model.delta + change >= -1e-9
    edges = np.flatnonzero(np.diff(np.concatenate([[0], stays, [0]])))
    ends = np.concatenate([[-np.inf], (grid[1:] + grid[:-1]) / 2, [np.inf]])
    return ends[edges].reshape(-1, 2), error


def chance_below(admitted, mean):
    def log_mass(spans):
        spans = spans[spans[:, 0] < spans[:, 1]] - mean
        inside = np.clip(0, *spans.T)
        logs = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, *spans.T)
        return np.logaddexp.reduce(logs)

    return np.exp(log_mass(np.minimum(admitted, 0)) - log_mass(admitted))


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: " ".join(options))
@settings(max_examples=2, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), places=st.sampled_from([2, 24]))
def test_linear_intervals_match_those_from_every_rival(options, seed, places):
    table, options = weak_effects(seed), dict(options)
    weights = table["w"].to_numpy() if "weights" in options else np.ones(len(table))
    table = table if "weights" in options else table.drop(columns="w")
    if options.pop("aliased", False):
        table["sum"] = table["x0"] - table["x1"]
    everything = select(table, "y", top=200, **options)
    vars(everything)["variance"] = select(table, "y", keep=".").statistics["residual_sd"] ** 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection_event, "_PLACES", places)
        found = select(table, "y", top=1, **options).selective(0.9, sigma=1.1)
    assert found.attrs["method"] == "exact"
    for name, row in found.iterrows():
        admitted, error = admitted_by_enumeration(table, everything, name, 1.1, weights)
        low, high, null = (np.array([row["low"], row["high"], 0]) - row["estimate"]) / error
        assert row["std_error"] == pytest.approx(error)
        below = [chance_below(admitted, mean) for mean in (low, high, null)]
        assert below[:2] == pytest.approx([0.95, 0.05], abs=2e-3)
        assert row["p_value"] == pytest.approx(2 * min(below[2], 1 - below[2]), rel=0.02, abs=1e-9)


def test_truncated_limits_hold_far_into_the_tail():
    """Just past a threshold the law is exponential, with the distance to the mean as its rate."""
    (low,), _ = truncated.limits(np.array([[[-1e-3, np.inf]]]), 0.95)
    assert low == pytest.approx(np.log(0.025) / 1e-3, rel=1e-4)
    whole = np.array([[[-np.inf, np.inf]]])
    assert truncated.limits(whole, 0.95)[:, 0] == pytest.approx(stats.norm.ppf([0.025, 0.975]))
    assert truncated.p_values(whole, np.array([-30.0])) == pytest.approx(
        2 * stats.norm.sf(30), rel=1e-9, abs=0
    )
    assert truncated.limits(np.array([[[0, np.inf]]]), 0.95)[0] == -np.inf


@pytest.mark.parametrize("case", ["linear-aic", "factors-bic", "logistic", "poisson", "cox"])
def test_intervals_cover_and_null_p_values_are_uniform(case):
    path = Path(__file__).parents[2] / "benchmarks" / "selective_coverage.py"
    spec = importlib.util.spec_from_file_location("selective_coverage", path)
    spec.loader.exec_module(simulation := importlib.util.module_from_spec(spec))
    coverage, _, nulls = simulation.simulate(case, 120)
    assert 0.91 < coverage["selective"] < 0.985
    assert coverage["usual"] < coverage["selective"]
    assert stats.kstest(nulls, "uniform").pvalue > 0.01


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_a_lone_term_is_cut_off_where_the_criterion_would_drop_it(family):
    rng = np.random.default_rng(5)
    x = np.resize([-1.0, 1.0], 3000)
    mean = np.exp(0.06 * x)
    y = {
        "binomial": rng.random(3000) < mean**2 / (1 + mean**2),
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.poisson(rng.gamma(5, mean / 5)),
        "gamma": rng.exponential(mean),
    }[family]
    best = select({"x": x, "y": y}, "y", family=family, criterion="aic")
    found = best.selective()
    assert found.attrs["method"] == "approximate"
    assert found["estimate"].tolist() == best.table()["estimate"].tolist()
    expected = best.p_values["x"] / (2 * stats.norm.sf(2**0.5))
    assert found.loc["x", "p_value"] == pytest.approx(expected, rel=0.25)


def test_with_nothing_to_choose_it_is_the_table(frame):
    fit = select(frame, "y", keep=".")
    pd.testing.assert_frame_equal(fit.selective(), fit.table())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "forward"}, "not proven"),
        ({"criterion": "press"}, "PRESS does not depend"),
        ({"criterion": "cv"}, "fit and size"),
    ],
)
def test_where_it_cannot_condition_it_splits_and_says_so(frame, options, cause):
    best = select(frame, "y", rng=0, **options)
    with pytest.warns(UserWarning, match=f"sample splitting, since.*{cause}"):
        found = best.selective()
    assert found.attrs["method"] == "split"
    assert found.equals(best.selective(method="split"))
    assert 1.1 < found.loc["a", "std_error"] / best.standard_errors["a"] < 1.9
    assert "unadjusted p" in best.summary()
    assert best.to_dict()["selective"] is None
    assert "sample splitting" in best.summary(selective=True)
    with pytest.raises(ValueError, match=cause):
        best.selective(method="conditional")


def test_splitting_gives_noise_honest_p_values():
    rng, p_values = np.random.default_rng(0), []
    for seed in range(80):
        x, y = rng.standard_normal((40, 12)), rng.standard_normal(40)
        best = select(x, y, criterion="aic", method="forward", rng=seed)
        p_values += best.selective(method="split")["p_value"].tolist()[1:2]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_the_summary_adjusts_when_the_counted_work_is_small(frame, monkeypatch):
    best = select(frame, "y", criterion="aic")
    assert "allow for the selection" in str(best)
    assert "unadjusted" not in str(best)
    assert "unadjusted p" in best.summary(selective=False)
    stored = json.loads(json.dumps(best.to_dict(), allow_nan=False))["selective"]
    assert stored["coefficients"] == best.selective().to_dict("index")
    monkeypatch.setattr(adjustment, "_SUMMARY_SECONDS", 1e-3)
    assert "unadjusted p" in str(best)


def test_bad_arguments_are_named(frame):
    best = select(frame, "y")
    for options in ({"level": 95}, {"sigma": 0}, {"method": "lasso"}, {"time_limit": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            best.selective(**options)
    with pytest.raises(ValueError, match="linear model"):
        select(frame.assign(y=frame["y"] > 1), "y ~ c").selective(sigma=1)


@pytest.mark.parametrize("first", [0, 100])
def test_awkward_problems_are_adjusted_or_refused_with_a_cause(first):
    adjusted = 0
    for seed in range(first, first + 100):
        problem = awkward_problem(seed)
        try:
            best = select(problem.columns, problem.formula, top=1, **problem.options)
            found = best.selective(method="conditional")
        except ValueError as error:
            assert type(error) is ValueError, seed
            continue
        if best.n_candidates:
            assert (found["low"] < found["high"]).all(), seed
            assert found["p_value"].between(0, 1).all(), seed
            adjusted += 1
    assert adjusted > 40
