"""`solve_tsp` beside fast-tsp and elkai (LKH), against known optima, and on 100,000 points.

    python benchmarks/tours.py FOLDER PART... [--instances NAME...] [--seeds N]

FOLDER holds TSPLIB files and `optima.csv`, with the columns file, n and optimum. Every run gets the
cities in a new random order. A peer's time leaves out preparing its input; ours includes it.
"""

import argparse
import csv
import importlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import combopt
from combopt.formats.tsplib import read_instance
from combopt.problems import Tour
from combopt.solvers.tours.cities import read_cities

PATIENCE = 60  # seconds for us to reach a peer's length


def timed(function, *arguments, **options):
    began = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - began


def shuffled(row, seed, scratch):
    """Write the instance with its cities in a random order."""
    instance, path = read_instance(row["path"]), scratch / "shuffled.tsp"
    order = np.random.default_rng(seed).permutation(row["n"])
    lines = [f"DIMENSION: {row['n']}", f"EDGE_WEIGHT_TYPE: {instance.weight_type}"]
    if instance.weight_type == "EXPLICIT":
        lines += ["EDGE_WEIGHT_FORMAT: FULL_MATRIX", "EDGE_WEIGHT_SECTION"]
        lines += [" ".join(map(str, legs)) for legs in instance.table[np.ix_(order, order)]]
    else:
        body = row["path"].read_text().partition("NODE_COORD_SECTION")[2].strip().splitlines()
        lines += ["NODE_COORD_SECTION"]
        lines += [f"{new + 1} {body[old].split(None, 1)[1]}" for new, old in enumerate(order)]
    path.write_text("\n".join(lines))
    return path


def fast_tsp(peer, problem):
    """It takes whole distances up to 65,535, so longer ones are scaled down for it."""
    n = len(problem.cities)
    matrix = np.array([problem.legs(np.full(n, city), problem.cities) for city in range(n)])
    matrix = np.rint(matrix * min(1, 65535 / matrix.max())).astype(np.uint16)
    for seconds in (1, 5):
        yield f"fast-tsp, {seconds} s", *timed(peer.find_tour, matrix, seconds, max_threads=2)


def elkai(peer, problem):
    cities = peer.Coordinates2D(dict(enumerate(map(tuple, problem.metric.table.tolist()))))
    tour, seconds = timed(cities.solve_tsp, runs=1)
    yield "elkai, one run", tour[:-1], seconds


def race(runner, rows, seeds, scratch):
    try:
        peer = importlib.import_module(runner.__name__)
    except ImportError:
        print(f"{runner.__name__} is not installed")
        return
    ratios = {}
    for row in (row for row in rows if 400 <= row["n"] <= 5000):
        runs = {}
        for seed in seeds:
            path = shuffled(row, seed, scratch)
            problem = Tour(read_cities(path, None, None, "auto").metric)
            for label, tour, theirs in runner(peer, problem):
                length = problem.legs_along(np.array(tour)).sum()
                route, ours = timed(
                    combopt.solve_tsp, path, target=length, time_limit=PATIENCE, rng=seed
                )
                runs.setdefault(label, []).append(
                    (length / row["optimum"] - 1, theirs, ours if route.reached_target else np.inf)
                )
        for label, results in runs.items():
            gaps, theirs, ours = zip(*results, strict=True)
            theirs, ours = statistics.geometric_mean(theirs), statistics.geometric_mean(ours)
            ratios.setdefault(label, []).append(theirs / ours)
            print(
                f"{row['path'].stem:9} {label}: {np.mean(gaps):.3%} above optimal in "
                f"{theirs:.2f} s; we need {ours:.3f} s, {theirs / ours:.1f} times faster",
                flush=True,
            )
    for label, values in ratios.items():
        print(f"{label}: {statistics.geometric_mean(values):.1f} times faster (target: 2)")


def reach(rows, seeds, scratch, gap, seconds):
    for row in rows:
        options = {"target": row["optimum"] * (1 + gap), "time_limit": seconds}
        runs = [
            timed(combopt.solve_tsp, shuffled(row, seed, scratch), rng=seed, **options)
            for seed in seeds
        ]
        reached, times = sum(route.reached_target for route, _ in runs), [t for _, t in runs]
        print(
            f"{row['path'].stem:9} within {gap:.2%} in {reached} of {len(runs)} runs (target: all, "
            f"in {seconds} s); median {np.median(times):.3f} s, slowest {max(times):.3f} s",
            flush=True,
        )


def limited(rows, seeds, scratch, limits):
    for row in rows:
        for seed in seeds:
            for limit in limits:
                path = shuffled(row, seed, scratch)
                route, seconds = timed(combopt.solve_tsp, path, time_limit=limit, rng=seed)
                gap = route.length / row["optimum"] - 1
                print(
                    f"{row['path'].stem:9} limit {limit}: {gap:.4%} in {seconds:.2f} s", flush=True
                )


def random_points():
    points = np.random.default_rng(0).random((100_000, 2))
    lengths = []
    for limit in (5, 65):
        route, seconds = timed(combopt.solve_tsp, points, time_limit=limit, rng=0)
        lengths.append(route.length)
        print(f"100,000 points: length {route.length:.3f} in {seconds:.2f} s", flush=True)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"a further minute gains {1 - lengths[1] / lengths[0]:.2%} (target: under 3%)")
    print(f"the process took at most {megabytes:.0f} MB (target: under 1,000)")


def everyday_use(rows, scratch):
    """The default effort, and the whole command from an empty cache and again."""
    for row in rows:
        route, seconds = timed(combopt.solve_tsp, shuffled(row, 0, scratch), rng=0)
        gap = route.length / row["optimum"] - 1
        print(f"{row['path'].stem:9} by default: {gap:.4%} above optimal in {seconds:.2f} s")
    command = [sys.executable, "-m", "combopt", "tsp", rows[0]["path"]]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}
    for label in ("first", "again"):
        _, seconds = timed(
            subprocess.run, command, env=environment, capture_output=True, check=True
        )
        print(f"the command on {rows[0]['path'].stem}, {label}: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "parts", nargs="+", choices=["fast-tsp", "elkai", "optima", "large", "random", "use"]
    )
    parser.add_argument("--instances", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limits", type=float, nargs="*", default=[5, 60], help="for large")
    given = parser.parse_args()
    rows = [
        {"path": given.folder / row["file"], "n": int(row["n"]), "optimum": int(row["optimum"])}
        for row in csv.DictReader((given.folder / "optima.csv").read_text().splitlines())
        if given.instances is None or Path(row["file"]).stem in given.instances
    ]
    seeds, large = range(given.seeds), [row for row in rows if row["n"] > 5000]
    warm_up = np.random.default_rng(0).random((50, 50))
    combopt.solve_tsp(warm_up[:, :2]), combopt.solve_tsp(distances=warm_up)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "random" in given.parts:
            random_points()
        if "use" in given.parts:
            everyday_use(rows, scratch)
        if "optima" in given.parts:
            reach(
                [row for row in rows if row["n"] <= 1002 or given.instances], seeds, scratch, 0, 10
            )
        if "large" in given.parts:
            reach(large, seeds, scratch, 0.0015, 60)
            limited(large, seeds[:1], scratch, given.limits)
        if "fast-tsp" in given.parts:
            race(fast_tsp, rows, seeds, scratch)
        if "elkai" in given.parts:
            race(elkai, rows, seeds, scratch)


if __name__ == "__main__":
    main()
