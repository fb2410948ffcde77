import csv
import math
import re

import numpy as np
import pytest

from combopt.formats.source import Source
from combopt.formats.tsplib import is_tsplib, read_instance, tour_text
from combopt.problems import Tour
from combopt.solvers.tours.cities import read_cities

TRIANGLE = """NAME : triangle
TYPE : TSP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 4.4
3 -1.5 2
EOF
"""
MATRIX = np.array([[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]])


@pytest.fixture
def saved(tmp_path):
    def save(text, name="cities.tsp"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


def explicit(layout, numbers, n=4):
    return (
        f"TYPE: TSP\nDIMENSION: {n}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
        f"EDGE_WEIGHT_SECTION\n{numbers}\nEOF\n"
    )


def legs(path, tour):
    return Tour(read_cities(path, None, None, "auto").metric).legs_along(np.array(tour))


def test_each_published_tour_has_its_published_length(shared):
    folder = shared / "data" / "tsp"
    rows = list(csv.DictReader((folder / "optima.csv").read_text().splitlines()))
    for row in rows:
        assert len(read_instance(folder / row["file"]).table) == int(row["n"])
    with_tours = [row for row in rows if row["tour_file"]]
    assert len(with_tours) > 10
    for row in with_tours:
        section = (folder / row["tour_file"]).read_text().split("TOUR_SECTION")[1]
        tour = np.array(section.split()[: int(row["n"])], int) - 1
        assert legs(folder / row["file"], tour).sum() == int(row["optimum"]), row["file"]


@pytest.mark.parametrize(
    ("kind", "other", "expected"),
    [
        ("EUC_2D", "1.5 2", 3),  # 2.5 goes up, not to the even number
        ("CEIL_2D", "3 4.1", 6),
        ("MAN_2D", "1.3 -2.3", 4),
        ("MAX_2D", "1.3 -2.3", 2),
        ("ATT", "30 40", 16),
        ("EUC_3D", "2 3 6.1", 7),
        ("MAN_3D", "2 3 6.1", 11),
        ("MAX_3D", "2 3 6.1", 6),
        ("GEO", "0 -1.30", math.floor(6378.388 * math.radians(1.5) + 1)),
    ],
)
def test_weight_types(saved, kind, other, expected):
    origin = " 0" * len(other.split())
    text = f"DIMENSION: 2\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n1{origin}\n2 {other}"
    assert legs(saved(text), [0, 1]).tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("layouts", "numbers"),
    [
        ("FULL_MATRIX", "inf 1 2 3 1 9999 4 5\n2 4 0 6 3 5 6 0"),
        ("UPPER_ROW LOWER_COL", "1 2 3 4 5 6"),
        ("LOWER_ROW UPPER_COL", "1 2 4 3 5 6"),
        ("UPPER_DIAG_ROW LOWER_DIAG_COL", "0 1 2 3 0 4 5 0 6 0"),
        ("LOWER_DIAG_ROW UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_layouts(saved, layouts, numbers):
    for layout in layouts.split():
        assert (read_instance(saved(explicit(layout, numbers))).table == MATRIX).all()


def test_rows_of_a_full_matrix_are_where_legs_begin(saved):
    path = saved(explicit("FULL_MATRIX", "0 1 2 3 0 4 5 6 0", 3))
    assert legs(path, [0, 1, 2]).tolist() == [1, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE.replace("\n", "\r\n"),
        TRIANGLE.replace("\n", "\r"),
        TRIANGLE.replace("\n", " \n\n  "),
        TRIANGLE.replace(" : ", ":").replace(" ", "\t"),
        TRIANGLE.lower(),
        "\ufeff" + TRIANGLE,
        "Three towns\n" + TRIANGLE + "anything 1 2\n",
        TRIANGLE.replace("EOF\n", ""),
        TRIANGLE.replace("1 0 0\n", "").replace("EOF", "1 0e0 0\nEOF"),
        TRIANGLE.replace("\n1 ", "\n0 ").replace("\n2 ", "\n1 ").replace("\n3 ", "\n2 "),
        ("COMMENT : Gr\xf6tschel\n" + TRIANGLE).encode("latin-1"),
    ],
)
def test_a_file_as_people_save_it(saved, text):
    assert read_instance(saved(text)).table.tolist() == [[0, 0], [3, 4.4], [-1.5, 2]]


def test_a_file_is_known_by_its_name_or_its_keywords(saved):
    assert is_tsplib(Source.at(saved("", "a.ATSP")))
    assert is_tsplib(Source.at(saved(TRIANGLE, "a.txt")))
    assert not is_tsplib(Source.at(saved("name,dimension,x\na,1,2\n", "a.txt")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIANGLE[: TRIANGLE.index("3 -1")], "line 7: NODE_COORD_SECTION ends after 2 cities"),
        (TRIANGLE[: TRIANGLE.index(" 2\nEOF")], "line 8: expected a city's number and 2 coord"),
        (TRIANGLE[: TRIANGLE.index("NODE")], "ends on line 4 without giving NODE_COORD_SECTION"),
        (TRIANGLE.replace(": 3", ": 2"), "DIMENSION 2 on line 3 calls for 2"),
        (TRIANGLE.replace(": 3", ": 99999999999999"), "calls for 99,999,999,999,999"),
        (TRIANGLE.replace(": 3", ": -3"), "line 3: DIMENSION must be a number of cities"),
        (TRIANGLE.replace("4.4", "NaN"), "line 7: 'NaN' is not a finite number"),
        (TRIANGLE.replace("4.4", "4,4"), "line 7: '4,4' is not a number"),
        (TRIANGLE.replace("3 -1", "2 -1"), "line 8: city 2 is listed twice"),
        (TRIANGLE.replace("3 -1", "7 -1"), "line 8: city 7 is not from 1 to 3"),
        (TRIANGLE.replace("EUC_2D", "XRAY1"), "line 4: EDGE_WEIGHT_TYPE must be one of"),
        (TRIANGLE.replace(": TSP", ": CVRP"), "line 2: TYPE must be one of TSP, ATSP"),
        (TRIANGLE.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "line 9: a FIXED_EDGES_SECTION"),
        (TRIANGLE.replace("EOF", "DIMENSION: 4"), "line 9: DIMENSION was already given on line 3"),
        (explicit("UPPER_ROW", "1 2 3\n4 5"), "line 7: EDGE_WEIGHT_SECTION ends after 5 numbers"),
        (explicit("UPPER_ROW", "1 2 3\n4 inf 6"), "line 7: 'inf' is not a finite number"),
        (explicit("FULL_MATRIX", "1 2", 10**9), "calls for 1,000,000,000,000,000,000"),
        ("", "no TSPLIB keywords"),
    ],
)
def test_faults_are_named_with_their_line(saved, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_instance(saved(text))


def test_the_header_of_a_tour_file_stays_a_header():
    text = tour_text(np.array([2, 0, 1]), "a\nEOF", "b")
    assert text.endswith("DIMENSION : 3\nTOUR_SECTION\n3\n1\n2\n-1\nEOF\n")
    assert text.startswith("NAME : a EOF\n")
