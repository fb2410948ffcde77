"""Going once through a neighbourhood, in batches, without listing it.

With m single changes, the moves of k changes are the k-digit numbers in base m whose digits rise.
A scan steps through all k-digit numbers from a random one, by a stride coprime to their count.
"""

import math
from typing import Any

from combopt.compiled import inline, routine
from combopt.compiled.random import below
from combopt.compiled.records import Record, layout
from combopt.engine.run import MOVES, Run, post
from combopt.engine.spaces.space import compatible, neighbour

SCAN = layout(integers="base changes total index stride remaining")


@routine
def open_scan(scan: Record, stream: Record, base: int, changes: int, shuffled: bool) -> None:
    """Begin on the moves made of exactly `changes` of the `base` single changes."""
    scan.base, scan.changes, scan.total, scan.stride = base, changes, 1, 1
    for _ in range(changes):
        scan.total *= base
    scan.remaining = scan.total
    scan.index = below(stream, scan.total)
    while shuffled and scan.total > 2:
        scan.stride = below(stream, scan.total)
        if math.gcd(scan.stride, scan.total) == 1:
            break


@inline
def next_index(scan: Record) -> int:
    """Take one index from a scan of single changes."""
    scan.index += scan.stride - scan.total * (scan.index + scan.stride >= scan.total)
    scan.remaining -= 1
    return int(scan.index)


@inline
def post_neighbours(scan: Record, space: Any, run: Run, width: int, limit: int) -> None:
    """Post up to `limit` of the scan's next moves. A change is `width` integers."""
    index, remaining, posted = scan.index, scan.remaining, 0
    changes, stride, total = scan.changes, scan.stride, scan.total
    while remaining > 0 and posted < limit:
        move = run.moves[posted]
        if changes == 1:
            posted += neighbour(space, run.current, index, move)
        else:
            posted += _compound_move(space, run.current, scan, index, move[: changes * width])
        remaining -= 1
        index += stride
        if index >= total:
            index -= total
    scan.index, scan.remaining = index, remaining
    run.state.move_length = changes * width
    post(run.state, MOVES, posted)


@routine
def _compound_move(space: Any, x: Any, scan: Record, index: int, move: Any) -> bool:
    previous, width = -1, len(move) // scan.changes
    for place in range(scan.changes):
        digit, index = index % scan.base, index // scan.base
        if digit <= previous or not neighbour(space, x, digit, move[place * width :]):
            return False
        previous = digit
    return compatible(space, x, move)
