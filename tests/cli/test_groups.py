import json
from pathlib import Path


def test_cluster_prints_and_writes_its_labels(run):
    Path("t.csv").write_text("name,x,y\na,0,0\nb,0,2\nc,9,0\nd,9,2\ne,9,1\n")
    code, out, _ = run("cluster", "t.csv", "-k", 2, "--json", "--output", "labels.csv")
    assert (code, json.loads(out)["sum_of_squares"]) == (0, 4)
    assert Path("labels.csv").read_text().split() == [
        "row,cluster,name,x,y",
        "0,0,a,0,0",
        "1,0,b,0,2",
        "2,1,c,9,0",
        "3,1,d,9,2",
        "4,1,e,9,1",
    ]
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


def test_color_takes_a_table_of_memberships(run):
    Path("t.csv").write_text("student,exam\n1,art\n1,law\n2,law\n2,maths\n3,music\n")
    result = json.loads(run("color", "t.csv", "--memberships", "student,exam", "--json")[1])
    assert (result["count"], result["vertices"]) == (2, ["art", "law", "maths", "music"])


def test_every_command_that_reads_takes_the_reading_options(run):
    Path("t.txt").write_text("Survey:\nx:y\n0:1,5\n3:5,5\n-9:7\n")
    options = ["--separator", ":", "--decimal", ",", "--header", 2]
    assert json.loads(run("tsp", "t.txt", *options, "--footer", 1, "--json")[1])["length"] == 10
    code, _, err = run("cluster", "t.txt", "-k", 1, *options, "--missing-values", "-9")
    assert (code, "'x' is missing at line 5" in err) == (2, True)
    for command in (["select", "--response", "y"], ["restarts"], ["color"]):
        code, _, err = run(*command, "t.txt", "--sheet", "Data")
        assert (code, "--sheet) does not apply to a text file" in err) == (2, True)
