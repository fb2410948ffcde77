"""A tour in which a path can be reversed in O(√n) steps.

The nodes lie in an array that is cut into pieces, and the tour runs through a sequence of pieces,
each forwards or backwards. A path within one piece is reversed in place. Any other is made of whole
pieces by two more cuts, and only their sequence is reversed. When the pieces grow too many, the
array is written afresh.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.records import Record, layout, record
from combopt.solvers.tours.graph import Nodes, signed

# The node at place p of a piece is at position origin + step·p of the tour.
_PIECE = layout(integers="head tail step origin rank")
_STATE = layout(integers="count")


class Ring(NamedTuple):
    nodes: Nodes
    place: Nodes  # by node
    piece_of: Nodes  # by node
    pieces: NDArray[np.void]
    sequence: Nodes  # the pieces by rank
    piece_size: int
    spare: Nodes
    state: Record


def new_ring(n: int) -> Ring:
    size = 3 * math.isqrt(n) + 32
    most = n // size + math.isqrt(n) + 16
    nodes, place, piece_of, spare = np.zeros((4, n), np.uint32)
    pieces, sequence = np.zeros(most, _PIECE), np.zeros(most, np.uint32)
    return Ring(nodes, place, piece_of, pieces, sequence, size, spare, record(_STATE))


@routine
def load(ring: Ring, order: Nodes) -> None:
    count = head = 0
    while head < len(order):
        piece = ring.pieces[count]
        piece.head, piece.tail = head, min(head + ring.piece_size, len(order)) - 1
        piece.step, piece.origin, piece.rank = 1, 0, count
        ring.sequence[count] = count
        while head <= piece.tail:
            node = order[head]
            ring.nodes[head], ring.place[node], ring.piece_of[node] = node, head, count
            head += 1
        count += 1
    ring.state.count = count


@routine
def write(ring: Ring, order: Nodes) -> None:
    for index in range(ring.state.count):
        piece = ring.pieces[index]
        origin, step = piece.origin, piece.step
        for place in range(min(piece.head, piece.tail), max(piece.head, piece.tail) + 1):
            order[origin + step * place] = ring.nodes[place]


@inline
def position(ring: Ring, node: int) -> int:
    piece = ring.pieces[ring.piece_of[node]]
    return int(piece.origin + piece.step * ring.place[node])


@inline
def beside(ring: Ring, node: int, way: int) -> int:
    """The next node if `way` is 1, and the previous if it is −1."""
    piece, place = ring.pieces[ring.piece_of[node]], signed(ring.place[node])
    if place != (piece.tail if way > 0 else piece.head):
        return signed(ring.nodes[np.uint64(place + way * piece.step)])
    return _across_cut(ring, piece.rank + way, way)


@routine
def _across_cut(ring: Ring, rank: int, way: int) -> int:
    count = ring.state.count
    piece = ring.pieces[ring.sequence[0 if rank == count else count - 1 if rank < 0 else rank]]
    return signed(ring.nodes[piece.head if way > 0 else piece.tail])


@routine
def reverse(ring: Ring, before: int, first: int, last: int, after: int) -> None:
    """Turn before, first … last, after into before, last … first, after."""
    if ring.state.count + 2 > len(ring.pieces):
        write(ring, ring.spare)
        load(ring, ring.spare)
    if beside(ring, before, 1) != first:
        before, first, last, after = after, last, first, before
    if position(ring, first) > position(ring, last):  # reversing the rest gives the same tour
        first, last = after, before
    if ring.piece_of[first] == ring.piece_of[last]:
        low, high = signed(ring.place[first]), signed(ring.place[last])
        low, high = min(low, high), max(low, high)
        while low < high:
            one, other = ring.nodes[np.uint64(low)], ring.nodes[np.uint64(high)]
            ring.nodes[np.uint64(low)], ring.nodes[np.uint64(high)] = other, one
            ring.place[one], ring.place[other] = high, low
            low, high = low + 1, high - 1
        return
    _cut(ring, first, 0)
    _cut(ring, last, 1)
    low, high = ring.pieces[ring.piece_of[first]].rank, ring.pieces[ring.piece_of[last]].rank
    mirror = position(ring, first) + position(ring, last)
    for rank in range(low, high + 1):
        piece = ring.pieces[ring.sequence[rank]]
        piece.head, piece.tail, piece.step = piece.tail, piece.head, -piece.step
        piece.origin, piece.rank = mirror - piece.origin, low + high - rank
    while low < high:
        ring.sequence[low], ring.sequence[high] = ring.sequence[high], ring.sequence[low]
        low, high = low + 1, high - 1


@routine
def _cut(ring: Ring, node: int, behind: int) -> None:
    """Make `node` the head of a piece, or with `behind` = 1 the tail."""
    old, index = ring.pieces[ring.piece_of[node]], ring.state.count
    step = old.step
    head = ring.place[node] + behind * step  # of the second part
    if head == old.head or head == old.tail + step:
        return
    ring.state.count += 1
    new = ring.pieces[index]
    new.step, new.origin = step, old.origin
    if abs(head - old.head) <= abs(old.tail - head):  # the smaller part is relabelled
        new.head, new.tail, new.rank, old.head = old.head, head - step, old.rank, head
    else:
        new.head, new.tail, new.rank, old.tail = head, old.tail, old.rank + 1, head - step
    for place in range(min(new.head, new.tail), max(new.head, new.tail) + 1):
        ring.piece_of[ring.nodes[np.uint64(place)]] = index
    rank = index
    while rank > new.rank:
        ring.sequence[rank] = ring.sequence[rank - 1]
        ring.pieces[ring.sequence[rank]].rank = rank
        rank -= 1
    ring.sequence[rank] = index
