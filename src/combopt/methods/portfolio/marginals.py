"""Sampling bits from frequencies that follow the better samples, which averages ruggedness away."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements
from combopt.compiled.random import uniform
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import observe, propose, reset
from combopt.engine.run import POINTS, Run, jump_to_best, post
from combopt.engine.spaces.bits import Bits
from combopt.methods.portfolio.padding import generation_size

_PROGRESS = layout(floats="rate")


class Marginals(NamedTuple):
    frequencies: NDArray[np.float64]
    progress: Record
    density: float
    size: int  # of a generation


def new_marginals(space: Bits, batch: int) -> Marginals:
    size = generation_size(16, batch)
    return Marginals(np.zeros(space.n), record(_PROGRESS), space.density, size)


@implements(reset, Marginals)
def _reset(model: Marginals, space: Any, run: Run) -> None:
    model.progress.rate = 0.6 / len(model.frequencies) ** 0.5
    for i in range(len(model.frequencies)):
        model.frequencies[i] = model.density


@implements(propose, Marginals)
def _propose(model: Marginals, space: Any, run: Run) -> None:
    for row in range(model.size):
        for i in range(len(model.frequencies)):
            run.points[row, i] = uniform(run.stream) < model.frequencies[i]
    post(run.state, POINTS, model.size)


@implements(observe, Marginals)
def _observe(model: Marginals, space: Any, run: Run) -> None:
    """Every sample wins or loses against every other, as in the compact genetic algorithm."""
    frequencies, n = model.frequencies, len(model.frequencies)
    for row in range(model.size):
        wins, value = 0, run.values[row]
        for other in run.values[: model.size]:
            wins += int(value < other) - int(value > other)
        step = model.progress.rate * wins / model.size
        for i in range(n):
            frequencies[i] += step * run.points[row, i]
    least, undecided = min(1 / n, 0.25), 0.0
    for i in range(n):
        frequencies[i] = min(max(frequencies[i], least), 1 - least)
        undecided += min(frequencies[i], 1 - frequencies[i])
    if undecided < 1.5:  # settled, so begin again with more care
        model.progress.rate *= 0.6
        for i in range(n):
            frequencies[i] = model.density
    jump_to_best(run)
