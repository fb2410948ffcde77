"""Exchanging ones for zeros, where a constraint on their number bars nearly every single flip.

Each bit has an estimated effect and a variance, which a Kalman filter without covariances updates.
A trial exchanges from one bit to all the ones, so that few trials can screen many bits. It flips
those whose effect may be best, as judged by a confidence bound of random width.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below, uniform
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import Setting, observe, propose, reset
from combopt.engine.objective import Point
from combopt.engine.run import PENALTY, POINTS, Run, jump_to, post

# `effect` is what a one adds to the value. `variance` is relative to that of an untried bit, which
# is estimated as `squared_scale`.
_BIT = layout(integers="added_at", floats="effect variance")
_PROGRESS = layout(integers="trials", floats="squared_scale")
_MOST_EXCHANGED = 32
_WIDEST_BOUND = 16.0  # in standard deviations; wide, since the filter is too sure of itself
_NOISE = 0.2  # the relative variance of what the effects' sum does not explain
_RESIZING = 0.1  # the share of trials that also add a one, and the share that also drop one


class Exchange(NamedTuple):
    bits: NDArray[np.void]
    progress: Record
    chosen: Indices  # scratch: the most hopeful bits so far, best first
    bounds: Floats  # and their bounds
    batch: int


def new_exchange(setting: Setting) -> Exchange:
    chosen, bounds = np.zeros(_MOST_EXCHANGED + 1, np.int64), np.zeros(_MOST_EXCHANGED + 1)
    bits = np.zeros(setting.space.length, _BIT)
    return Exchange(bits, record(_PROGRESS), chosen, bounds, setting.batch)


@implements(reset, Exchange)
def _reset(search: Exchange, space: Any, run: Run) -> None:
    search.progress.trials = search.progress.squared_scale = 0
    for bit in search.bits:
        bit.added_at, bit.effect, bit.variance = -1, 0.0, 1.0


@routine
def _flip_best(search: Exchange, run: Run, x: Point, old: int, count: int, width: float) -> None:
    """Flip in `x` the `count` bits with the value `old` whose flips have the lowest bounds."""
    chosen, bounds, found = search.chosen, search.bounds, 0
    first = below(run.stream, len(x))  # ties go to any bit alike
    for i in range(first - len(x), first if count > 0 else -len(x)):
        bit = search.bits[i]
        bound = bit.effect * (1 - 2 * old) - width * math.sqrt(bit.variance)
        is_free = run.current[i] == old and bit.added_at != run.state.steps  # in this batch
        if is_free and (found < count or bound < bounds[count - 1]):
            at = min(found, count - 1)
            while at > 0 and bound < bounds[at - 1]:
                chosen[at], bounds[at], at = chosen[at - 1], bounds[at - 1], at - 1
            chosen[at], bounds[at], found = i, bound, min(found + 1, count)
    for i in chosen[:found]:
        x[i] = 1 - old
        search.bits[i].added_at = -1 if old else run.state.steps


@implements(propose, Exchange)
def _propose(search: Exchange, space: Any, run: Run) -> None:
    ones = 0
    for value in run.current:
        ones += value
    most = min(ones, len(run.current) - ones, _MOST_EXCHANGED)
    scale = math.sqrt(search.progress.squared_scale) if search.progress.squared_scale else 1.0
    for row in range(search.batch):
        count, resizing = int((most + 1) ** uniform(run.stream)), uniform(run.stream)
        width, x = _WIDEST_BOUND * scale * uniform(run.stream), run.points[row]
        copy_into(x, run.current)
        _flip_best(search, run, x, 1, count + (resizing < _RESIZING), width)
        _flip_best(search, run, x, 0, count + (resizing > 1 - _RESIZING), width)
    post(run.state, POINTS, search.batch)


@inline
def _learn(search: Exchange, before: Point, after: Point, rise: float, usable: bool) -> None:
    """The bits of an infeasible trial keep their effects, but give way to untried ones."""
    progress, surprise, spread = search.progress, rise, _NOISE
    for i in range(len(before)):
        if before[i] != after[i]:
            surprise -= search.bits[i].effect * (after[i] - before[i])
            spread += search.bits[i].variance
    if usable:
        progress.trials += 1
        squared = min(surprise * surprise / spread, 1e300)
        progress.squared_scale += (squared - progress.squared_scale) / min(progress.trials, 100)
    for i in range(len(before)):
        if before[i] != after[i] and (usable or after[i]):
            bit = search.bits[i]
            gain = bit.variance / spread
            bit.effect += gain * surprise * (after[i] - before[i]) if usable else 0.0
            bit.variance *= 1 - gain if usable else 0.9


@implements(observe, Exchange)
def _observe(search: Exchange, space: Any, run: Run) -> None:
    """An even exchange that is infeasible ends the turn: the constraint is not just on number."""
    here, best = run.state.current_value, 0
    for row in range(run.state.batch_size):
        growth = 0
        for i in range(len(run.current)):
            growth += run.points[row, i] - run.current[i]
        run.state.finished |= growth == 0 and run.values[row] >= PENALTY
        usable = max(abs(run.values[row]), abs(here)) < PENALTY
        _learn(search, run.current, run.points[row], run.values[row] - here, usable)
        best = row if run.values[row] < run.values[best] else best
    if run.values[best] <= here:
        jump_to(run, best)
