"""Ordinal, multinomial, Cox and conditional logistic selection, beside R.

    python benchmarks/families.py [dredge] [step] [fit] [reach] [rows] [--limit SECONDS]

Both sides are timed warm and on one thread, from a frame in memory, by AIC; `reach` has our
defaults. A peer that passes the limit gives a lower bound on the ratio. The output is Markdown.
"""

import argparse
import math
import tracemalloc

import numpy as np
import pandas as pd
from selection_common import AT_LEAST, timed_in_r
from threadpoolctl import threadpool_limits
from timing import header, ratio, row, timed, timed_once

import combopt

# For each case: our family, the formula around the terms, and R's packages and functions.
CASES = {
    "ordinal": ("ordinal", "factor(y) ~ {}", ["ordinal::clm", "MASS::polr", "rms::orm"]),
    "multinomial": ("multinomial", "factor(y) ~ {}", ["nnet::multinom"]),
    "cox": ("cox", "Surv(stop, event) ~ {}", ["survival::coxph"]),
    "cox, strata and starts": (
        "cox",
        "Surv(start, stop, event) ~ {} + strata(centre)",
        ["survival::coxph"],
    ),
    "conditional logistic": (
        "conditional_logistic",
        "case ~ {} + strata(set)",
        ["survival::clogit"],
    ),
}


def simulated(case, n, p):
    """Neighbouring columns have a correlation of 0.5, and eight have effects of falling size."""
    rng = np.random.default_rng(p)
    x = rng.standard_normal((p, n))
    for column in range(1, p):
        x[column] = 0.5 * x[column - 1] + math.sqrt(0.75) * x[column]
    effects = np.zeros((3, p))
    effects[:, rng.permutation(p)[:8]] = rng.choice([-0.6, 0.6], (3, 8)) / np.arange(1, 9) ** 0.7
    eta, frame = effects @ x, pd.DataFrame(x.T).add_prefix("x")
    if case == "ordinal":
        return frame.assign(y=np.digitize(eta[0] + rng.logistic(size=n), [-1.5, 0, 1.5]))
    if case == "multinomial":
        return frame.assign(y=(eta * [[0], [1], [1]] + rng.gumbel(size=(3, n))).argmax(axis=0))
    if case == "conditional logistic":
        utility = (eta[0] + rng.gumbel(size=n)).reshape(-1, 4)
        is_case = utility == utility.max(axis=1, keepdims=True)
        return frame.assign(case=is_case.ravel() * 1, set=np.arange(n) // 4)
    start = rng.uniform(0, 2, n) * (rng.random(n) < 0.6) * (case != "cox")
    failure, censoring = rng.exponential(np.exp(-eta[0])), rng.exponential(2.0, n)
    stop = start + np.minimum(failure, censoring) + 1e-4
    return frame.assign(
        start=start, stop=stop, event=(failure < censoring) * 1, centre=rng.choice(5, n)
    )


def formula_of(case, p):
    return CASES[case][1].format(" + ".join(f"x{column}" for column in range(p)))


def selection(case, frame, p, **options):
    return combopt.select(frame, formula_of(case, p), family=CASES[case][0], **options)


def ours(call):
    call()
    with threadpool_limits(1):
        return timed(call, AT_LEAST)


def in_r(case, peer, p, wrapper, answer, frame, limit):
    package, function = peer.split("::")
    quiet = ", trace = FALSE" * (function == "multinom")
    call = wrapper.format(f"{function}({formula_of(case, p)}, data = d{quiet})")
    return timed_in_r(package, call, answer, frame, limit)


def searches(title, n, p, wrapper, answer, limit):
    header(
        f"{n:,} rows, {p} terms", f"{title} (s)", "combopt (s)", "Ratio", "Proven", "AIC less R's"
    )
    for case, (_, formula, peers) in CASES.items():
        frame, strata = simulated(case, n, p), formula.partition("{} + ")[2]
        call = wrapper.replace("FIXED", f'"{strata}"' if strata else "NULL")
        call = call.replace("LEAST", strata or "1")
        score, theirs = in_r(case, peers[0], p, call, answer, frame, limit)
        options = {"criterion": "aic", "workers": 1}
        result, seconds = ours(lambda: selection(case, frame, p, **options))  # noqa: B023
        difference = round(result.score - score, 2) + 0.0
        row(case, theirs, seconds, ratio([(theirs, seconds)], limit), result.proven, difference)


def dredge(limit):
    call = '{{options(na.action = "na.fail"); MuMIn::dredge({}, rank = "AIC", fixed = FIXED)}}'
    searches("dredge", 500, 12, call, "fit$AIC[1]", limit)


def step(limit):
    call = "{{capture.output(best <- step({}, list(lower = ~ LEAST), trace = 0)); best}}"
    searches("step", 2000, 25, call, "AIC(fit)", limit)


def fit(limit):
    """With the estimates and their errors."""
    header("One fit of 20 terms", "Rows", "Peer", "Peer (s)", "combopt (s)", "Ratio")
    for case, (_, _, peers) in CASES.items():
        for n in (2000, 100_000):
            frame = simulated(case, n, 20)
            options = {"keep": list(frame.columns[:20]), "workers": 1}
            seconds = ours(lambda: selection(case, frame, 20, **options).standard_errors)[1]  # noqa: B023
            for peer in peers:
                theirs = in_r(case, peer, 20, "{}", "0", frame, limit)[1]
                row(case, f"{n:,}", peer, theirs, seconds, ratio([(theirs, seconds)], limit))


def reach(limit):
    header("2,000 rows, 30 terms", "Criterion", "Seconds", "Places proven")
    for case in CASES:
        frame = simulated(case, 2000, 30)
        selection(case, frame, 8)
        for options in ({}, {"criterion": "aic"}):
            result, seconds = timed_once(selection, case, frame, 30, **options)
            row(case, result.criterion if options else "default", seconds, result.proven_places)


def rows(limit):
    header("10 terms", "Rows", "Proven", "Seconds", "µs a row", "Peak bytes a row")
    for case in CASES:
        selection(case, simulated(case, 2000, 10), 10)
        for n in (100_000, 1_000_000):
            frame = simulated(case, n, 10)
            tracemalloc.start()
            result, seconds = timed_once(selection, case, frame, 10, top=1, time_limit=limit)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            row(case, f"{n:,}", result.proven, seconds, 1e6 * seconds / n, peak / n)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dredge, step, fit, reach, rows)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--limit", type=float, default=60.0, help="seconds for each run")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.limit)
