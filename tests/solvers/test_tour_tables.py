import json
import math
import pickle
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance_matrix

import combopt
from combopt import solve_tsp

RADIUS = 6371.0088
BOX = {"name": ["a", "b", "=c", "$d$"], "x": [0, 3, 0, 3], "y": [0, 4, 4, 0]}


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0,0\n3,4\n0,4\n3,0",
        "Y;people;X\n0;9;0\n4,0;2;3\n4;7;0\n0;1;3",
        "id,east,north\n11,0,0\n12,3,4\n13,0,4\n14,3,0",
        "1 0.0 0\n2 3 4\n3 0 4\n4 3 0",
        ",east,north\n0,0,0\n1,3,4\n2,0,4\n3,3,0",
    ],
)
def test_the_coordinates_of_a_file_are_found(text, tmp_path):
    (tmp_path / "cities.txt").write_text(text)
    route = solve_tsp(tmp_path / "cities.txt")
    assert (route.length, route.tour.tolist()) == (14, [0, 2, 1, 3])


def test_metrics():
    pair = [[0, 0, 0], [2, 3, 6]]
    metrics = ("auto", "manhattan", "maximum")
    assert [solve_tsp(pair, metric=metric).legs[0] for metric in metrics] == [7, 11, 6]


def test_latitude_and_longitude_give_kilometres():
    octant = {"Longitude (°)": [0, 90, 17], "stop_lat": [0, 0, 90]}
    for columns in None, list(octant):
        assert solve_tsp(octant, columns=columns).length == pytest.approx(1.5 * math.pi * RADIUS)
    east = np.random.default_rng(0).uniform(-180, 180, 100)
    equator = solve_tsp(np.column_stack([0 * east, east]), metric="great_circle", rng=0)
    assert equator.length == pytest.approx(2 * math.pi * RADIUS)


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,1,2\nb,1,0,4\nc,2,4,0",
        "from,c,a,b\na,2,,1\nb,4,1,\nc,,2,4",
        "a,b,c\n0,1,2\n1,0,4\n2,4,0",
        "town,a,b,c\na,0,,\nb,1,0,\nc,2,4,0",
    ],
)
def test_tables_of_distances(text, tmp_path):
    (tmp_path / "roads.csv").write_text(text)
    route = solve_tsp(distances=tmp_path / "roads.csv", start="b", closed=False)
    assert route.to_frame().values.tolist() == [[1, "b", 1], [0, "a", 2], [2, "c", 0]]


def test_inputs_are_left_as_they_were():
    matrix = np.random.default_rng(0).random((30, 30)) + np.diag(np.full(30, np.inf))
    before = matrix.copy()
    solve_tsp(distances=matrix, max_evals=5)
    assert (matrix == before).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either the cities"),
        ({"cities": BOX, "distances": [[0]]}, "give either the cities"),
        ({"cities": [[0, 1], [2, math.nan]]}, "column 'x1', row 1: expected a finite coordinate"),
        ({"cities": [[0, 1], [2, 1e200]]}, "coordinates must lie between"),
        ({"cities": {"a": [1, 5], "b": [2, 3], "c": [4, 4]}}, "those with numbers are: 'a', 'b'"),
        ({"cities": 1 - np.eye(5)}, "looks like a matrix of distances"),
        ({"cities": {"lat": [0, 120], "lon": [0, 1]}}, "'lat', row 1: expected degrees"),
        ({"cities": BOX, "columns": ["x", "name"]}, "'name', row 0: expected a number"),
        ({"cities": {"a": ["1", "2?"], "b": [3, 4]}}, "those with numbers are: 'b'"),
        ({"cities": BOX, "columns": ["x", "w"]}, "'w' is not in the table"),
        ({"cities": BOX, "metric": "taxi"}, "metric must be one of"),
        ({"cities": BOX, "start": 4}, "start must be at most 3"),
        ({"cities": BOX, "end": "z"}, "end: no city is named 'z'"),
        ({"cities": BOX, "end": 1, "closed": True}, "needs closed=False"),
        ({"cities": "nowhere.tsp"}, "there is no such file"),
        ({"distances": np.ones((2, 3))}, "must be square, not 2 by 3"),
        ({"distances": [[0, math.inf], [1, 0]]}, "every route through these cities takes a leg"),
        ({"distances": [[0, -math.inf], [1, 0]]}, "a distance, or inf to forbid the leg"),
        ({"distances": [[0]], "metric": "manhattan"}, "not for distances"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        solve_tsp(**arguments)


def test_a_route_prints_pickles_and_writes(tmp_path):
    pd.DataFrame(BOX).to_csv(tmp_path / "box.csv", index=False)
    route = pickle.loads(pickle.dumps(solve_tsp(tmp_path / "box.csv", start="b")))
    assert "Tour of length 14 through 4 cities, proven shortest" in str(route)
    assert json.loads(json.dumps(route.to_dict()))["tour"] == [1, 2, 0, 3]
    route.write(tmp_path / "box.tour")
    assert (tmp_path / "box.tour").read_text().endswith("TOUR_SECTION\n2\n3\n1\n4\n-1\nEOF\n")
    route.write(tmp_path / "order.csv")
    assert (tmp_path / "order.csv").read_text().splitlines()[1:3] == [
        "1,b,3.0,3,4",
        "2,'=c,4.0,0,4",
    ]
    with pytest.raises(ValueError, match="it is the input file"):
        route.write(tmp_path / "box.csv")


def test_the_drawn_line_is_as_long_as_the_route():
    matplotlib.use("agg")
    points = np.random.default_rng(0).random((50, 2))
    for arguments in (
        {"cities": BOX, "closed": False},
        {"cities": points[:9, :1]},
        {"distances": distance_matrix(points, points)},
    ):
        route = solve_tsp(**arguments, max_evals=2)
        ax = route.plot()
        drawn = np.linalg.norm(np.diff(ax.lines[0].get_xydata(), axis=0), axis=1).sum()
        matplotlib.pyplot.close(ax.figure)
        assert drawn == pytest.approx(route.length)


def test_a_first_row_of_distances_that_counts_up_is_no_header(tmp_path):
    (tmp_path / "m.csv").write_text("0,1,2,3\n1,0,4,5\n2,4,0,6\n3,5,6,0\n")
    route = combopt.solve_tsp(distances=tmp_path / "m.csv")
    assert (len(route.tour), route.length) == (4, 14)


def test_a_column_of_durations_does_not_get_in_the_way():
    stay = pd.to_timedelta([1, 2, 3], unit="m")
    frame = pd.DataFrame({"east": [0, 3, 3], "north": [0, 0, 4], "stay": stay})
    assert combopt.solve_tsp(frame).length == 12
    assert combopt.cluster(frame, 2).columns == ("east", "north")


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("n", [7, 60])
def test_infinite_legs_are_avoided(n, both_ways, tmp_path):
    """Only a hidden ring has legs of -1, and most other legs are forbidden."""
    rng = np.random.default_rng(n)
    legs, ring = np.where(rng.random((n, n)) < 0.9, np.inf, 5.0), rng.permutation(n)
    legs[ring, np.roll(ring, 1)] = -1
    legs = np.minimum(legs, legs.T) if both_ways else legs
    np.savetxt(tmp_path / "legs.csv", legs, delimiter=",")
    assert solve_tsp(distances=tmp_path / "legs.csv", rng=0).length == -n
    assert solve_tsp(distances=legs, closed=False, rng=0).length == 1 - n


def test_a_route_that_needs_an_infinite_leg_is_infinite():
    legs = np.ones((30, 30))
    legs[:15, 15:] = legs[15:, :15] = np.inf
    route = solve_tsp(distances=legs, rng=0)
    assert (route.length, np.isinf(route.legs).sum(), route.proven) == (np.inf, 2, False)
    assert "no route was found" in route.summary()
