"""Agreement with R's answers and NIST's certified values."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import combopt

BASEBALL_STEP = [1, 3, 6, 8, 10, 13, 14, 15, 16, 24, 25, 26]


def name_in_r(name):
    return (
        re.sub(r"\[(?:T\.)?(.*?)\]", r"\1", name)
        .replace("C(", "factor(")
        .replace("Intercept", "(Intercept)")
    )


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "reference" / "selection.json").read_text())


@pytest.mark.parametrize("number", range(42))
def test_reference_case(shared, cases, number):
    case = cases[number]
    is_linear = "family" not in case["options"]
    options = {"top": len(case["models"]), "rng": 0, **case["options"]}
    data = shared / "data" / case["file"]
    if data.name == "insurance.csv":  # R's locale sorts "<" before the digits
        data = pd.read_csv(data)
        for name in ("Group", "Age"):
            data[name] = pd.Categorical(data[name], data[name].unique())
    result = combopt.select(data, case["formula"], **options)
    assert result.proven
    assert result.n_rows == case["n_rows"]
    for found, expected in zip(result.models, case["models"], strict=True):
        assert found.score == pytest.approx(expected["score"], abs=1e-6 if is_linear else 1e-5)
        assert list(found.terms) == expected["terms"]
    for ours, theirs in [
        (result.coefficients, "estimates"),
        (result.standard_errors, "standard_errors"),
    ]:
        if theirs in case:
            renamed = {name_in_r(name): value for name, value in ours.items()}
            expected = {name.strip("`"): value for name, value in case[theirs].items()}
            assert renamed == pytest.approx(expected, rel=1e-6 if is_linear else 1e-4)


def test_every_reference_case_is_covered(cases):
    assert len(cases) == 42


@pytest.mark.parametrize(
    "name", ["longley", "wampler1", "wampler2", "wampler3", "wampler4", "wampler5"]
)
def test_nist_coefficients_are_as_accurate_as_a_qr_fit(shared, name):
    lines = (shared / "data" / "regression" / f"nist_{name}.dat").read_text().splitlines()
    certified = np.array([line.split()[1] for line in lines if re.match(r"\s+B\d+\s", line)], float)
    data = np.loadtxt(lines[60:])
    y, x = data[:, 0], data[:, 1:] if name == "longley" else data[:, 1:] ** np.arange(1, 6)
    result = combopt.select(x, y, keep=[f"x{j}" for j in range(x.shape[1])])
    axes, triangle = np.linalg.qr(np.column_stack([np.ones(len(y)), x]))

    def error(estimates):
        return np.abs(np.array(estimates) / certified - 1).max()

    by_qr = error(np.linalg.solve(triangle, axes.T @ y))
    assert error(list(result.coefficients.values())) < max(10 * by_qr, 1e-12)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"method": "backward"}, BASEBALL_STEP),
        ({"method": "stepwise"}, BASEBALL_STEP),
        ({"method": "stepwise", "start": []}, [3, 6, 8, 10, 13, 14, 20, 21, 22, 24, 25]),
        ({"method": "efroymson"}, [4, 8, 13, 14, 24]),
        ({"method": combopt.Efroymson(f_in=2, f_out=2)}, [4, 8, 9, 10, 13, 14, 15, 24, 25]),
    ],
)
def test_stepwise_rules_end_where_r_and_miller_do(shared, options, columns):
    path = shared / "data" / "regression" / "baseball.dat"
    names = path.read_text().split()[:28]
    result = combopt.select(path, "log(salary) ~ .", criterion="aic", **options)
    assert result.terms == tuple(names[column] for column in columns)
    assert (result.proven, result.bound) == (False, None)
    assert result.path[0].action == "start"
    assert result.path[-1].score == pytest.approx(result.score)


def test_search_beats_step_on_ames(shared):
    path = shared / "data" / "regression" / "ames.csv"
    result = combopt.select(path, "log(Sale_Price) ~ .", method="search", rng=0)
    assert (result.n_rows, result.n_candidates) == (2930, 73)  # "None" is a level
    assert result.score <= -3438.22
