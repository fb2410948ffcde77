"""Colouring beside gcol, on hard DIMACS graphs, and on a large sparse graph.

python benchmarks/coloring.py peer|hard|sparse [GRAPH ...] [--seeds N]
"""

import argparse
import contextlib
import math
import random
import statistics
import time
import tracemalloc
from pathlib import Path

import numpy as np
from timing import header, ratio, row, timed_once

import combopt
from combopt.formats.graphs import as_graph

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "coloring"
GOALS = {
    "queen8_8": 9,
    "DSJC125.5": 17,
    "DSJC250.5": 28,
    "DSJC500.5": 48,
    "le450_15a": 15,
    "flat300_28_0": 31,
}
GCOL_TABU, GCOL_STEPS = 2, 20_000
LIMIT = 60


class Improvements:
    """Stands in for standard output, and notes when gcol announces each new count."""

    def __init__(self):
        self.began, self.last = time.perf_counter(), math.nan

    def write(self, text):
        if "Found solution" in text:
            self.last = time.perf_counter() - self.began


def peer(names, seeds):
    """Both get the same NetworkX graph, and are timed to the count that gcol ends with."""
    try:
        import gcol
        import networkx as nx
    except ImportError as error:
        raise SystemExit(f"{error.name} is not installed, so there is nothing to compare") from None
    header("Graph", "Colours", "gcol (s)", "One thread (s)", "Ratio", "Two (s)", "Ratio")
    pairs = {1: [], 2: []}
    for name in names:
        graph = nx.Graph(as_graph(DATA / f"{name}.col").edges.tolist())
        counts, theirs, ours = [], [], {1: [], 2: []}
        for seed in range(seeds):
            random.seed(seed)
            with contextlib.redirect_stdout(Improvements()) as improvements:
                colors = gcol.node_coloring(graph, "dsatur", GCOL_TABU, GCOL_STEPS, verbose=1)
            counts.append(len(set(colors.values())))
            theirs.append(improvements.last)
            for workers, times in ours.items():
                options = {"target": counts[-1], "time_limit": LIMIT, "workers": workers}
                result, seconds = timed_once(combopt.color, graph, rng=seed, **options)
                times.append(seconds if result.reached_target else math.inf)
        cells = [statistics.geometric_mean(theirs)]
        for workers, times in ours.items():
            pairs[workers].append((cells[0], statistics.geometric_mean(times)))
            cells += [pairs[workers][-1][1], ratio(pairs[workers][-1:], LIMIT)]
        row(name, ", ".join(map(str, counts)), *cells)
    row("Geometric mean", "", "", "", ratio(pairs[1], LIMIT), "", ratio(pairs[2], LIMIT))


def hard(names, seeds):
    print("| Graph | Colours | Runs within 60 s | Median | Longest |")
    for name in names:
        path, goal = DATA / f"{name}.col", GOALS[name]
        runs = [combopt.color(path, target=goal, time_limit=60, rng=seed) for seed in range(seeds)]
        hits, seconds = sum(run.reached_target for run in runs), [run.seconds for run in runs]
        print(
            f"| {name} | {goal} | {hits} of {seeds} | {statistics.median(seconds):.2g} s "
            f"| {max(seconds):.2g} s |",
            flush=True,
        )


def sparse():
    """Random graphs of mean degree 10."""
    print("| Edges | First colouring | Default run | Peak bytes for each edge |")
    for count in (100_000, 1_000_000):
        edges = np.random.default_rng(0).integers(count // 5, size=(count, 2))
        edges = edges[edges[:, 0] != edges[:, 1]]
        first = combopt.color(edges, time_limit=0)
        tracemalloc.start()
        last = combopt.color(edges, rng=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        runs = " | ".join(f"{run.count} in {run.seconds:.2g} s" for run in (first, last))
        print(f"| {count:,} | {runs} | {peak / count:.0f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peer", "hard", "sparse"])
    parser.add_argument("graphs", nargs="*", default=list(GOALS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    combopt.color(DATA / "queen8_8.col", max_evals=100_000, rng=0)
    if options.part == "sparse":
        sparse()
    else:
        {"peer": peer, "hard": hard}[options.part](options.graphs, options.seeds)
