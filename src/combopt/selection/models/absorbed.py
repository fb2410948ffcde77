"""Generalised linear models with an absorbed factor, whose effects are profiled out of the loss.

The loss becomes min over a of loss(eta + Za), which is still convex in eta. Given eta, the levels
are separate problems in one unknown. Along a column, the curvature of that loss is the curvature
of the rows along the column less its levels' means under the working weights: the Schur complement
of the factor's diagonal block. So Newton's method sees only the other columns.
"""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline, routine
from combopt.compiled.closures import Closure, call
from combopt.compiled.packed import packed
from combopt.compiled.vector import aligned_zeros, set_scaled
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.models.glm.likelihood import (
    EXPECTED,
    NO_DUAL,
    OBSERVED,
    SOFTMAX,
    TRIAL,
    Likelihood,
    contrast,
    evaluate_loss,
    loss_closure,
    profile_closure,
    profile_deviance,
    reach_limits,
    total_loss,
)
from combopt.selection.models.glm.space import GlmSpace

_MOST_ITERATIONS = 200
_FIRST_REACH = 4.0
SLOPE, CURVATURE, SHIFT, LOW, HIGH, STEP = range(6)


class AbsorbedRows(NamedTuple):
    y: Floats
    weights: Floats
    evaluate: Closure
    profile: Closure
    codes: Indices
    tolerance: float
    """A level is settled once its step promises less."""
    levels: Floats
    """For each level, its `SLOPE` and the rest."""
    gradient: Floats
    curvature: Floats
    """The working weights by which `contrast` takes means."""
    level_weights: Floats


class DispersedAbsorbedRows(AbsorbedRows):
    pass


@inline
def _sum_by_level(out: Floats, codes: Indices, values: Floats) -> None:
    for level in range(len(out)):
        out[level] = 0.0
    for row in range(len(codes)):
        out[codes[row]] += values[row]


@routine
def _plan_steps(levels: Floats, tolerance: float) -> bool:
    """Newton's step for each level, kept within a bracket. False if all levels are settled."""
    moves = False
    for level in range(levels.shape[1]):
        slope, shift = levels[SLOPE, level], levels[SHIFT, level]
        levels[STEP, level] = 0.0
        if slope * slope <= tolerance * levels[CURVATURE, level] < np.inf:
            continue
        levels[LOW if slope < 0 else HIGH, level] = shift  # a slope of NaN is an overflow
        low, high, reach = levels[LOW, level], levels[HIGH, level], _FIRST_REACH + abs(shift)
        step = -slope / (levels[CURVATURE, level] + 1e-300)
        if not abs(step) < 0.9:  # far from the root, where the exponential makes steps of one
            step = (1.0 if slope < 0 else -1.0) * min(abs(step) * (1 + abs(shift) / 4), reach)
        if not low < shift + step < high:
            step = (max(low, shift - reach) + min(high, shift + reach)) / 2 - shift
        if abs(step) > 1e-13 * reach:
            levels[STEP, level], levels[SHIFT, level], moves = step, shift + step, True
    return moves


@inline
def _weigh_by(rows: Any, curvature: Floats) -> None:
    set_scaled(rows.curvature, 1.0, curvature)
    _sum_by_level(rows.level_weights, rows.codes, curvature)


@implements(reach_limits, AbsorbedRows)
@implements(reach_limits, DispersedAbsorbedRows)
def _reach_limits(rows: Any, curvature: Floats) -> None:
    """Rows at their limits have no say in their levels' means."""
    _weigh_by(rows, curvature)


@implements(total_loss, AbsorbedRows)
@implements(total_loss, DispersedAbsorbedRows)
def _total_loss(
    rows: Any, nuisance: float, eta: Floats, gradient: Floats, curvature: Floats, purpose: int
) -> float:
    """The best effects are added to `eta`, where the next step finds them nearly right."""
    levels, codes, loss = rows.levels, rows.codes, math.nan
    for level in range(levels.shape[1]):
        levels[SHIFT, level], levels[LOW, level], levels[HIGH, level] = 0.0, -np.inf, np.inf
    for _ in range(_MOST_ITERATIONS):
        value = call(rows.evaluate, (nuisance, eta, rows.gradient, curvature, OBSERVED))
        _sum_by_level(levels[SLOPE], codes, rows.gradient)
        _sum_by_level(levels[CURVATURE], codes, curvature)
        if not _plan_steps(levels, rows.tolerance):
            loss = value
            break
        for row in range(len(codes)):
            eta[row] += levels[STEP, codes[row]]
    if purpose == EXPECTED:
        call(rows.evaluate, (nuisance, eta, rows.gradient, curvature, purpose))
    if purpose == OBSERVED:
        set_scaled(gradient, 1.0, rows.gradient)
    if purpose != TRIAL:
        _weigh_by(rows, curvature)
    return loss


@implements(contrast, AbsorbedRows)
@implements(contrast, DispersedAbsorbedRows)
def _contrast(rows: Any, column: Floats, out: Floats, transposed: bool) -> None:
    means, codes = rows.levels[STEP], rows.codes
    for level in range(len(means)):
        means[level] = 0.0
    for row in range(len(codes)):
        means[codes[row]] += column[row] if transposed else column[row] * rows.curvature[row]
    for level in range(len(means)):
        means[level] /= rows.level_weights[level] + 1e-300
    for row in range(len(codes)):
        out[row] = column[row] - means[codes[row]] * (rows.curvature[row] if transposed else 1.0)


@implements(profile_deviance, DispersedAbsorbedRows)
def _profile_deviance(rows: DispersedAbsorbedRows, deviance: float) -> float:
    return call(rows.profile, (deviance,))


def _new_rows(plain: Likelihood, codes: Indices, count: int) -> AbsorbedRows:
    family = packed(plain.new_state())
    profile, (gradient, curvature) = profile_closure(family), aligned_zeros(2, len(plain.offset))
    return (DispersedAbsorbedRows if profile.code else AbsorbedRows)(
        family.y,
        family.weights,
        loss_closure(family),
        profile,
        codes,
        1e-4 * plain.tolerance,
        np.zeros((6, count)),
        gradient,
        curvature,
        np.zeros(count),
    )


def _profiled(plain: Likelihood, codes: Indices, count: int) -> Likelihood:
    """Its `n` is what the levels leave of the rows, and its offset holds their effects alone.

    No row's change differs from its level's mean by more than the range of all changes. So the
    bound on the duality gap of a softmax holds for each loss that has a closed dual.
    """
    new_state = partial(_new_rows, plain, codes, count)
    offset, gradient, curvature = aligned_zeros(3, len(plain.offset))
    offset[:] = plain.offset + plain.first_intercept
    evaluate_loss(packed(new_state()), plain.first_nuisance, offset, gradient, curvature, OBSERVED)
    return replace(
        plain,
        new_state=new_state,
        offset=offset,
        n=plain.n - count,
        first_intercept=0.0,
        noise=plain.noise + 1e-4 * plain.tolerance * count,
        dual=NO_DUAL if plain.dual == NO_DUAL else SOFTMAX,
        row_cost=5 * plain.row_cost,
    )


class AbsorbedSpace(GlmSpace):
    """`kept_rank` counts only the columns that Newton's method sees."""

    def __init__(self, columns: Columns, groups: Groups, likelihood: Likelihood) -> None:
        assert columns.absorbed is not None
        self._levels = len(columns.absorbed.levels)
        profiled = _profiled(likelihood, columns.absorbed.codes, self._levels)
        super().__init__(columns, groups, profiled, False)
        self.n = likelihood.n

    @cached_property
    def ranks(self) -> Floats:
        return self._levels + super().ranks

    def check_base_fit(self) -> None:
        if self.base_fit.loss < self.sample.likelihood.separated_below:
            raise ValueError("the kept terms separate the outcomes completely; keep fewer")
        super().check_base_fit()
