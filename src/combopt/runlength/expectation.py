"""The mean of any function of the restarted search's cost."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.runlength.tally import Tally

_BLOCK = 2**18
_NEGLIGIBLE = 1e-17


def _applied(phi: Callable[[Any], Any], costs: Floats) -> Floats:
    """`phi` may take an array, as `numpy.log` does, or only one number, as `math.log` does."""
    try:
        values = np.asarray(phi(costs), float)
    except (TypeError, ValueError):
        values = np.empty(0)
    return values if values.shape == costs.shape else np.vectorize(phi, otypes=[float])(costs)


def exact_mean(tally: Tally, phi: Callable[[Any], Any]) -> float:
    """Eq. (8), as the sum over h failures and a success at j of (1 − p)^h·P(j)·Φ(Nh + j)."""
    won = tally.wins > 0
    if not won.any():
        return float(phi(math.inf))
    times, shares, cutoff = tally.times[won], tally.wins[won] / tally.runs, tally.times[-1]
    failure = 1 - tally.wins.sum() / tally.runs
    # Blocks stay short enough that a Φ that grows quickly is not asked for far beyond need.
    rows = max(1, min(_BLOCK // len(times), int(4 * failure / (1 - failure))))
    total, size, first = 0.0, 0.0, 0
    while True:
        failures = np.arange(first, first + rows)
        terms = _applied(phi, cutoff * failures[:, None] + times) @ shares * failure**failures
        added, first = float(np.abs(terms).sum()), first + rows
        total, size = total + float(terms.sum()), size + added
        remaining = failure**first
        settled = remaining < _NEGLIGIBLE and added <= _NEGLIGIBLE * size
        if settled or remaining == 0 or not math.isfinite(total):
            return total


def midpoint_mean(tally: Tally, phi: Callable[[Any], Any], points: int) -> float:
    """Eq. (9)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        costs = tally.quantile((np.arange(points) + 0.5) / points)
    return float(_applied(phi, costs).mean())
