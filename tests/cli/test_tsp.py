import json
from pathlib import Path

import pytest

BOX = "town,x,y\na,0,0\nb,3,4\nc,0,4\nd,3,0\n"


def test_a_path_is_printed_written_and_reported(run):
    Path("box.csv").write_text(BOX)
    files = ("--output", "box.tour", "--report", "box.html")
    code, out, _ = run("tsp", "box.csv", "--open", "--start", "b", "--json", *files)
    assert (code, json.loads(out)["tour"], json.loads(out)["length"]) == (0, [1, 2, 0, 3], 10)
    assert "TOUR_SECTION\n2\n3\n1\n4\n-1" in Path("box.tour").read_text()
    assert "<img" in Path("box.html").read_text()


def test_a_matrix(run):
    Path("roads.csv").write_text(",a,b,c\na,0,1,9\nb,9,0,1\nc,1,9,0\n")
    code, out, _ = run("tsp", "roads.csv", "--matrix")
    assert (code, out[:17]) == (0, "Tour of length 3 ")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (BOX.replace("3,4", "3,NaN"), [], "column 'y', line 3"),
        (BOX, ["--output", "box.csv"], "it is the input file"),
        (BOX, ["--start", "9"], "start must be at most 3"),
    ],
)
def test_bad_input_is_one_message(run, text, options, message):
    Path("box.csv").write_text(text)
    code, out, err = run("tsp", "box.csv", *options)
    assert (code, out, Path("box.csv").read_text()) == (2, "", text)
    assert message in err
