"""Edge assembly crossover, after Nagata and Kobayashi (2013), for pairs of tours.

Each alternating cycle of two tours offers the tour that has its longer edges a child: itself with
the other's edges along that cycle, and any sub-tours joined. Children are ranked by the length they
save for the entropy of edges that the population loses, and the best few replace their parent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, kernel, routine
from combopt.compiled.flags import read_shared
from combopt.compiled.packed import packed
from combopt.compiled.random import new_stream, scramble
from combopt.compiled.records import Record
from combopt.problems.distances import Floats
from combopt.solvers.tours.census import Census, entropy_loss, new_census
from combopt.solvers.tours.child import (
    Child,
    adopt,
    fits,
    exchange,
    keep,
    make_whole,
    new_child,
    undo,
)
from combopt.solvers.tours.cycles import Cycles, new_cycles, note_own_edges, split_into_cycles
from combopt.solvers.tours.graph import ROUNDING_ERROR, Graph, Nodes, leg

_NO_LOSS = 1e-9


class Generation(NamedTuple):
    """A population. Tours `pairing[2i]` and `pairing[2i + 1]` are crossed."""

    tours: Nodes
    lengths: Floats
    census: Census
    pairing: NDArray[np.int64]
    exchanges: Nodes  # by tour: the changes that the census has yet to take in
    changed: NDArray[np.int64]  # by tour: how many those are
    cycles_per_child: int
    reach: int


def new_generation(size: int, n: int, cycles_per_child=30, reach=20) -> Generation:
    tours, exchanges = np.zeros((size, n), np.uint32), np.zeros((size, n // 4 + 64, 3), np.uint32)
    pairing, changed = np.zeros((2, size), np.int64)
    lengths = np.full(size, np.inf)
    return packed(Generation(tours, lengths, new_census(n, size), pairing, exchanges, changed, cycles_per_child, reach))


class Breeder(NamedTuple):
    """What one thread needs to cross two tours."""

    places: Nodes  # by tour and node
    cycles: Cycles
    child: Child
    gain: Floats  # by cycle, for tour 0
    merit: Floats  # by cycle
    tried: NDArray[np.bool_]  # by cycle: whether `merit` allows for joining sub-tours
    heap: NDArray[np.int64]
    stream: Record


def new_breeder(n: int) -> Breeder:
    most = n // 2 + 1
    by_cycle = np.zeros(most), np.zeros(most), np.zeros(most, np.bool_), np.zeros(most, np.int64)
    places = np.zeros((2, n), np.uint32)
    return packed(Breeder(places, new_cycles(n), new_child(n), *by_cycle, new_stream(0)))


@kernel
def breed(
    graph: Graph,
    generation: Generation,
    breeder: Breeder,
    seed: int,
    first: int,
    last: int,
    halt: NDArray[np.int64],
) -> None:
    """Cross the pairs from `first` to before `last`."""
    for pair in range(first, last):
        if read_shared(halt):
            return
        breeder.stream.position = scramble(seed + pair)
        for side in range(2):
            order, place = generation.tours[generation.pairing[2 * pair + side]], breeder.places[side]
            for i in range(len(order)):
                place[order[i]] = i
        edges = 0
        for side in range(2):
            order = generation.tours[generation.pairing[2 * pair + side]]
            edges = note_own_edges(breeder.cycles, side, order, breeder.places[1 - side])
        count = split_into_cycles(breeder.cycles, edges, breeder.stream, breeder.child.state.closing)
        breeder.child.state.n_cyc += count
        breeder.child.state.n_edge += edges
        for cycle in range(count):
            _appraise(graph, generation.census, breeder, cycle)
        for side in range(2):
            _take_best_children(
                graph, generation, breeder, generation.pairing[2 * pair + side], side, count
            )


@inline
def _merit(gain: float, loss: float) -> float:
    return gain / max(loss, _NO_LOSS)


@routine
def _appraise(graph: Graph, census: Census, breeder: Breeder, cycle: int) -> None:
    """Set a cycle's gain, and its merit if it left no sub-tours."""
    nodes = breeder.cycles.nodes
    first, last = breeder.cycles.starts[cycle], breeder.cycles.starts[cycle + 1]
    gain = size = loss = 0.0
    if last - first > 2 * breeder.child.state.longest:
        breeder.gain[cycle] = 0.0
        return
    for i in range(first, last, 2):
        a, b = np.int64(nodes[i]), np.int64(nodes[i + 1])
        c = np.int64(nodes[i + 2 if i + 2 < last else first])
        ours, theirs = leg(graph, a, b), leg(graph, b, c)
        gain, size = gain + ours - theirs, size + abs(ours) + abs(theirs)
    if abs(gain) <= ROUNDING_ERROR * size:
        breeder.gain[cycle] = 0.0
        return
    for i in range(first, last, 2):
        a, b = np.int64(nodes[i]), np.int64(nodes[i + 1])
        c = np.int64(nodes[i + 2 if i + 2 < last else first])
        leaving, entering = (a, c) if gain > 0 else (c, a)
        loss += entropy_loss(census, leaving, b, entering)
    breeder.gain[cycle], breeder.merit[cycle] = gain, _merit(abs(gain), loss)
    breeder.tried[cycle] = False


@routine
def _take_best_children(
    graph: Graph, generation: Generation, breeder: Breeder, member: int, side: int, cycles: int
) -> None:
    child = breeder.child
    order, place, log = generation.tours[member], breeder.places[side], generation.exchanges[member]
    adopt(child, order)
    child.state.reach = generation.reach
    price = child.state.peak
    for cycle in range(cycles):
        if breeder.gain[cycle] * (1 - 2 * side) <= 0 or breeder.merit[cycle] <= price:
            continue
        child.state.gain = abs(breeder.gain[cycle]) * (1 - price / breeder.merit[cycle])
        merit = _try_cycle(graph, generation.census, breeder, order, side, cycle, cycles)
        logged = generation.changed[member]
        if merit > price and logged + child.state.exchanges <= len(log):
            keep(child, order, place)
            for k in range(child.state.exchanges):
                for end in range(3):
                    log[logged + k, end] = child.exchanges[k, end]
            generation.changed[member] += child.state.exchanges
            generation.lengths[member] -= child.state.gain
        else:
            undo(child, order, place)


@routine
def _try_cycle(
    graph: Graph, census: Census, breeder: Breeder, order: Nodes, side: int, cycle: int, count: int
) -> float:
    """Make a cycle's child and return its merit, which is 0 unless it is a shorter tour."""
    child, nodes = breeder.child, breeder.cycles.nodes
    first, last = breeder.cycles.starts[cycle], breeder.cycles.starts[cycle + 1]
    child.state.exchanges = 0
    if not fits(child, nodes, first, last, side):
        return 0.0
    child.state.n_try += 1
    exchange(child, nodes, first, last, side)
    if not make_whole(graph, child, order, breeder.places[side], breeder.cycles, breeder.gain, count, side):
        return 0.0
    rows, gain, size, loss = child.exchanges, 0.0, 0.0, 0.0
    for k in range(child.state.exchanges):
        a, b, c = np.int64(rows[k, 0]), np.int64(rows[k, 1]), np.int64(rows[k, 2])
        ours, theirs = leg(graph, a, b), leg(graph, b, c)
        gain, size = gain + ours - theirs, size + abs(ours) + abs(theirs)
        loss += entropy_loss(census, a, b, c)
    child.state.gain = gain
    return _merit(gain, loss) if gain > ROUNDING_ERROR * size else 0.0
