"""Exact linear selection beside R's lmSubsets and leaps.

    python benchmarks/linear_proof.py [best] [top] [sizes] [--only NAME...] [--limit SECONDS]

Both sides are timed warm, from a frame in memory to the result. Ratios are summarised over the
cases where the peer takes from half a second to the limit.
"""

import argparse
import math

import numpy as np
from selection_common import header, latent, public, row, simulated, summarise, timed, timed_in_r

import combopt

DATA = {
    "baseball": lambda: public("baseball", "salary").assign(y=lambda d: np.log(d["y"])),
    "ozone35": lambda: public("ozone35"),
    "ozone44": lambda: public("ozone44", "upo3"),
    "diabetes64": lambda: public("diabetes64"),
    **{f"simulate{p}": lambda p=p: simulated(500, p) for p in (40, 50, 60, 70, 80)},
    "latent55": lambda: latent(300, 55, seed=1),
    "latent65": lambda: latent(2000, 65, seed=2),
    "sonar45": lambda: (
        public("sonar").iloc[:, :46].set_axis([*map("v{}".format, range(45)), "y"], axis=1)
    ),
}
BY_SIZE = ["baseball", "ozone35", "ozone44", "simulate40", "simulate50"]
CASES = [
    (name, criterion)
    for name in DATA
    for criterion in ("aic", "bic")
    if name not in ("simulate40", "simulate50") and (name, criterion) != ("diabetes64", "aic")
]


def ours(function, frame, limit, **options):
    result, seconds = timed(
        lambda: function(frame, "y", method="exact", time_limit=limit, **options)
    )
    return result, seconds if result.proven_places == len(result.models) else math.inf


def ranking(top, names, limit):
    header("Data", "Criterion", f"lmSelect, top={top} (s)", "combopt (s)", "Ratio")
    ratios = []
    for name, criterion in CASES:
        if name in names:
            frame = DATA[name]()
            call = f'lmSelect(y ~ ., data = d, penalty = "{criterion.upper()}", nbest = {top})'
            rss, theirs = timed_in_r(
                "lmSubsets", call, f"deviance(fit, best = {top})", frame, limit
            )
            result, seconds = ours(combopt.select, frame, limit, criterion=criterion, top=top)
            ratio = theirs / seconds if max(theirs, seconds) < math.inf else math.nan
            if math.isfinite(ratio):
                assert math.isclose(result.models[-1].statistics["rss"], rss, rel_tol=1e-7), name
            row(name, criterion.upper(), theirs, seconds, ratio)
            ratios += [theirs / min(seconds, limit)] if 0.5 <= theirs <= limit else []
    summarise(f"top={top}", ratios)


def sizes(names, limit):
    header("Data", "lmSubsets (s)", "leaps (s)", "combopt (s)", "Ratio to the faster")
    ratios = []
    for name in BY_SIZE:
        if name in names:
            frame = DATA[name]()
            call = "lmSubsets(y ~ ., data = d)"
            rss, first = timed_in_r(
                "lmSubsets", call, "sum(deviance(fit, size = 2:ncol(d)))", frame, limit
            )
            call = "regsubsets(y ~ ., data = d, nvmax = ncol(d), really.big = TRUE)"
            _, second = timed_in_r("leaps", call, "0", frame, limit)
            result, seconds = ours(combopt.select_by_size, frame, limit)
            if math.isfinite(rss):
                total = sum(model.statistics["rss"] for model in result.models[1:])
                assert math.isclose(total, rss, rel_tol=1e-7), name
            theirs = float(np.fmin(first, second))
            row(name, first, second, seconds, theirs / seconds)
            ratios += [theirs / seconds] if 0.5 <= theirs <= limit else []
    summarise("Every size", ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["best", "top", "sizes"])
    parser.add_argument("--only", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--limit", type=float, default=120)
    arguments = parser.parse_args()
    for function in (combopt.select, combopt.select_by_size):
        function(DATA["ozone35"](), "y")  # compile or load the kernels
    for part, top in [("best", 1), ("top", 10)]:
        if part in arguments.parts:
            ranking(top, arguments.only, arguments.limit)
    if "sizes" in arguments.parts:
        sizes(arguments.only, arguments.limit)
