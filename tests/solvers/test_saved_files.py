"""Matrices, edge lists and outputs as people really write and name them."""

import pickle

import pandas as pd
import pytest

import combopt
from combopt.cli.output import check_outputs

MINUTES = [[0, 10, 20, 35], [10, 0, 15, 40], [20, 15, 0, 30], [35, 40, 30, 0]]


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [101, 205, 307, 409], list("abcd")])
@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_labels_match_rows_to_columns(tmp_path, labels, rows):
    frame = pd.DataFrame(MINUTES, labels, labels).iloc[rows]
    frame.to_csv(tmp_path / "m.csv")
    for source in (frame, tmp_path / "m.csv"):
        route = combopt.solve_tsp(distances=source)
        assert (route.length, route.names) == (90, tuple(map(str, frame.index)))


@pytest.mark.parametrize(
    ("names", "metric"),
    [(["x", "y"], "great_circle"), (["decimalLongitude", "decimalLatitude"], "auto")],
)
def test_longitude_and_latitude_are_told_apart(names, metric):
    places = [[10.0, 60.0], [20.0, 61.0], [15.0, 70.0]]
    expected = combopt.solve_tsp(pd.DataFrame(places, columns=["lon", "lat"])).length
    assert combopt.solve_tsp(pd.DataFrame(places, columns=names), metric=metric).length == expected


@pytest.mark.parametrize(
    "text",
    [
        "v1 v2\nv2 v3\nv3 v1",
        "v2 v3\nv3 v1\nv1 v2",
        "node1,node2\nv1,v2\nv2,v3\nv3,v1",
        "(1, 2)\n(2, 3)\n(3, 1)",
        "[[1,2],\n[2,3],\n[3,1]]",
        "a -- b;\nb -- c;\nc -- a;",
        "a -> b\nb -> c\nc -> a",
        "id,exam1,exam2\n1,a,b\n2,b,c\n3,c,a",
        "1 2 # first\n2 3\n3 1",
        "3 3\n1 2\n2 3\n3 1",
    ],
)
def test_a_triangle_however_written(tmp_path, text):
    (tmp_path / "g.txt").write_text(text)
    result = combopt.color(tmp_path / "g.txt")
    assert result.count == 3 and len(result.to_frame()) == 3


def test_vertices_named_like_a_header_keep_their_edge(tmp_path):
    (tmp_path / "g.txt").write_text("v1 v2\nv3 v4\nv4 v5")
    assert sorted(combopt.color(tmp_path / "g.txt").vertices) == ["v1", "v2", "v3", "v4", "v5"]


def test_lists_of_neighbours_are_refused_and_weights_ignored(tmp_path):
    (tmp_path / "g.txt").write_text("1: 2 3\n2: 3")
    with pytest.raises(ValueError, match="neighbours"):
        combopt.color(tmp_path / "g.txt")
    assert combopt.color([(1, 2, 0.5), (2, 3, 0.5), (3, 1, 2.0)]).count == 3


def test_whole_weights_choose_k_as_repeated_rows_do():
    values = [1, 2, 5, 6, 10, 11]
    weighted = combopt.cluster(values, range(2, 6), weights=[3] * 6, rng=0)
    repeated = combopt.cluster(values * 3, range(2, 6), rng=0)
    assert weighted.calinski_harabasz == pytest.approx(repeated.calinski_harabasz)
    assert weighted.k == repeated.k


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["a.html"], "input file"), (["b.html"] * 2, "two outputs"), (["b.xlsx"], "that format")],
)
def test_outputs_that_would_lose_something_are_refused(tmp_path, names, cause):
    (tmp_path / "a.html").touch()
    with pytest.raises(ValueError, match=cause):
        check_outputs(tmp_path / "a.html", *(tmp_path / name for name in names))


SHOPS = """order_id,zip,city,region,version,x,y
9007199254740993,02139,Boston,NA,1.10,0,0
52,60601,"Chicago, IL",EU,1.1,9,1
17,10001,New York,NA,1.2,0,1.50
33,94103,Oakland,,1.3,9,0
"""


def test_outputs_repeat_the_input_as_it_was_written(tmp_path):
    (path := tmp_path / "shops.csv").write_text(SHOPS)
    given = pd.read_csv(path, dtype=str, keep_default_na=False)
    clusters = combopt.cluster(path, 2, exclude="version", rng=0)
    assert clusters.columns == ("x", "y")
    for result, key in (clusters, "row"), (combopt.solve_tsp(path), "city"):
        pickle.loads(pickle.dumps(result)).write(tmp_path / "out.csv")
        written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
        written.index = written.pop(key).astype(int).tolist()
        written = written.rename(columns={"input_city": "city"}).sort_index()
        assert written[given.columns].to_numpy().tolist() == given.to_numpy().tolist()


def test_an_output_keeps_a_frame_as_it_was_at_the_call(tmp_path):
    frame = pd.DataFrame({"id": [2**60 + 1, 5, 7], "x": [0.0, 1, 9]})
    result, before = combopt.cluster(frame, 2, rng=0), frame.copy()
    frame.iloc[0] = 3
    result.write(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")[["id", "x"]].to_dict() == before.to_dict()


def test_the_file_behind_a_table_is_never_overwritten(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    table = combopt.read_table(path)
    for result in combopt.cluster(table, 1), combopt.solve_tsp(table), combopt.color(table):
        with pytest.raises(ValueError, match="input file"):
            result.write(path)
