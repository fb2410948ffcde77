import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import linalg, spatial
from searching import outcome

from combopt import Bits, LocalSearch, Permutations, maximize, minimize, problems

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(9, 2))
ONE_WAY = RNG.integers(1, 99, size=(9, 9))


@pytest.mark.parametrize(
    ("problem", "best"),
    [
        (problems.Zebra3(12), [0, 0, 0, 1, 1, 1] * 2),
        (problems.AirShip(), [50]),
        (problems.Sum([-2, 1], [3, 4]), [-2, 1]),
        (problems.SumSin(-9, [9, 9]), [0, 0]),
        (problems.Hilbert(1), [1]),
    ],
)
def test_stated_optima_are_those_of_enumeration(problem, best):
    result = minimize(problem, method="exhaustive", target=-math.inf)
    assert (result.x.tolist(), result.value, result.proven) == (best, problem.target, True)


def test_values_at_known_points():
    triples = [[0, 0, 0], [0, 1, 0], [1, 0, 1], [1, 1, 1]]
    zebra = problems.Zebra3(6)
    assert [zebra([*triple, 1, 1, 1]) for triple in triples] == [0, 0.7, 0.4, 0.1]
    assert [zebra([0, 0, 0, *triple]) for triple in triples] == [0.1, 0.4, 0.7, 0]
    ridge = np.interp(range(800), (0, 50, 100, 300, 400, 700, 799), (0, 100, 0, 0, 25, 0, 50))
    assert [problems.AirShip()([x]) for x in range(800)] == pytest.approx(-ridge)
    assert problems.DeJong1(2)([3, -4]) == 25
    assert problems.SumSin(1, [5]).target is None


@pytest.mark.parametrize("order", [2, 3, 4])
def test_hilbert_is_zero_at_the_inverse(order):
    problem, x = problems.Hilbert(order**2), RNG.integers(-99, 99, (order, order))
    assert problem(linalg.invhilbert(order, exact=True).ravel()) == 0
    expected = np.abs(linalg.hilbert(order) @ x - np.eye(order)).sum()
    assert problem(x.ravel()) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "columns", "q"), [(2, 3, 2), (3, 3, 2), (3, 3, 1), (4, 2, 3)])
def test_grid_tours_have_their_stated_optimum(rows, columns, q):
    problem = problems.GridTour(rows, columns, q=q)
    result = minimize(problem, method="exhaustive", target=0)
    assert result.value == pytest.approx(problem.target)
    assert result.value <= problem.target


def test_distances_are_not_rounded():
    grid = problems.Tour(list(itertools.product(range(3), repeat=2)))
    assert minimize(grid, method="local_search", rng=0).value == pytest.approx(8 + math.sqrt(2))


def tour_length(distances):
    return lambda x: distances[x, np.roll(x, -1)].sum()


def sum_of_squares(x):
    return sum(((POINTS[x == label] - POINTS[x == label].mean(0)) ** 2).sum() for label in set(x))


def grid_length(x):
    unvisited = list(range(1, 6))
    cities = np.array([divmod(city, 3) for city in [0, *(unvisited.pop(k) for k in x)]])
    return np.linalg.norm(cities - np.roll(cities, 1, axis=0), axis=1).sum()


EDGES = np.argwhere(np.triu(ONE_WAY > 40, 1))
DISTANCES = spatial.distance_matrix(POINTS, POINTS)
PROHIBITIVE = np.where(DISTANCES > 2, 1e18, DISTANCES)


@pytest.mark.parametrize("radius", [1, 2])
@pytest.mark.parametrize(
    ("problem", "directly"),
    [
        (problems.Tour(POINTS), tour_length(DISTANCES)),
        (problems.Tour(distances=ONE_WAY), tour_length(ONE_WAY)),
        (problems.Tour(distances=ONE_WAY[:3, :3]), tour_length(ONE_WAY)),
        (problems.Tour(distances=PROHIBITIVE), tour_length(PROHIBITIVE)),
        (problems.Clustering(POINTS, 3), sum_of_squares),
        (problems.Coloring(EDGES, 3), lambda x: (x[EDGES[:, 0]] == x[EDGES[:, 1]]).sum()),
        (problems.GridTour(2, 3), grid_length),
    ],
)
def test_every_price_equals_a_fresh_evaluation(problem, directly, radius):
    # Exact ties, which rounding could break either way, must not steer the two runs apart.
    def rounded(x):
        return float(f"{directly(x):.11g}")

    options = {"method": LocalSearch(radius=radius), "max_evals": 3000, "target": -1, "rng": 0}
    priced, fresh = minimize(problem, **options), minimize(rounded, problem.space, **options)
    assert priced.history.trace["value"] == pytest.approx(fresh.history.trace["value"])
    assert priced.value == pytest.approx(directly(priced.x), rel=1e-14)


def test_labels_do_not_matter_and_degenerate_clusters_are_finite():
    problem = problems.Clustering([[0, 0], [0, 0], [0, 0], [2, 0]], 3)
    assert problem([0, 1, 2, 2]) == problem([7, 3, 5, 5]) == 2
    assert problem([0, 0, 0, 0]) == 3


def test_the_boards_have_their_known_graphs_and_colourings():
    assert problems.Coloring()([0] * 49) == 156
    assert problems.Coloring.queens(7)([0] * 49) == 476
    assert problems.Coloring.queens(7)([(v % 7 + 2 * (v // 7)) % 7 for v in range(49)]) == 0
    result = minimize(problems.Coloring(), method="iterated_local_search", max_evals=10**7, rng=0)
    assert result.reached_target


def test_a_problem_takes_every_option_of_a_function():
    problem = problems.Tour(POINTS[:6])
    tours = [(0, *rest) for rest in itertools.permutations(range(1, 6))]
    result = minimize(problem, constraint=lambda x: x[0] == 0)
    assert result.value == pytest.approx(min(map(problem, tours)))
    assert maximize(problem).value == pytest.approx(max(map(problem, tours)))
    options = {"method": "local_search", "max_evals": 99, "rng": 0}
    for each in problem, problems.Zebra3(9):
        copy = pickle.loads(pickle.dumps(each))
        assert outcome(minimize(copy, workers=2, **options)) | {"surplus": 0} == outcome(
            minimize(each, **options)
        )
    assert minimize(problem, Permutations(6, moves="swap"), **options).found


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problems.Zebra3(10), "multiple of 3"),
        (lambda: problems.Zebra3(3)([0, 1]), "x must be 3 numbers"),
        (lambda: minimize(problems.Zebra3(3), Bits(4)), "this problem's space is Bits"),
        (lambda: problems.Hilbert(25), "1, 4, 9 or 16"),
        (lambda: problems.Tour(), "either points or distances"),
        (lambda: problems.Tour(distances=POINTS), "must be square"),
        (lambda: problems.Tour([[0, 1], [2, math.nan]]), r"\[1, 1\] is nan"),
        (lambda: problems.Clustering(POINTS, 10), "k must be at most 9"),
        (lambda: problems.Coloring([(1, 1)]), "vertex 1 to itself"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
