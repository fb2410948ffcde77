"""The negative binomial's loss, and the search for its least value over the shape theta.

The profile P(theta), the loss minimised over the coefficients, can have several minima. But it is
D + S, where half the deviance D is concave and rising in theta for any means, and so also for the
best ones, while the saturated loss S is convex, falls to 0, and is the same for all models. So on
[a, b], P >= min(P(a), P(b)) - max S'' (b - a)^2 / 8. Stepping outwards from one minimum by as much
as that allows either meets a lower one or proves that there is none.
"""

import math
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, inner
from combopt.compiled import implements, inline, routine
from combopt.compiled.elementary import exp, log
from combopt.compiled.records import Record, layout, record
from combopt.compiled.vector import (
    LANES,
    Vector,
    aligned_zeros,
    dot,
    load,
    maximum,
    minimum,
    padded,
    set_scaled,
    splat,
    store,
    total,
    where_below,
)
from combopt.selection.models.glm.likelihood import Rows, nuisance_loss, row_loss, solve
from combopt.selection.models.glm.links import Curve
from combopt.selection.models.glm.newton import iterate, take_step
from combopt.selection.models.glm.workspace import (
    CONVERGED,
    FAILED,
    STARTED,
    Newton,
    add_predictors,
    loss_at,
    rounding_of,
)
from combopt.selection.scores.tails import stirling_error

_LEAST_THETA, _POISSON_THETA = 1e-8, 1e13  # the second is relative to the largest count
_MOST_STEPS = 1000

_MEMORY = layout(floats="theta saturated anchor mean_share")


class NegativeBinomialRows(NamedTuple):
    y: Floats
    log_y: Floats
    weights: Floats
    counts: Floats
    """The distinct positive counts, in ascending order."""
    count_weights: Floats
    positive_weight: float
    positive_mean: float
    memory: Record
    """S at the last theta, and the theta at which `dual` was made."""
    dual: Floats
    """Two vectors that are orthogonal to the model's columns."""


def new_state(rows: Rows, counts: Floats, weights: Floats) -> NegativeBinomialRows:
    totals = float(weights.sum()), inner(weights, counts) / max(float(weights.sum()), 1e-300)
    workspace = record(_MEMORY), aligned_zeros(2, len(rows.y))
    return NegativeBinomialRows(
        rows.y, rows.log_y, rows.weights, counts, weights, *totals, *workspace
    )


@inline
def _log_of(ratio: Vector, less_one: Vector) -> Vector:
    """Near 1, mend the rounding of the ratio by its exact distance from there."""
    rounding = less_one - (ratio - 1.0)
    return log(ratio) + where_below(less_one * less_one, 1e-6, rounding, splat(0.0))


@implements(row_loss, NegativeBinomialRows)
def _row_loss(
    rows: NegativeBinomialRows, at: int, eta: Vector, theta: float, expected: bool
) -> Curve:
    """Half the deviance, continued as a line where the mean would overflow."""
    inside = minimum(splat(300.0), maximum(splat(-300.0), eta))
    mean = exp(inside)
    y = mean if expected else load(rows.y, at)
    per_total, per_mean, share = 1.0 / (y + theta), 1.0 / mean, theta / (mean + theta)
    growth, excess = (mean + theta) * per_total, (mean - y) * per_total
    of_count = _log_of(y * per_mean * growth, 0.0 - theta * per_mean * excess)
    value = theta * _log_of(growth, excess) + where_below(y, 1e-300, splat(0.0), y * of_count)
    slope = share * (mean - y)
    return value + slope * (eta - inside), slope, share * mean / growth


@routine
def _saturated(rows: NegativeBinomialRows, theta: float) -> float:
    memory = rows.memory
    if memory.theta != theta:
        loss = rows.positive_weight * stirling_error(theta)
        for place in range(len(rows.counts)):
            count = rows.counts[place]
            own = math.log1p(count / theta) / 2 - stirling_error(count + theta)
            loss += rows.count_weights[place] * own
        memory.theta, memory.saturated = theta, loss
    return memory.saturated  # type: ignore[no-any-return]


@implements(nuisance_loss, NegativeBinomialRows)
def _nuisance_loss(rows: NegativeBinomialRows, theta: float) -> float:
    return _saturated(rows, theta)


@inline
def _move_theta(newton: Newton, theta: float) -> None:
    newton.state.nuisance = theta
    newton.state.loss = loss_at(newton, newton.eta)


@inline
def _theta_of(rows: NegativeBinomialRows, t: float) -> float:
    """t = ln(1 + largest count / theta) is like -ln theta, but reaches the Poisson limit at 0."""
    return max(rows.counts[-1] / max(math.expm1(t), 1 / _POISSON_THETA), _LEAST_THETA)


@routine
def _deviance_slopes(rows: NegativeBinomialRows, eta: Floats, theta: float) -> tuple[float, float]:
    """D' and D'' in theta, at fixed means."""
    first = second = splat(0.0)
    for at in range(0, len(eta), LANES):
        mean, y = exp(minimum(splat(300.0), load(eta, at))), load(rows.y, at)
        per_total = 1.0 / (mean + theta)
        ratio, excess = (y + theta) * per_total, (y - mean) * per_total
        first = first + load(rows.weights, at) * (excess - _log_of(ratio, excess))
        second = second - load(rows.weights, at) * excess * excess / (y + theta)
    return total(first), total(second)


@routine
def _improve_theta(rows: NegativeBinomialRows, newton: Newton, least_gain: float) -> float:
    """One Newton step in t at fixed means. Returns the fall in loss."""
    before, loss, largest, h = newton.state.nuisance, newton.state.loss, rows.counts[-1], 2e-3
    t = math.log1p(largest / before)
    centre = max(t, h)  # nearer the Poisson limit, the chain rule would cancel
    theta = before if centre == t else _theta_of(rows, centre)
    first, second = _deviance_slopes(rows, newton.eta, theta)
    middle, rate = _saturated(rows, theta), -theta * (1 + theta / largest)  # d theta / dt
    below = _saturated(rows, _theta_of(rows, centre - h))
    above = _saturated(rows, _theta_of(rows, centre + h))
    curvature = second * rate**2 - first * rate * (1 + 2 * theta / largest)
    curvature += (above + below - 2 * middle) / h**2
    slope = first * rate + (above - below) / (2 * h) + curvature * (t - centre)
    step = max(-slope / max(curvature, abs(slope) / 2, 1e-300), -t)
    while -slope * step > least_gain:
        _move_theta(newton, _theta_of(rows, t + step))
        if newton.state.loss < loss:
            return float(loss - newton.state.loss)
        step /= 4
    if newton.state.nuisance != before:
        _move_theta(newton, before)
    return 0.0


@routine
def _find_local_minimum(rows: NegativeBinomialRows, newton: Newton, accuracy: float) -> int:
    """Take turns at the coefficients and at theta, the former only as closely as theta is known."""
    gain = 0.0 if accuracy else 10.0
    for _ in range(_MOST_STEPS):
        least_gain = max(accuracy, 1e-10 + rounding_of(newton))
        is_rough = gain > max(accuracy, 1e-6)
        status = iterate(newton, gain / 10 if is_rough else accuracy)
        if status != CONVERGED:
            return status
        if is_rough:
            take_step(newton)
        gain = _improve_theta(rows, newton, least_gain)
        if gain == 0 and not is_rough:
            return CONVERGED
    return FAILED


@routine
def _make_dual(rows: NegativeBinomialRows, newton: Newton) -> None:
    """From a fit at theta0, prepare dual points for other thetas.

    At fixed means, row i's gradient u_i scales by r / (q_i + r (1 - q_i)), where r = theta / theta0
    and q = mean / (mean + theta0). Expand that about the mean q, and project the second term.
    """
    first, second, count = rows.dual[0], rows.dual[1], newton.state.count
    shares = weights = splat(0.0)
    for at in range(0, len(first), LANES):
        mean, weight = exp(load(newton.eta, at)), load(rows.weights, at)
        store(second, at, mean / (mean + newton.state.nuisance))
        shares, weights = shares + weight * load(second, at), weights + weight
    rows.memory.anchor, rows.memory.mean_share = (
        newton.state.nuisance,
        total(shares) / total(weights),
    )
    for at in range(0, len(first), LANES):
        u = load(newton.row_gradient, at) + load(newton.working_weights, at) * load(
            newton.change, at
        )
        store(first, at, u)
        store(second, at, u * (load(second, at) - rows.memory.mean_share))
    columns, chosen = newton.regressors.columns, newton.chosen[:count]
    for place in range(count):
        newton.gradient[place] = dot(second, columns[chosen[place]])
    for place in range(count):
        newton.moved[place] = dot(newton.inverse[place, : padded(count)], newton.gradient)
    set_scaled(newton.trial, 0.0, newton.loss.offset)
    add_predictors(newton, newton.trial, newton.moved)
    for at in range(0, len(first), LANES):
        along = load(newton.working_weights, at) * load(newton.trial, at)
        store(second, at, load(second, at) - along)


@routine
def _dual_bound(rows: NegativeBinomialRows, newton: Newton, theta: float, damping: float) -> float:
    """A lower bound on P(theta) for one pass over the rows; NaN if the dual point is infeasible."""
    r, share = theta / rows.memory.anchor, rows.memory.mean_share
    scale = r / (share + r * (1 - share))
    bending, scale, sums = damping * scale * scale * (r - 1) / r, damping * scale, splat(0.0)
    for at in range(0, len(rows.y), LANES):
        y, weight = load(rows.y, at), load(rows.weights, at)
        u = (scale * load(rows.dual[0], at) + bending * load(rows.dual[1], at)) / weight
        per_count = 1.0 / where_below(y, 1e-300, splat(1.0), y)
        of_count = _log_of((y + u) * per_count, where_below(y, 1e-300, splat(1.0), u * per_count))
        of_theta = _log_of(1.0 - u * (1 / theta), 0.0 - u * (1 / theta))
        value = u * (load(newton.eta, at) - load(rows.log_y, at)) - (y + u) * of_count
        sums = sums + where_below(
            weight, 1e-300, splat(0.0), weight * (value - (theta - u) * of_theta)
        )
    return math.nan if newton.state.uses_qr else total(sums) + _saturated(rows, theta)


@inline
def _chord_gap(rows: NegativeBinomialRows, low: float, high: float) -> float:
    """At least max S'' (high - low)^2 / 8, by the trigamma series and Jensen's inequality."""
    share = rows.positive_mean / (low + rows.positive_mean)
    curvature = rows.positive_weight * share * (2 - share) * min(1.0, 0.5 + 0.25 / low)
    return curvature * (high / low - 1) ** 2 / 8


@routine
def _next_theta(rows: NegativeBinomialRows, theta: float, upwards: bool, allowed: float) -> float:
    """About the farthest theta to which the chord's gap is within `allowed`."""
    growth = math.sqrt(allowed / _chord_gap(rows, theta, 2 * theta))
    if upwards:
        return min(theta * (1 + growth), _theta_of(rows, 0.0))
    while _chord_gap(rows, theta / (1 + growth), theta) > allowed:
        growth *= 0.85
    return max(theta / (1 + growth), _LEAST_THETA)


@routine
def _rule_out_side(
    rows: NegativeBinomialRows, newton: Newton, upwards: bool, floor: float, better: float
) -> int:
    """Show that P >= floor on one side of the fit, and return CONVERGED.

    Returns STARTED instead if it has moved the fit to a loss below `better`.
    """
    state = newton.state
    theta, lower, margin, damping = state.nuisance, state.lower, state.lower - floor, 1.0
    for _ in range(_MOST_STEPS):
        saturated = _saturated(rows, theta)
        if (lower - saturated if upwards else saturated) >= floor:  # as D rises and S falls
            return CONVERGED
        ahead = _next_theta(rows, theta, upwards, 0.85 * margin)
        if ahead == theta:
            return CONVERGED
        needed = floor + _chord_gap(rows, min(theta, ahead), max(theta, ahead))
        reached = _dual_bound(rows, newton, ahead, damping)
        while math.isnan(reached) and damping > 0.5:  # a shorter dual point is more often feasible
            damping *= 0.8
            reached = _dual_bound(rows, newton, ahead, damping)
        if not reached >= max(needed, better):
            _move_theta(newton, ahead)
            if iterate(newton, margin / 20) != CONVERGED:
                return FAILED
            if state.lower < better and iterate(newton, 0.0) == CONVERGED and state.least < better:
                return STARTED
            _make_dual(rows, newton)
            reached, damping = state.lower, 1.0
        if reached >= needed:
            theta, lower = ahead, reached
        margin = min(lower, reached) - floor if reached < needed else lower - floor
    return FAILED


@routine
def _find_global_minimum(
    rows: NegativeBinomialRows, newton: Newton, accuracy: float, global_accuracy: float
) -> int:
    state = newton.state
    for _ in range(_MOST_STEPS):
        theta, rounding = state.nuisance, 100 * rounding_of(newton)
        floor = state.lower - global_accuracy - 2 * rounding
        better = state.lower - (global_accuracy / 2 if accuracy else 1e-7) - rounding
        _make_dual(rows, newton)
        status = CONVERGED
        for side in range(2):
            if status == CONVERGED:
                status = _rule_out_side(rows, newton, side == 0, floor, better)
            if status == CONVERGED and state.nuisance != theta:
                _move_theta(newton, theta)
                status = iterate(newton, accuracy)
                _make_dual(rows, newton)
        if status != STARTED:
            state.lower = floor
            return status
        status = _find_local_minimum(rows, newton, accuracy)
        if status != CONVERGED:
            return status
    return FAILED


@implements(solve, NegativeBinomialRows)
def _solve(rows: NegativeBinomialRows, newton: Newton, accuracy: float, globally: float) -> None:
    if newton.state.status == STARTED:
        newton.state.status = _find_local_minimum(rows, newton, accuracy)
    if newton.state.status == CONVERGED and globally < np.inf:
        newton.state.status = _find_global_minimum(rows, newton, accuracy, globally)
