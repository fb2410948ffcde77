"""Fitting a node of the tree, and from that one fit ordering and bounding all its children.

A node stands for every model that has its forced groups and some of its free ones, so the least
loss of the model with all of them in bounds it. Its i-th child drops the i-th costliest free group
and forces in those before it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.closures import call
from combopt.compiled.records import Record, layout
from combopt.compiled.vector import add_scaled, dot, set_scaled
from combopt.selection.models.glm.duality import (
    closed_gap,
    has_closed_dual,
    has_softmax_dual,
    softmax_gap,
)
from combopt.selection.models.glm.newton import choose_columns, fit, search_globally
from combopt.selection.models.glm.statistic import (
    FitStatistic,
    loss_bounds_value,
    rough_dispersion,
    value_of_loss,
)
from combopt.selection.models.glm.wald import places_of, wald
from combopt.selection.models.glm.workspace import CONVERGED, Newton, add_predictors
from combopt.selection.scores.constraints import FREE, Model

_NODE_ACCURACY = 0.03
"""How near its least loss a node is fitted. Nearer would cost a Hessian and prune little more."""
_MARGIN = 1e-6
_SCALES = 16

NODE = layout(
    integers="fresh closed mark cursor slot free alive size width lost dropped start_slot "
    "start_row",
    floats="lower weight",
)
"""`size` and `width` count the terms and columns forced in, whose rank is at least `width - lost`.

`slot` is where its `Children` are, or -1 if it was not fitted; `cursor` is the next to visit,
and `alive` how many were not ruled out at once.
"""


class Children(NamedTuple):
    """A slot for each number of free groups, which falls along any path from the root."""

    groups: Indices
    lowers: Floats
    starts: Floats
    """Each child's predicted coefficients, for the parent's columns."""
    columns: Indices
    counts: Indices
    nuisances: Floats
    wald_statistics: Floats


class Bounder(NamedTuple):
    newton: Newton
    statistic: FitStatistic
    children: Children
    limits: Floats
    nodes: NDArray[np.void]


@routine
def is_hopeless(bounder: Bounder, lower: float, rank: int) -> bool:
    """Whether no model with at least this loss and rank can enter the ranking."""
    statistic, limit = bounder.statistic, bounder.limits[max(rank, 0)]
    if limit == -np.inf or lower == -np.inf or not loss_bounds_value(statistic):
        return bool(limit == -np.inf)
    lower -= _MARGIN * min(abs(lower), 1.0) + 1e-12 * abs(lower) + 10 * bounder.newton.loss.noise
    coefficients = bounder.newton.regressors.starts[0] + max(rank, 0)
    return bool(value_of_loss(statistic, lower, coefficients) > limit)


@routine
def fit_node(bounder: Bounder, node: Record, model: Model, width: int) -> bool:
    """Fit the all-in model, of this many columns, and raise the node's bound if that is safe."""
    newton, children, slot = bounder.newton, bounder.children, node.start_slot
    choose_columns(newton, model)
    node.lost = newton.regressors.starts[0] + width - newton.state.count
    columns = children.columns[slot, : children.counts[slot] if slot >= 0 else 0]
    accuracy = _NODE_ACCURACY * rough_dispersion(bounder.statistic, node.lower, 0)
    fit(newton, columns, children.starts[slot, node.start_row], children.nuisances[slot], accuracy)
    if newton.loss.is_multimodal:  # a node that is far from the limit can afford a loose bound
        slack, rank = 5 * accuracy, node.width - node.lost
        while slack < 1e6 and is_hopeless(bounder, newton.state.lower - 1.5 * slack, rank):
            slack *= 1.5
        search_globally(newton, accuracy, slack)
    if newton.state.status == CONVERGED:
        node.lower = max(node.lower, newton.state.lower)
    return bool(newton.state.status == CONVERGED)


@inline
def _softmax_bound(newton: Newton, statistic: float, step_reach: float) -> float:
    """The best bound for d = change + scale * trial, whose length and reach scale simply."""
    reach, best = call(newton.loss.softmax_reach, (newton.trial,)), -np.inf
    of_step, crossed = -dot(newton.gradient, newton.step), -dot(newton.gradient, newton.moved)
    for part in range(1, _SCALES):
        scale = part / (_SCALES - 1) * min(1.0, 0.99 * (1 - step_reach) / reach)
        squared_length = of_step + scale * (2 * crossed + scale * statistic)
        gap = softmax_gap(abs(squared_length), step_reach + scale * reach)
        best = max(best, newton.state.loss + scale * statistic - gap)
    return best


@routine
def _bound_on_dropping(bounder: Bounder, statistic: float, rank: int, step_reach: float) -> float:
    """A proven lower bound on the loss at Wald's point `moved`, for one pass over the rows."""
    newton, best = bounder.newton, -np.inf
    add_scaled(newton.moved, -1.0, newton.beta)
    set_scaled(newton.trial, 0.0, newton.loss.offset)
    add_predictors(newton, newton.trial, newton.moved)
    if has_softmax_dual(newton):
        return _softmax_bound(newton, statistic, step_reach)
    scale = 1.0
    for _ in range(3):
        gap, reach = closed_gap(newton, newton.trial, scale)
        best = max(best, newton.state.loss + scale * statistic - gap)
        if is_hopeless(bounder, best, rank):
            break
        scale *= 0.9 / reach if reach > 1.0 else 0.7
    return best


@inline
def _sort_by_cost(bounder: Bounder, status: Model, groups: Indices) -> None:
    newton, statistics, count = bounder.newton, bounder.children.wald_statistics, 0
    for group in range(len(status)):
        if status[group] == FREE:
            first, end = places_of(newton, group)
            statistic, place = wald(newton, first, end), count
            while place > 0 and statistics[place - 1] < statistic:
                groups[place], statistics[place] = groups[place - 1], statistics[place - 1]
                place -= 1
            groups[place], statistics[place] = group, statistic
            count += 1


@routine
def plan_children(bounder: Bounder, node: Record, status: Model) -> int:
    """Order the children of the node just fitted. Returns how many dual bounds were computed."""
    newton, children, slot = bounder.newton, bounder.children, node.free
    state = newton.state
    node.slot, children.counts[slot], children.nuisances[slot] = slot, state.count, state.nuisance
    for place in range(state.count):
        children.columns[slot, place] = newton.chosen[place]
    _sort_by_cost(bounder, status, children.groups[slot])
    # With aliasing, dropping a group may bring another's columns to life, and the dual is no good.
    step_reach = (
        call(newton.loss.softmax_reach, (newton.change,)) if has_softmax_dual(newton) else np.inf
    )
    can_bound = (has_closed_dual(newton) or step_reach < 1) and node.lost == 0
    can_bound &= not newton.loss.is_multimodal  # it would hold at this nuisance parameter alone
    rank, bounds, node.alive = node.width - node.lost, 0, 0
    for child in range(node.free):
        if is_hopeless(bounder, node.lower, rank):
            break
        first, end = places_of(newton, children.groups[slot, child])
        statistic = wald(newton, first, end)
        set_scaled(children.starts[slot, child], 1.0, newton.moved)
        add_scaled(children.starts[slot, child], 1.0, newton.step)
        children.lowers[slot, child] = node.lower
        if can_bound and is_hopeless(bounder, state.loss + statistic / 2, rank):
            children.lowers[slot, child] = max(
                node.lower, _bound_on_dropping(bounder, statistic, rank, step_reach)
            )
            bounds += 1
        node.alive += not is_hopeless(bounder, children.lowers[slot, child], rank)
        rank += end - first
    return bounds
