"""A node of the search tree whose free columns have full rank, and the updates that branch it.

A node stands for every model that has its forced groups and some of its free ones. It holds the
fit with all of them in, but for the free columns only: their coefficients b and their block V of
the inverse Gram matrix. Dropping column j costs b_j^2 / V_jj in RSS and is a rank-one update.
Forcing it in merely deletes its row.

A node's numbers are padded rows in a shared arena: the coefficients, V's diagonal, the costs, and
then V. Lanes past the last column hold b = 0 and a diagonal of 1, and so cost nothing.
"""

from typing import Any

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.elimination import eliminate
from combopt.compiled.vector import (
    LANES,
    first_at_least,
    first_lanes,
    largest,
    load,
    maximum,
    padded,
    splat,
    store,
)

COEFFICIENTS, DIAGONAL, COSTS, MATRIX = range(4)

NODE = np.dtype(
    [
        ("start", "i8"),  # where its rows begin in the arena
        ("stride", "i8"),
        ("free", "i8"),  # columns not yet decided
        ("forced", "i8"),  # the rank of the forced groups
        ("size", "i8"),  # their number of terms
        ("uneven", "i8"),  # free groups with more or fewer columns than terms
        ("rss", "f8"),
        ("born_free", "i8"),  # `free` when the node was made
        ("dropped", "i8"),  # the group whose dropping made it
        ("weight", "f8"),  # how many nodes it stands for in a sampled tree
    ]
)
Node = Any


def arena_size(columns: int) -> int:
    """Room for a chain of nodes that starts with this many free columns."""
    return sum((MATRIX + free) * (free + LANES) for free in range(columns + 1)) + LANES


@inline
def row_at(node: Node, row: int) -> int:
    start: int = node.start + row * node.stride
    return start


@inline
def costliest(arena: Floats, node: Node) -> int:
    """The free column whose dropping raises RSS most."""
    costs, free = row_at(node, COSTS), node.free
    peaks = splat(0.0)
    for at in range(0, free, LANES):
        peaks = maximum(load(arena, costs + at), peaks)
    peak = largest(peaks)
    for at in range(0, free, LANES):
        lane: int = first_at_least(load(arena, costs + at), peak)
        if lane < LANES:
            return at + lane
    return 0


@inline
def take_out(
    arena: Floats, node: Node, owners: Indices, column: int, pivot_row: Floats
) -> tuple[float, float]:
    """Delete a free column by moving the last into its place.

    Returns its b and V_jj, and leaves the rest of its row of V in `pivot_row`.
    """
    node.free -= 1
    last, stride = node.free, node.stride
    start, matrix = node.start, row_at(node, MATRIX)
    coefficient = arena[start + COEFFICIENTS * stride + column]
    variance = arena[start + DIAGONAL * stride + column]
    for row in range(MATRIX + last + 1):
        arena[np.uint64(start + row * stride + column)] = arena[
            np.uint64(start + row * stride + last)
        ]
    arena[start + COEFFICIENTS * stride + last] = arena[start + COSTS * stride + last] = 0.0
    arena[start + DIAGONAL * stride + last] = 1.0
    for at in range(0, last, LANES):
        store(pivot_row, at, first_lanes(load(arena, matrix + column * stride + at), last - at))
        store(arena, matrix + column * stride + at, load(arena, matrix + last * stride + at))
    owners[column], owners[last] = owners[last], owners[column]
    return coefficient, variance


@inline
def place_child(node: Node, child: Node) -> None:
    """Give a child the free columns of `node`, and the room that follows it in the arena."""
    child.start = row_at(node, MATRIX + node.free)
    child.stride = padded(node.free)
    child.free = node.free


@inline
def drop_from_vectors(
    arena: Floats, node: Node, child: Node, pivot_row: Floats, coefficient: float, variance: float
) -> None:
    """The child's RSS, b, diagonal and costs without the column just taken out. O(free)."""
    precision = 1.0 / variance
    step = coefficient * precision
    child.rss = node.rss + coefficient * step
    source, source_stride = node.start, node.stride
    target, target_stride = child.start, child.stride
    for at in range(0, node.free, LANES):
        shared = load(pivot_row, at)
        b = load(arena, source + COEFFICIENTS * source_stride + at) - step * shared
        diagonal = load(arena, source + DIAGONAL * source_stride + at) - precision * shared * shared
        store(arena, target + COEFFICIENTS * target_stride + at, b)
        store(arena, target + DIAGONAL * target_stride + at, diagonal)
        store(arena, target + COSTS * target_stride + at, b * b / diagonal)


@inline
def drop_from_matrix(
    arena: Floats, node: Node, child: Node, pivot_row: Floats, variance: float
) -> None:
    """The child's V without the column just taken out. O(free^2)."""
    free, precision = node.free, 1.0 / variance
    source, source_stride = row_at(node, MATRIX), node.stride
    target, target_stride = row_at(child, MATRIX), child.stride
    for at in range(0, free, LANES):
        scaled = precision * load(pivot_row, at)
        for row in range(free):
            entries = load(arena, source + row * source_stride + at) - pivot_row[row] * scaled
            store(arena, target + row * target_stride + at, entries)


@routine
def cost_whole_groups(
    arena: Floats, node: Node, owners: Indices, block: Floats, members: Indices
) -> None:
    """Give each column of a factor the cost of dropping the factor, since they leave together."""
    free, costs = node.free, row_at(node, COSTS)
    for first in range(free):
        count = 0
        for column in range(free):
            if owners[column] == owners[first]:
                if column < first:
                    break
                members[count] = column
                count += 1
        if count > 1:
            for row in range(count):
                for column in range(row + 1):
                    block[row, column] = arena[
                        row_at(node, MATRIX + members[row]) + members[column]
                    ]
                block[count, row] = arena[row_at(node, COEFFICIENTS) + members[row]]
            block[count, count] = 0.0
            eliminate(block, count, 0.0)
            for row in range(count):
                arena[costs + members[row]] = -block[count, count]
