"""The parts of a formula that are in every model and are not terms."""

import numpy as np
import pytest

import combopt
from combopt.selection.families.cox import Cox
from combopt.selection.families.gaussian import Gaussian
from combopt.selection.options import Options
from combopt.selection.specification import specify


class Accepting(Gaussian):
    roles = ("strata", "cluster", "random")


class Counting(Cox):
    roles = ("event", "start")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=24) for name in ("y", "x", "z")}
    return columns | {"a": list("pqr") * 8, "b": [1, 2] * 12, "id": [np.nan, *range(23)]}


def test_strata_and_clusters_are_not_terms_and_count_for_missing_rows(table):
    formula = "y ~ . + strata(a) + strata(b) + cluster(id)"
    design = specify(Options(table, formula, family=Accepting)).design
    assert [term.name for term in design.terms] == ["x", "z"]
    assert design.n_rows == 23
    assert design.parts_in_r == ["strata(a, b)", "cluster(id)"]
    strata = design.take(np.array([0, 1, 0])).strata
    assert [strata.levels[code] for code in strata.codes] == ["q:2", "r:1", "q:2"]


def test_random_terms_have_their_values(table):
    formula = "y ~ . - id + (1 | a/b) + (x || b) + (0 + a | b)"
    design = specify(Options(table, formula, family=Accepting)).design
    assert [term.name for term in design.terms] == ["x", "z"]
    assert design.parts_in_r == ["(1 | a)", "(1 | a:b)", "(1 + x || b)", "(0 + a | b)"]
    assert [len(effect.groups.levels) for effect in design.random] == [3, 6, 2, 2]
    assert design.random[3].names == ["a[p]", "a[q]", "a[r]"]
    slope = design.take(np.array([5, 2])).random[2]
    np.testing.assert_array_equal(slope.columns, [[1, 1], table["x"][[5, 2]]])


@pytest.mark.parametrize(
    "left", ["Surv(z, y, b)", "Surv(event = b, time2 = y, z)", "Surv(z, y, b, type = 'counting')"]
)
def test_surv_matches_arguments_as_r_does(table, left):
    table["z"] = table["y"] - 1
    roles = specify(Options(table, f"{left} ~ x", family=Counting)).design.roles
    assert {role: name.text for role, name in roles.items()} == {
        "start": "z",
        "response": "y",
        "event": "b",
    }


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + cluster(a)", r"cluster\(\) is not supported for the gaussian"),
        ("y ~ x + strata(a)", "y has over two values"),
        ("y ~ x * strata(a)", "an interaction with strata"),
        ("y ~ x + (0 | a)", "random term .* is not supported"),
        ("y ~ x + 1 | a", "in parentheses"),
        ("y ~ x + cluster(a) + cluster(b)", "only one cluster"),
        ("Surv(z, y, type = 'interval2') ~ x", "interval2' is not supported"),
    ],
)
def test_what_is_unsupported_is_named(table, formula, message):
    with pytest.raises(ValueError, match=message):
        combopt.select(table, formula)
