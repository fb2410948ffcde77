"""Clustering beside bkmeans, and on the published optima.

    python benchmarks/clustering.py optima
    python benchmarks/clustering.py peers [DATA/K ...] [--seeds N] [--threads N]

DATA is u1060, s3, or KIND:ROWS:COLUMNS, where KIND is uniform, normal, or blobsN for a mixture of N
Gaussians of unequal size and spread. Generated sets get `--large-seeds`.
"""

import argparse
import functools
import importlib.util
import math
import statistics
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from timing import header, ratio, row, timed_once

import combopt

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "clustering"
CASES = """
    u1060/10 u1060/50 u1060/100 s3/10 s3/50 s3/100 uniform:20000:2/100 normal:20000:20/25
    blobs60:20000:8/20 blobs25:200000:20/10 blobs100:200000:20/100 uniform:100000:20/20
    normal:200000:20/10
"""
SAME = 1e-9
LIMIT = 30


def rows_of(name):
    if ":" not in name:
        return pd.read_csv(DATA / f"{name}.csv").select_dtypes("number").to_numpy(float)
    kind, *sizes = name.split(":")
    rng, shape = np.random.default_rng(2024), tuple(map(int, sizes))
    if not kind.startswith("blobs"):
        return {"uniform": rng.random, "normal": rng.standard_normal}[kind](shape)
    count = int(kind.removeprefix("blobs"))
    blob = rng.choice(count, shape[0], p=rng.dirichlet(np.full(count, 4)))
    centres, spreads = rng.uniform(-4, 4, (count, shape[1])), rng.uniform(0.6, 1.6, (count, 1))
    return centres[blob] + spreads[blob] * rng.standard_normal(shape)


def optima(seeds):
    for name, cases in pd.read_csv(DATA / "optima.csv").groupby("file"):
        rows = rows_of(name.removesuffix(".csv"))
        runs = [
            (combopt.cluster(rows, case.k, rng=seed), case.sum_of_squares)
            for case in cases.itertuples()
            for seed in range(seeds)
        ]
        hits = sum(abs(run.sum_of_squares / best - 1) < SAME for run, best in runs)
        seconds = statistics.fmean(run.seconds for run, _ in runs)
        print(f"{name}: {hits} of {len(runs)} runs at the optimum, {seconds:.3f} s each")


def breathing_k_means(rows, k, seed):
    """Its sum of squares, the seconds until it first held that, and those of its whole run."""
    from bkmeans import BKMeans
    from sklearn.cluster import KMeans

    held, fit = [], KMeans.fit

    def noting_fit(self, *arguments, **options):
        fit(self, *arguments, **options)
        if self.n_clusters == k:
            held.append((self.inertia_, time.perf_counter() - began))

    with mock.patch.object(KMeans, "fit", noting_fit):
        began = time.perf_counter()
        model, seconds = timed_once(BKMeans(n_clusters=k, random_state=seed).fit, rows)
    goal = model.inertia_ * (1 + SAME)
    return goal, next(moment for value, moment in held if value <= goal), seconds


def compare(case, seeds, threads):
    """Print a row, and return both sides' seconds to the sum of squares that bkmeans ends with."""
    name, k = case.split("/")
    rows, k = rows_of(name), int(k)
    times, gains, wholes = [], [], []
    for seed in range(seeds):
        goal, theirs, whole = breathing_k_means(rows, k, seed)
        ours = functools.partial(combopt.cluster, rows, k, rng=seed, workers=threads)
        result, seconds = timed_once(ours, target=goal, time_limit=LIMIT)
        times.append((theirs, seconds if result.sum_of_squares <= goal else math.inf))
        result, seconds = timed_once(ours)
        gains.append(result.sum_of_squares / goal - 1)
        wholes.append((whole, seconds))
    pair, (whole, default) = np.median(times, axis=0), np.median(wholes, axis=0)
    row(name, k, *pair, ratio([pair], LIMIT), whole, default, f"{np.mean(gains):+.3%}")
    return pair


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["optima", "peers"])
    parser.add_argument("cases", nargs="*", default=CASES.split())
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--large-seeds", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2, help="for both sides")
    options = parser.parse_args()
    warm = rows_of("uniform:2000:2")
    combopt.cluster(warm, 5, rng=0)
    if options.part == "optima":
        return optima(options.seeds or 20)
    if importlib.util.find_spec("bkmeans") is None:
        raise SystemExit("bkmeans is not installed, so there is nothing to compare")
    from threadpoolctl import threadpool_limits

    breathing_k_means(warm, 5, 0)
    to_goal = "bkmeans to its sum (s)", "combopt to it (s)", "Ratio"
    header("Data", "k", *to_goal, "bkmeans, whole (s)", "Our default (s)", "Its sum")
    with threadpool_limits(options.threads):
        pairs = [
            compare(
                case, options.large_seeds if ":" in case else options.seeds or 10, options.threads
            )
            for case in options.cases
        ]
    row("Geometric mean", "", "", "", ratio(pairs, LIMIT), "", "", "")
    return None


if __name__ == "__main__":
    main()
