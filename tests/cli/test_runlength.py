import json
from pathlib import Path

import pytest


def test_restarts_reads_a_table(run):
    Path("runs.csv").write_text("evaluations,success\n10,1\n100,0\n30,1\n100,0\n")
    code, out, _ = run("restarts", "runs.csv", "--json")
    assert (code, json.loads(out)["methods"]["runs"]["mean"]) == (0, 120)
    assert "Restart after 30 evaluations: mean cost 50.00" in run("restarts", "runs.csv")[1]
    assert "90% quantile" in run("restarts", "runs.csv", "--measure", "0.9")[1].split("\n")[2]
    assert "no cut-off can be recommended" in run("restarts", "runs.csv", "--cutoff", 5)[1]


def test_compare_saves_what_restarts_reads(run):
    methods = "rmfif:population=5,correction=wrap", "local-search"
    code, out, _ = run(
        "compare", "zebra3:9", "--method", *methods, "--runs", 30, "--save", "s.json"
    )
    assert (code, out) == run("restarts", "s.json")[:2]
    study = json.loads(run("restarts", "s.json", "--json")[1])
    assert study["settings"][methods[0]] == "RMFIF(population=5, correction='wrap')"
    assert (study["seed"], study["methods"]["local-search"]["runs"]) == (0, 30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["restarts", "homes.csv"], "no column 'evaluations'"),
        (["compare", "zebra"], "must be one of 'zebra3'"),
        (["compare", "zebra3:open('f','w')"], "cannot read the problem"),
        (["compare", "zebra3", "--method", "tabu:size=3"], "size"),
        (["compare", "zebra3", "--save", "homes.csv"], "is not a study"),
    ],
)
def test_bad_input_gets_one_message(run, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1) and message in err
