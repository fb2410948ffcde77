"""Splines, absorbed factors, imputation and a huge formula, each with the default method.

python benchmarks/formula_features.py InstEval.csv   # lme4's table, as R's write.csv gives it
"""

import sys

import numpy as np
import pandas as pd
from selection_common import SHARED
from timing import header, row, timed_once

import combopt


def cases(ratings: pd.DataFrame):
    rng = np.random.default_rng(0)
    noise = {f"z{at}": rng.normal(size=len(ratings)) for at in range(17)}
    ratings = ratings.assign(**noise, good=ratings["y"] > 3)
    right = " + ".join(["C(d)", "C(studage)", "C(lectage)", "service", *noise])
    for title, left in (("linear", "y"), ("logistic", "good")):
        name = f"InstEval, 1,128 levels kept, 20 candidates, {title}"
        yield name, ratings, f"{left} ~ {right}", {"keep": "C(d)"}

    x = rng.normal(size=(2000, 20)) + 0.7 * rng.normal(size=(2000, 1))
    y = np.sin(x[:, :4]).sum(axis=1) / 2 + 0.2 * x[:, 4:8].sum(axis=1) + rng.normal(size=2000)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    for criterion in ("bic", "aic"):
        name = f"Splines of 20 columns, 2,000 rows, {criterion.upper()}"
        yield name, table, "y", {"expand": "splines", "criterion": criterion}

    pbc = pd.read_csv(SHARED / "data" / "glm" / "pbc.csv")
    yield "pbc imputed, Cox, 17 terms", pbc, "Surv(time, status == 2) ~ .", {"missing": "impute"}

    wide = pd.DataFrame(rng.normal(size=(500, 100))).add_prefix("x")
    wide["y"] = wide.eval("x0 + x1 + x0 * x1 + x5") + rng.normal(size=500)
    yield "`.^3` of 100 columns, 500 rows, a limit of 2 s", wide, "y ~ .^3", {"time_limit": 2}


if __name__ == "__main__":
    header("Case", "Seconds", "Terms", "Ends")
    for name, table, formula, options in cases(pd.read_csv(sys.argv[1])):
        combopt.select(table, formula, rng=0, **options | {"time_limit": 0.3})  # loads the kernels
        result, seconds = timed_once(combopt.select, table, formula, rng=0, **options)
        row(name, seconds, len(result.terms), result.stop_reason)
