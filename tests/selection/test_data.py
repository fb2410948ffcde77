"""Which rows and columns a selection uses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from combopt import select


def same(left, right):
    return left.terms == right.terms and left.score == pytest.approx(right.score, abs=1e-7)


def said(result, *words):
    return any(all(word in note for word in words) for note in result.notes)


def test_every_kind_of_table_gives_one_answer(frame, tmp_path):
    expected = select(frame, "y")
    assert expected.terms == ("a", "b", "g")
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    tables = [*tmp_path.iterdir(), frame.to_dict("list"), pl.DataFrame(frame.to_dict("list"))]
    assert all(same(select(table, "y"), expected) for table in tables)
    assert same(select(frame.drop(columns="y"), frame["y"].to_numpy()), expected)


@pytest.mark.parametrize("shape", [(300, 6), (20, 200)])
@pytest.mark.parametrize("kind", [float, np.float32, int])
@pytest.mark.parametrize("options", [{}, {"intercept": "optional"}, {"family": "poisson"}])
def test_an_array_gives_what_its_columns_do(shape, kind, options):
    rng = np.random.default_rng(0)
    x = (10 * rng.standard_normal(shape)).astype(kind)
    x[:, 3], y = 1, np.append(rng.poisson(np.exp(1 + x[1:, 2] / 20)), np.nan)[::-1]
    tables = x, {f"x{j}": column for j, column in enumerate(x.T)}
    whole, apart = (select(table, y, max_terms=2, rng=0, **options) for table in tables)
    assert (whole.models, whole.notes) == (apart.models, apart.notes)
    assert whole.predict(x) == pytest.approx(apart.predict(x))
    assert whole.stability(3) == apart.stability(3)
    assert whole.to_statsmodels().params.tolist() == pytest.approx([*apart.coefficients.values()])


def test_an_arrays_columns_are_numbered(frame):
    assert select(frame[["c", "a", "b"]].to_numpy(), frame["y"]).terms == ("x1", "x2")


@pytest.mark.parametrize("as_passed", [lambda y: y, np.array, list])
def test_response_values_that_are_a_column_do_not_predict_themselves(frame, as_passed):
    assert same(select(frame, as_passed(frame["y"])), select(frame, "y"))
    assert select(frame[["a", "y"]].to_numpy(), as_passed(frame["y"])).formula == "x1 ~ x0"


def test_the_data_are_left_as_they_were(frame):
    before = frame.copy(deep=True)
    select(frame, "y", weights=np.arange(1.0, 121), offset="c", keep="d").summary()
    pd.testing.assert_frame_equal(frame, before)


def test_rows_with_gaps_are_dropped_once_for_all_models(frame):
    frame.loc[:4, "d"], frame.loc[3:9, "g"] = np.nan, None
    result = select(frame, "y")
    assert same(result, select(frame.dropna(), "y"))
    assert (result.n_rows, result.n_dropped) == (110, 10)
    assert said(result, "10 of 120", "g (7) and d (5)")
    with pytest.raises(ValueError, match=r"g \(7\) and d \(5\), first on row 0"):
        select(frame, "y", missing="raise")


def test_losing_most_rows_needs_consent(frame):
    frame.loc[:70, "d"] = np.nan
    with pytest.raises(ValueError, match=r"d \(71\)"):
        select(frame, "y ~ . + d")
    assert select(frame, "y").n_rows == 120
    assert select(frame, "y", missing="drop").n_rows == 49
    assert select(frame, "y", exclude="d").n_rows == 120
    assert select(frame, "y ~ . - d").n_rows == 120


def test_a_level_lost_with_the_rows_is_named(frame):
    frame.loc[frame["g"] == "s", "d"] = np.nan
    assert said(select(frame, "y"), "g lost level s")


def test_an_empty_column_changes_nothing(frame):
    for formula in ("y ~ a + b + g + c", "y ~ ."):
        assert same(select(frame.assign(empty=np.nan), formula), select(frame, formula))


def test_a_factor_enters_whole_whatever_its_levels_order(frame):
    result = select(frame, "y", criterion=10)
    assert select(frame, "y", criterion=11).score - result.score == pytest.approx(1 + 2 + 3 + 1)
    frame["g"] = pd.Categorical(frame["g"], categories=["unseen", "s", "r", "q", "p"])
    other = select(frame, "y", criterion=10)
    assert same(other, result)
    assert list(other.coefficients) == ["Intercept", "a", "b", "g[T.r]", "g[T.q]", "g[T.p]"]


def test_labels_and_dates_are_left_out_unless_named(frame, tmp_path):
    expected = select(frame, "y")
    frame["id"] = [f"case {row // 2 if row < 100 else row}" for row in range(120)]
    frame["day"] = pd.date_range("2020-01-01", periods=3).repeat(40)
    frame.to_csv(tmp_path / "t.csv")
    result = select(tmp_path / "t.csv", "y")
    assert same(result, expected)
    assert result.n_candidates == 6
    assert (
        said(result, "id", "levels") and said(result, "day", "dates") and said(result, "row labels")
    )
    assert select(frame, "y ~ . + id").n_candidates == 7
    assert "day" in select(frame, "y", keep="day").terms


def test_a_stray_cell_is_an_error_unless_its_column_is_unused(frame, tmp_path):
    path = tmp_path / "t.csv"
    frame.assign(c=[*frame["c"][:-1], "1.2.3"]).to_csv(path, index=False)
    with pytest.raises(ValueError, match=r"'c', line 121.*'1.2.3'"):
        select(path, "y")
    assert (
        select(path, "y", exclude="c").terms == select(path, "y ~ . - c").terms == ("a", "b", "g")
    )


def test_a_few_numbers_and_a_word_are_a_factor(frame):
    frame["cylinders"] = np.resize(["4", "6", "8", "rotary"], 120)
    result = select(frame, "y", keep="cylinders")
    assert "cylinders[T.rotary]" in result.coefficients
    assert said(result, "cylinders", "factor")


def test_rows_of_weight_zero_do_not_count(frame):
    frame["w"] = np.arange(120) % 3
    result = select(frame, "y", weights="w")
    assert result.n_rows == 80
    assert same(result, select(frame[frame["w"] > 0], "y", weights="w"))


@pytest.mark.parametrize(
    ("response", "options", "message"),
    [
        ("yy", {}, "did you mean 'y'"),
        ("y ~ a + y", {}, "cannot also be a term"),
        ("y ~ log(a)", {}, r"log\(a\) is not finite on row \d+, where a = -"),
        ("y ~ I(1/(a - a))", {}, "not finite on row 0"),
        ("g", {"family": "gaussian"}, "factor"),
        ("I(0 * y + 3) ~ a", {}, "constant"),
        (np.ones(5), {}, "5 values, but the table has 120"),
        ("y", {"weights": "a"}, "negative"),
        ("y", {"keep": "x"}, "keep names 'x'"),
        ("y", {"exclude": "x"}, "exclude names 'x'"),
        ("y", {"keep": "a", "exclude": "a"}, "both kept and excluded"),
        ("y", {"keep": ["a", "b"], "max_terms": 1}, "2 terms must be in every model"),
        ("y", {"keep": [1]}, "keep takes a name"),
        ("y", {"rules": ["a"]}, "rules takes"),
        ("y", {"criterion": "aix"}, "criterion must be"),
        ("y", {"criterion": -1}, "criterion must be"),
        ("y", {"method": "best"}, "method must be"),
        ("y", {"family": "normal"}, "family must be"),
        ("y", {"intercept": "maybe"}, "intercept must be"),
        ("y", {"missing": "keep"}, "missing must be"),
        ("y", {"top": 0}, "top must be"),
        ("y", {"time_limit": -1}, "time_limit must be"),
        ("y", {"workers": 0}, "workers must be"),
        ("y", {"max_evals": 10}, "max_evals applies"),
        ("y ~ a * b", {"method": "stepwise", "start": "a:b"}, "start must be"),
    ],
)
def test_bad_input_names_its_cause(frame, response, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        select(frame, response, **options)


def test_too_few_rows_are_refused(frame):
    with pytest.raises(ValueError, match="3 usable rows"):
        select(frame[:2], "y ~ a")


def test_an_absurd_number_of_columns_is_refused_before_any_is_built():
    levels = np.arange(1000)
    with pytest.raises(ValueError, match=r"widest term is C\(a\):C\(b\):C\(c\)"):
        select({"a": levels, "b": levels, "c": levels, "y": levels}, "y ~ C(a):C(b):C(c)")


def test_a_column_given_by_its_values_as_the_event_is_no_candidate():
    rng = np.random.default_rng(0)
    table = {"time": rng.random(80), "status": rng.integers(2, size=80), "x": rng.random(80)}
    assert select(table, table["time"], event=table["status"]).n_candidates == 1


@pytest.mark.parametrize(
    "levels", [["yes", "no", "n/a"], ["true", "false", "unknown"], ["10%", "20%", "other"]]
)
def test_a_prediction_does_not_depend_on_the_other_new_rows(levels, tmp_path):
    y = np.tile([0.0, 5, 9], 20) + np.random.default_rng(0).normal(size=60)
    best = select({"g": levels * 20, "y": y}, "y")
    for place, level in enumerate(levels):
        (tmp_path / "new.csv").write_text(f"g,other\n{level},1\n")
        for new in ({"g": [level]}, tmp_path / "new.csv"):
            assert best.predict(new) == pytest.approx([y[place::3].mean()])


def test_new_values_can_stand_for_an_offset_that_was_a_column():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("yxo"))
    best = select(frame, "y", offset=frame["o"])
    assert best.predict(frame, offset=frame["o"] + 1) == pytest.approx(best.predict(frame) + 1)
