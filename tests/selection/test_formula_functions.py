"""Splines and R's other functions in formulas."""

import contextlib
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from combopt import load_model, select
from combopt.selection.options import Options
from combopt.selection.specification import specify

# The right side, and from R 4.5's lm with rms: rows, -2 ln L and the last coefficient.
IN_R = [
    ("sin(2 * pi * z/12) + I(k %% 2L) + round(x, 1)", 60, 158.268586, 0.7328201),
    ("ns(x, 4)", 60, 166.163846, 2.486453),
    ("ns(x)", 60, 168.663722, 3.78228),
    ("ns(x, df = 2) + m", 54, 151.347964, -0.001318904),
    ("ns(m, 3)", 54, 178.569519, 1.484074),
    ("ns(t, 3)", 60, 192.873925, 2.207011),
    ("ns(x, knots = c(1, 2), Boundary.knots = c(0.5, 3))", 60, 167.153614, 1.61549),
    ("0 + ns(z, 4, intercept = TRUE)", 60, 199.107015, 0.7892715),
    ("x + ns(x, 3)", 60, 166.975879, 0.6696169),
    ("splines::ns(log(x), 3):g", 60, 152.031455, 2.19184),
    ("bs(x, 5)", 60, 166.660983, 2.920073),
    ("bs(z, df = 4, degree = 1)", 60, 199.063211, -0.1161176),
    ("bs(z, knots = quantile(z, 1:3/4), degree = 2)", 60, 195.914194, -0.6645095),
    ("bs(t, 6)", 60, 192.311568, 1.44931),
    ("rcs(x, 4)", 60, 166.987468, 2.097179),
    ("rcs(z)", 60, 199.062772, 0.4320101),
    ("rcs(t, 5)", 60, 192.896444, 274.0219),
    ("rcs(t, 3)", 60, 200.185517, 2.106827),
    ("rcs(t, 4)", 60, 193.553716, -2334.219),
    ("rcs(x, c(0.5, 1, 3))", 60, 167.233015, -1.057264),
    ("rcs(z, 7)", 60, 197.715314, -16.7651),
    ("cut(x, 3)", 60, 172.848341, 2.365393),
    ("cut(z, c(-Inf, -2.5, 0, Inf))", 60, 207.547705, -0.083),
    ("cut(k, c(1, 2, 4))", 36, 127.113350, 0.1219583),
    ("cut(k, c(1, 2, 5), right = FALSE, include.lowest = T)", 60, 215.279822, 0.08745833),
    ("cut(z, breaks = seq(-10, 10, by = 5), dig.lab = 2)", 60, 204.476008, -0.4096311),
    ("relevel(factor(g), ref = 'r')", 60, 210.796686, -0.7797582),
    ("relevel(factor(k), ref = '4')", 60, 214.657100, -0.41725),
    ("relevel(factor(k + 1), 3)", 60, 214.657100, -0.3908333),
    ("factor(g, levels = c('r', 'p'))", 43, 153.202535, -0.8961111),
    ("factor(k, levels = 5:1, labels = c('e', 'd', 'c', 'c', 'a'))", 60, 214.690955, 0.1850833),
    ("factor(x > 1, levels = c(TRUE, FALSE))", 60, 183.791158, -1.860933),
    ("ifelse(is.na(m), 0, m) + is.na(m)", 60, 215.285470, 0.09425504),
    ("ifelse(m > 0, 'up', 'down')", 54, 191.492342, 0.3202062),
    ("ifelse(g == 'p', x, -z)", 60, 210.413493, 0.06922826),
    ("pmin(x, 2) + pmax(z, m, 1)", 54, 149.933930, 0.07980427),
    ("pmax(m, 1, na.rm = TRUE)", 60, 213.475391, 0.07503831),
    ("I(g %in% c('p', 'r'))", 60, 214.928175, 0.2587633),
    ("I(k %in% 2:3) + I(m %in% NA)", 60, 215.161254, 0.1047474),
    ("(x > 1) * z", 60, 183.191211, 0.03156047),
    ("I(m > 0 & k > 2)", 56, 200.234099, 0.658542),
    ("I(m > 0 | k > 2)", 58, 205.046225, -0.07492029),
    ("I(x - mean(x)) + I(m > median(m, na.rm = TRUE))", 54, 153.784367, -0.03908491),
    ("log(x, base = 3) + poly(z, degree = 2, raw = T)", 60, 126.051949, 0.0202829),
]


def make_table():
    i = np.arange(1, 61)
    x, z = np.round(np.exp(np.sin(i * 1.7) * 1.5), 3), np.round(10 * np.cos(i * 0.9), 2)
    columns = {"x": x, "z": z, "k": i * 7 % 5 + 1, "g": np.array(list("pqrs"))[i * i % 7 % 4]}
    columns |= {"t": np.where(i % 5 < 2, 0, x), "m": np.where(i % 9 == 0, np.nan, z)}
    return pd.DataFrame(columns | {"y": np.round(np.log(x) + z**2 / 50 + np.sin(i * i), 3)})


TABLE = make_table()


def fit_whole(right, table=TABLE):
    terms = specify(Options(table, f"y ~ {right}")).design.terms
    return select(table, f"y ~ {right}", criterion=0, keep=[term.name for term in terms])


@pytest.mark.parametrize(("right", "rows", "score", "last"), IN_R)
def test_a_function_is_rs_and_keeps_what_it_learnt(right, rows, score, last, tmp_path):
    result = fit_whole(right)
    assert (result.n_rows, result.score) == (rows, pytest.approx(score, abs=1e-5))
    assert pytest.approx(last, rel=1e-6) in result.coefficients.values()
    np.testing.assert_allclose(result.predict(TABLE[:2]), result.predict(TABLE)[:2])
    result.best.save(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(TABLE[:9]), result.predict(TABLE)[:9])
    memory = list(result.best._problem.design.memory.values())
    assert json.loads(json.dumps(memory)) == memory
    again = select(TABLE, result.formula, criterion=0, keep=result.terms)
    assert again.score == pytest.approx(result.score)


@pytest.mark.parametrize(("right", "order"), [("ns(x, 4)", 2), ("rcs(x, 4)", 2), ("bs(x, 5)", 4)])
def test_beyond_the_data_a_spline_is_a_line_or_a_cubic(right, order):
    predictions = fit_whole(right).predict({"x": [5, 6, 7, 8, 9, np.nan]})
    np.testing.assert_allclose(np.diff(predictions[:5], order), 0, atol=1e-8)
    assert np.isnan(predictions[-1])


def test_the_reference_case_with_splines(shared):
    cases = json.loads((shared / "reference" / "models.json").read_text())
    (case,) = (case for case in cases if "boston" in case["file"])
    result = select(shared / "data" / case["file"], case["formula"], top=3, **case["options"])
    assert result.proven
    for found, expected in zip(result.models, case["models"], strict=True):
        assert set(found.terms) == set(expected["terms"])
        assert found.score == pytest.approx(expected["score"], abs=1e-6)
    for ours, key in (
        (result.coefficients, "estimates"),
        (result.standard_errors, "standard_errors"),
    ):
        assert sorted(ours.values()) == pytest.approx(sorted(case[key].values()), rel=1e-7)


def natural_cubics(x, knots):
    """Equations 5.4 and 5.5 of The Elements of Statistical Learning."""
    d = [
        (np.maximum(x - k, 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (knots[-1] - k)
        for k in knots[:-1]
    ]
    return [x, *(one - d[-1] for one in d[:-1])]


@pytest.mark.parametrize("seed", range(20))
def test_expanded_splines_rank_as_in_enumeration(seed, without_search):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((4, 80))
    x[1], x[2] = np.exp(x[1] * rng.uniform(0.2, 2)), x[2] + x[0]
    y = np.sin(2 * x[0]) * rng.uniform() + 0.3 * x[2] + 0.5 * rng.standard_normal(80)
    shapes = [[[], [one], natural_cubics(one, np.quantile(one, [0, 1 / 3, 2 / 3, 1]))] for one in x]
    scores = []
    for choice in itertools.product(*shapes):
        axes = np.linalg.qr(np.column_stack([np.ones(80), *itertools.chain(*choice)]))[0]
        rss = np.sum((y - axes @ (axes.T @ y)) ** 2)
        scores.append(80 * (np.log(2 * np.pi * rss / 80) + 1) + 2 * (axes.shape[1] + 1))
    result = select(dict(zip("abcd", x, strict=True)), y, expand="splines", criterion="aic")
    assert result.proven
    assert [model.score for model in result.models] == pytest.approx(sorted(scores)[:10])


def test_the_summary_says_which_columns_are_curved(frame):
    frame["c"] = np.maximum(frame["c"], 0)  # so many zeros that the usual knots would meet
    frame["y"] += 3 * np.sin(2 * frame["c"])
    result = select(frame.assign(few=np.arange(120) % 4), "y", expand="splines")
    assert "Curved: c. Straight: a and b. Absent: d." in " ".join(result.summary().split())
    assert not any("liased" in note for note in result.notes)
    again = select(frame, result.formula, keep=result.terms)
    assert again.coefficients == pytest.approx(result.coefficients)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(x)", r"s\(\) is not supported here; use ns"),
        ("tt(x)", r"tt\(\) is not supported"),
        ("ifelce(x > 1, 1, 0)", "did you mean ifelse"),
        ("d$x", r"\$ is not supported"),
        ("x[1]", "indexing with . is not supported"),
        ("I(x > 1 && z > 1)", "&& is not supported"),
        ("mgcv::s(x)", ":: is not supported"),
        ("x %o% z", "only %in%"),
        ("ns(x, dof = 3)", "the argument dof .* is not supported"),
        ("C(g, sum)", "sum"),
        ("poly(x, z, 2)", "not supported"),
        ("max(x, z)", r"write pmax"),
        ("ns(x, knots = 100)", "all between"),
        ("ns(x, z)", "must be constants"),
        ("ns(pmax(x, 3), 3)", "all the knots .* fall there"),
        ("rcs(x > 1, 3)", "distinct knots"),
        ("cut(x, c(1, 1, 2))", "must differ"),
        ("cut(x, 3, labels = c('a', 'b'))", "a label for each of its 3"),
        ("relevel(g, 'w')", "must be one of p, q"),
        ("factor(g, levels = c('u', 'v'))", "none of the levels"),
        ("I(g == c('p', 'q'))", "needs numbers"),
        ("I(x %in% 1:1e9)", "10,000 numbers"),
    ],
)
def test_what_cannot_be_done_is_named(right, message):
    with pytest.raises(ValueError, match=message):
        select(TABLE, f"y ~ {right}")


def test_a_column_hides_a_constant_of_its_name():
    renamed = TABLE.rename(columns={"x": "pi", "z": "Inf", "k": "T"})
    ours = fit_whole("log(pi) + Inf + sqrt(T)", renamed)
    assert ours.score == pytest.approx(fit_whole("log(x) + z + sqrt(k)").score)


LEAVES = "x m g k 0 3 -1 Inf NA NULL TRUE 'p' c(1,2) c('p','q') c() 1:3 x>1 g=='p'"
NAMES = """ns bs rcs cut relevel factor ifelse pmin is.na mean range quantile scale poly seq c round
    log interaction I"""
CALLS = st.recursive(
    st.sampled_from(LEAVES.split()),
    lambda inner: (
        st.builds(
            lambda name, parts: f"{name}({', '.join(parts)})",
            st.sampled_from(NAMES.split()),
            st.lists(inner, max_size=3),
        )
        | st.builds(
            "I({} {} {})".format, inner, st.sampled_from(["%in%", "*", "==", "&", ":"]), inner
        )
    ),
    max_leaves=5,
)


@settings(max_examples=600)
@given(CALLS)
def test_any_call_works_or_is_a_value_error(call):
    with contextlib.suppress(ValueError):
        assert select(TABLE, f"y ~ {call}").proven
