"""Validation beside R's loop over `step` and beside rms; selective intervals; and importance.

R is timed on fewer resamples, and scaled to 200. Its loop over `step` only selects and predicts.
"""

import argparse

import numpy as np
from selection_common import public, simulated, timed_in_r
from timing import header, row, timed, timed_once

import combopt

RESAMPLES = 200
# the table, its response, our formula, and in R the usual fit and that of rms
TABLES = {
    "linear": ("boston", "medv", "y ~ .", "lm(y ~ ., e)", "ols"),
    "logistic": ("saheart", "chd", "y ~ .", "glm(y ~ ., binomial, e)", "lrm"),
    "cox": ("gbsg", "rfstime", "Surv(y, status) ~ .", "coxph(Surv(y, status) ~ ., e)", "cph"),
}
_STEP = """for (b in 1:{count}) {{
    e <- d[sample(nrow(d), replace = TRUE), ]
    predict(step({fit}, trace = 0), d)
}}"""
_RMS = """capture.output(validate({fit}({formula}, d, x = TRUE, y = TRUE), B = {count}, bw = TRUE,
    rule = "aic", type = "individual"))"""


def validation(step_resamples, rms_resamples):
    header("Table", "Rows, terms", "combopt, s", "`step`, s", "Ratio", "rms, s", "Ratio")
    for kind, (name, response, formula, fit, rms_fit) in TABLES.items():
        frame = public(name, response).drop(columns="pid", errors="ignore")
        best = combopt.select(frame, formula, criterion="aic", rng=0)
        best.validate(2)
        ours = timed(lambda best=best: best.validate(RESAMPLES))[1]
        spelt = formula.replace(".", " + ".join(frame.columns.difference(["y", "status"])))
        calls = {
            _STEP.format(fit=fit, count=step_resamples): step_resamples,
            _RMS.format(fit=rms_fit, formula=spelt, count=rms_resamples): rms_resamples,
        }
        step, rms = (
            timed_in_r("rms", f"{{library(survival); {call}}}", "0", frame, 60)[1]
            * RESAMPLES
            / count
            for call, count in calls.items()
        )
        row(kind, f"{len(frame)}, {best.n_candidates}", ours, step, step / ours, rms, rms / ours)


def on_fresh_results(select, task):
    """The median seconds of a task whose answer a result would remember."""
    task(select())
    return float(np.median([timed_once(task, select())[1] for _ in range(3)]))


def others():
    header("Job", "Seconds")
    baseball = public("baseball", "salary").assign(y=lambda frame: np.log(frame["y"]))
    for criterion in ("bic", "aic"):
        seconds = on_fresh_results(
            lambda criterion=criterion: combopt.select(baseball, "y", criterion=criterion),
            lambda best: best.selective(method="conditional"),
        )
        row(f"`selective` on baseball by {criterion.upper()}", seconds)
    for family, rows in [("binomial", 500), ("binomial", 2000), ("poisson", 1000)]:
        frame = simulated(rows, 20, family=family)
        for criterion in ("bic", "aic"):
            options = {"family": family, "criterion": criterion}
            seconds = on_fresh_results(
                lambda frame=frame, options=options: combopt.select(frame, "y", **options),
                lambda best: best.importance,
            )
            row(
                f"`importance` of 20 {family} terms on {rows:,} rows by {criterion.upper()}",
                seconds,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["validation", "others"])
    parser.add_argument("--step-resamples", type=int, default=20)
    parser.add_argument("--rms-resamples", type=int, default=RESAMPLES)
    arguments = parser.parse_args()
    if arguments.only != "others":
        validation(arguments.step_resamples, arguments.rms_resamples)
    if arguments.only != "validation":
        others()
