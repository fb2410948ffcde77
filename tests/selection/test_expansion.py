import numpy as np
import pandas as pd
import pytest

from combopt import select
from combopt.selection.options import Options
from combopt.selection.specification import specify

EVERYTHING = ["sqrt", "square", "inverse", "log", "products"]


@pytest.fixture
def positive():
    return pd.DataFrame(
        np.random.default_rng(0).uniform(0.2, 3, (100, 3)), columns=["a", "b", "c d"]
    )


def truth(table):
    return (
        1
        + 2 * np.log(table["a"])
        - 3 / (table["b"] * table["c d"])
        + (table["a"] * table["b"]) ** 2
    )


def test_a_planted_model_is_recovered_and_rebuilt_on_new_rows(positive):
    result = select(positive.assign(y=truth(positive)), "y", expand=EVERYTHING, rng=0)
    assert result.n_candidates == 3 * 5 + 3 * 4
    assert result.terms == ("log(a)", "I((a * b)^2)", "I(1/(b * `c d`))")
    assert result.predict(positive + 1) == pytest.approx(truth(positive + 1).to_numpy())
    refit = select(positive.assign(y=truth(positive)), result.formula)
    assert refit.coefficients == pytest.approx(result.coefficients)


def test_what_the_values_forbid_is_skipped_with_a_note(positive):
    positive["a"], positive["flag"], positive["g"] = (
        np.arange(100.0),
        np.arange(100) % 2,
        ["u", "v"] * 50,
    )
    result = select(positive.assign(b=positive["b"] - 1), "c d", expand=EVERYTHING[:4])
    assert set(result.importance) == {
        "a",
        "b",
        "flag",
        "g",
        "sqrt(a)",
        "I(a^2)",
        "I(b^2)",
        "I(1/b)",
    }
    assert any("I(1/a), log(a), sqrt(b) and log(b)" in note for note in result.notes)


def test_derived_terms_can_be_kept_and_excluded(positive):
    result = select(
        positive, "a", expand=["square", "log"], keep="I(b ^ 2)", exclude=["log(b)", "c d"]
    )
    assert set(result.importance) == {"b", "I(b^2)"}
    assert "I(b^2)" in result.terms


def test_unknown_and_absurd_expansions_are_refused(positive):
    with pytest.raises(ValueError, match="expand must be one of"):
        select(positive, "a", expand="cube")
    with pytest.raises(ValueError, match="products of 999 columns"):
        select(np.eye(5, 1000), "x0", expand="products")


def test_too_many_interactions_for_the_time_limit_leave_the_promising_ones():
    x = np.random.default_rng(0).normal(size=(300, 61))
    y = x[:, 60] + x[:, 40] + x[:, 50] + x[:, 40] * x[:, 50]
    table = {f"x{at}": x[:, at] for at in range(60)} | {"y": y}
    specification = specify(Options(table, "y ~ .^3", time_limit=0.5, keep="x1:x2:x3"))
    keys = {term.key for term in specification.design.terms}
    assert 1830 < len(keys) < 10_000
    assert all(key - {part} in keys for key in keys if len(key) > 1 for part in key)
    assert "x40:x50:x59" in {term.name for term in specification.design.terms}
    result = select(table, "y ~ .^3", time_limit=1)
    assert {"x40", "x50"} <= set(result.terms)
    assert (result.stop_reason, result.bound) == ("time_limit", None)
    assert any("allowed only" in note for note in result.notes)
