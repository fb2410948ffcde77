"""A clustering as the kernels see it, and the transfer of one row between clusters."""

from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats, Int32s
from combopt.compiled import inline, routine
from combopt.compiled.packed import packed
from combopt.compiled.random import new_stream
from combopt.compiled.records import Record, layout, record
from combopt.compiled.vector import (
    LANES,
    aligned_zeros,
    load,
    minimum,
    smallest,
    splat,
    store,
    where_below,
)

Index = int | np.integer[Any]  # an unsigned one spares Numba its test for counting from the end

# Rows are scaled to lie within 1 of the origin, so the centres that pad a table are never nearest.
FAR = 1e100
STRIDE = 2 * LANES
_TALLY = layout(integers="work", floats="total temperature")


class Grouping(NamedTuple):
    rows: Floats
    weights: Floats
    tally: Record  # the sum of squares, and the work done in about nanoseconds
    stream: Record
    # What describes the clustering lies in these two blocks, so that copying it is quick.
    integers: Int32s
    floats: Floats
    labels: Int32s
    rivals: Int32s  # each row's nearest other cluster, when last looked at
    sizes: Int32s
    centres: Floats  # by axis and cluster
    former: Floats  # the centres when `travelled` was last brought up to date
    masses: Floats  # the weight of each cluster
    travelled: Floats  # how far each centre has moved in all
    due: Floats  # how far a row's own and rival centres may have travelled before it needs a look
    errors: Floats  # each cluster's sum of squares, as of `recentre`
    # Scratch.
    distances: Floats
    numbers: Floats  # 0, 1, 2, …
    queue: Int32s
    line: Floats


def columns_for(count: int, axes: int) -> Floats:
    """A table for `measure`, with room for so many points."""
    columns = aligned_zeros(axes, -(-count // STRIDE) * STRIDE)
    columns[:, count:] = FAR
    return columns


def new_grouping(rows: Floats, weights: Floats, k: int) -> Grouping:
    (n, axes), blank = rows.shape, columns_for(k, rows.shape[1])
    integers, floats = np.zeros(2 * n + k, np.int32), aligned_zeros(2 * blank.size + 2 * k + n)
    centres, former = floats[: 2 * blank.size].reshape(2, axes, -1)
    centres[:] = former[:] = blank
    rest = floats[2 * blank.size :]
    return packed(
        Grouping(
            rows,
            weights,
            record(_TALLY),
            new_stream(0),
            integers,
            floats,
            labels=integers[:n],
            rivals=integers[n : 2 * n],
            sizes=integers[2 * n :],
            centres=centres,
            former=former,
            masses=rest[:k],
            travelled=rest[k : 2 * k],
            due=rest[2 * k : 2 * k + n],
            errors=np.zeros(k),
            distances=aligned_zeros(blank.shape[1]),
            numbers=np.arange(blank.shape[1], dtype=float),
            queue=np.zeros(n + 1, np.int32),
            line=np.zeros(axes),
        )
    )


@inline
def measure(columns: Floats, row: Floats, distances: Floats) -> None:
    """Write the squared distance from `row` to each point of `columns`."""
    for at in range(0, len(distances), STRIDE):
        low = high = splat(0.0)
        for axis in range(len(row)):
            one = load(columns[axis], at) - row[axis]
            other = load(columns[axis], at + LANES) - row[axis]
            low, high = low + one * one, high + other * other
        store(distances, at, low)
        store(distances, at + LANES, high)


@inline
def nearest_but(grouping: Grouping, excluded: Index) -> int:
    """The cluster with the least of `distances`, other than the one excluded."""
    least, found, never = splat(np.inf), splat(0.0), splat(np.inf)
    for at in range(0, len(grouping.distances), LANES):
        numbers = load(grouping.numbers, at)
        offsets = numbers - float(excluded)
        distances = where_below(offsets * offsets, 0.5, never, load(grouping.distances, at))
        found = where_below(distances - least, 0.0, numbers, found)
        least = minimum(distances, least)
    return int(smallest(where_below(smallest(least) - least, 0.0, never, found)))


@inline
def distance_to(grouping: Grouping, i: Index, cluster: Index) -> float:
    """The squared distance from a row to a centre."""
    total = 0.0
    for axis in range(grouping.rows.shape[1]):
        total += (grouping.rows[i, axis] - grouping.centres[axis, np.uint32(cluster)]) ** 2
    return total


@routine
def transfer(grouping: Grouping, i: Index, new: Index) -> None:
    """Move a row, and with it both centres and the sum of squares, by Hartigan's formulas."""
    old, weight, centres = grouping.labels[i], grouping.weights[i], grouping.centres
    masses, row = grouping.masses, grouping.rows[i]
    grouping.sizes[old] -= 1
    grouping.sizes[new] += 1
    masses[old] = max(masses[old] - weight, 0.0) if grouping.sizes[old] else 0.0
    masses[new] += weight
    away, towards = weight / masses[old] if masses[old] else 0.0, weight / masses[new]
    leaving = joining = 0.0
    for axis in range(len(row)):
        from_old, from_new = row[axis] - centres[axis, old], row[axis] - centres[axis, new]
        leaving, joining = leaving + from_old**2, joining + from_new**2
        centres[axis, old] -= away * from_old
        centres[axis, new] += towards * from_new
    grouping.tally.total += weight * ((1 - towards) * joining - (1 + away) * leaving)
    grouping.tally.work += 20 + 2 * len(row)
    grouping.labels[i], grouping.rivals[i], grouping.due[i] = new, old, -1.0
