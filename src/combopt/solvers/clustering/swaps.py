"""The move of the outer search: dissolve one cluster, split another, and let k-means settle.

Trials are numbered, and each has its own random numbers. Workers take them in turn, and the
success with the lowest number wins, so that any number of workers finds what one would.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel
from combopt.compiled.flags import lower_shared, read_shared
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below, scramble, uniform, weighted_index
from combopt.compiled.records import Record
from combopt.solvers.clustering.grouping import Grouping, distance_to, transfer
from combopt.solvers.clustering.kmeans import RESOLUTION, Flag, settle


class Trials(NamedTuple):
    """What the workers share."""

    cumulative: Floats  # the running sum of the rows' errors
    uses: Floats  # what it would add to hand each cluster's rows to their rivals
    winner: Flag  # the lowest number of a success, or else the number of trials
    works: NDArray[np.int64]  # by trial
    halt: Flag


@kernel
def appraise(current: Grouping, trials: Trials) -> None:
    running = 0.0
    for cluster in range(len(trials.uses)):
        trials.uses[cluster] = 0.0
    for i in range(len(current.labels)):
        own, weight = np.uint32(current.labels[i]), current.weights[i]
        error = weight * distance_to(current, i, own)
        running += error
        trials.cumulative[i] = running
        trials.uses[own] += weight * distance_to(current, i, current.rivals[i]) - error


@inline
def _tournament_size(stream: Record, k: int) -> int:
    """From 1 to k, even on a log scale: some choices are blind and some greedy."""
    return int((k + 1.0) ** uniform(stream))


@inline
def _pick(current: Grouping, trials: Trials, stream: Record) -> tuple[int, int]:
    """A cluster of little use, and a remote row in a cluster with a large error."""
    k = len(trials.uses)
    spare = below(stream, k)
    for _ in range(_tournament_size(stream, k) - 1):
        other = below(stream, k)
        spare = other if trials.uses[other] < trials.uses[spare] else spare
    remote = weighted_index(stream, trials.cumulative)
    for _ in range(_tournament_size(stream, k) // 2):
        other = weighted_index(stream, trials.cumulative)
        if current.errors[current.labels[other]] > current.errors[current.labels[remote]]:
            remote = other
    return spare, remote


@inline
def _dissolve(trial: Grouping, spare: int) -> None:
    for i in range(len(trial.labels)):
        if trial.labels[i] == spare:
            transfer(trial, i, np.int64(trial.rivals[i]))
        elif trial.rivals[i] == spare:
            trial.due[i] = -1.0


@inline
def _split(trial: Grouping, remote: int, spare: int, cut: float) -> None:
    """Give `spare` the rows beyond a plane across the line from their centre to the remote row.

    `cut` is where the plane lies, from 0 at the centre to 1 at the row.
    """
    rows, donor, level = trial.rows, trial.labels[remote], 0.0
    line = trial.line
    for axis in range(len(line)):
        line[axis] = rows[remote, axis] - trial.centres[axis, donor]
        level += line[axis] * (trial.centres[axis, donor] + cut * line[axis])
        trial.centres[axis, spare] = rows[remote, axis]
    transfer(trial, remote, spare)
    for i in range(len(trial.labels)):
        if (trial.labels[i] == donor) | (trial.rivals[i] == donor):
            trial.due[i] = -1.0
        if trial.labels[i] == donor and trial.sizes[donor] > 1:
            along = 0.0
            for axis in range(len(line)):
                along += line[axis] * rows[i, axis]
            if along > level:
                transfer(trial, i, spare)


@kernel
def try_swaps(
    current: Grouping,
    trial: Grouping,
    trials: Trials,
    seed: int,
    first: int,
    step: int,
    temperature: float,
) -> None:
    """Make every `step`-th trial from `first`, until one succeeds here or has on another worker."""
    total, stream = current.tally.total, trial.stream
    for number in range(first, len(trials.works), step):
        if number >= read_shared(trials.winner) or read_shared(trials.halt):
            return
        stream.position = scramble(seed + number)
        copy_into(trial.integers, current.integers)
        copy_into(trial.floats, current.floats)
        trial.tally.total, trial.tally.work = total, 2 * len(trial.labels)
        spare, remote = _pick(current, trials, stream)
        _dissolve(trial, spare)
        goal = total - temperature * math.log(uniform(stream))
        can_split = trial.sizes[trial.labels[remote]] > 1
        if can_split:
            _split(trial, remote, spare, 0.5 * below(stream, 2))
            settle(trial, goal, 0.0, trials.halt)
        trials.works[number] = trial.tally.work
        is_new = abs(trial.tally.total - total) > 100 * RESOLUTION * total
        if can_split and is_new and trial.tally.total < goal:
            lower_shared(trials.winner, number)
            return
