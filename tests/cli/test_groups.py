import json
from pathlib import Path


def test_cluster_prints_and_writes_its_labels(run):
    Path("t.csv").write_text("name,x,y\na,0,0\nb,0,2\nc,9,0\nd,9,2\ne,9,1\n")
    code, out, _ = run("cluster", "t.csv", "-k", 2, "--json", "--output", "labels.csv")
    assert (code, json.loads(out)["sum_of_squares"]) == (0, 4)
    assert Path("labels.csv").read_text() == "row,cluster\n0,0\n1,0\n2,1\n3,1\n4,1\n"
    code, out, _ = run("cluster", "t.csv", "-k", "1-3", "--columns", "x,y", "--report", "r.html")
    assert (code, "Of those tried" in out, Path("r.html").read_text().count("<img")) == (0, True, 2)


def test_cluster_names_a_missing_value(run):
    Path("t.csv").write_text("x,y\n0,0\n1,NaN\n2,2\n")
    code, _, err = run("cluster", "t.csv", "-k", 2)
    assert (code, "column 'y' is missing at line 3" in err) == (2, True)


def test_color_prints_and_writes_its_colours(run):
    Path("g.txt").write_text("1 2\n2 3\n3 1\n")
    code, out, _ = run("color", "g.txt", "--output", "colors.csv")
    assert (code, out.startswith("3 colours, proven")) == (0, True)
    assert [line[0] for line in Path("colors.csv").read_text().split()[1:]] == ["1", "2", "3"]
    assert json.loads(run("color", "g.txt", "--colors", 2, "--json")[1])["conflicts"] == 1


def test_neither_overwrites_its_input(run):
    Path("t.csv").write_text("1,2\n2,3\n")
    for command in (["color"], ["cluster", "-k", 1]):
        code, _, err = run(*command, "t.csv", "--output", "./t.csv")
        assert (code, "is the input file" in err) == (2, True)
    assert Path("t.csv").read_text() == "1,2\n2,3\n"
