"""Bootstrap intervals, and the test of whether one sample of runs beats another."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.runlength.measures import Measure
from combopt.runlength.tally import Tally

RESAMPLES = 1999
_MOST_TIMES = 1024


def _group_starts(tally: Tally) -> Any:
    """Cut many times into groups of neighbours, so that resampling takes a bounded time.

    The groups are smallest at both ends, where single runs weigh most.
    """
    count = len(tally.times)
    if count <= _MOST_TIMES:
        return np.arange(count)
    ends = np.geomspace(1, count - 1, _MOST_TIMES // 4)
    starts = np.concatenate([np.linspace(0, count - 1, _MOST_TIMES // 2), ends, count - ends])
    return np.unique(starts.round().astype(np.int64))


def _grouped(tally: Tally, starts: Any) -> Tally:
    sizes = np.maximum(tally.wins + tally.losses, 1)
    times = np.add.reduceat(tally.times * sizes, starts) / np.add.reduceat(sizes, starts)
    wins, losses = (np.add.reduceat(counts, starts) for counts in (tally.wins, tally.losses))
    return Tally(times, wins, losses, tally.runs)


def coarse(tally: Tally) -> Tally:
    return _grouped(tally, _group_starts(tally))


def _redrawn(tally: Tally, draw: Any, runs: int) -> Tally:
    """Replace the counts by the rows that `draw` makes of those that are not zero."""
    counts = np.concatenate([tally.wins, tally.losses])
    drawn = draw(counts[counts > 0])
    rows = np.zeros((len(drawn), len(counts)), np.int64)
    rows[:, counts > 0] = drawn
    wins, losses = np.hsplit(rows, 2)
    return Tally(tally.times, wins, losses, runs)


def resampled(tally: Tally, resamples: int, rng: np.random.Generator) -> Tally:
    """Stack `resamples` samples drawn from the runs with replacement."""
    runs = tally.runs
    return _redrawn(tally, lambda counts: rng.multinomial(runs, counts / runs, resamples), runs)


@functools.lru_cache(maxsize=2)  # several measures share them, but each takes up to 32 MB
def usual_resamples(tally: Tally) -> Tally:
    return resampled(coarse(tally), RESAMPLES, np.random.default_rng(0))


def central_range(values: Floats, level: float) -> tuple[float, float]:
    """The percentile interval, of the values that are defined."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan, np.nan
    tail = (1 - level) / 2
    low, high = np.quantile(values, [tail, 1 - tail], method="inverted_cdf")
    return float(low), float(high)


def _margin(measure: Measure, leader: Tally, rival: Tally) -> Floats:
    """By how much the leader is ahead. Two samples without a success are level."""
    ahead, behind = measure.badness(measure(leader)), measure.badness(measure(rival))
    with np.errstate(invalid="ignore"):
        return np.where(ahead == behind, 0, behind - ahead)[..., 0]


def _permuted_margins(
    measure: Measure, leader: Tally, rival: Tally, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The leader's margin as it is, and with the runs of both dealt out at random."""
    times = np.concatenate([leader.times, rival.times])
    pooled = Tally.of(
        times, np.append(leader.wins, rival.wins), np.append(leader.losses, rival.losses)
    )
    absent = np.zeros_like(rival.wins)
    own = Tally.of(times, np.append(leader.wins, absent), np.append(leader.losses, absent))
    starts = _group_starts(pooled)
    pooled = _grouped(pooled, starts)
    own = replace(_grouped(own, starts), times=pooled.times)

    def deal(counts: Any) -> Any:
        return rng.multivariate_hypergeometric(counts, leader.runs, RESAMPLES)

    def margin(hand: Tally) -> Floats:
        rest = Tally(pooled.times, pooled.wins - hand.wins, pooled.losses - hand.losses, rival.runs)
        return _margin(measure, hand, rest)

    return margin(own), margin(_redrawn(pooled, deal, leader.runs))


def p_value(measure: Measure, leader: Tally, rival: Tally) -> float:
    """The two-sided p-value of the leader's lead: the larger of two tests'.

    A permutation test is exact for few runs, but also reacts to a difference in spread. A bootstrap
    test allows for that, but needs many runs.
    """
    rng = np.random.default_rng(0)
    observed, permuted = _permuted_margins(measure, leader, rival, rng)
    again = (resampled(coarse(tally), RESAMPLES, rng) for tally in (leader, rival))
    against = max(np.sum(permuted >= observed - 1e-12), np.sum(_margin(measure, *again) <= 1e-12))
    return min(1.0, 2 * (int(against) + 1) / (RESAMPLES + 1))
