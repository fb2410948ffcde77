"""Each family's response, weights and offset as the fitter takes them."""

import math
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled.vector import aligned_zeros
from combopt.selection.design.design import Design
from combopt.selection.design.response import Response
from combopt.selection.models.glm.likelihood import FAMILIES, Likelihood
from combopt.selection.models.glm.links import LINKS


class Observations(NamedTuple):
    data: Likelihood
    n: float
    """The rows, or for Cox the events."""
    constant: float = 0.0
    """What -2 ln L has beyond twice the loss."""
    saturated: float = 0.0
    """The loss at which the deviance is zero."""
    order: Indices | None = None
    """The design's rows in the order of `data`, if that differs."""


def observe(design: Design, response: Response, compressed_response: Floats) -> Observations:
    if response.family == "gaussian":  # least squares is the same on the compressed rows
        ones = np.ones(len(compressed_response))
        return Observations(
            _likelihood(response, compressed_response, ones, 0 * ones), design.n_rows
        )
    weights = response.row_weights(design)
    offset = np.zeros(design.n_rows) if design.offset is None else design.offset
    if response.events is not None:
        return _survival(response, response.events, weights, offset)
    return (_trials if response.family == "binomial" else _amounts)(response, weights, offset)


def _padded(values: Floats, padding: float = 0.0) -> Floats:
    row = aligned_zeros(len(values))
    row[: len(values)], row[len(values) :] = values, padding
    return row


def _log_factorial(counts: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(counts + 1))


def _likelihood(response: Response, y: Floats, weights: Floats, offset: Floats) -> Likelihood:
    return Likelihood(
        FAMILIES.index(response.family),
        LINKS.index(response.link),
        _padded(y),
        _padded(np.log(np.where(y > 0, y, 1.0))),
        _padded(weights),
        _padded(offset, 1.0),  # a predictor that every link accepts
        counts=np.zeros((0, 2)),
        tie_ends=np.zeros(0, np.int64),
        first_nuisance=0.0,
        separated_below=-math.inf,
        noise=1e-14 * float(weights.sum()),
        tolerance=1e-9 * min(float(weights.min()), 1.0),
    )


def _separation_margin(data: Likelihood, is_plain: bool) -> float:
    """How near its infimum a loss must come to show that it has no minimum.

    In the plain case one row out of order costs over 0.45 of its weight, under any of the links.
    Otherwise the loss must be seen to vanish, well before the fit could count as converged.
    """
    lightest = float(data.weights[data.weights > 0].min())
    return max((0.45 if is_plain else 1e-6) * lightest, 100 * data.noise)


def _trials(response: Response, weights: Floats, offset: Floats) -> Observations:
    y, trials, constant = response.y, response.trials, 0.0
    if trials is not None:
        hits = np.rint(y * trials)
        ways = _log_factorial(trials) - _log_factorial(hits) - _log_factorial(trials - hits)
        constant = float(-2 * (weights / trials) @ ways)
    mixed = (y > 0) & (y < 1)
    share = y[mixed]
    saturated = -weights[mixed] @ (share * np.log(share) + (1 - share) * np.log1p(-share))
    data = _likelihood(response, y, weights, offset)
    if not mixed.any():
        data = data._replace(separated_below=_separation_margin(data, not offset.any()))
    return Observations(data, len(y), constant, float(saturated))


def _amounts(response: Response, weights: Floats, offset: Floats) -> Observations:
    y, data = response.y, _likelihood(response, response.y, weights, offset)
    log_y = data.log_y[: len(y)]
    if response.family == "gamma":
        return Observations(data, len(y), float(2 * weights @ log_y))
    data = data._replace(noise=data.noise + 1e-15 * float(weights @ (y * (1 + log_y))))
    constant, total = float(2 * weights @ (_log_factorial(y) - y * log_y)), float(weights @ y)
    if response.family == "poisson":
        barrier = 0.01 * (response.link == "identity")
        return Observations(data._replace(first_nuisance=barrier), len(y), constant + 2 * total)
    counts, which = np.unique(y, return_inverse=True)
    data = data._replace(counts=np.column_stack([counts, np.bincount(which, weights)]))
    return Observations(data, len(y), constant, total)  # none beats the saturated Poisson model


def _survival(response: Response, events: Floats, weights: Floats, offset: Floats) -> Observations:
    order = np.argsort(-response.y, kind="stable")
    tie_ends = np.append(np.flatnonzero(np.diff(response.y[order])) + 1, len(order))
    data = _likelihood(response, events[order], weights[order], offset[order])
    data = data._replace(tie_ends=tie_ends, noise=20 * data.noise)

    # At best the d events of a time, of total weight W, share all its risk by their weights.
    firsts = np.append(0, tie_ends[:-1])
    d, total = (np.add.reduceat(part[order], firsts) for part in (events, events * weights))
    d, total = d[d > 0], total[d > 0]
    saturated = float(total @ (np.log(total / d) + _log_factorial(d) / d))
    is_plain = d.max() == 1 and np.ptp(weights) == 0 and not offset.any()
    data = data._replace(separated_below=saturated + _separation_margin(data, bool(is_plain)))
    return Observations(data, float(events.sum()), saturated=saturated, order=order)
