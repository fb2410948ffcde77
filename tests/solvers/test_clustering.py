import csv
import itertools
import json
import pickle
import signal

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import combopt
from combopt import cluster
from combopt.solvers.budget import SolverBudget

matplotlib.use("agg")
CLOUD = np.random.default_rng(0).standard_normal((300, 3))


def sum_of_squares(rows, labels, weights=None):
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    total = 0.0
    for label in set(labels):
        inside = np.equal(labels, label)
        mean = np.average(rows[inside], 0, weights[inside])
        total += weights[inside] @ ((rows[inside] - mean) ** 2).sum(axis=1)
    return total


def test_every_published_optimum_is_found_from_twenty_seeds(shared):
    folder = shared / "data" / "clustering"
    for case in pd.read_csv(folder / "optima.csv").itertuples():
        rows = pd.read_csv(folder / case.file).select_dtypes("number").to_numpy()
        for seed in range(20):
            result = cluster(rows, case.k, rng=seed, target=case.sum_of_squares * (1 + 1e-10))
            assert result.sum_of_squares == pytest.approx(case.sum_of_squares, rel=1e-9)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 9)), min_size=3, max_size=6
    ),
    st.integers(1, 3),
)
def test_small_weighted_grids_with_duplicates_match_enumeration(triples, k):
    rows, weights = np.array(triples, float)[:, :2], np.array(triples)[:, 2]
    result = cluster(rows, k, weights=weights, rng=0)
    labellings = itertools.product(range(k), repeat=len(rows) - 1)
    least = min(sum_of_squares(rows, (0, *labels), weights) for labels in labellings)
    assert result.sum_of_squares == pytest.approx(least, abs=1e-9)
    assert sum_of_squares(rows, result.labels, weights) == pytest.approx(least, abs=1e-9)
    assert len(result.sizes) == k
    assert result.sizes.min() > 0
    assert result.proven == (k == 1 or least < 1e-9)


def test_the_result_is_a_fixed_point_of_k_means():
    result = cluster(CLOUD, 7, rng=0)
    means = [CLOUD[result.labels == label].mean(axis=0) for label in range(7)]
    nearest = ((CLOUD[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
    assert result.centers == pytest.approx(np.array(means))
    assert result.labels.tolist() == nearest.tolist() == result.predict(CLOUD).tolist()
    assert list(dict.fromkeys(result.labels)) == list(range(7))
    assert result.sum_of_squares == pytest.approx(sum_of_squares(CLOUD, result.labels))
    assert result.history[-1][1] == pytest.approx(result.sum_of_squares)
    assert result.total_sum_of_squares == pytest.approx(300 * CLOUD.var(axis=0).sum())


def test_many_planted_groups_of_unequal_size_are_recovered():
    rng = np.random.default_rng(1)
    planted = np.repeat(np.arange(40), rng.integers(3, 300, 40))
    rows = 10 * rng.standard_normal((40, 12))[planted] + rng.standard_normal((len(planted), 12))
    assert cluster(rows, 40, rng=0).labels.tolist() == planted.tolist()


def test_workers_do_not_change_the_answer():
    rows = np.random.default_rng(2).random((8000, 4))
    one, three = (cluster(rows, 30, max_evals=900, rng=5, workers=n) for n in (1, 3))
    assert one.labels.tolist() == three.labels.tolist()
    assert (one.history, one.evaluations) == (three.history, three.evaluations)
    assert (one.stop_reason, one.evaluations) == ("max_evals", 900)


@pytest.mark.parametrize(("factor", "shift"), [(1e-120, 0), (1e120, 0), (1, 1e9)])
def test_units_do_not_matter(factor, shift):
    plain, moved = (cluster(rows, 4, rng=0) for rows in (CLOUD[:40], CLOUD[:40] * factor + shift))
    assert moved.labels.tolist() == plain.labels.tolist()
    assert moved.sum_of_squares / factor**2 == pytest.approx(plain.sum_of_squares)


def test_a_remote_row_costs_the_others_no_precision():
    result = cluster(np.vstack([[1e15, 0, 0], CLOUD[:40]]), 5, rng=0)
    assert result.sum_of_squares == pytest.approx(cluster(CLOUD[:40], 4, rng=0).sum_of_squares)


def test_more_clusters_than_different_rows():
    result = cluster([0.1, 0.1, 0.1, 0.7, 0.7], 4, rng=0)
    assert (result.sum_of_squares, result.proven, result.sizes.min()) == (0, True, 1)
    assert "Only 2 of the rows differ" in result.notes[0]


def test_scaling_choosing_and_weighting_columns():
    frame = pd.DataFrame(CLOUD[:60] * [1, 1000, 1], columns=["a", "b", "c"])
    frame = frame.assign(same=5.0, name="x", w=np.arange(60) % 3)
    scaled = cluster(frame, 3, exclude=["c", "w"], scale=True, rng=0)
    standard = CLOUD[:60, :2] / CLOUD[:60, :2].std(axis=0, ddof=1)
    assert scaled.sum_of_squares == pytest.approx(cluster(standard, 3, rng=0).sum_of_squares)
    assert scaled.centers[:, 1] == pytest.approx(frame.b.groupby(scaled.labels).mean().to_numpy())
    assert scaled.notes == ("Left out name (not numbers).",)
    assert scaled.predict(frame.iloc[:, ::-1]).tolist() == scaled.labels.tolist()

    weighted = cluster(frame.drop(columns="b"), 3, weights="w", rng=0)
    repeated = cluster(frame.loc[frame.index.repeat(frame.w)], 3, columns=["a", "c"], rng=0)
    assert weighted.sum_of_squares == pytest.approx(repeated.sum_of_squares)
    assert weighted.labels.tolist() == weighted.predict(frame).tolist()


def test_a_range_of_k_chooses_the_planted_number():
    rows = CLOUD[:90, :2] + 20 * np.repeat([[0, 0], [1, 0], [0, 1]], 30, axis=0)
    result = cluster(rows, range(1, 7), rng=0)
    assert (result.k, list(result.by_k)) == (3, [1, 2, 3, 4, 5, 6])
    assert result.by_k[5].labels.tolist() == cluster(rows, 5, rng=0).labels.tolist()
    between = 90 * rows.var(axis=0).sum() - result.sum_of_squares
    assert result.calinski_harabasz == pytest.approx(between / 2 / (result.sum_of_squares / 87))
    assert len(result.plot_by_k().lines[0].get_xdata()) == 6


def test_a_general_method_runs_on_the_weighted_problem():
    weights = np.arange(1, 13)
    result = cluster(CLOUD[:12], 3, weights=weights, method="local_search", max_evals=20_000, rng=0)
    assert result.method == "LocalSearch()"
    best = cluster(CLOUD[:12], 3, weights=weights, rng=0).sum_of_squares
    assert result.history[-1][1] == pytest.approx(best) == result.sum_of_squares


def test_no_time_and_ctrl_c_still_give_a_clustering(monkeypatch):
    hurried = cluster(CLOUD, 5, time_limit=0, rng=0)
    record, calls = SolverBudget.record, iter(range(10**9))

    def record_and_interrupt(budget, *arguments):
        record(budget, *arguments)
        if budget.evaluations > 50 and next(calls) == 0:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(SolverBudget, "record", record_and_interrupt)
    stopped = cluster(CLOUD, [5, 6], time_limit=600, rng=0)
    assert (hurried.stop_reason, stopped.stop_reason) == ("time_limit", "interrupted")
    for result in hurried, stopped:
        assert result.sum_of_squares == pytest.approx(sum_of_squares(CLOUD, result.labels))


@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_result_travels_and_is_drawn(width, tmp_path):
    result = cluster({f"${at}^<b>$": CLOUD[:30, at] for at in range(width)}, 3, rng=0)
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict()))
    assert "<b>" not in result._repr_html_()
    ax = result.plot()
    ax.figure.canvas.draw()
    assert len(ax.collections[0].get_offsets()) == 30
    result.write(tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open() as file:
        assert [int(row["cluster"]) for row in csv.DictReader(file)] == result.labels.tolist()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [1, np.nan, np.nan], "b": [1, 2, np.inf]}, {}, "'a' is missing at row 1 and 1 more"),
        ({"a": ["x", "y"]}, {}, "no column of numbers"),
        ({"a": ["x", "y"]}, {"columns": "a"}, "'a' holds text"),
        (CLOUD, {"columns": ["x7"]}, "'x7' is not in the table"),
        (CLOUD, {"k": 301}, "k must be at most 300"),
        (CLOUD, {"k": 0}, "k must be at least 1"),
        (CLOUD, {"k": range(1, 10**15)}, "from 1 to 1,000 numbers"),
        (CLOUD, {"weights": -np.ones(300)}, "row 0 has -1"),
        (CLOUD, {"weights": [1, 2]}, "300 numbers"),
        (CLOUD, {"scale": "mad"}, "scale must be one of"),
        (np.array([1e308, 0, -1e308]), {"scale": True}, "more than a double"),
        (CLOUD * 1e200, {}, "use scale=True"),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        cluster(table, **{"k": 2} | options)


def test_whole_weights_scale_as_repeated_rows_do():
    weighted = combopt.cluster(np.arange(4.0), 2, weights=[3] * 4, scale=True)
    assert weighted.total_sum_of_squares == pytest.approx(11)  # n - 1 for a column of unit variance


@pytest.mark.parametrize("fill", [1e18, -1e30, 9.97e36])
@pytest.mark.parametrize(
    ("scale", "method"), [(False, "auto"), (True, "auto"), (True, "exhaustive")]
)
def test_a_common_fill_value_costs_the_other_rows_no_digits(fill, scale, method):
    result = cluster({"v": [0, 0.001, 1, 1.001, *[fill] * 5]}, 3, scale=scale, method=method, rng=0)
    assert result.labels.tolist() == [0, 0, 1, 1, 2, 2, 2, 2, 2]
    assert result.sum_of_squares * result.scales[0] ** 2 == pytest.approx(1e-6)
    assert result.proven == (method == "exhaustive")


def test_a_zero_by_underflow_is_no_proof():
    assert not cluster({"v": [0, 1e-200, 5e-200, 1]}, 3, rng=0).proven
    assert cluster({"v": [0, 0, 0.1, 0.1, 1e18]}, 3, rng=0).proven
