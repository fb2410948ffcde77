"""Each family's loss as a function of the linear predictors, with its derivatives.

The loss is minus the log-likelihood, less a constant; where a family has a deviance it is half of
that. Family and link are numbers, not types, so that one compilation serves them all.
"""

import math
from typing import NamedTuple

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.elementary import exp, log1p
from combopt.compiled.vector import LANES, Vector, load, maximum, splat, store, total, where_below
from combopt.selection.models.glm.cox import cox_loss
from combopt.selection.models.glm.links import IDENTITY, Curve, log_chances, positive_mean

FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial", "gamma", "cox")
GAUSSIAN, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, GAMMA, COX = range(6)

_LAST_BARRIER = 2e-8
_LOG_SHAPES = -12.0, 30.0
_FLAT, _PROBES = 8.0, 7
NEAR_POISSON = 18.0
"""Beyond this ln theta, a negative binomial is a Poisson for all purposes."""


class Likelihood(NamedTuple):
    """Rows are padded with weight zero."""

    family: int
    link: int
    y: Floats
    """The response. For the binomial, the share of successes; for Cox, 1 at an event."""
    log_y: Floats
    """0 where y is."""
    weights: Floats
    offset: Floats
    counts: Floats
    """Negative binomial: a row for each distinct count, holding it and its total weight."""
    tie_ends: Indices
    """Cox, whose rows run from the latest time down: where each run of equal times ends."""
    first_nuisance: float
    """Negative binomial: ln theta. Identity-link Poisson: the barrier that keeps means positive."""
    separated_below: float
    """A loss under this shows that the outcomes are completely separated."""
    noise: float
    """The rounding error of the loss."""
    tolerance: float
    """A fit has converged when Newton's step promises less than this, and the noise."""


@inline
def _row_loss(data: Likelihood, nuisance: float, at: int, eta: Vector, expected: bool) -> Curve:
    """With `expected`, the response is taken to equal its mean."""
    y = load(data.y, at)
    if data.family == BINOMIAL:
        success, failure = log_chances(data.link, eta)
        y = exp(success[0]) if expected else y
        return (
            (y - 1.0) * failure[0] - y * success[0],
            (y - 1.0) * failure[1] - y * success[1],
            (y - 1.0) * failure[2] - y * success[2],
        )
    if data.family == GAUSSIAN:
        return 0.5 * (eta - y) * (eta - y), eta - y, splat(1.0)

    # The others are written in the log of the mean, and the chain rule brings in the link.
    mean, (log_mean, first, second) = positive_mean(data.link, eta)
    y = mean if expected else y
    excess = log_mean - load(data.log_y, at)
    if data.family == POISSON:
        pull = where_below(y, 1e-300, splat(nuisance), y)
        value, slope, bend = mean - y - pull * excess, mean - pull, mean
    elif data.family == GAMMA:
        value, slope, bend = y / mean - 1.0 + excess, 1.0 - y / mean, y / mean
    else:
        shape = nuisance
        share = mean / (mean + shape)
        value = (y + shape) * log1p(mean / shape) - y * excess
        slope, bend = (y + shape) * share - y, (y + shape) * share * (shape / (mean + shape))
    return value, slope * first, bend * first * first + slope * second


@routine
def _log_rising(y: float, shape: float) -> float:
    """ln of Gamma(y + shape) / (Gamma(shape) shape^y), by Stirling's series where that cancels."""
    if shape < 1e3:
        return math.lgamma(y + shape) - math.lgamma(shape) - y * math.log(shape)
    return (y + shape - 0.5) * math.log1p(y / shape) - y - y / (12 * shape * (y + shape))


@routine
def loss_at(data: Likelihood, nuisance: float, eta: Floats, slopes: Floats, bends: Floats) -> float:
    """The loss, NaN outside the link's domain; and for each row its slope and curvature."""
    if data.family == COX:
        return cox_loss(data.y, data.weights, data.tie_ends, eta, slopes, bends)
    loss, sums = 0.0, splat(0.0)
    if data.family == NEGATIVE_BINOMIAL:
        nuisance = math.exp(nuisance)
        for row in range(len(data.counts)):
            loss -= data.counts[row, 1] * _log_rising(data.counts[row, 0], nuisance)
    for at in range(0, len(eta), LANES):
        value, slope, bend = _row_loss(data, nuisance, at, load(eta, at), False)
        weight = load(data.weights, at)
        sums = sums + weight * value
        store(slopes, at, weight * slope)
        store(bends, at, weight * maximum(bend, splat(0.0)))
    return float(loss + total(sums))


@routine
def expected_bends(data: Likelihood, nuisance: float, eta: Floats, bends: Floats) -> None:
    """Replace observed curvatures by their expectations, from which R takes standard errors."""
    if data.family == COX:
        return
    nuisance = math.exp(nuisance) if data.family == NEGATIVE_BINOMIAL else nuisance
    for at in range(0, len(eta), LANES):
        bend = _row_loss(data, nuisance, at, load(eta, at), True)[2]
        store(bends, at, load(data.weights, at) * maximum(bend, splat(0.0)))


@routine
def better_nuisance(
    data: Likelihood, nuisance: float, loss: float, gap: float, eta: Floats, spare: Floats
) -> float:
    """The nuisance parameter after a step of its own; the same if it has settled."""
    if data.family == POISSON and data.link == IDENTITY:
        return 0.1 * nuisance if gap < 0.1 * nuisance and nuisance > _LAST_BARRIER else nuisance
    if data.family != NEGATIVE_BINOMIAL:
        return nuisance
    # Towards the Poisson end the loss levels off like 1 / theta, and slopes lead nowhere.
    for probe in range(_PROBES if nuisance > _FLAT else 0):
        tried = _LOG_SHAPES[1] if probe == 0 else _FLAT + 2.0 * (probe - 2)
        if loss_at(data, tried, eta, spare, spare) < loss - 1e-10 - data.noise:
            return tried
    h = 2e-3
    below = loss_at(data, nuisance - h, eta, spare, spare)
    above = loss_at(data, nuisance + h, eta, spare, spare)
    slope, bend = (above - below) / (2 * h), (above + below - 2 * loss) / h**2
    step = -slope / max(bend, abs(slope) / 2, 1e-300)
    while -slope * step > 1e-10 + data.noise:
        tried = min(max(nuisance + step, _LOG_SHAPES[0]), _LOG_SHAPES[1])
        if loss_at(data, tried, eta, spare, spare) < loss:
            return tried
        step /= 4
    return nuisance
