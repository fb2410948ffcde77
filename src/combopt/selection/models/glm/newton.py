"""The one fitter: Newton's method with step halving, on any subset of the columns."""

from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.records import Record, layout, record
from combopt.compiled.vector import add_scaled, aligned_zeros, dot, padded, set_scaled
from combopt.selection.models.glm.cox import RiskSteps, new_risk_steps, plan_risk_means, risk_means
from combopt.selection.models.glm.duality import dual_excess, has_dual_bound
from combopt.selection.models.glm.likelihood import (
    COX,
    NEGATIVE_BINOMIAL,
    POISSON,
    Likelihood,
    better_nuisance,
    loss_at,
)
from combopt.selection.models.glm.links import IDENTITY
from combopt.selection.models.glm.matrices import (
    BAND,
    CHUNK,
    add_cross_products,
    clear,
    combine,
    invert,
)
from combopt.selection.models.linear.basis import add_axis
from combopt.selection.scores.constraints import Model

CONVERGED, SEPARATED, FAILED = range(3)
_MOST_ITERATIONS, _MOST_HALVINGS = 200, 60

_STATE = layout(integers="count status iterations", floats="loss lower nuisance least_pivot")


class Regressors(NamedTuple):
    columns: Floats
    """One padded row for each column: first those in every model, then the groups'."""
    starts: Indices
    """Group u has columns starts[u] to starts[u + 1]."""
    skeleton: Floats
    """The same columns compressed, to tell which add rank. Empty if all always do."""
    first_intercept: float
    """Where a cold start puts the coefficient of column 0."""
    cold_loss: float
    """The loss there. A warm start is used only if it is better."""


class Newton(NamedTuple):
    """A fit and its workspace. After `fit`, `inverse` and `step` belong to `beta` and `eta`."""

    data: Likelihood
    regressors: Regressors
    state: Record
    chosen: Indices
    beta: Floats
    step: Floats
    gradient: Floats
    moved: Floats
    inverse: Floats
    block: Floats
    eta: Floats
    change: Floats
    """What `step` adds to `eta`."""
    slopes: Floats
    bends: Floats
    trial: Floats
    weighted: Floats
    axes: Floats
    risk_steps: RiskSteps
    means: Floats
    minus_ones: Floats
    counting: Indices


def iteration_work(data: Likelihood, count: float) -> float:
    """Rough nanoseconds for a Newton step with this many columns."""
    effort = 3.0 if data.family == COX else 2.0 if data.family == NEGATIVE_BINOMIAL else 1.0
    return effort * len(data.y) * (3 + count * (0.4 + count / 60)) + count**3 / 20


def new_newton(data: Likelihood, regressors: Regressors, capacity: int) -> Newton:
    beta, step, gradient, moved = aligned_zeros(4, capacity + 1)
    eta, change, slopes, bends, trial = aligned_zeros(5, len(data.y))
    at_risk, events = (data.tie_ends[-1], int(data.y.sum())) if data.family == COX else (0, 0)
    means = aligned_zeros(capacity, events)
    return Newton(
        data,
        regressors,
        record(_STATE),
        np.zeros(capacity, np.int64),
        beta,
        step,
        gradient,
        moved,
        aligned_zeros(capacity + BAND, capacity + 2),
        aligned_zeros(capacity, capacity + 1),
        eta,
        change,
        slopes,
        bends,
        trial,
        aligned_zeros(BAND, min(CHUNK, len(data.y))),
        aligned_zeros(capacity + 1, regressors.skeleton.shape[1]),
        new_risk_steps(at_risk, events),
        means,
        np.full(means.shape[1], -1.0),
        np.arange(capacity),
    )


@routine
def choose_columns(newton: Newton, model: Model) -> None:
    """List the model's columns that add rank, with the kept ones first."""
    starts, skeleton, count = newton.regressors.starts, newton.regressors.skeleton, 0
    for group in range(-1, len(model)):
        if group < 0 or model[group]:
            for column in range(starts[group] if group >= 0 else 0, starts[group + 1]):
                if not len(skeleton) or add_axis(newton.axes, count, skeleton[column], newton.step):
                    newton.chosen[count] = column
                    count += 1
    newton.state.count = count


@routine
def _begin(newton: Newton, columns: Indices, values: Floats, nuisance: float) -> None:
    """Start from coefficients for some ascending list of columns, and zero for the rest."""
    state, chosen, known = newton.state, newton.chosen[: newton.state.count], 0
    for place in range(len(newton.beta)):
        newton.beta[place] = newton.step[place] = newton.gradient[place] = 0.0
    for place in range(len(chosen)):
        while known < len(columns) and columns[known] < chosen[place]:
            known += 1
        if known < len(columns) and columns[known] == chosen[place]:
            newton.beta[place] = values[known]
    if len(columns) == 0 and len(chosen) and chosen[0] == 0:
        newton.beta[0] = newton.regressors.first_intercept
    set_scaled(newton.eta, 1.0, newton.data.offset)
    combine(newton.eta, newton.regressors.columns, chosen, newton.beta)
    state.nuisance = nuisance
    state.loss = loss_at(newton.data, nuisance, newton.eta, newton.slopes, newton.bends)


@routine
def invert_information(newton: Newton) -> None:
    data, columns, count = newton.data, newton.regressors.columns, newton.state.count
    chosen, inverse = newton.chosen[:count], newton.inverse
    clear(inverse, count + BAND - 1, count + 1)
    add_cross_products(inverse, columns, chosen, chosen, newton.bends, newton.weighted, True)
    if data.family == COX:
        means, places = newton.means, newton.counting[:count]
        steps = newton.risk_steps
        plan_risk_means(data.y, data.weights, data.tie_ends, newton.eta, newton.trial, steps)
        for place in range(count):
            risk_means(steps, columns[chosen[place]], means[place])
        add_cross_products(inverse, means, places, places, newton.minus_ones, newton.weighted, True)
    newton.state.least_pivot = invert(inverse, count, newton.moved)


@routine
def _find_step(newton: Newton) -> float:
    """Compute the Newton step, and return the fall in loss that it promises."""
    data, columns, count = newton.data, newton.regressors.columns, newton.state.count
    chosen, inverse, width = newton.chosen[:count], newton.inverse, padded(count)
    invert_information(newton)
    for place in range(count):
        newton.gradient[place] = dot(newton.slopes, columns[chosen[place]])
    for place in range(count):
        newton.step[place] = -dot(inverse[place, :width], newton.gradient)
    set_scaled(newton.change, 0.0, data.offset)
    combine(newton.change, columns, chosen, newton.step)
    newton.state.iterations += 1
    return abs(dot(newton.step[:width], newton.gradient)) / 2


@inline
def _take_step(newton: Newton) -> bool:
    """Go along the step as far as lowers the loss; False if no part of it does."""
    data, state, length = newton.data, newton.state, 1.0
    for _ in range(_MOST_HALVINGS):
        set_scaled(newton.trial, 1.0, newton.eta)
        add_scaled(newton.trial, length, newton.change)
        loss = loss_at(data, state.nuisance, newton.trial, newton.slopes, newton.bends)
        if loss <= state.loss + data.noise:
            state.loss = loss
            set_scaled(newton.eta, 1.0, newton.trial)
            add_scaled(newton.beta, length, newton.step)
            return True
        length /= 2
    return False


@routine
def _iterate(newton: Newton, enough: float) -> int:
    data, state = newton.data, newton.state
    for _ in range(_MOST_ITERATIONS):
        if not state.loss >= data.separated_below:
            return SEPARATED if state.loss < data.separated_below else FAILED
        gap = _find_step(newton)
        if gap < enough and has_dual_bound(data) and state.least_pivot > 1e-8:
            excess = dual_excess(
                data, newton.slopes, newton.bends, newton.change, newton.change, 0.0
            )[0]
            if excess < 2 * enough:
                state.lower = state.loss - excess
                return CONVERGED
        arrived = gap < data.tolerance + data.noise
        if not (arrived or _take_step(newton)):
            return FAILED
        nuisance = better_nuisance(data, state.nuisance, state.loss, gap, newton.eta, newton.trial)
        if nuisance != state.nuisance:
            state.nuisance = nuisance
            state.loss = loss_at(data, nuisance, newton.eta, newton.slopes, newton.bends)
        elif arrived:
            if data.family == POISSON and data.link == IDENTITY:  # without the barrier
                state.loss = loss_at(data, 0.0, newton.eta, newton.trial, newton.trial)
            state.lower = state.loss = state.loss - gap
            return CONVERGED
    return FAILED


@routine
def fit(newton: Newton, columns: Indices, values: Floats, nuisance: float, enough: float) -> None:
    """Fit the chosen columns, warm-started from `values` for `columns` unless that is empty.

    On convergence `state.lower` is the least loss, or its limit under partial separation. With
    `enough` above zero it may instead be a proven lower bound, within about that much.
    """
    data, state = newton.data, newton.state
    if len(columns) and data.link != IDENTITY:  # a barrier method cannot start near the boundary
        _begin(newton, columns, values, nuisance)
        state.status = (
            _iterate(newton, enough) if state.loss < newton.regressors.cold_loss else FAILED
        )
        if state.status != FAILED:
            return
    _begin(newton, columns[:0], values, data.first_nuisance)
    state.status = _iterate(newton, enough)
