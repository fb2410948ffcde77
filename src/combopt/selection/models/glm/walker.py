"""Pricing a model's neighbours: all by score and Wald statistics, the most promising by fits.

Either statistic can be far below the true change, as for a column with a long tail. So each fit
corrects its group's later statistics, and the absent groups take turns at a fit whatever they show.
"""

from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline, routine
from combopt.compiled.elimination import eliminate
from combopt.compiled.records import Record, layout, record
from combopt.compiled.vector import LANES, aligned_zeros, dot, load, padded, splat, total
from combopt.selection.models.glm.fitter import rank_of
from combopt.selection.models.glm.judge import NO_TEST, Judge, deviance, value_of_fit, value_of_loss
from combopt.selection.models.glm.likelihood import COX, GAMMA, GAUSSIAN, Likelihood
from combopt.selection.models.glm.matrices import BAND, add_cross_products, clear
from combopt.selection.models.glm.memo import Memo, entry_for, group_key, model_key, new_memo
from combopt.selection.models.glm.newton import (
    CONVERGED,
    Newton,
    Regressors,
    choose_columns,
    fit,
    new_newton,
)
from combopt.selection.models.glm.wald import places_of, wald
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import fit_flip, move_to

_BATCH = 32
_MOST_PROJECTED = 100
"""With more candidates than this, only the likeliest get the full score statistic."""
_MOST_TAKING_TURNS = 300

_PLACE = layout(integers="key columns turn", floats="penalty weakest_add strongest_drop")


class GlmWalker(NamedTuple):
    current: Newton
    trial: Newton
    judge: Judge
    memo: Memo
    model: Model
    place: Record
    confirmed: int
    """How many additions, and how many deletions, are fitted and not only screened."""
    statistics: Floats
    """For each group, about how much its flip changes twice the loss, per column."""
    corrections: Floats
    """By status and group, the true change over the statistic when it was last fitted."""
    leaders: Floats
    batch: Indices
    cross: Floats
    block: Floats


def new_walker(
    data: Likelihood, regressors: Regressors, judge: Judge, capacity: int, confirmed: int
) -> GlmWalker:
    groups, widest = len(regressors.starts) - 1, int(np.diff(regressors.starts).max(initial=0))
    return GlmWalker(
        new_newton(data, regressors, capacity),
        new_newton(data, regressors, capacity),
        judge,
        new_memo(groups),
        np.zeros(groups, np.uint8),
        record(_PLACE, turn=-1),
        max(min(confirmed, groups), 1),
        np.zeros(groups),
        np.ones((2, groups)),
        np.zeros(max(groups, _MOST_PROJECTED)),
        np.zeros(_BATCH + widest, np.int64),
        aligned_zeros(_BATCH + widest + BAND, capacity + 2),
        np.zeros((widest + 1, widest + 1)),
    )


@inline
def _width(walker: GlmWalker, group: int) -> int:
    starts = walker.current.regressors.starts
    return starts[group + 1] - starts[group]  # type: ignore[no-any-return]


@routine
def _weighted_dot(weights: Floats, left: Floats, right: Floats) -> float:
    sums = splat(0.0)
    for at in range(0, len(weights), LANES):
        sums = sums + load(weights, at) * load(left, at) * load(right, at)
    return total(sums)  # type: ignore[no-any-return]


@routine
def _kth_largest(walker: GlmWalker, status: int, sign: float, k: int) -> float:
    """Among the groups with this status, the k-th largest of sign * statistic; -inf if too few."""
    leaders = walker.leaders
    if k >= len(walker.model):
        return -np.inf
    for place in range(k):
        leaders[place] = -np.inf
    for group in range(len(walker.model)):
        value, place = sign * walker.statistics[group], k - 1
        if walker.model[group] == status and value > leaders[place]:
            while place > 0 and leaders[place - 1] < value:
                leaders[place] = leaders[place - 1]
                place -= 1
            leaders[place] = value
    return leaders[k - 1]  # type: ignore[no-any-return]


@routine
def _score_statistic(walker: GlmWalker, group: int, row: int) -> float:
    """Rao's statistic for a group whose cross products with the model start at this row."""
    newton, block, width = walker.current, walker.block, _width(walker, group)
    columns, first, count = (
        newton.regressors.columns,
        newton.regressors.starts[group],
        newton.state.count,
    )
    scale = 0.0
    for one in range(width):
        x, solved = columns[first + one], newton.moved[: padded(count)]
        for place in range(len(solved)):
            solved[place] = (
                dot(walker.cross[row + one, : len(solved)], newton.inverse[place])
                if place < count
                else 0.0
            )
        for other in range(one + 1):
            product = _weighted_dot(newton.bends, x, columns[first + other])
            block[one, other], scale = (
                product - dot(solved, walker.cross[row + other]),
                max(scale, product),
            )
        block[width, one] = dot(newton.slopes, x)
    block[width, width] = 0.0
    eliminate(block, width, 1e-10 * scale)
    return max(-block[width, width], 0.0)


@routine
def _screen_additions(walker: GlmWalker) -> None:
    newton, model, statistics = walker.current, walker.model, walker.statistics
    columns, starts, count = newton.regressors.columns, newton.regressors.starts, newton.state.count
    least = -np.inf
    if len(model) > _MOST_PROJECTED or newton.data.family == COX:
        for group in range(len(model)):  # first as if orthogonal to the model, which understates
            if not model[group]:
                statistics[group] = 0.0
                for column in range(starts[group], starts[group + 1]):
                    x = columns[column]
                    statistics[group] += dot(newton.slopes, x) ** 2 / _weighted_dot(
                        newton.bends, x, x
                    )
                statistics[group] /= max(_width(walker, group), 1)
        if newton.data.family == COX:  # whose information is not a weighted cross product
            return
        if len(model) * count * columns.shape[1] > 2e7:
            least = _kth_largest(walker, 0, 1.0, _MOST_PROJECTED)
    rows = first_group = 0
    for last_group in range(len(model)):
        if not (model[last_group] or statistics[last_group] < least):
            for column in range(starts[last_group], starts[last_group + 1]):
                walker.batch[rows] = column
                rows += 1
        if rows >= _BATCH or last_group == len(model) - 1:
            clear(walker.cross, rows + BAND - 1, count + 1)
            batch, chosen = walker.batch[:rows], newton.chosen[:count]
            add_cross_products(
                walker.cross, columns, batch, chosen, newton.bends, newton.weighted, False
            )
            rows = 0
            for group in range(first_group, last_group + 1):
                if not (model[group] or statistics[group] < least):
                    statistics[group] = _score_statistic(walker, group, rows) / max(
                        _width(walker, group), 1
                    )
                    rows += _width(walker, group)
            rows, first_group = 0, last_group + 1


@inline
def _pass_turn(walker: GlmWalker) -> None:
    groups, place = len(walker.model), walker.place
    for _ in range(groups if groups <= _MOST_TAKING_TURNS else 0):
        place.turn = (place.turn + 1) % groups
        if not walker.model[place.turn]:
            break


@routine
def _move_to(walker: GlmWalker, model: Model) -> None:
    current, trial, place, key = walker.current, walker.trial, walker.place, model_key(model)
    if key == place.key:
        return
    known = current.state.count if place.key and current.state.status == CONVERGED else 0
    for column in range(known):
        trial.chosen[column], trial.moved[column] = current.chosen[column], current.beta[column]
    choose_columns(current, model)
    fit(current, trial.chosen[:known], trial.moved, current.state.nuisance, 0.0)
    place.key, place.columns = key, current.regressors.starts[0]
    for group in range(len(model)):
        walker.model[group] = model[group]
        place.columns += model[group] * _width(walker, group)
    if current.state.status != CONVERGED:
        return
    place.penalty = value_of_fit(walker.judge, current)
    place.penalty -= value_of_loss(walker.judge, current.state.lower, current.state.count)
    for group in range(len(model)):
        if model[group]:
            first, end = places_of(current, group)
            walker.statistics[group] = wald(current, first, end) / max(end - first, 1)
    _screen_additions(walker)
    for group in range(len(model)):
        walker.statistics[group] *= walker.corrections[model[group], group]
    _pass_turn(walker)
    place.weakest_add = _kth_largest(walker, 0, 1.0, walker.confirmed)
    place.strongest_drop = -_kth_largest(walker, 1, -1.0, walker.confirmed)


@routine
def _confirm(walker: GlmWalker, group: int, entry: Record) -> None:
    """Fit a neighbour, from the point that the current fit predicts for it."""
    current, trial, model = walker.current, walker.trial, walker.model
    first, end = places_of(current, group)
    wald(current, first, end)
    model[group] ^= 1
    choose_columns(trial, model)
    model[group] ^= 1
    fit(trial, current.chosen[: current.state.count], current.moved, current.state.nuisance, 0.0)
    entry.value, entry.rank = value_of_fit(walker.judge, trial), rank_of(trial)
    if trial.state.status == CONVERGED and trial.state.count != current.state.count:
        change = 2 * abs(trial.state.lower - current.state.lower) / _width(walker, group)
        plain = walker.statistics[group] / walker.corrections[model[group], group]
        walker.corrections[model[group], group] = (change + 1) / (plain + 1)  # near 0 it is noise


@routine
def _price(walker: GlmWalker, group: int) -> tuple[float, int]:
    current, judge, place, leaving = walker.current, walker.judge, walker.place, walker.model[group]
    state, key = current.state, place.key ^ group_key(group)
    if state.status != CONVERGED:  # what is separated stays so when a term is added
        return (np.nan if leaving else np.inf), 0
    entry, statistic, width = (
        entry_for(walker.memo, key),
        walker.statistics[group],
        _width(walker, group),
    )
    count = state.count + (-width if leaving else width)
    is_promising = statistic <= place.strongest_drop if leaving else statistic >= place.weakest_add
    is_unclear = (leaving and place.columns > state.count) or count > len(current.chosen)
    if entry.key != key and (is_promising or is_unclear or group == place.turn):
        entry.key = key
        _confirm(walker, group, entry)
    if entry.key == key:
        return entry.value, entry.rank
    value = value_of_loss(judge, state.lower + (count - state.count) * statistic / -2, count)
    if judge.test != NO_TEST and not leaving:
        scale = (
            deviance(judge, state.lower) / (judge.n - count)
            if judge.family in (GAUSSIAN, GAMMA)
            else 1.0
        )
        value += max(place.penalty, 0.0) + judge.weak_penalty * (
            statistic <= judge.threshold**2 * scale
        )
    return value, count - current.regressors.starts[0]


@implements(move_to, GlmWalker)
def _move(walker: GlmWalker, model: Model) -> None:
    _move_to(walker, model)


@implements(fit_flip, GlmWalker)
def _fit_flip(walker: GlmWalker, group: int) -> tuple[float, int]:
    return _price(walker, group)
