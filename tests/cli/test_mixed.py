"""Mixed models from the command line."""

import json

import pytest
from mixed_oracle import seeded_case

import combopt


def test_the_command_selects_and_saves(run):
    case = seeded_case(1, "independent slope")
    case.table.to_csv("plots.csv", index=False)
    formula, flags = (
        f"y ~ x0 + t + {case.random}",
        ["--no-keep-slopes", "--save", "m.json", "--json"],
    )
    code, out, _ = run("select", "plots.csv", "--formula", formula, *flags)
    written, best = json.loads(out), combopt.select(case.table, formula, keep_slopes=False)
    assert not code
    assert written["score"] == pytest.approx(best.score)
    variances = [row["variance"] for row in written["variance_components"]]
    assert variances == pytest.approx(list(best.variance_components["variance"]))
    assert combopt.load_model("m.json").predict("plots.csv") == pytest.approx(
        best.predict(case.table)
    )
