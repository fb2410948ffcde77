import itertools
import json
import pickle
import tracemalloc

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import combopt
from combopt import color
from combopt.solvers.coloring.cores import Cores
from combopt.solvers.coloring.tabu import new_tabucol, walk

matplotlib.use("agg")
PETERSEN = [(v, (v + 1) % 5) for v in range(5)]
PETERSEN += [(v, v + 5) for v in range(5)] + [(5 + v, 5 + (v + 2) % 5) for v in range(5)]


def random_edges(n, density, seed=0):
    return np.argwhere(np.triu(np.random.default_rng(seed).random((n, n)) < density, 1))


def conflicts(colors, edges):
    ends = np.asarray(colors)[..., np.asarray(edges)]
    return (ends[..., 0] == ends[..., 1]).sum(axis=-1)


def mycielski(times):
    """A graph without a triangle that needs `times` + 2 colours."""
    edges, n = [(0, 1)], 2
    for _ in range(times):
        edges += [(u, v + n) for edge in edges for u, v in (edge, edge[::-1])]
        edges, n = edges + [(v + n, 2 * n) for v in range(n)], 2 * n + 1
    return edges


@settings(max_examples=60)
@given(st.sets(st.sampled_from(list(itertools.combinations(range(7), 2))), min_size=1))
def test_small_graphs_match_enumeration(edges):
    edges, result = sorted(edges), color(edges, rng=0)
    fewest = {k: conflicts(np.indices([k] * 7).reshape(7, -1).T, edges).min() for k in (1, 2, 3, 4)}
    assert result.proven
    assert conflicts(result.colors, edges) == result.conflicts == 0
    assert set(result.colors) == set(range(result.count))
    assert set(itertools.combinations(result.clique, 2)) <= set(edges)
    for k, least in fewest.items():
        assert (least == 0) == (k >= result.count)
        limited = color(edges, k, max_evals=2000, rng=0)
        assert limited.bound <= conflicts(limited.colors, edges) == limited.conflicts == least
        assert limited.colors.max() < k


@pytest.mark.parametrize(
    ("edges", "count"),
    [
        (PETERSEN, 3),
        (mycielski(3), 5),
        ([(v, (v + 1) % 1001) for v in range(1001)], 3),
        ([(u, v) for u in range(0, 60, 2) for v in range(1, 60, 2) if v != u + 1], 2),
        (list(itertools.combinations(range(70), 2)), 70),
        ([], 0),
    ],
)
def test_known_chromatic_numbers_are_proven(edges, count):
    result = color(edges, rng=0)
    assert (result.count, result.bound, result.proven) == (count, count, True)


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_colouring_is_found_and_a_planted_clique_proves_it(seed):
    edges = np.vstack([random_edges(200, 0.45, seed), list(itertools.combinations(range(12), 2))])
    edges = edges[edges[:, 0] % 12 != edges[:, 1] % 12]
    result = color(edges, rng=seed)
    assert (result.count, result.proven, conflicts(result.colors, edges)) == (12, True, 0)


@pytest.mark.parametrize(
    ("name", "count"),
    [("queen8_8", 9), ("DSJC125.5", 17), ("DSJC250.5", 28), ("le450_15a", 15)],
)
def test_the_best_known_counts_are_reached(shared, name, count):
    path = shared / "data" / "coloring" / f"{name}.col"
    lines = [line.split() for line in path.read_text().splitlines() if line.startswith("e")]
    edges = np.array([line[1:] for line in lines], int) - 1
    result = color(path, target=count, max_evals=10**8, rng=0)
    assert (len(set(result.colors)), conflicts(result.colors, edges)) == (count, 0)


@pytest.mark.parametrize(("n", "density", "k"), [(60, 0.5, 2), (100, 0.9, 20), (600, 0.05, 3)])
def test_the_conflict_table_stays_true_over_a_long_walk(n, density, k):
    cores = Cores(random_edges(n, density), n)
    tabucol = new_tabucol(cores.whole, k, 0)
    tabucol.colors[:] = 0
    walk(tabucol, 128, 5000, 0, np.zeros(1, np.int64))
    assert tabucol.tally["conflicts"] == conflicts(tabucol.colors, cores.edges)
    assert tabucol.tally["fewest"] == conflicts(tabucol.best, cores.edges) > 0


def test_workers_do_not_change_the_answer():
    edges = random_edges(150, 0.5)
    one, two = (color(edges, max_evals=100_001, rng=1, workers=n) for n in (1, 2))
    assert one.colors.tolist() == two.colors.tolist()
    assert (one.history, one.stop_reason, one.proven) == (two.history, "max_evals", False)
    assert one.evaluations == 100_001


def test_memory_follows_the_edges_and_not_vertices_times_colours():
    tail = np.c_[np.arange(100_000), np.arange(1, 100_001)]
    edges = np.vstack([random_edges(400, 0.97), tail])
    color(edges[:2000], max_evals=10)
    tracemalloc.start()
    result = color(edges, max_evals=2000, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.count > 100, conflicts(result.colors, edges)) == (True, 0)
    assert peak < 200 * len(edges)


def test_no_time_still_gives_a_proper_colouring():
    edges = random_edges(80, 0.5)
    result = color(edges, time_limit=0)
    assert (result.stop_reason, conflicts(result.colors, edges)) == ("time_limit", 0)


def test_a_general_method_lowers_the_count_or_the_conflicts():
    edges = random_edges(40, 0.5, seed=1)
    options = {"method": "iterated_local_search", "max_evals": 300_000, "rng": 0}
    result = color(edges, **options)
    assert result.history[0][1] > result.count >= color(edges, rng=0).count
    assert conflicts(result.colors, edges) == 0
    limited = color(PETERSEN, 2, **options)
    assert limited.conflicts == conflicts(limited.colors, PETERSEN) == 3


def test_the_result_travels_and_names_stay_text(tmp_path):
    result = color([("=1+1", "$a^$"), ("$a^$", "<b>"), ("<b>", "=1+1")], 2, rng=0)
    assert (result.conflicts, result.proven) == (1, True)
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict()))
    assert list(result.by_vertex()) == list(result.to_frame().vertex) == ["=1+1", "$a^$", "<b>"]
    assert "<b>" not in result._repr_html_()
    ax = result.plot()
    ax.figure.canvas.draw()
    assert [len(lines.get_segments()) for lines in ax.collections[:2]] == [2, 1]
    result.write(tmp_path / "colors.csv")
    assert (tmp_path / "colors.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_a_dict_lists_only_the_vertices_that_the_edges_mention():
    listed = combopt.color([(900_001, 900_002), (900_002, 900_003)]).to_dict()
    assert listed["vertices"] == [900_001, 900_002, 900_003]
    assert listed["colors"][0] == listed["colors"][2] != listed["colors"][1]
