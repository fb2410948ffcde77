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


class TwoLevelList(NamedTuple):
    nodes: Nodes
    place: Nodes  # by node
    piece_of: Nodes  # by node
    pieces: NDArray[np.void]
    sequence: Nodes  # the pieces by rank
    piece_size: int
    spare: Nodes
    state: Record


def new_list(n: int) -> TwoLevelList:
    size = 3 * math.isqrt(n) + 32
    most = n // size + math.isqrt(n) + 16
    nodes, place, piece_of, spare = np.zeros((4, n), np.uint32)
    pieces, sequence = np.zeros(most, _PIECE), np.zeros(most, np.uint32)
    return TwoLevelList(nodes, place, piece_of, pieces, sequence, size, spare, record(_STATE))


@routine
def load(tour: TwoLevelList, order: Nodes) -> None:
    count = head = 0
    while head < len(order):
        piece = tour.pieces[count]
        piece.head, piece.tail = head, min(head + tour.piece_size, len(order)) - 1
        piece.step, piece.origin, piece.rank = 1, 0, count
        tour.sequence[count] = count
        while head <= piece.tail:
            node = order[head]
            tour.nodes[head], tour.place[node], tour.piece_of[node] = (node, head, count)
            head += 1
        count += 1
    tour.state.count = count


@routine
def write(tour: TwoLevelList, order: Nodes) -> None:
    for index in range(tour.state.count):
        piece = tour.pieces[index]
        origin, step = piece.origin, piece.step
        for place in range(min(piece.head, piece.tail), max(piece.head, piece.tail) + 1):
            order[origin + step * place] = tour.nodes[place]


@inline
def position(tour: TwoLevelList, node: int) -> int:
    piece = tour.pieces[tour.piece_of[node]]
    return int(piece.origin + piece.step * tour.place[node])


@inline
def beside(tour: TwoLevelList, node: int, way: int) -> int:
    """The next node if `way` is 1, and the previous if it is −1."""
    piece, place = tour.pieces[tour.piece_of[node]], signed(tour.place[node])
    if place != (piece.tail if way > 0 else piece.head):
        return signed(tour.nodes[np.uint64(place + way * piece.step)])
    return _across_cut(tour, piece.rank + way, way)


@routine
def _across_cut(tour: TwoLevelList, rank: int, way: int) -> int:
    count = tour.state.count
    piece = tour.pieces[tour.sequence[0 if rank == count else count - 1 if rank < 0 else rank]]
    return signed(tour.nodes[piece.head if way > 0 else piece.tail])


@routine
def reverse(tour: TwoLevelList, before: int, first: int, last: int, after: int) -> None:
    """Turn before, first … last, after into before, last … first, after."""
    if tour.state.count + 2 > len(tour.pieces):
        write(tour, tour.spare)
        load(tour, tour.spare)
    if beside(tour, before, 1) != first:
        before, first, last, after = after, last, first, before
    if position(tour, first) > position(tour, last):  # reversing the rest gives the same tour
        first, last = after, before
    if tour.piece_of[first] == tour.piece_of[last]:
        low, high = signed(tour.place[first]), signed(tour.place[last])
        low, high = min(low, high), max(low, high)
        while low < high:
            one, other = tour.nodes[np.uint64(low)], tour.nodes[np.uint64(high)]
            tour.nodes[np.uint64(low)], tour.nodes[np.uint64(high)] = other, one
            tour.place[one], tour.place[other] = high, low
            low, high = low + 1, high - 1
        return
    _cut(tour, first, 0)
    _cut(tour, last, 1)
    low, high = (tour.pieces[tour.piece_of[first]].rank, tour.pieces[tour.piece_of[last]].rank)
    mirror = position(tour, first) + position(tour, last)
    for rank in range(low, high + 1):
        piece = tour.pieces[tour.sequence[rank]]
        piece.head, piece.tail, piece.step = piece.tail, piece.head, -piece.step
        piece.origin, piece.rank = mirror - piece.origin, low + high - rank
    while low < high:
        tour.sequence[low], tour.sequence[high] = (tour.sequence[high], tour.sequence[low])
        low, high = low + 1, high - 1


@routine
def _cut(tour: TwoLevelList, node: int, behind: int) -> None:
    """Make `node` the head of a piece, or with `behind` = 1 the tail."""
    old, index = tour.pieces[tour.piece_of[node]], tour.state.count
    step = old.step
    head = tour.place[node] + behind * step  # of the second part
    if head == old.head or head == old.tail + step:
        return
    tour.state.count += 1
    new = tour.pieces[index]
    new.step, new.origin = step, old.origin
    if abs(head - old.head) <= abs(old.tail - head):  # the smaller part is relabelled
        new.head, new.tail, new.rank, old.head = old.head, head - step, old.rank, head
    else:
        new.head, new.tail, new.rank, old.tail = head, old.tail, old.rank + 1, head - step
    for place in range(min(new.head, new.tail), max(new.head, new.tail) + 1):
        tour.piece_of[tour.nodes[np.uint64(place)]] = index
    rank = index
    while rank > new.rank:
        tour.sequence[rank] = tour.sequence[rank - 1]
        tour.pieces[tour.sequence[rank]].rank = rank
        rank -= 1
    tour.sequence[rank] = index
