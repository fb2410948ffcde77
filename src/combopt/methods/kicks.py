"""Leaving a local minimum: a random disturbance of the best point of the search so far."""

import math
from typing import Any, NamedTuple

import numpy as np

from combopt.compiled import inline, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below
from combopt.compiled.records import Record, layout, record
from combopt.engine.objective import Point
from combopt.engine.run import POINTS, Run, draw_start, post
from combopt.engine.spaces.space import Space, kick

_PROGRESS = layout(integers="failures", floats="value")
_WEAKEST, _STRONGEST = 2, 30


class Incumbent(NamedTuple):
    """The point that kicks start from."""

    x: Point
    progress: Record
    weakest: int
    strongest: int


def new_incumbent(space: Space, strength: int | None) -> Incumbent:
    """Kicks make `strength` changes, or by default more of them the longer they fail."""
    strongest = min(max(space.length // 2, _WEAKEST + 1), _STRONGEST)
    x: Point = np.zeros(space.length, space.dtype)
    return Incumbent(x, record(_PROGRESS), strength or _WEAKEST, strength or strongest)


@inline
def clear_incumbent(incumbent: Incumbent) -> None:
    incumbent.progress.value = math.inf
    incumbent.progress.failures = 0


@inline
def offer(incumbent: Incumbent, run: Run) -> None:
    """Move the incumbent to the current point if that is no worse. Ties let it cross plateaus."""
    value, progress = run.state.current_value, incumbent.progress
    if value < progress.value - run.state.tolerance:
        progress.failures = 0
    if value <= progress.value + run.state.tolerance:
        progress.value = min(value, progress.value)
        copy_into(incumbent.x, run.current)


@routine
def post_kick(incumbent: Incumbent, space: Any, run: Run) -> None:
    """Post the kicked incumbent, or a start point if there is none or the caller has more."""
    x = run.points[0]
    if incumbent.progress.value == math.inf or run.state.starts_used < len(run.starts):
        draw_start(space, run, x)
    else:
        incumbent.progress.failures += 1
        extra = min(incumbent.progress.failures, incumbent.strongest - incumbent.weakest)
        copy_into(x, incumbent.x)
        kick(space, run.stream, x, incumbent.weakest + below(run.stream, extra + 1), run.moves[0])
    post(run.state, POINTS, 1)
