"""Exact logistic and Poisson selection beside R's BranchGLM, both on two threads.

    python benchmarks/glm_proof.py [--only NAME...] [--limit SECONDS]

Both sides are timed warm, from a frame in memory to the best model. Ratios are summarised over the
cases where the peer takes from half a second to the limit.
"""

import argparse
import math

from selection_common import header, public, row, simulated, summarise, timed, timed_in_r

import combopt


def first_columns(name, response, count, step=1):
    frame = public(name, response)
    x = frame.drop(columns="y").iloc[:, ::step].iloc[:, :count]
    x = x.set_axis([f"x{column}" for column in range(count)], axis=1)
    return x.assign(y=(frame["y"] == frame["y"].max()) * 1)


DATA = {
    **{
        f"{family}{p}": (
            family,
            lambda family=family, p=p: simulated(1000, p, family=family, true=8),
        )
        for family in ("binomial", "poisson")
        for p in (30, 35, 40, 45)
    },
    "spambase25": ("binomial", lambda: first_columns("spambase", "spam", 25, step=2)),
    "spambase30": ("binomial", lambda: first_columns("spambase", "spam", 30)),
    "sonar25": ("binomial", lambda: first_columns("sonar", "Class", 25)),
    "sonar30": ("binomial", lambda: first_columns("sonar", "Class", 30, step=2)),
    "wdbc": ("binomial", lambda: first_columns("wdbc", "y", 30)),
}

_CALL = """VariableSelection(y ~ ., data = d, family = "{family}", link = "{link}",
    metric = "{metric}", type = "switch branch and bound", parallel = TRUE, nthreads = 2,
    showprogress = FALSE)"""


def main(names, limit):
    header("Data", "Criterion", "BranchGLM (s)", "combopt (s)", "Ratio", "Score less BranchGLM's")
    ratios = []
    for name in names:
        family, frame = DATA[name][0], DATA[name][1]()
        for criterion in ("BIC",) if name == "wdbc" else ("AIC", "BIC"):
            link = "logit" if family == "binomial" else "log"
            call = _CALL.format(family=family, link=link, metric=criterion)
            score, theirs = timed_in_r("BranchGLM", call, "fit$bestmetrics[1]", frame, limit)
            options = {"family": family, "criterion": criterion, "time_limit": limit, "workers": 2}
            result, seconds = timed(
                lambda frame=frame, options=options: combopt.select(
                    frame, "y", method="exact", top=1, **options
                )
            )
            ours = seconds if result.proven else math.inf
            ratio = theirs / ours if max(theirs, ours) < math.inf else math.nan
            row(name, criterion, theirs, ours, ratio, round(result.score - score, 3) + 0.0)
            ratios += [theirs / seconds] if 0.5 <= theirs <= limit else []
    summarise("top=1", ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--limit", type=float, default=120)
    arguments = parser.parse_args()
    combopt.select(DATA["binomial30"][1](), "y")  # compile or load the kernels
    main(arguments.only, arguments.limit)
