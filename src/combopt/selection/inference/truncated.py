"""Inference for the mean of a unit normal that was seen at zero, and only because it was admitted.

The admitted values are a union of intervals. Arrays of them have the shape (..., intervals, 2), and
are padded with empty ones. Masses are logarithms, since they may lie hundreds of deviations out.
"""

import numpy as np

from combopt.array_types import Floats

_FURTHEST = 14.0
"""Limits are sought as far as sinh of this, 600,000 deviations, and are infinite beyond."""
_HALVINGS = 42


def log_mass(intervals: Floats, means: Floats) -> Floats:
    from scipy.special import log_ndtr

    low, high = intervals[..., 0] - means[..., None], intervals[..., 1] - means[..., None]
    is_above = low > 0  # mirrored, since only the lower tail keeps its digits
    near, far = log_ndtr(np.where(is_above, -low, high)), log_ndtr(np.where(is_above, -high, low))
    with np.errstate(divide="ignore", invalid="ignore"):
        masses = np.where(far < near, near + np.log(-np.expm1(far - near)), -np.inf)
    return np.asarray(np.logaddexp.reduce(masses, axis=-1))


def _log_odds_above(admitted: Floats, means: Floats) -> Floats:
    """Of a value above the one seen. They rise with the mean."""
    above, below = log_mass(np.stack([np.maximum(admitted, 0), np.minimum(admitted, 0)]), means)
    return np.asarray(above - below)


def p_values(admitted: Floats, means: Floats) -> Floats:
    """Twice the smaller tail, so that a limit of the interval has the p-value 1 - level."""
    return np.asarray(2 * np.exp(-np.logaddexp(0, np.abs(_log_odds_above(admitted, means)))))


def limits(admitted: Floats, level: float) -> Floats:
    """A row of lower limits and a row of upper ones, for a stack of admitted sets."""
    wanted = np.log((1 + level) / (1 - level)) * np.array([[-1.0], [1.0]])
    places, step = np.zeros((2, len(admitted))), _FURTHEST
    for _ in range(_HALVINGS):
        step /= 2
        places += np.where(_log_odds_above(admitted[None], np.sinh(places)) < wanted, step, -step)
    found = np.where(
        np.abs(places) < _FURTHEST - 2 * step, np.sinh(places), np.copysign(np.inf, places)
    )
    # On the very edge of what is admitted, no mean can be ruled out on the open side.
    return np.where(found == np.array([[np.inf], [-np.inf]]), np.sinh(places), found)
