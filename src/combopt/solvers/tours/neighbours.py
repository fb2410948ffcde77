"""Candidates for new edges: a node's nearest, and some in directions that those leave out.

The second kind joins clusters, whose nearest neighbours all lie within them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel

NEAREST, OUTLYING = 6, 4
_LEAF_SIZE = 8


class KdTree(NamedTuple):
    """A k-d tree in which box b holds boxes 2b and 2b + 1."""

    points: Floats  # in the order of the leaves
    low: Floats
    high: Floats
    starts: NDArray[np.int64]  # of each leaf, and the end of the last


def build_tree(points: Floats) -> tuple[KdTree, NDArray[np.int64]]:
    """Return the tree, and the order in which it holds the points."""
    n = len(points)
    points = points[:, np.argsort(-np.ptp(points, axis=0), kind="stable")]
    ranks = np.empty(points.shape[::-1], np.int64)
    for axis, column in enumerate(points.T):
        ranks[axis, np.argsort(column, kind="stable")] = np.arange(n)
    order, lows, highs, boxes = np.arange(n), [points[:1]], [points[:1]], 1
    while True:
        starts, arranged = np.arange(boxes + 1) * n // boxes, points.take(order, axis=0)
        lows.append(np.minimum.reduceat(arranged, starts[:-1]))
        highs.append(np.maximum.reduceat(arranged, starts[:-1]))
        if n <= _LEAF_SIZE * boxes:
            return KdTree(arranged, np.concatenate(lows), np.concatenate(highs), starts), order
        box = np.repeat(np.arange(boxes), np.diff(starts))
        widest = np.argmax(highs[-1] - lows[-1], axis=1)[box]
        order, boxes = order[np.argsort(box * n + ranks[widest, order])], 2 * boxes


@inline
def _gap_to_box(tree: KdTree, point: int, box: int) -> float:
    total = 0.0
    for axis in range(tree.points.shape[1]):
        x = tree.points[point, axis]
        total += max(max(tree.low[box, axis] - x, x - tree.high[box, axis]), 0.0) ** 2
    return total


@inline
def _insert(near: NDArray[np.int64], gaps: Floats, count: int, other: int, gap: float) -> None:
    """Keep the first `count` entries sorted, and drop the last of them."""
    k = count - 1
    while k > 0 and gap < gaps[k - 1]:
        near[k], gaps[k] = near[k - 1], gaps[k - 1]
        k -= 1
    near[k], gaps[k] = other, gap


@kernel
def search_tree(
    tree: KdTree,
    first: int,
    last: int,
    near: NDArray[np.int64],
    gaps: Floats,
    stack: NDArray[np.int64],
    most_leaves: int,
) -> None:
    """Fill rows of `near` with the nearest points, then the nearest in each quadrant."""
    points, leaves, up = tree.points, len(tree.starts) - 1, min(1, tree.points.shape[1] - 1)
    for point in range(first, last):
        row, x, y = near[point], points[point, 0], points[point, up]
        for k in range(len(gaps)):
            gaps[k] = math.inf
        stack[0], size, seen = 1, 1, 0
        while size and seen < most_leaves:
            size -= 1
            box = stack[size]
            west, east = tree.low[box, 0] < x, tree.high[box, 0] >= x
            south, north = tree.low[box, up] < y, tree.high[box, up] >= y
            reach = gaps[NEAREST - 1]
            for quadrant in range(4):
                if (east if quadrant & 1 else west) & (north if quadrant & 2 else south):
                    reach = max(reach, gaps[NEAREST + quadrant])
            if _gap_to_box(tree, point, box) >= reach:
                continue
            if box < leaves:
                second = _gap_to_box(tree, point, 2 * box) > _gap_to_box(tree, point, 2 * box + 1)
                stack[size], stack[size + 1] = 2 * box + 1 - second, 2 * box + second
                size += 2
                continue
            seen += 1
            for other in range(tree.starts[box - leaves], tree.starts[box - leaves + 1]):
                if other == point:
                    continue
                gap = 0.0
                for axis in range(points.shape[1]):
                    gap += (points[other, axis] - points[point, axis]) ** 2
                if gap < gaps[NEAREST - 1]:
                    _insert(row, gaps, NEAREST, other, gap)
                k = NEAREST + (points[other, 0] >= x) + 2 * (points[other, up] >= y)
                if gap < gaps[k]:
                    row[k], gaps[k] = other, gap


@kernel
def search_matrix(
    table: Floats, first: int, last: int, near: NDArray[np.int64], gaps: Floats, outlying: int
) -> None:
    """Fill rows of `near` with the nearest cities, then with `outlying` more.

    Each of those is the nearest that is closer to the city than to any chosen before it.
    """
    n, count = len(table), near.shape[1] - outlying
    for city in range(first, last):
        row, lengths = near[city], table[city]
        for k in range(count):
            gaps[k] = math.inf
        for other in range(n):
            if lengths[other] < gaps[count - 1] and other != city:
                _insert(row, gaps, count, other, lengths[other])
        if outlying == 0:
            continue
        for other in range(n):
            gaps[other] = lengths[other]
        gaps[city] = math.inf
        for k in range(near.shape[1]):
            if k >= count:
                least = math.inf
                for other in range(n):
                    if gaps[other] < least:
                        row[k], least = other, gaps[other]
            if row[k] < 0:
                break
            chosen = table[row[k]]
            for other in range(n):
                gaps[other] = math.inf if chosen[other] < lengths[other] else gaps[other]
            gaps[row[k]] = math.inf
