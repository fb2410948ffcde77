"""`solve_tsp` beside fast-tsp and elkai (LKH), against known optima, and on 100,000 points.

    python benchmarks/tours.py FOLDER PART... [--instances NAME...] [--seeds N]

FOLDER holds TSPLIB files and `optima.csv`, with the columns file, n and optimum. Every run gets the
cities in a new random order. fast-tsp's time leaves out building its matrix.
"""

import argparse
import csv
import itertools
import math
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timing
from auto_common import installed
from timing import header, ratio, timed_once

import combopt
from combopt.formats.tsplib import read_instance
from combopt.problems import Tour
from combopt.solvers.tours.cities import read_cities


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


def tour_problem(path):
    return Tour(read_cities(path, None, None, "auto").metric)


def beside_fast_tsp(rows, seeds, scratch):
    """Both get one second on the same number of threads."""
    import fast_tsp

    header("Instance", "fast-tsp, one thread", "combopt", "fast-tsp, two threads", "combopt")
    for row in rows:
        lengths = []
        for seed in seeds:
            path, n = shuffled(row, seed, scratch), row["n"]
            problem = tour_problem(path)
            matrix = np.array([problem.legs(np.full(n, city), problem.cities) for city in range(n)])
            # It takes whole distances up to 65,535, so longer ones are scaled down for it.
            matrix = np.rint(matrix * min(1, 65535 / matrix.max())).astype(np.uint16)
            for threads in (1, 2):
                theirs = fast_tsp.find_tour(matrix, 1, max_threads=threads)
                ours = combopt.solve_tsp(path, time_limit=1, workers=threads, rng=seed)
                lengths += [problem.legs_along(np.array(theirs)).sum(), ours.length]
        gaps = np.reshape(lengths, (-1, 4)).mean(axis=0) / row["optimum"] - 1
        timing.row(row["path"].stem, *(f"{gap:.3%}" for gap in gaps))


def lkh_to_optimum(path, optimum, seed, sender):
    """Send LKH's seconds to the optimum. elkai's classes hide the option to stop there."""
    from elkai import _elkai

    problem, text, total = tour_problem(path), f"TYPE: TSP\n{path.read_text()}\nEOF\n", 0.0
    sender.send("ready")
    for run in itertools.count(1000 * seed + 1):
        options = f"RUNS = 1\nSEED = {run}\nOPTIMUM = {optimum}\nPROBLEM_FILE = :stdin:\n"
        tour, seconds = timed_once(_elkai.solve_problem, options, text)
        total += seconds
        if problem.legs_along(np.array(tour) - 1).sum() <= optimum:
            return sender.send(total)
    return None


def lkh_seconds(path, optimum, seed, limit):
    """LKH cannot be stopped from within while it prepares, so it gets a process of its own."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = path, optimum, seed, sender
    process = multiprocessing.get_context("fork").Process(target=lkh_to_optimum, args=arguments)
    process.start()
    sender.close()
    receiver.recv()
    seconds = receiver.recv() if receiver.poll(limit) else math.inf
    process.kill()
    process.join()
    return seconds


def beside_lkh(rows, seeds, scratch, limit):
    """Both are told the optimum, and timed until they reach it. LKH has one thread."""
    header("Instance", "LKH (s)", "One thread (s)", "Ratio", "Two (s)", "Ratio")
    medians = []
    for row in rows:
        times = []
        for seed in seeds:
            path = shuffled(row, seed, scratch)
            times.append(lkh_seconds(path, row["optimum"], seed, limit))
            for workers in (1, 2):
                options = {"target": row["optimum"], "time_limit": limit, "workers": workers}
                route, seconds = timed_once(combopt.solve_tsp, path, rng=seed, **options)
                times.append(seconds if route.reached_target else math.inf)
        theirs, one, two = np.median(np.reshape(times, (-1, 3)), axis=0)
        medians.append([(theirs, one), (theirs, two)])
        ratios = [ratio([pair], limit) for pair in medians[-1]]
        timing.row(row["path"].stem, theirs, one, ratios[0], two, ratios[1])
    ones, twos = zip(*medians, strict=True)
    timing.row("Geometric mean", "", "", ratio(ones, limit), "", ratio(twos, limit))


def reach(rows, seeds, scratch, gap, seconds):
    for row in rows:
        options = {"target": row["optimum"] * (1 + gap), "time_limit": seconds}
        runs = [
            timed_once(combopt.solve_tsp, shuffled(row, seed, scratch), rng=seed, **options)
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
                route, seconds = timed_once(combopt.solve_tsp, path, time_limit=limit, rng=seed)
                gap = route.length / row["optimum"] - 1
                print(
                    f"{row['path'].stem:9} limit {limit}: {gap:.4%} in {seconds:.2f} s", flush=True
                )


def random_points():
    points = np.random.default_rng(0).random((100_000, 2))
    lengths = []
    for limit in (5, 65):
        route, seconds = timed_once(combopt.solve_tsp, points, time_limit=limit, rng=0)
        lengths.append(route.length)
        print(f"100,000 points: length {route.length:.3f} in {seconds:.2f} s", flush=True)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"a further minute gains {1 - lengths[1] / lengths[0]:.2%} (target: under 3%)")
    print(f"the process took at most {megabytes:.0f} MB (target: under 1,000)")


def everyday_use(rows, scratch):
    """The default effort, and the whole command from an empty cache and again."""
    for row in rows:
        route, seconds = timed_once(combopt.solve_tsp, shuffled(row, 0, scratch), rng=0)
        gap = route.length / row["optimum"] - 1
        print(f"{row['path'].stem:9} by default: {gap:.4%} above optimal in {seconds:.2f} s")
    command = [sys.executable, "-m", "combopt", "tsp", rows[0]["path"]]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch)}
    for label in ("first", "again"):
        _, seconds = timed_once(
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
    parser.add_argument("--limit", type=float, default=10, help="seconds, for elkai")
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
        middling = [row for row in rows if 400 <= row["n"] <= 5000]
        if "fast-tsp" in given.parts and installed("fast_tsp"):
            beside_fast_tsp(middling, seeds, scratch)
        if "elkai" in given.parts and installed("elkai"):
            beside_lkh(middling, seeds, scratch, given.limit)


if __name__ == "__main__":
    main()
