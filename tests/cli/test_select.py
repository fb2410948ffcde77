import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "combopt"]


def test_baseball(run, shared):
    path = shared / "data" / "regression" / "baseball.dat"
    code, out, _ = run("select", path, "--formula", "log(salary) ~ .", "--criterion", "aic")
    assert code == 0
    assert "AIC 539.417 with 12 terms. Proven best of 2^27 models" in out


def test_the_example_has_the_terms_that_it_claims(run):
    _, out, _ = run("select", "homes.csv", "--formula", "log(price) ~ .", "--json")
    result = json.loads(out)
    assert " ".join(result["terms"]) == "area baths age garage station_km school_score district"
    assert (result["proven"], result["seed"]) == (True, 0)


def test_options_reach_the_library(run):
    options = "--keep park_km --keep season --exclude age --max-terms 5 --criterion 3.5 --top 3"
    options += " --at-most-one area,baths --intercept optional --importance --json"
    result = json.loads(run("select", "homes.csv", "--response", "price", *options.split())[1])
    assert (result["criterion"], len(result["models"]), len(result["terms"])) == (3.5, 3, 5)
    assert {"park_km", "season", "area"} <= set(result["terms"])
    assert "baths" not in result["terms"]
    assert "age" not in result["importance"]


def test_by_size(run):
    assert (
        "best model of each size"
        in run("select", "homes.csv", "--response", "price", "--by-size")[1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("select nothing.csv --response y", "nothing.csv"),
        ("select homes.csv", "--response"),
        ("select homes.csv --response prize", "did you mean 'price'"),
        ("select homes.csv --response price --top many", "many"),
        ("select homes.csv --response price --colour", "--colour"),
        ("choose", "choose"),
    ],
)
def test_bad_input_is_one_message_and_exit_code_2(run, arguments, message):
    code, out, err = run(*arguments.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_example_overwrites_no_other_file(run, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    assert (run("example")[0], run("example", "mine.csv")[0]) == (0, 2)
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_help_loads_no_numerical_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "select", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--max-terms" in imports.stdout
    assert "numpy._core" not in imports.stderr


def test_a_terminal_without_unicode_still_gets_the_answer(run):
    arguments = [*COMMAND, "select", "homes.csv", "--response", "price"]
    done = subprocess.run(
        arguments, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert b"Proven best" in done.stdout


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_prints_the_best_so_far(tmp_path):
    path = tmp_path / "hard.csv"
    header = ",".join(f"v{column}" for column in range(200))
    np.savetxt(
        path,
        np.random.default_rng(0).normal(size=(400, 200)),
        delimiter=",",
        header=header,
        comments="",
    )
    options = "--response v0 --criterion aic --method exact --progress --json"
    with subprocess.Popen(
        [*COMMAND, "select", path, *options.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        shown = b""
        while b"Proving" not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate()
    assert process.returncode == 130
    assert json.loads(out)["stop_reason"] == "interrupted"
