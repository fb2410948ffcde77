"""Cauchy mutation: an independent heavy-tailed step in every coordinate of a box."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import routine
from combopt.compiled.random import failures_before_success, uniform
from combopt.compiled.records import Record
from combopt.engine.objective import Point
from combopt.engine.spaces.box import CORRECTIONS, Box, displaced


class Cauchy(NamedTuple):
    widths: NDArray[np.float64]
    share: float  # of the draws, those large enough that they may survive rounding
    correction: int


def new_cauchy(space: Box, width: float | None, correction: str) -> Cauchy:
    """By default the widths are such that one or two coordinates move appreciably."""
    discrete = space.dtype is np.int64
    if width is None:
        widths = np.maximum(space.spans / 30, discrete) / space.length
    else:
        widths = np.full(space.length, float(width))
    share = math.atan(2 * float(widths.max())) * 2 / math.pi if discrete else 1.0
    return Cauchy(widths, share, CORRECTIONS.index(correction))


@routine
def mutate_cauchy(cauchy: Cauchy, space: Any, stream: Record, x: Point) -> None:
    """Visit only the coordinates whose draw is in the tails, and draw from the tails there."""
    log_miss = math.log1p(-cauchy.share)
    i = -1
    while True:
        i += 1 if cauchy.share == 1 else 1 + failures_before_success(stream, log_miss)
        if i >= len(x):
            return
        step = cauchy.widths[i] * _cotangent(math.pi * cauchy.share * (uniform(stream) - 0.5))
        x[i] = displaced(space, x, i, step, cauchy.correction)


@routine
def _cotangent(angle: float) -> float:
    """Lambert's continued fraction, good to 10⁻⁹ within ±π/2 and far quicker than `tan`."""
    s = angle * angle
    numerator = 135135 * 15 - s * (945945 - s * (51975 - s * (630 - s)))
    return numerator / (angle * (135135 * 15 - s * (270270 - s * (6930 - s * 36))))
