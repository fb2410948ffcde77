import csv
import itertools
import math
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import distance_matrix

import combopt
from combopt import solve_tsp
from combopt.solvers.tours import population, search, solve
from combopt.solvers.tours.neighbours import NEAREST, OUTLYING, build_tree, search_tree

POINTS = np.random.default_rng(0).random((700, 2))
SHAPES = [
    {},
    {"start": 2},
    {"closed": False},
    {"closed": False, "start": 2},
    {"closed": False, "end": 1},
    {"start": 2, "end": 1},
]


def task(kind, n, seed):
    """Arguments for `solve_tsp`, and their distances worked out independently."""
    rng = np.random.default_rng(seed)
    if kind in ("plane", "ties", "space"):
        points = rng.random((n, 5 if kind == "space" else 2))
        if kind == "ties":
            points = np.array(divmod(rng.permutation(25 * (n // 25 + 1))[:n], 5), float).T
        return {"cities": points}, distance_matrix(points, points)
    matrix = rng.integers(-20, 100, (n, n)).astype(float)
    if kind == "forbidden":
        matrix = np.where(rng.random((n, n)) < 0.4, 1e18, abs(matrix) / 7)
    if kind != "one_way" and (kind == "symmetric" or seed % 2):
        matrix = np.triu(matrix) + np.triu(matrix).T
    return {"distances": matrix}, matrix


KINDS = ["plane", "ties", "space", "symmetric", "one_way", "forbidden"]


def length(matrix, tour, closed):
    return sum(matrix[leg] for leg in itertools.pairwise([*tour, *tour[: int(closed)]]))


def check(route, matrix, shape):
    assert sorted(route.tour) == list(range(len(matrix)))
    assert route.closed == shape.get("closed", "end" not in shape)
    assert route.tour[0] == shape.get("start", 0 if route.closed else route.tour[0])
    assert route.tour[-1] == shape.get("end", route.tour[-1])
    assert route.length == pytest.approx(length(matrix, route.tour, route.closed), rel=1e-12)
    assert route.length == pytest.approx(list(route.history)[-1][1], rel=1e-9)


@given(st.sampled_from(KINDS), st.integers(3, 7), st.sampled_from(SHAPES), st.integers(0, 999))
def test_tiny_instances_equal_enumeration(kind, n, shape, seed):
    arguments, matrix = task(kind, n, seed)
    route = solve_tsp(**arguments, **shape)
    check(route, matrix, shape)
    lengths = [
        length(matrix, tour, route.closed)
        for tour in itertools.permutations(range(n))
        if tour[0] == shape.get("start", tour[0]) and tour[-1] == shape.get("end", tour[-1])
    ]
    assert route.proven
    assert route.length == pytest.approx(min(lengths), rel=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_the_search_finds_what_dynamic_programming_proves(kind, shape, monkeypatch):
    for seed in range(2):
        arguments, matrix = task(kind, 15, seed)
        proven = solve_tsp(**arguments, **shape)
        with monkeypatch.context() as patch:
            patch.setattr(solve, "MOST_STOPS", 0)
            found = solve_tsp(**arguments, **shape, rng=seed, workers=1)
        check(found, matrix, shape)
        assert proven.proven
        assert not found.proven
        assert found.length == pytest.approx(proven.length, rel=1e-12)


@settings(max_examples=60)
@given(st.sampled_from(KINDS), st.integers(20, 150), st.sampled_from(SHAPES), st.integers(0, 999))
def test_kicks_and_crossings_keep_tours_whole_and_their_lengths_right(kind, n, shape, seed):
    arguments, matrix = task(kind, n, seed)
    record, shifts = population.PopulationOperators._record, []

    def audit(operators, population, evaluations):
        for tour, claimed in zip(population.tours, population.lengths, strict=True):
            assert sorted(tour) == list(range(operators.n))
            true = length(
                matrix, operators.reduction.route_of_nodes(tour), operators.reduction.problem.closed
            )
            if true < 1e17:
                shifts.append(true - claimed)
        record(operators, population, evaluations)

    def run(self):
        self._operators.initial_population(2, depth=1, stray=0.9)
        first = self._operators.incumbent_length
        self._kick_incumbent(100)
        assert self._operators.incumbent_length <= first
        self._round(4)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(population.PopulationOperators, "_record", audit)
        patch.setattr(search.TourSearch, "run", run)
        check(solve_tsp(**arguments, **shape, rng=seed, workers=1), matrix, shape)
    assert np.ptp(shifts or [0]) < 1e-6  # one-way distances are searched less a constant


def test_published_optima_are_found(shared):
    folder = shared / "data" / "tsp"
    for row in csv.DictReader((folder / "optima.csv").read_text().splitlines()):
        if int(row["n"]) <= 1002:
            route = solve_tsp(folder / row["file"], target=int(row["optimum"]), rng=0, workers=1)
            assert (route.length, route.stop_reason) == (int(row["optimum"]), "target"), row


@pytest.mark.parametrize("side", [3, 9, 20])
def test_grids_are_not_rounded_and_their_ties_end(side):
    route = solve_tsp(list(itertools.product(range(side), repeat=2)), rng=0)
    assert route.length == pytest.approx(side**2 + side % 2 * (math.sqrt(2) - 1), rel=1e-14)
    assert route.stop_reason == "finished"


def test_degenerate_inputs():
    assert solve_tsp([[3, 4]]).tour.tolist() == [0]
    assert solve_tsp(distances=[[7]]).length == 0
    assert solve_tsp([[0, 0], [3, 4]]).length == 10
    assert solve_tsp([[0, 0], [3, 4]], start=1, end=0).tour.tolist() == [1, 0]
    assert solve_tsp(np.ones((5000, 2))).proven
    assert solve_tsp(distances=np.ones((40, 40)), rng=0).length == 40
    line = POINTS[:200, :1]
    assert solve_tsp(line, closed=False, rng=0).length == pytest.approx(np.ptp(line))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_many_cities_at_each_point_cost_nothing(shape):
    points = np.tile(POINTS[:30], (20, 1))
    route = solve_tsp(points, rng=0, **shape)
    check(route, distance_matrix(points, points), shape)
    assert route.length == pytest.approx(solve_tsp(points[:30], rng=0, **shape).length, rel=0.03)


def test_far_clusters_are_each_visited_once():
    corners = 1e4 * np.array(list(itertools.product(range(4), range(3))))
    route = solve_tsp(np.repeat(corners, 40, axis=0) + POINTS[:480], rng=0, max_evals=2000)
    assert (route.legs > 2).sum() == 12
    assert route.length < 12e4 + 100


def test_the_tree_finds_the_nearest_and_the_nearest_in_each_quadrant():
    tree, _ = build_tree(POINTS[:300] ** 3)
    near = np.full((300, NEAREST + OUTLYING), -1)
    search_tree(tree, 0, 300, near, np.empty(near.shape[1]), np.empty(64, np.int64), 999)
    gaps = distance_matrix(tree.points, tree.points) + np.diag(np.full(300, np.inf))
    assert (near[:, :NEAREST] == np.argsort(gaps)[:, :NEAREST]).all()
    quadrants = (tree.points >= tree.points[:, None]) @ [1, 2]
    for quadrant in range(4):
        within = np.where(quadrants == quadrant, gaps, np.inf)
        expected = np.where(within.min(axis=1) < np.inf, within.argmin(axis=1), -1)
        assert (near[:, NEAREST + quadrant] == expected).all()


def test_a_large_tour_comes_near_the_known_constant(monkeypatch):
    """Optimal tours of n uniform points have about 0.7124·√n, and 0.45 more for the border."""
    monkeypatch.setattr(search, "_DEFAULT_NODES", 1000)
    points = np.random.default_rng(1).random((10_000, 2))
    route = solve_tsp(points, rng=0, workers=1)
    assert len(set(route.tour.tolist())) == 10_000
    assert route.length == pytest.approx(71.24 + 0.45, rel=0.015)
    assert (route.tour == solve_tsp(points, rng=0, workers=3).tour).all()


@pytest.mark.parametrize("limits", [{"max_evals": 900}, {"target": 19.6, "time_limit": 600}])
def test_workers_do_not_change_the_answer(limits):
    points = np.vstack([POINTS, POINTS[:60] + 1e-3])
    one, three = (solve_tsp(points, rng=5, workers=workers, **limits) for workers in (1, 3))
    assert one.to_dict() | {"seconds": 0} == three.to_dict() | {"seconds": 0}
    assert one.stop_reason == next(iter(limits))


@pytest.mark.parametrize("budget", [1, 2, 7, 30])
def test_a_budget_is_kept_exactly(budget):
    route = solve_tsp(POINTS, max_evals=budget, rng=0)
    assert (route.evaluations, len(set(route.tour.tolist()))) == (budget, 700)


@pytest.mark.parametrize("seconds", [0, 0.02, 0.3])
def test_a_time_limit_leaves_a_whole_tour(seconds):
    route = solve_tsp(POINTS, time_limit=seconds)
    assert route.stop_reason == "time_limit"
    check(route, distance_matrix(POINTS, POINTS), {})


def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    cross, calls = population.PopulationOperators.cross, iter(range(10**9))

    def interrupted(operators, population):
        if next(calls) == 0:  # threads call this at once, and a second Ctrl-C aborts
            signal.raise_signal(signal.SIGINT)
        return cross(operators, population)

    monkeypatch.setattr(population.PopulationOperators, "cross", interrupted)
    route = solve_tsp(POINTS, time_limit=600)
    assert route.stop_reason == "interrupted"
    check(route, distance_matrix(POINTS, POINTS), {})


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", ["plane", "one_way"])
def test_a_general_method_prices_every_move_rightly(kind, shape):
    arguments, matrix = task(kind, 7, 0)
    options = {"method": combopt.LocalSearch(), "max_evals": 3000, "rng": 0}
    route = solve_tsp(**arguments, **shape, **options)
    check(route, matrix, shape)
    assert route.length == pytest.approx(solve_tsp(**arguments, **shape).length)

    problem = combopt.problems.Tour(distances=matrix, **{"closed": route.closed, **shape})

    def afresh(x):
        return round(length(matrix, problem.route(x), route.closed), 11)

    fresh = combopt.minimize(afresh, problem.space, **options)
    assert route.history.trace["value"] == pytest.approx(fresh.history.trace["value"])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_method_for_integers_runs_on_a_coded_tour(shape):
    arguments, matrix = task("one_way", 6, 0)
    route = solve_tsp(**arguments, **shape, method="fast_annealing", rng=0)
    check(route, matrix, shape)
    assert route.length == solve_tsp(**arguments, **shape).length
    assert solve_tsp([[1, 2]], method="fast_annealing", max_evals=9).tour.tolist() == [0]
