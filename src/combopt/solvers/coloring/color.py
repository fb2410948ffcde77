"""Colouring a graph in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from combopt.engine.method import Method
from combopt.formats.files import input_file
from combopt.formats.graphs import as_graph
from combopt.runtime.checks import whole
from combopt.solvers.budget import SolverBudget
from combopt.solvers.coloring.cores import Cores
from combopt.solvers.coloring.result import Colors
from combopt.solvers.coloring.search import ColoringSearch


def color(
    graph: Any,
    colors: int | None = None,
    *,
    memberships: Sequence[str] | None = None,
    method: str | Method = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: float | None = None,
    rng: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Colors:
    """Colour the vertices so that no edge joins two of one colour, with as few colours as can be.

    The search ends with a proof, at a limit, or without one when it has long stopped improving.
    Ctrl-C returns the best colouring so far.

    Args:
        graph: A DIMACS file or edge list, pairs of vertices, a table of them, a NetworkX graph or
            a sparse adjacency matrix.
        colors: Use at most this many colours, and leave as few conflicting edges as can be.
        memberships: Two columns of the table `graph`, such as `("student", "exam")`. The values of
            the second are the vertices, joined where they share a value of the first.
        method: `"auto"` for the colouring solver, or any general method or its name.
        time_limit: Search for this many seconds, not counting compilation.
        max_evals: Search for this many steps. Unlike a time limit, it is repeatable.
        target: Stop at this many colours, or with `colors` at this many conflicts.
        rng: A seed or a NumPy generator. By default a fresh seed, which the result records.
        workers: The most threads to use. By default one for each core.
        progress: Whether to show a progress line; by default, only on a terminal.
    """
    allowed = None if colors is None else whole("colors", colors)
    budget = SolverBudget(
        "count" if allowed is None else "conflicts",
        method,
        time_limit,
        max_evals,
        target,
        rng,
        workers,
        progress,
    )
    with budget:
        read = as_graph(graph, memberships)
        found = np.zeros(len(read.vertices), np.int64)
        clique = np.arange(len(found))[:1]
        if len(read.edges) == 0:
            bound = len(clique) if allowed is None else 0
            budget.record(bound, 1)
        else:
            cores = Cores(read.edges, len(found))
            with budget.searching():
                search = ColoringSearch(cores, allowed, budget)
                if budget.general is None:
                    search.run()
            if budget.general is not None:
                search.run_general()
            found[cores.original] = search.colors
            clique, bound = np.sort(cores.original[search.clique]), search.bound

    count = np.count_nonzero(np.bincount(found))
    conflicts = np.count_nonzero(found[read.edges[:, 0]] == found[read.edges[:, 1]])
    proven = (count if allowed is None else conflicts) <= bound
    return Colors(
        colors=found,
        count=int(count),
        conflicts=int(conflicts),
        bound=bound,
        allowed=allowed,
        clique=tuple(read.vertices[at] for at in clique.tolist()),
        vertices=read.vertices,
        notes=read.notes,
        _graph=read,
        _source=input_file(graph),
        **budget.outcome("Tabu search with partition crossover", proven=bool(proven)),
    )
