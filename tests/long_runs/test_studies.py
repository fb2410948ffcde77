"""Checkpoints of `compare` and `tune`."""

import itertools
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from searching import Recorder, outcome

from combopt import RMFIF, Bits, compare, minimize, problems, tune

STUDY = {"methods": ["tabu", "annealing"], "space": Bits(12), "runs": 20, "max_evals": 60, "rng": 0}
FOR_FINGERPRINT = 8


def signalling(after, function):
    calls = itertools.count()

    def objective(x):
        if next(calls) == after:
            signal.raise_signal(signal.SIGINT)
        return function(x)

    return objective


def test_ctrl_c_in_a_study_loses_only_the_run_in_hand(tmp_path):
    file, whole, parts = tmp_path / "study.ckpt", Recorder(), Recorder()
    unbroken = compare(whole, **STUDY)
    with pytest.raises(KeyboardInterrupt):
        compare(signalling(1000, parts), checkpoint=file, **STUDY)
    assert outcome(compare(parts, checkpoint=file, **STUDY | {"rng": None})) == outcome(unbroken)
    assert len(parts.points) <= len(whole.points) + 60 + FOR_FINGERPRINT + 2


@pytest.mark.parametrize("on_executor", [False, True])
def test_a_study_grows_by_runs_and_methods(tmp_path, on_executor):
    file, recorder = tmp_path / "study.ckpt", Recorder()
    with ThreadPoolExecutor(2) as pool:
        where = {"executor": pool} if on_executor else {"workers": 2}
        compare(Recorder(), checkpoint=file, **STUDY | where | {"methods": "tabu", "runs": 15})
        grown = compare(recorder, checkpoint=file, **STUDY | where)
    assert outcome(grown) == outcome(compare(Recorder(), **STUDY))
    assert len(recorder.points) == 25 * 60 + 2


def test_an_error_in_a_study_keeps_the_runs_before_it(tmp_path):
    file, calls = tmp_path / "study.ckpt", itertools.count()
    with pytest.raises(ZeroDivisionError):
        compare(lambda x: x.sum() + 0 // (next(calls) - 620), checkpoint=file, **STUDY)
    assert len(np.load(file)["runs.seed"]) == 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"problem": lambda x: x.sum() + x[0] + 1}, "its objective gave"),
        ({"max_evals": 61}, r"'tabu' is Tabu\(\) for 60 evaluations, not Tabu\(\) for 61"),
        ({"methods": "tabu"}, "'annealing' .* which this one lacks"),
        ({"methods": {"tabu": "annealing", "annealing": "tabu"}}, "another study"),
        ({"target": 0}, "its target is None, not 0"),
        ({"maximize": True}, "its goal"),
        ({"rng": 5}, "seed"),
    ],
    ids=lambda case: next(iter(case)) if isinstance(case, dict) else "",
)
def test_another_studys_file_is_refused(tmp_path, change, message):
    file = tmp_path / "study.ckpt"
    call = STUDY | {"problem": np.sum, "checkpoint": file, "runs": 2}
    compare(**call)
    before = file.read_bytes()
    with pytest.raises(ValueError, match=message):
        compare(**call | change)
    with pytest.raises(ValueError, match="written by compare, not minimize"):
        minimize(np.sum, Bits(12), checkpoint=file)
    assert file.read_bytes() == before


@pytest.mark.parametrize("method", ["annealing", "rmfif"])
def test_a_tuning_resumes_in_any_round(tmp_path, method):
    file, whole, parts = tmp_path / "tuning.ckpt", Recorder(np.sum), Recorder(np.sum)
    grid = {"population": [3, 8]} if method == "rmfif" else None
    call = {"method": method, "grid": grid, "space": Bits(6), "target": 0, "max_evals": 64}
    call |= {"runs": 32, "rng": 0}
    unbroken = tune(whole, **call)
    for share in (0.3, 0.6):
        with pytest.raises(KeyboardInterrupt):
            tune(signalling(int(share * len(whole.points)), parts), checkpoint=file, **call)
    assert tune(parts, checkpoint=file, **call).to_dict() == unbroken.to_dict()
    assert len(parts.points) <= len(whole.points) + FOR_FINGERPRINT + 2 * (64 + 2)


def test_a_tuning_over_several_problems_checks_each(tmp_path):
    call = {"method": RMFIF, "max_evals": 500, "runs": 4, "checkpoint": tmp_path / "tuning.ckpt"}
    first = tune([problems.Zebra3(6), problems.Zebra3(9)], **call)
    assert tune([problems.Zebra3(6), problems.Zebra3(9)], **call).to_dict() == first.to_dict()
    with pytest.raises(ValueError, match="its space"):
        tune([problems.Zebra3(6), problems.Zebra3(12)], **call)


def test_a_file_of_format_version_1_gives_its_runs(tmp_path):
    file = shutil.copy(Path(__file__).with_name("compare_version_1.ckpt"), tmp_path)
    recorder = Recorder(np.sum)
    call = {"space": Bits(6), "target": 0, "runs": 5, "max_evals": 50, "checkpoint": file}
    study = compare(recorder, "random_search", **call)
    assert (study["random_search"].successes.tolist(), study.seed) == ([6, 16, 39, 43], 7)
    assert len(recorder.points) == 2
