"""Edge assembly crossover, after Nagata and Kobayashi (2013), for pairs of tours.

Each alternating cycle of two tours offers a child to the one that has its longer edges: that tour
with the other's edges along the cycle, and any sub-tours joined. The child replaces its parent if
the length saved pays for the entropy that the population loses, at the generation's price. Nagata
and Kobayashi take the one child with the best ratio; a price lets a long tour take many at once,
and rules out most cycles before their sub-tours are traced.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import kernel, routine
from combopt.compiled.flags import read_shared
from combopt.compiled.packed import packed
from combopt.compiled.random import new_stream, scramble
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.child import Child, adopt, exchange, fits, keep, new_child, undo
from combopt.solvers.tours.cycles import Cycles, new_cycles, note_own_edges, split_into_cycles
from combopt.solvers.tours.edge_frequencies import EdgeFrequencies, entropy_loss, new_frequencies
from combopt.solvers.tours.graph import ROUNDING_ERROR, Graph, Nodes, leg, signed, tour_length
from combopt.solvers.tours.joining import make_whole

_RULES = layout(integers="seed longest_cycle partners", floats="price")


class Generation(NamedTuple):
    """A population. Tours `pairing[2i]` and `pairing[2i + 1]` are crossed."""

    tours: Nodes
    lengths: Floats
    frequencies: EdgeFrequencies
    pairing: NDArray[np.int64]
    rules: Record
    exchanges: Nodes  # by tour: the changes that `frequencies` has yet to take in
    changed: NDArray[np.int64]  # by tour: how many those are


def new_generation(size: int, n: int) -> Generation:
    tours, exchanges = np.zeros((size, n), np.uint32), np.zeros((size, n // 4 + 256, 3), np.uint32)
    pairing, changed = np.zeros((2, size), np.int64)
    lengths, frequencies = np.full(size, np.inf), new_frequencies(n, size)
    return packed(
        Generation(tours, lengths, frequencies, pairing, record(_RULES), exchanges, changed)
    )


class Breeder(NamedTuple):
    """What one thread needs to cross two tours."""

    places: Nodes  # by tour and node
    cycles: Cycles
    child: Child
    stream: Record


def new_breeder(n: int) -> Breeder:
    return packed(Breeder(np.zeros((2, n), np.uint32), new_cycles(n), new_child(n), new_stream(0)))


@kernel
def breed(
    graph: Graph,
    generation: Generation,
    breeder: Breeder,
    first: int,
    last: int,
    halt: NDArray[np.int64],
) -> tuple[int, int]:
    """Cross the pairs from `first` to before `last`. Count the cycles, and the children kept."""
    cycles, offered, kept = breeder.cycles, 0, 0
    for pair in range(first, last):
        if read_shared(halt):
            break
        members, edges = generation.pairing[2 * pair :], 0
        for side in range(2):
            order, place = generation.tours[members[side]], breeder.places[side]
            for i in range(len(order)):
                place[order[i]] = i
        for side in range(2):
            order = generation.tours[members[side]]
            edges = note_own_edges(cycles, side, order, breeder.places[1 - side])
        breeder.stream.position = scramble(generation.rules.seed + pair)
        split_into_cycles(cycles, edges, breeder.stream)
        for cycle in range(cycles.state.count):
            cycles.gain[cycle] = _cycle_gain(graph, cycles, cycle)
        for side in range(2 if edges else 0):
            kept += _take_children(graph, generation, breeder, members[side], side)
        offered += cycles.state.count
    return offered, kept


@routine
def _cycle_gain(graph: Graph, cycles: Cycles, cycle: int) -> float:
    nodes, first, last = cycles.nodes, cycles.starts[cycle], cycles.starts[cycle + 1]
    gain, before = 0.0, signed(nodes[last - 1])
    for i in range(first, last, 2):
        a, b = signed(nodes[i]), signed(nodes[i + 1])
        gain, before = gain + (leg(graph, a, b) - leg(graph, before, a)), b
    return gain


@routine
def _cycle_loss(frequencies: EdgeFrequencies, cycles: Cycles, cycle: int, side: int) -> float:
    nodes, first, last = cycles.nodes, cycles.starts[cycle], cycles.starts[cycle + 1]
    loss, before = 0.0, signed(nodes[last - 1])
    for i in range(first, last, 2):
        a, b = signed(nodes[i]), signed(nodes[i + 1])
        leaving, entering = (before, b) if side else (b, before)
        loss, before = loss + entropy_loss(frequencies, leaving, a, entering), b
    return loss


@routine
def _pays(graph: Graph, generation: Generation, child: Child) -> float:
    """The length that the child saves, or 0 if that is too little."""
    rows, gain, size, loss = child.exchanges, 0.0, 0.0, 0.0
    for k in range(child.state.exchanges):
        a, b, c = signed(rows[k, 0]), signed(rows[k, 1]), signed(rows[k, 2])
        removed, added = leg(graph, a, b), leg(graph, b, c)
        gain, size = gain + removed - added, size + abs(removed) + abs(added)
        loss += entropy_loss(generation.frequencies, a, b, c)
    return gain if gain > max(ROUNDING_ERROR * size, generation.rules.price * loss) else 0.0


@routine
def _take_children(
    graph: Graph, generation: Generation, breeder: Breeder, member: int, side: int
) -> int:
    child, cycles, rules, kept = breeder.child, breeder.cycles, generation.rules, 0
    order, place, log = generation.tours[member], breeder.places[side], generation.exchanges[member]
    adopt(child, order)
    for cycle in range(cycles.state.count):
        first, last = cycles.starts[cycle], cycles.starts[cycle + 1]
        allowance = cycles.gain[cycle] * (1 - 2 * side)
        if allowance <= 0 or last - first > rules.longest_cycle:
            continue
        allowance -= rules.price * max(
            _cycle_loss(generation.frequencies, cycles, cycle, side), 0.0
        )
        if allowance <= 0 or not fits(child, cycles.nodes, first, last, side):
            continue
        child.state.exchanges, gain, logged = 0, 0.0, generation.changed[member]
        exchange(child, cycles.nodes, first, last, side)
        if make_whole(graph, child, order, place, allowance, cycles, side, rules.partners):
            gain = _pays(graph, generation, child)
        if gain == 0 or logged + child.state.exchanges > len(log):
            undo(child, order, place)
            continue
        keep(child, order, place)
        for k in range(child.state.exchanges):
            for end in range(3):
                log[logged + k, end] = child.exchanges[k, end]
        generation.changed[member], kept = logged + child.state.exchanges, kept + 1
        generation.lengths[member] -= gain
        if gain > abs(generation.lengths[member]):  # a prohibitive leg leaves its rounding error
            generation.lengths[member] = tour_length(graph, order)
    return kept
