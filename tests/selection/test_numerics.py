"""Aliasing, bad scaling, exact fits and more columns than rows."""

import numpy as np
import pytest
from enumeration import random_case

from combopt import select
from combopt.compiled import kernel
from combopt.selection.models.linear.basis import least_squares
from combopt.selection.options import Options
from combopt.selection.procedure import prepare
from combopt.selection.scores.scoring import fit_flip, move_to


def test_aliased_and_constant_columns_are_named_and_cost_nothing(frame):
    expected = select(frame, "y", top=1)
    result = select(frame.assign(twin=frame["a"], five=5.0, both=frame["c"] + frame["d"]), "y")
    assert (result.terms, result.score) == (expected.terms, pytest.approx(expected.score))
    notes = " ".join(result.notes)
    assert all(part in notes for part in ["twin with a", "both with c and d", "of no use: five"])


def test_one_fit_takes_one_place_under_its_fewest_and_earliest_terms(frame):
    result = select(frame.assign(twin=-frame["a"]), "y")
    expected = select(frame, "y")
    assert [model.terms for model in result.models] == [model.terms for model in expected.models]
    assert result.importance == pytest.approx(expected.importance | {"twin": 0})


def test_an_empty_cell_is_no_parameter(frame):
    frame = frame[(frame["g"] != "p") | (frame["h"] != "v")]
    free, penalised = (select(frame, "y ~ g * h", keep="g:h", criterion=each) for each in (0, 1))
    assert penalised.score - free.score == pytest.approx(7 + 1)
    assert len(free.coefficients) == 7
    assert select(frame, "y ~ a + b + g * h", method="backward").terms == ("a", "b", "g")


@pytest.mark.parametrize(
    ("factor", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e6), (1e200, 0), (1e-200, 0)]
)
def test_a_columns_units_do_not_matter(frame, factor, shift):
    expected = select(frame, "y")
    result = select(frame.assign(a=frame["a"] * factor + shift), "y")
    assert [model.terms for model in result.models] == [model.terms for model in expected.models]
    assert result.score == pytest.approx(expected.score)
    assert result.coefficients["a"] * factor == pytest.approx(expected.coefficients["a"])
    assert result.p_values["a"] == pytest.approx(expected.p_values["a"], rel=1e-5)


def test_the_order_of_columns_does_not_matter(frame):
    forwards, backwards = select(frame, "y"), select(frame.iloc[:, ::-1], "y")
    for one, other in zip(forwards.models, backwards.models, strict=True):
        assert (one.terms, one.score) == (other.terms[::-1], pytest.approx(other.score))


@kernel
def _worst_error_on_a_walk(neighbours, fitter, model, steps):
    worst, priced = 0.0, 0
    for group in steps:
        move_to(neighbours, model)
        loss, rank = fit_flip(neighbours, group)
        model[group] ^= 1
        true_loss, true_rank = least_squares(fitter, model)
        if not np.isnan(loss):
            priced += 1
            worst = max(worst, abs(loss / true_loss - 1), abs(rank - true_rank))
    return worst, priced


@pytest.mark.parametrize("seed", range(40))
def test_updated_fits_equal_fresh_ones_after_a_long_walk(seed):
    case = random_case(seed)
    case.frame["x2"] = case.frame["x0"] - case.frame["x1"]
    task = prepare(Options(case.frame, case.formula, hierarchy=False, max_terms=99))
    steps = np.random.default_rng(seed).integers(task.n_groups, size=100_000 if seed < 3 else 3000)
    neighbours, fitter = (
        task.model_space.neighbours(task.rules, 0),
        task.scorer(task.ranking(1)).fitter,
    )
    worst, priced = _worst_error_on_a_walk(
        neighbours, fitter, np.zeros(task.n_groups, np.uint8), steps
    )
    assert priced > 100
    assert worst < (1e-8 if len(case.frame) > 20 else 1e-5)


@pytest.mark.parametrize("method", ["auto", "search", "forward", "backward", "efroymson"])
@pytest.mark.parametrize("criterion", ["aic", "adjr2"])
def test_a_total_is_explained_by_its_parts_and_no_more(method, criterion):
    x = np.random.default_rng(0).uniform(0, 1000, (200, 30)).round(2)
    result = select(x, (x[:, 3] + x[:, 11] + x[:, 29]).round(2), method=method, criterion=criterion)
    assert result.terms == ("x3", "x11", "x29")
    assert np.isfinite(result.score)
    assert any("exact" in note and "x3, x11 and x29" in note for note in result.notes)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "ebic"])
def test_a_saturated_model_never_wins(criterion):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((8, 12)), rng.standard_normal(8)
    result = select(x, y, criterion=criterion, max_terms=12)
    assert result.proven
    assert np.isfinite(result.score)
    assert len(result.terms) <= (4 if criterion == "aicc" else 6)


def test_wide_data_get_ebic_and_a_cap_by_default():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((50, 300))
    result = select(x, 2 * x[:, 7] - 2 * x[:, 299] + rng.standard_normal(50), rng=0)
    assert (result.criterion, result.max_terms) == ("ebic", 12)
    assert {"x7", "x299"} <= set(result.terms)
    assert not result.proven
    with pytest.raises(ValueError, match="saturated"):
        select(x, x[:, 0] ** 2, criterion="cp")


def test_rows_in_many_chunks_give_the_least_squares_fit():
    rng = np.random.default_rng(0)
    x = np.sort(rng.standard_normal((200_000, 3)), axis=0) * [1, 0, 1] + rng.standard_normal(
        (200_000, 3)
    )
    y, weights = x @ [1, 2, 3] + rng.standard_normal(200_000), rng.uniform(1, 2, 200_000)
    matrix, root = np.column_stack([np.ones(len(y)), x]), np.sqrt(weights)
    expected = np.linalg.lstsq(matrix * root[:, None], y * root)[0]
    assert list(select(x, y, weights=weights).coefficients.values()) == pytest.approx(
        expected, 1e-9
    )
