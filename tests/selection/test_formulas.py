import contextlib

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt import select
from combopt.cli.calls import split_names
from combopt.formats import as_table
from combopt.selection.formula.algebra import RightSide
from combopt.selection.formula.syntax import Name, label, parse, quoted


def terms_of(text):
    table = as_table({name: [1.0] for name in ["a", "b", "c", "x.1", "my var"]})
    products = RightSide(table, ["a", "b", "c"]).products(parse(text))
    return " ".join(":".join(map(label, product)) for product in products)


@pytest.mark.parametrize(
    ("text", "terms"),  # as R's terms() lists them
    [
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        (".^2 - a:c", "a b c a:b b:c"),
        ("b:a + a:b + a", "a b:a"),
        ("a/b/c", "a a:b a:b:c"),
        ("(a + b)/c", "a b a:b:c"),
        ("a + b %in% a", "a a:b"),
        ("a:(b + c) - 1", "a:b a:c"),
        ("a^2 + a:a", "a"),
        ("I(a^2)+log(x.1+1)+`my var`", "I(a^2) log(x.1 + 1) my var"),
        ("I(-a**2/b) + poly(c,2,raw=TRUE)", "I(-a^2/b) poly(c, 2, raw = TRUE)"),
        ("a + offset(log(b))", "a"),
    ],
)
def test_term_algebra(text, terms):
    assert terms_of(text) == terms


def fit_whole(frame, formula, **options):
    return select(frame, formula, criterion=0, top=1, **options)


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        ("a*g + h", None),
        ("g*h", None),
        ("0 + g + h", None),
        ("g + a:g", None),
        ("a:g", None),
        ("g:h", None),
        ("I(a^2) + I(-b^2 * c) + exp(d)", "I(a**2) + I(-b**2 * c) + np.exp(d)"),
        ("poly(a, 3)*h", "(a + I(a**2) + I(a**3))*h"),
        ('I(a > 0 & g == "p") + scale(b)', "I((a > 0) & (g == 'p')) + b"),
        ("factor(floor(abs(a)))", "C(np.floor(abs(a)))"),
    ],
)
def test_a_model_spans_what_it_does_in_statsmodels(frame, ours, patsys):
    result, expected = (
        fit_whole(frame, f"y ~ {ours}"),
        smf.ols(f"y ~ {patsys or ours}", frame).fit(),
    )
    assert result.score == pytest.approx(-2 * expected.llf)
    assert result.predict(frame[:7]) == pytest.approx(expected.fittedvalues[:7].to_numpy())


@pytest.mark.parametrize("right", ["a*g + h", "g*h", "0 + g + h", "g + a:g", "a:g"])
def test_columns_are_coded_and_named_as_in_statsmodels(frame, right):
    result, expected = fit_whole(frame, f"y ~ {right}"), smf.ols(f"y ~ {right}", frame).fit()

    def by_parts(values):
        return {frozenset(name.split(":")): value for name, value in dict(values).items()}

    assert by_parts(result.coefficients) == pytest.approx(by_parts(expected.params))
    assert by_parts(result.standard_errors) == pytest.approx(by_parts(expected.bse))
    assert by_parts(result.p_values) == pytest.approx(by_parts(expected.pvalues))


def test_poly_is_rs():
    # R: poly(1:5, 2) has the columns (-2:2) / sqrt(10) and c(2, -1, -2, -1, 2) / sqrt(14).
    y = 3 * np.arange(-2, 3) / 10**0.5 + 5 * np.array([2, -1, -2, -1, 2]) / 14**0.5 + 1
    result = select({"x": np.arange(1, 6), "y": y}, "y ~ poly(x, 2)", keep="poly(x,2)")
    assert list(result.coefficients.values()) == pytest.approx([1, 3, 5])


@pytest.mark.parametrize("options", [{}, {"hierarchy": False}, {"intercept": "optional"}])
def test_each_models_formula_describes_the_model_that_was_scored(frame, options):
    frame = frame.rename(columns={"a": "a b", "b": "if"})
    result = select(frame, "y ~ `a b` * g + `if` + offset(c)", criterion=0, top=20, **options)
    for model in result.models:
        refit = select(frame, model.formula, criterion=0, keep=model.terms, hierarchy=False)
        assert refit.score == pytest.approx(model.score)


def test_formula_avoids_rs_own_c(frame):
    assert fit_whole(frame, "y ~ C(g) - 1").formula == "y ~ 0 + factor(g)"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a +", "its end: a name or a number is missing"),
        ("y ~ (a + b", "closing parenthesis"),
        ("y ~ a b", "backquotes"),
        ("y ~ a@b", "cannot hold this character"),
        ("~ a", "needs a response"),
        ("y ~ a ~ b", "one ~"),
        ("y ~ a | g", "cannot join terms"),
        ("y ~ a^0.5", r"I\(x\^2\)"),
        ("y ~ 2", "not a term"),
        ("y ~ log(g)", "needs numbers"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ poly(a, 1000)", "degree from 1"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nested more than"),
        ("y ~ " + "-" * 5000 + "a", "nested more than"),
        ("y ~ __import__('os')", "cannot compute"),
    ],
)
def test_a_bad_formula_is_explained(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        select(frame, formula)


def test_a_sum_of_thousands_of_terms_parses():
    assert len(parse(" + ".join(f"x{j}" for j in range(5000))).rest) == 4999


@given(st.text(min_size=1))
def test_any_name_survives_quoting(name):
    assert parse(quoted(name)) == Name(name)


TOKENS = "a b g . 0 1 2 + - * : ^ / ( ) , log( I( C( poly( offset( > = ! 'p' TRUE %in%"
SMALL = {
    "a": np.arange(9.0),
    "b": np.sin(np.arange(9)),
    "g": list("pqr" * 3),
    "y": np.cos(np.arange(9)),
}


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=8))
def test_any_formula_works_or_is_a_value_error(tokens):
    text = " ".join(tokens)
    with contextlib.suppress(ValueError):
        assert select(SMALL, f"y ~ {text}" + ")" * (text.count("(") - text.count(")"))).proven


def test_commas_inside_a_term_do_not_split_a_list():
    assert split_names("a, poly(x, 2),`b,c`") == ["a", "poly(x, 2)", "`b,c`"]
