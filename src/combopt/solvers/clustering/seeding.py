"""Greedy k-means++ on a sample: each centre is the best of a few rows, drawn by their errors."""

import math

import numpy as np

from combopt.array_types import Floats, Int32s
from combopt.compiled import kernel
from combopt.compiled.memory import copy_into
from combopt.compiled.random import new_stream, weighted_index
from combopt.compiled.records import Record
from combopt.compiled.vector import LANES, aligned_zeros, dot, load, minimum, store
from combopt.solvers.clustering.grouping import Grouping, columns_for, measure
from combopt.solvers.clustering.kmeans import UNHALTED, Flag, assign

_SAMPLE, _SAMPLE_PER_CLUSTER = 1000, 30


@kernel
def _choose(
    rows: Floats, columns: Floats, scratch: Floats, chosen: Int32s, draws: int, stream: Record
) -> None:
    weights, errors, trial, best = scratch[0], scratch[1], scratch[2], scratch[3]
    cumulative = scratch[4, : len(rows)]
    for turn in range(len(chosen)):
        running, least = 0.0, math.inf
        for i in range(len(rows)):
            running += weights[i] * errors[i]
            cumulative[i] = running
        for _ in range(draws if turn else 1):
            candidate = weighted_index(stream, cumulative)
            measure(columns, rows[candidate], trial)
            for at in range(0, len(trial), LANES):
                store(trial, at, minimum(load(trial, at), load(errors, at)))
            total = dot(trial, weights)
            if total < least:
                least, chosen[turn] = total, candidate
                copy_into(best, trial)
        copy_into(errors, best)


def seed(
    grouping: Grouping, rng: np.random.Generator, halt: Flag = UNHALTED, *, greedy: bool = True
) -> None:
    """Write labels that leave no cluster empty."""
    (n, axes), k = grouping.rows.shape, len(grouping.sizes)
    size = _SAMPLE + _SAMPLE_PER_CLUSTER * k // (1 if greedy else 5)
    sample = np.arange(n) if n <= size else rng.choice(n, size, replace=False, shuffle=False)
    rows, columns = grouping.rows[sample], columns_for(len(sample), axes)
    columns[:, : len(rows)] = rows.T
    scratch, chosen = aligned_zeros(5, columns.shape[1]), np.zeros(k, np.int32)
    scratch[0, : len(rows)], scratch[1] = grouping.weights[sample], 4.0 * axes  # above any error
    stream = new_stream(int(rng.integers(2**53)))
    _choose(rows, columns, scratch, chosen, 2 + int(math.log(k)) if greedy else 1, stream)
    if len(distinct := np.unique(chosen)) < k:  # fewer different rows than clusters
        others = np.delete(np.arange(len(rows)), distinct)
        chosen[:] = np.append(distinct, others[: k - len(distinct)])
    grouping.centres[:, :k] = rows[chosen].T
    assign(grouping, halt)
    grouping.labels[sample[chosen]] = np.arange(k)
