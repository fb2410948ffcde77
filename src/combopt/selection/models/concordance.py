"""Harrell's C index: the share of comparable pairs of rows that a risk score puts in order."""

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, kernel

_LEAVE, _CENSOR, _COMPARE, _FAIL = range(4)
"""What can happen at one time, in the order of a walk from the last time to the first."""


@inline
def _weight_below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


@kernel
def _count_pairs(
    actions: Indices, rows: Indices, ranks: Indices, weights: Floats, tree: Floats
) -> tuple[float, float]:
    """The concordant and the comparable pairs. A Fenwick tree holds the rows at risk by rank."""
    concordant = comparable = at_risk = 0.0
    for step in range(len(rows)):
        rank, weight = ranks[rows[step]], weights[rows[step]]
        if actions[step] == _COMPARE:
            concordant += weight * (_weight_below(tree, rank) + _weight_below(tree, rank + 1)) / 2
            comparable += weight * at_risk
            continue
        change, rank = -weight if actions[step] == _LEAVE else weight, rank + 1
        at_risk += change
        while rank < len(tree):
            tree[rank] += change
            rank += rank & -rank
    return concordant, comparable


class Concordance:
    """An event is compared with each row of its stratum that was at risk then and outlasted it.

    For an ordered response, give its negative as the times, and make every row an event.
    """

    def __init__(
        self,
        times: Floats,
        events: Floats,
        weights: Floats,
        strata: Indices | None = None,
        starts: Floats | None = None,
    ) -> None:
        everyone, failing = np.arange(len(times)), np.flatnonzero(events)
        steps = [
            (everyone, times, np.where(events > 0, _FAIL, _CENSOR)),
            (failing, times[failing], np.full(len(failing), _COMPARE)),
        ]
        if strata is not None or starts is not None:
            starts = np.full(len(times), -np.inf) if starts is None else starts
            steps.append((everyone, starts, np.full(len(times), _LEAVE)))
        rows, when, actions = map(np.concatenate, zip(*steps, strict=True))
        order = np.lexsort((actions, -when, *([] if strata is None else [strata[rows]])))
        self._actions, self._rows, self._weights = actions[order], rows[order], weights + 0.0

    def __call__(self, risks: Floats) -> float:
        """Tied risks count a half. Those that differ only by rounding are tied."""
        order, ranks = np.argsort(risks), np.zeros(len(risks), np.int64)
        ranks[order[1:]] = np.cumsum(np.diff(risks[order]) > 1e-12 * np.ptp(risks))
        tree = np.zeros(len(risks) + 1)
        concordant, comparable = _count_pairs(self._actions, self._rows, ranks, self._weights, tree)
        return concordant / comparable if comparable > 0 else np.nan
