"""Link functions.

On vectors of linear predictors, each gives logarithms with their first two derivatives, so that
nothing is lost in the tails.
"""

import math

import numpy as np

from combopt.array_types import Floats, inner
from combopt.compiled import inline
from combopt.compiled.elementary import exp, log, log1p
from combopt.compiled.vector import Vector, erfc, maximum, minimum, splat, where_below

LINKS = ("identity", "log", "inverse", "logit", "probit", "cloglog")
IDENTITY, LOG, INVERSE, LOGIT, PROBIT, CLOGLOG = range(6)

Curve = tuple[Vector, Vector, Vector]
"""A function's value, slope and second derivative."""

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def inverse_link(link: str, predictor: Floats) -> Floats:
    from scipy.special import expit, ndtr

    inverses = {
        "identity": np.positive,
        "log": np.exp,
        "inverse": np.reciprocal,
        "logit": expit,
        "probit": ndtr,
        "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    }
    with np.errstate(over="ignore", divide="ignore"):
        return np.asarray(inverses[link](predictor))


def first_intercept(link: str, y: Floats, weights: Floats, offset: Floats) -> float:
    """Roughly the intercept of the model with no terms, and inside the link's domain."""
    mean = inner(weights, y) / float(weights.sum())
    if link == "log":
        exposure = inner(weights, np.exp(offset - offset.max())) / weights.sum()
        return float(np.log(mean / exposure) - offset.max())
    if link in ("identity", "inverse"):
        return (mean if link == "identity" else 1 / mean) - float(offset.min())
    chance = min(max(mean, 1e-9), 1 - 1e-9)
    logit = math.log(chance / (1 - chance))
    predictors = {"logit": logit, "probit": logit / 1.8, "cloglog": math.log(-math.log1p(-chance))}
    return predictors[link] - float(offset.mean())


@inline
def positive_mean(link: int, eta: Vector) -> tuple[Vector, Curve]:
    """The mean and its logarithm, which is NaN where the mean is not positive."""
    if link == LOG:
        return exp(eta), (eta, splat(1.0), splat(0.0))
    reciprocal, logarithm = 1.0 / eta, log(eta)
    if link == IDENTITY:
        return eta, (logarithm, reciprocal, 0.0 - reciprocal * reciprocal)
    return reciprocal, (0.0 - logarithm, 0.0 - reciprocal, reciprocal * reciprocal)


@inline
def exp_excess(x: Vector, plain: Vector, scale: Vector) -> Vector:
    """scale * (e^x - 1 - x): the `plain` value, or near zero a series, since that cancels there."""
    series = scale * x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))))
    return where_below(x * x, 1e-4, series, plain)


@inline
def through_link(log_mean: Curve, value: Vector, slope: Vector, second: Vector) -> Curve:
    """By the chain rule, turn a curve in the log of the mean into one in the predictor."""
    return value, slope * log_mean[1], second * log_mean[1] * log_mean[1] + slope * log_mean[2]


@inline
def _logistic_tails(t: Vector) -> tuple[Curve, Curve]:
    odds = exp(0.0 - t)
    likely = 1.0 / (1.0 + odds)
    log_likely, bend = 0.0 - log1p(odds), 0.0 - odds * likely * likely
    return (log_likely, odds * likely, bend), (log_likely - t, 0.0 - likely, bend)


@inline
def _normal_tails(t: Vector) -> tuple[Curve, Curve]:
    log_density = -0.5 * t * t - _LOG_ROOT_TWO_PI
    density, tail = exp(log_density), 0.5 * erfc(t * math.sqrt(0.5))
    far = t + 1.0 / (t + 2.0 / (t + 3.0 / (t + 4.0 / t)))  # Laplace's continued fraction
    hazard, rise = where_below(t, 30.0, density / tail, far), density / (1.0 - tail)
    return (
        (log1p(0.0 - tail), rise, 0.0 - rise * (t + rise)),
        (log_density - log(hazard), 0.0 - hazard, hazard * (t - hazard)),
    )


@inline
def _pick(eta: Vector, negative: Curve, positive: Curve) -> Curve:
    """Turn curves in |eta| into one in eta."""
    return (
        where_below(eta, 0.0, negative[0], positive[0]),
        where_below(eta, 0.0, 0.0 - negative[1], positive[1]),
        where_below(eta, 0.0, negative[2], positive[2]),
    )


@inline
def log_chances(link: int, eta: Vector) -> tuple[Curve, Curve]:
    """The logarithms of the chances of success and of failure."""
    if link == CLOGLOG:
        rate = exp(minimum(eta, splat(300.0)))
        failure = where_below(rate, 690.0, exp(0.0 - rate), splat(0.0))
        series = 1.0 - rate * (1 / 2 - rate * (1 / 6 - rate * (1 / 24 - rate * (1 / 120))))
        per_rate = where_below(rate, 5e-3, series, (1.0 - failure) / rate)  # success / rate
        slope = failure / per_rate
        log_success = where_below(eta, 300.0, eta + log(per_rate), splat(0.0))
        log_failure = 0.0 - rate
        return (log_success, slope, slope * (1.0 - rate - slope)), (
            log_failure,
            log_failure,
            log_failure,
        )
    t = maximum(eta, 0.0 - eta)
    likely, unlikely = _logistic_tails(t) if link == LOGIT else _normal_tails(t)
    return _pick(eta, unlikely, likely), _pick(eta, likely, unlikely)
