"""Lin-Kernighan search in which each step of a chain is a sequential 3-opt move.

As in Lin and Kernighan (1973), edges t1–t2, t3–t4 and t5–t6 leave the tour, and t2–t3, t4–t5 and
t6–t1 enter. If no such move shortens the tour, the one with the most gain before t6–t1 is made, and
the chain goes on from t2 = t6. These moves include every Or-opt move, of any length.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.packed import packed
from combopt.compiled.random import new_stream
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.graph import ROUNDING_ERROR, Graph, Nodes, is_tied, leg, signed
from combopt.solvers.tours.two_level_list import TwoLevelList, beside, new_list, position, reverse

_NO_MOVE, _TWO_OPT, _TWO_REVERSALS, _BOTH_REVERSED, _SWAPPED = range(5)
_MOVE = layout(integers="shape t3 t4 t5 t6 closed", floats="gain peak")
_STATE = layout(integers="flips front waiting chain")
JOURNAL_ROWS = 8192
_UNLIMITED = 1e300


class LinKernighan(NamedTuple):
    """What one thread needs to improve one tour."""

    tour: TwoLevelList
    journal: Nodes  # the arguments of each reversal that may yet be undone
    queue: Nodes  # circular: the nodes from which a chain is worth starting
    queued: NDArray[np.bool_]
    last_chain: NDArray[np.int64]  # by node: the chain that last changed its edges
    move: Record
    state: Record
    stream: Record


def new_lin_kernighan(n: int) -> LinKernighan:
    journal, queue = np.zeros((JOURNAL_ROWS, 4), np.uint32), np.zeros(n, np.uint32)
    by_node = np.zeros(n, np.bool_), np.zeros(n, np.int64)
    records = record(_MOVE), record(_STATE), new_stream(0)
    return packed(LinKernighan(new_list(n), journal, queue, *by_node, *records))


@routine
def flip(search: LinKernighan, before: int, first: int, last: int, after: int) -> None:
    reverse(search.tour, before, first, last, after)
    journal, row = search.journal, search.state.flips
    journal[row, 0], journal[row, 1], journal[row, 2], journal[row, 3] = before, first, last, after
    search.state.flips = row + 1


@routine
def undo_to(search: LinKernighan, mark: int) -> None:
    journal = search.journal
    while search.state.flips > mark:
        row = search.state.flips = search.state.flips - 1
        before, first = signed(journal[row, 0]), signed(journal[row, 1])
        reverse(search.tour, before, signed(journal[row, 2]), first, signed(journal[row, 3]))


@routine
def wake_since(search: LinKernighan, mark: int) -> None:
    """Queue the nodes whose edges the journal shows to have changed."""
    state, n = search.state, len(search.queue)
    for row in range(mark, state.flips):
        for column in range(4):
            node = search.journal[row, column]
            if not search.queued[node]:
                search.queued[node] = True
                back = state.front + state.waiting
                search.queue[back if back < n else back - n] = node
                state.waiting += 1


@routine
def improve_next(graph: Graph, search: LinKernighan, depth: int) -> float:
    """Try chains of up to `depth` moves from the first node in the queue. Return the gain."""
    state, move, tour = search.state, search.move, search.tour
    t1, mark = signed(search.queue[state.front]), state.flips
    search.queued[t1] = False
    state.front = state.front + 1 if state.front + 1 < len(search.queue) else 0
    state.waiting -= 1
    for t2 in (beside(tour, t1, 1), beside(tour, t1, -1)):
        if is_tied(graph, t1, t2):
            continue
        state.chain += 1
        move.gain, move.peak = leg(graph, t1, t2), 0.0
        for step in range(depth):
            _find_move(graph, search, t1, t2, step + 1 < depth)
            if move.shape == _NO_MOVE:
                break
            _make_move(search, t1, t2)
            if move.closed:
                wake_since(search, mark)
                return float(move.gain)
            t2 = move.t6
        undo_to(search, mark)
    return 0.0


@inline
def _choose(move: Record, shape: int, t3: int, t4: int, t5: int, t6: int, gain: float) -> None:
    move.shape, move.t3, move.t4, move.t5, move.t6, move.gain = shape, t3, t4, t5, t6, gain


@inline
def _is_new(search: LinKernighan, one: int, other: int) -> bool:
    """Whether the present chain may have added this edge, and so should not remove it."""
    chain = search.state.chain
    return bool(search.last_chain[one] == chain and search.last_chain[other] == chain)


@routine
def _find_move(graph: Graph, search: LinKernighan, t1: int, t2: int, may_go_on: bool) -> None:
    """Set `move` to the first move that shortens the tour, or else to the best to go on from."""
    tour, move, n = search.tour, search.move, len(search.queue)
    way = 1 if beside(tour, t1, 1) == t2 else -1
    g0, start, after_t2 = move.gain, position(tour, t2), beside(tour, t2, way)
    best, peak = (0.0 if may_go_on else _UNLIMITED), max(move.peak, abs(g0))
    move.shape, move.closed = _NO_MOVE, False
    for i in range(graph.near.shape[1]):
        t3, g1 = signed(graph.near[t2, i]), g0 - graph.near_length[t2, i]
        if g1 <= 0:
            break
        if (t3 == t1) | (t3 == after_t2):
            continue
        to_t3 = way * (position(tour, t3) - start)
        to_t3 += n * (to_t3 < 0)
        for side in (-way, way):
            t4, cuts_off = beside(tour, t3, side), side == way  # t2 … t3 would be a sub-tour
            if is_tied(graph, t3, t4):
                continue
            g2 = g1 + leg(graph, t3, t4)
            if not cuts_off:
                gain = g2 - leg(graph, t4, t1)
                if gain > ROUNDING_ERROR * max(peak, abs(g2)):
                    _choose(move, _TWO_OPT, t3, t4, t4, t4, gain)
                    move.closed = True
                    return
            beyond_t4 = beside(tour, t4, side)
            for j in range(graph.near.shape[1]):
                t5, g3 = signed(graph.near[t4, j]), g2 - graph.near_length[t4, j]
                if g3 <= 0:
                    break
                if (t5 == t3) | (t5 == beyond_t4) | (t5 == t1):
                    continue
                to_t5 = way * (position(tour, t5) - start)
                inside = to_t5 + n * (to_t5 < 0) < to_t3
                if cuts_off and not inside:
                    continue
                for turn in range(1 + (cuts_off and t5 != t2)):
                    t6 = beside(tour, t5, way if inside and turn == 0 else -way)
                    if is_tied(graph, t5, t6):
                        continue
                    shape = _SWAPPED - turn if cuts_off else _TWO_REVERSALS
                    g4 = g3 + leg(graph, t5, t6)
                    gain = g4 - leg(graph, t6, t1)
                    if gain > 0 and gain > ROUNDING_ERROR * max(peak, max(abs(g2), abs(g4))):
                        _choose(move, shape, t3, t4, t5, t6, gain)
                        move.closed = True
                        return
                    if (
                        g4 > best
                        and g4 > graph.near_length[t6, 0]
                        and not (_is_new(search, t3, t4) or _is_new(search, t5, t6))
                    ):
                        _choose(move, shape, t3, t4, t5, t6, g4)
                        best, move.peak = g4, max(peak, abs(g2))


@routine
def _make_move(search: LinKernighan, t1: int, t2: int) -> None:
    move = search.move
    shape, t3, t4, t5, t6 = move.shape, move.t3, move.t4, move.t5, move.t6
    for node in (t2, t3, t4, t5):
        search.last_chain[node] = search.state.chain
    if shape == _SWAPPED:  # t1, t2 … t5, t6 … t3, t4 becomes t1, t6 … t3, t2 … t5, t4
        flip(search, t1, t2, t3, t4)
        flip(search, t1, t3, t6, t5)
        flip(search, t3, t5, t2, t4)
    elif shape == _BOTH_REVERSED:  # t1, t2 … t6, t5 … t3, t4 becomes t1, t6 … t2, t3 … t5, t4
        flip(search, t1, t2, t6, t5)
        flip(search, t2, t5, t3, t4)
    else:
        flip(search, t1, t2, t4, t3)
        if shape == _TWO_REVERSALS:
            flip(search, t1, t4, t6, t5)
