"""A quasi-Newton descent that can carry on with the curvature that a similar fit has learnt."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats

_TOLERANCE, _STALLED_TOLERANCE = 1e-10, 1e-6
"""Of the fall that the next step promises: ordinarily, and where rounding hides any fall."""
_MOST_STEPS, _MOST_HALVINGS = 400, 30


class Evaluation(NamedTuple):
    value: float
    """Infinite where there is none."""
    gradient: Floats
    details: Any = None


UNDEFINED = Evaluation(math.inf, np.zeros(0))


class Descent(NamedTuple):
    point: Floats
    reached: Evaluation
    inverse: Floats
    """Of the Hessian, roughly."""
    promise: float
    """What a further step would take off the value. Infinite if the descent failed."""


def descend(
    evaluate: Callable[[Floats, Any], Evaluation],
    point: Floats,
    inverse: Floats,
    *,
    capped: int,
    details: Any = None,
    is_enough: Callable[[float, float], bool] = lambda value, promise: False,
    most_steps: int = _MOST_STEPS,
) -> Descent:
    """BFGS. `evaluate` also gets the details of the last point accepted, to start from.

    No step moves any of the first `capped` entries by more than one.
    """
    here = evaluate(point, details)
    for _ in range(most_steps if here.value < math.inf else 0):
        step = -inverse @ here.gradient
        promise = -float(step @ here.gradient) / 2
        if not promise >= 0:
            break
        if promise < _TOLERANCE or is_enough(here.value, promise):
            return Descent(point, here, inverse, promise)
        length = 1 / max(1.0, *abs(step[:capped]).tolist())
        noise = 1e-14 * abs(here.value)
        for _ in range(_MOST_HALVINGS):
            there = evaluate(point + length * step, here.details)
            if there.value <= here.value - 1e-3 * length * promise + noise:
                break
            if promise < _STALLED_TOLERANCE and length < 0.01:
                return Descent(point, here, inverse, promise)
            rise = there.value - here.value + 2 * length * promise
            length *= min(max(length * promise / rise, 0.1), 0.5)
        else:
            break
        if length * abs(step).max() < 1e-12:  # pressed against a limit
            break
        step *= length
        inverse = _updated(inverse, step, there.gradient - here.gradient, promise * length**2)
        point, here = point + step, there
    return Descent(point, here, inverse, math.inf)


def _updated(inverse: Floats, step: Floats, change: Floats, promise: float) -> Floats:
    curvature = float(step @ change)
    if curvature <= 2e-3 * promise:  # hardly convex this way, so only lengthen the next step
        return inverse + 1.5 / promise * step[:, None] * step
    image = inverse @ change / curvature
    half = step[:, None] * ((1 + change @ image) / (2 * curvature) * step - image)
    return np.asarray(inverse + half + half.T)


def positive_inverse(hessian: Floats) -> Floats:
    """The inverse, after flat and negative curvatures have been made positive."""
    scales = np.sqrt(np.maximum(abs(hessian.diagonal()), 1e-30))
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2 / scales / scales[:, None])
    axes /= scales[:, None]
    return np.asarray(axes / np.maximum(abs(curvatures), 1e-12) @ axes.T)
