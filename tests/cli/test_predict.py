"""`select --save` and `--table`, and `combopt predict`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import combopt

HOMES = ("select", "homes.csv", "--formula")


@pytest.fixture(autouse=True)
def homes(run):
    run("example", "homes.csv")


def test_a_saved_model_predicts_a_file(run):
    assert run(*HOMES, "log(price) ~ .", "--save", "m.json")[0] == 0
    expected = combopt.select("homes.csv", "log(price) ~ .").predict("homes.csv", interval=0.9)
    code, text, _ = run("predict", "m.json", "homes.csv", "--interval", 0.9)
    assert code == 0 and np.allclose(pd.read_csv(io.StringIO(text)), expected)
    found = json.loads(run("predict", "m.json", "homes.csv", "--json")[1])
    assert found["estimate"] == pytest.approx(expected["estimate"])


def test_an_incomplete_row_keeps_its_place(run):
    run(*HOMES, "price ~ area + age", "--save", "m.json")
    Path("new.csv").write_text("area,age\n100,5\n,5\n120,5\n")
    assert run("predict", "m.json", "new.csv", "--output", "out.csv")[:2] == (0, "")
    assert pd.read_csv("out.csv")["estimate"].isna().tolist() == [False, True, False]


def test_survival_and_classes(run):
    run(*HOMES, "Surv(age, garden) ~ centre_km", "--save", "m.json")
    found = pd.read_csv(io.StringIO(run("predict", "m.json", "homes.csv", "--times", "20,40.5")[1]))
    assert list(found) == ["survival_20", "survival_40.5"]
    assert np.allclose(found, combopt.load_model("m.json").survival("homes.csv", [20, 40.5]))
    run(*HOMES, "district ~ log(price)", "--save", "m.json")
    assert run("predict", "m.json", "homes.csv")[1].startswith("east,north,south,west\n")


def test_the_table_is_shaped_and_exported(run):
    options = ("--keep", ".", "--level", 0.9, "--cluster", "district", "--exponentiate", "--anova")
    code, text, _ = run(*HOMES, "garden ~ area + heating", *options, "--table", "t.xlsx")
    assert code == 0 and "90% interval" in text and "robust to 4 clusters" in text
    best = combopt.select("homes.csv", "garden ~ area + heating", keep=".")
    expected = best.table(0.9, exponentiate=True, cluster="district")
    assert np.allclose(pd.read_excel("t.xlsx", index_col=0, engine="openpyxl"), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*HOMES, "price ~ area", "--save", "homes.csv"), "it is the input file"),
        ((*HOMES, "price ~ area", "--table", "homes.csv"), "it exists"),
        ((*HOMES, "price ~ area", "--table", "t.doc"), "must end in"),
        ((*HOMES, "price ~ area", "--save", "t.md", "--table", "t.md"), "two outputs"),
        ((*HOMES, "price ~ area", "--cluster", "street"), "street"),
        (("predict", "homes.csv", "homes.csv"), "is not JSON"),
        (("predict", "m.json", "homes.csv", "--times", "1"), "only a Cox model"),
        (("predict", "m.json", "homes.csv", "--output", "m.json"), "it is the input file"),
    ],
)
def test_bad_input(run, arguments, message):
    run(*HOMES, "price ~ area", "--save", "m.json")
    code, _, complaint = run(*arguments)
    assert code == 2 and message in complaint
