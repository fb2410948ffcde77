"""Clustering beside bkmeans and scikit-learn, and on the published optima.

    python benchmarks/clustering.py optima
    python benchmarks/clustering.py peers [DATA/K ...] [--seeds N]

DATA is u1060, s3, or KIND:ROWS:COLUMNS, where KIND is uniform, normal, or blobsN for a mixture of N
Gaussians of unequal size and spread. Generated sets get `--large-seeds`.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd

import combopt

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "clustering"
CASES = """
    u1060/10 u1060/50 u1060/100 s3/10 s3/50 s3/100 uniform:20000:2/100 normal:20000:20/25
    blobs60:20000:8/20 blobs25:200000:20/10 blobs100:200000:20/100
"""
SAME = 1e-9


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


def means(solve, seeds):
    """The mean sum of squares and the mean seconds."""
    began = time.perf_counter()
    values = [solve(seed) for seed in range(seeds)]
    return statistics.fmean(values), (time.perf_counter() - began) / seeds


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


def compare(case, seeds, peers):
    name, k = case.split("/")
    rows, k = rows_of(name), int(k)
    breathing, plain = peers

    def ours(**options):
        return means(
            lambda seed: combopt.cluster(rows, k, rng=seed, **options).sum_of_squares, seeds
        )

    def theirs(kind, **options):
        return means(
            lambda seed: kind(n_clusters=k, random_state=seed, **options).fit(rows).inertia_, seeds
        )

    goal, goal_seconds = theirs(breathing)
    restarted, restarted_seconds = theirs(plain, n_init=10)
    reached, reach_seconds = ours(target=goal * (1 + SAME))
    default, default_seconds = ours()
    ratio = f"{goal_seconds / reach_seconds:.1f}" if reached <= goal * (1 + SAME) else "missed"
    print(
        f"| {name} | {k} | {goal_seconds:.2g} s | {reach_seconds:.2g} s | {ratio} "
        f"| {default / goal - 1:+.3%} in {default_seconds:.2g} s "
        f"| {restarted / goal - 1:+.3%} in {restarted_seconds:.2g} s |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["optima", "peers"])
    parser.add_argument("cases", nargs="*", default=CASES.split())
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--large-seeds", type=int, default=2)
    options = parser.parse_args()
    warm = rows_of("uniform:2000:2")
    combopt.cluster(warm, 5, rng=0)
    if options.part == "optima":
        return optima(options.seeds or 20)
    try:
        from bkmeans import BKMeans
        from sklearn.cluster import KMeans
    except ImportError as error:
        raise SystemExit(f"{error.name} is not installed, so there is nothing to compare") from None
    BKMeans(n_clusters=5).fit(warm)
    print("| Data | k | bkmeans | To its mean | Ratio | Default | scikit-learn, 10 starts |")
    for case in options.cases:
        seeds = options.large_seeds if ":" in case else options.seeds or 10
        compare(case, seeds, (BKMeans, KMeans))
    return None


if __name__ == "__main__":
    main()
