import json
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from combopt import RunLengths, Study, read_runs

SAVED = Path(__file__).with_name("study_version_1.json")


def sample(rng, mean, runs):
    lengths = rng.geometric(1 / mean, runs)
    return RunLengths(lengths[lengths <= 150], runs, 150)


@pytest.mark.parametrize("runs", [4, 30])
def test_equal_methods_are_seldom_told_apart(runs):
    rng = np.random.default_rng(0)
    studies = [Study({name: sample(rng, 100, runs) for name in "ab"}) for _ in range(100)]
    assert sum(study.clear_leader for study in studies) <= 9


@pytest.mark.parametrize("measure", ["mean", "mean_rate", 0.9, "reliability"])
def test_a_real_lead_is_found(measure):
    rng = np.random.default_rng(0)
    study = Study({"slow": sample(rng, 300, 200), "fast": sample(rng, 30, 100)}, measure=measure)
    assert (study.leader, study.clear_leader) == ("fast", True)
    assert study.to_frame().loc["slow", "p_value"] < 0.01


def test_a_few_successes_against_none_give_fishers_p_value():
    study = Study({"a": RunLengths([9] * 4, 20, 9), "b": RunLengths([], 20, 9)})
    assert study.p_values["b"] == pytest.approx(2 * math.comb(20, 4) / math.comb(40, 4), abs=0.03)
    assert "cannot tell it apart from b" in str(study)


def test_names_stay_text():
    name = "_<b>$\\x$\x1b"
    study = Study({name: RunLengths([1], 2, 3), "b": RunLengths([], 2, 3)})
    assert "<b>" not in study._repr_html_() and "\x1b" not in str(study)
    study.plot().figure.canvas.draw()


def test_version_1_is_read_and_written_again(tmp_path):
    study = Study.load(SAVED)
    assert (study["a"].mean(), study["b"].mean(), study.paced) == (120, 170, ("b",))
    for _ in range(2):
        study.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(SAVED.read_text())
    assert read_runs(SAVED) == study == pickle.loads(pickle.dumps(study))
    assert read_runs(SAVED, cutoff=10)["a"].mean() == 40


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade combopt"),
        ('"version": 1', '"version": "1"', "damaged"),
        ("combopt study", "recipe", "not a saved study"),
        ("[20]}}", "[20", "damaged"),
        ("[10, 30]", "[10, 300]", "damaged.*beyond the cutoff"),
        ('"runs": 4, ', "", "damaged"),
        ('["A note."]', "[3]", "damaged"),
        ('"seed": 7,', "", "damaged.*seed"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "s.json").write_text(SAVED.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        Study.load(tmp_path / "s.json")


def test_saving_loses_nothing(tmp_path, monkeypatch):
    study, table, older = Study.load(SAVED), tmp_path / "runs.csv", tmp_path / "old.json"
    table.write_text("evaluations,success\n")
    with pytest.raises(ValueError, match="is not a study"):
        study.save(table)

    def full_disk(_):
        raise OSError("no space")

    older.write_text(SAVED.read_text() + "\n")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        study.save(older)
    assert older.read_text() == SAVED.read_text() + "\n"
    assert set(tmp_path.iterdir()) == {table, older}


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "runs.csv").write_text(text.replace(" ", "\n"))
        return read_runs(tmp_path / "runs.csv", **options)

    return from_text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("evaluations,success 10,1 100,0 30,1 100,0", {}),
        ("Solved;NEval yes;10 No;100 Yes;30 no;", {}),
        (
            "n,ok 10,TRUE Inf,FALSE 30,TRUE NA,FALSE",
            {"evaluations": "n", "success": "ok", "cutoff": 100},
        ),
        ("evaluations,success 10,1 100,0 30,1 150,1", {"cutoff": 100}),
    ],
)
def test_tables_of_the_same_runs(read, text, options):
    assert read(text, **options)["runs"] == RunLengths([10, 30], 4, 100)


def test_each_method_has_its_own_cutoff_and_early_failures_cost_what_they_took():
    columns = {"evaluations": [5, 9, 3, 20, 8], "success": [1, 0, 0, 0, 1], "method": list("aabbb")}
    study = read_runs(columns)
    assert [(runs.cutoff, runs.mean()) for runs in study.values()] == [
        (9, 14),
        (20, pytest.approx(31)),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("evaluations,time 10,1 20,3", {}, "no column 'success'"),
        ("cost,success 10,1 20,0", {}, "no column 'evaluations'"),
        ("evaluations,success 10,1 100,0 150,1", {}, "line 4: a success after 150.*cut-off of 100"),
        ("evaluations,success 10,1 100,0", {"cutoff": 200}, "at most 100"),
        ("evaluations,success 10,1 ,0", {}, "give cutoff"),
        ("evaluations,success 10,1 20,2", {}, "line 3: '2' is not true or false"),
        ("evaluations,success 10,1 2.5,1", {}, "line 3: '2.5' is not a whole"),
        ("evaluations,success 10,1 many,1", {}, "line 3: 'many' is not a whole"),
        ("evaluations,success 0,1 4,1", {}, "line 2: '0'"),
        ("evaluations,success,method 1,1,GA 4,1,ga", {}, "both 'GA' and 'ga'"),
        ("evaluations,success,method 1,1,GA 4,1,", {}, "line 3: a missing value"),
    ],
)
def test_bad_tables_are_explained(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
