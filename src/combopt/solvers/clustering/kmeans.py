"""Hartigan's k-means: move any row whose transfer to its nearest rival lowers the sum of squares.

Its local optima are among Lloyd's, and better. A row is looked at again only when its own centre
and its rival's have travelled far enough to tip it. That can miss a row, so `polish` ends with a
sweep that looks at them all.
"""

import math

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel, routine
from combopt.compiled.flags import read_shared
from combopt.compiled.memory import copy_into, prefetch
from combopt.compiled.random import uniform
from combopt.compiled.vector import LANES, load, splat, store
from combopt.solvers.clustering.grouping import (
    FAR,
    Grouping,
    Index,
    distance_to,
    measure,
    nearest_but,
    new_grouping,
    transfer,
)

Flag = NDArray[np.int64]
UNHALTED = np.zeros(1, np.int64)

# A smaller share of the sum of squares may be rounding error.
RESOLUTION = 1e-11
# A descent is given up when it would need this many sweeps like the last to reach its goal.
_HORIZON = 12
# So many rows ahead in the queue are fetched into the cache.
_AHEAD = 6
# A rise of more than so many times the temperature is never accepted.
_WARM = 3.0


@inline
def _note_travel(grouping: Grouping) -> None:
    """In d dimensions, seldom more than 1.5/√d of a centre's step is towards any one row."""
    centres, steps = grouping.centres, grouping.distances
    for at in range(0, len(steps), LANES):
        squares = splat(0.0)
        for axis in range(len(centres)):
            step = load(centres[axis], at) - load(grouping.former[axis], at)
            squares = squares + step * step
        store(steps, at, squares)
    share = min(1.0, 2.25 / len(centres))
    for cluster in range(len(grouping.travelled)):
        grouping.travelled[cluster] += math.sqrt(share * steps[cluster])
    copy_into(grouping.former, centres)


@inline
def _look_at(grouping: Grouping, i: Index) -> None:
    own, weight, masses = np.uint32(grouping.labels[i]), grouping.weights[i], grouping.masses
    measure(grouping.centres, grouping.rows[i], grouping.distances)
    rival = np.uint32(nearest_but(grouping, own))
    # The weight that would stay must be more than a rounding error.
    may_leave = grouping.sizes[own] > 1 and masses[own] - weight > 1e-9 * weight
    gain = grouping.distances[own] * masses[own] / (masses[own] - weight) if may_leave else 0.0
    loss = grouping.distances[rival] * masses[rival] / (masses[rival] + weight)
    warmth = grouping.tally.temperature * may_leave
    is_close = gain < loss < gain + _WARM * warmth
    if loss < gain * (1 - RESOLUTION) or (
        is_close and loss < gain - warmth * math.log(uniform(grouping.stream))
    ):
        transfer(grouping, i, np.int64(rival))
    else:
        grouping.rivals[i] = rival
    slack = math.sqrt(max(loss, gain)) - math.sqrt(min(loss, gain) + _WARM * warmth)
    grouping.due[i] = grouping.travelled[own] + grouping.travelled[rival] + slack


@routine
def _sweep(grouping: Grouping, halt: Flag) -> float:
    """Look at the rows that are due, and return what that took off the sum of squares."""
    travelled, queue, before, count = grouping.travelled, grouping.queue, grouping.tally.total, 0
    _note_travel(grouping)
    for i in range(len(grouping.labels)):
        own, rival = np.uint32(grouping.labels[i]), np.uint32(grouping.rivals[i])
        queue[np.uint32(count)] = i
        count += travelled[own] + travelled[rival] > grouping.due[i]
    for at in range(count):
        if read_shared(halt):
            break
        soon = np.uint32(queue[min(at + _AHEAD, count - 1)])
        for axis in range(0, grouping.rows.shape[1] + LANES - 1, LANES):
            prefetch(grouping.rows, soon * grouping.rows.shape[1] + axis)
        _look_at(grouping, np.int64(np.uint32(queue[at])))
    grouping.tally.work += len(queue) // 2 + (count + 4) * (20 + grouping.centres.size // 20)
    return float(before - grouping.tally.total)


@routine
def settle(grouping: Grouping, goal: float, enough: float, halt: Flag) -> None:
    """Sweep until nothing moves, the sum of squares is low `enough`, or `goal` is out of reach."""
    while grouping.tally.total > enough:
        gain, total = _sweep(grouping, halt), grouping.tally.total
        if not gain > RESOLUTION * abs(total) or total - _HORIZON * gain > goal:
            return


@kernel
def recentre(grouping: Grouping) -> None:
    """Work out sizes, centres and the sum of squares afresh from the labels.

    A mean is taken about one member, so that of equal rows it is exact.
    """
    rows, labels, centres, sums = grouping.rows, grouping.labels, grouping.centres, grouping.former
    k = len(grouping.sizes)
    for cluster in range(k):
        grouping.sizes[cluster], grouping.errors[cluster] = 0, 0.0
    for i in range(len(labels)):
        own, weight = np.uint32(labels[i]), grouping.weights[i]
        if grouping.sizes[own] == 0:
            grouping.masses[own] = 0.0
            for axis in range(len(centres)):
                centres[axis, own], sums[axis, own] = rows[i, axis], 0.0
        grouping.sizes[own] += 1
        grouping.masses[own] += weight
        for axis in range(len(centres)):
            sums[axis, own] += weight * (rows[i, axis] - centres[axis, own])
    for axis in range(len(centres)):
        for cluster in range(k):
            centres[axis, cluster] += sums[axis, cluster] / grouping.masses[cluster]
    copy_into(grouping.former, centres)
    for i in range(len(labels)):
        own = np.uint32(labels[i])
        grouping.errors[own] += grouping.weights[i] * distance_to(grouping, i, own)
    grouping.tally.total = 0.0
    for cluster in range(k):
        grouping.tally.total += grouping.errors[cluster]
    grouping.tally.work += rows.size + 2 * len(labels)


@kernel
def polish(grouping: Grouping, goal: float, enough: float, halt: Flag) -> None:
    """Descend from the labels to a local optimum, and leave its exact sum of squares.

    As in `settle`, it ends early at `enough`, or if `goal` is out of reach.
    """
    before = math.inf
    while True:
        recentre(grouping)
        total = grouping.tally.total
        if total <= enough or total >= before * (1 - RESOLUTION) or read_shared(halt):
            return
        for i in range(len(grouping.due)):
            grouping.due[i] = -1.0
        if _sweep(grouping, halt) == 0:
            return
        settle(grouping, goal, enough, halt)
        before = total if grouping.tally.total < goal else -math.inf


@kernel
def anneal_labels(
    grouping: Grouping, temperature: float, momentum: float, sweeps: int, past: Floats, halt: Flag
) -> None:
    """Anneal the labels: accept transfers by Metropolis's rule while the temperature falls.

    With `momentum`, each centre runs ahead of its cluster's mean by that share of its last step,
    which speeds a slow drift. `past` is zeros, with room for two tables of centres.
    """
    centres, earlier, leads = grouping.centres, past[0], past[1]
    copy_into(earlier, centres)
    for i in range(len(grouping.due)):
        grouping.due[i] = -1.0
    for sweep in range(sweeps):
        if read_shared(halt):
            break
        grouping.tally.temperature = temperature * (1 - sweep / sweeps)
        _sweep(grouping, halt)
        for axis in range(len(centres)):
            for cluster in range(len(grouping.sizes)):
                # Transfers leave a centre's lead times its mass as it was.
                mass = grouping.masses[cluster]
                mean = centres[axis, cluster] - leads[axis, cluster] / mass
                lead = momentum * (mean - earlier[axis, cluster])
                earlier[axis, cluster], leads[axis, cluster] = mean, lead * mass
                centres[axis, cluster] = mean + lead
    grouping.tally.temperature = 0.0


@kernel
def assign(grouping: Grouping, halt: Flag) -> None:
    """Give each row the label of its nearest centre."""
    for i in range(len(grouping.labels)):
        if read_shared(halt):
            return
        measure(grouping.centres, grouping.rows[i], grouping.distances)
        grouping.labels[i] = nearest_but(grouping, -1)


def nearest_centres(rows: Floats, centres: Floats) -> NDArray[np.int64]:
    grouping = new_grouping(np.clip(rows, -FAR / 4, FAR / 4, order="C"), np.ones(1), len(centres))
    grouping.centres[:, : len(centres)] = centres.T
    assign(grouping, UNHALTED)
    return np.minimum(grouping.labels, len(centres) - 1, dtype=np.int64)
