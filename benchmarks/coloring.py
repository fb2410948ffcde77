"""Colouring beside gcol, on hard DIMACS graphs, and on a large sparse graph.

python benchmarks/coloring.py peer|hard|sparse [GRAPH ...] [--seeds N]
"""

import argparse
import random
import statistics
import time
import tracemalloc
from pathlib import Path

import numpy as np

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


def timed(call, *arguments, **options):
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


def peer(names, seeds):
    """Both are given the same NetworkX graph, and combopt stops at the count that gcol reached."""
    try:
        import gcol
        import networkx as nx
    except ImportError as error:
        raise SystemExit(f"{error.name} is not installed, so there is nothing to compare") from None
    print("| Graph | gcol's colours | gcol | combopt | Ratio |")
    for name in names:
        graph = nx.Graph(as_graph(DATA / f"{name}.col").edges.tolist())
        counts, theirs, ours = [], 0.0, 0.0
        for seed in range(seeds):
            random.seed(seed)
            colors, seconds = timed(gcol.node_coloring, graph, "dsatur", GCOL_TABU, GCOL_STEPS)
            counts.append(len(set(colors.values())))
            result, own = timed(combopt.color, graph, target=counts[-1], time_limit=60, rng=seed)
            assert result.reached_target
            theirs, ours = theirs + seconds / seeds, ours + own / seeds
        listed = ", ".join(map(str, counts))
        print(f"| {name} | {listed} | {theirs:.2g} s | {ours:.2g} s | {theirs / ours:.0f} |")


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
