"""Giving a model's estimates the effects of its absorbed factor."""

from dataclasses import replace

import numpy as np

from combopt.array_types import Floats
from combopt.selection.design.columns import Columns
from combopt.selection.formula.syntax import written
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.predictor import LevelEffects


def with_fixed_effects(
    estimates: Estimates, columns: Columns, wanted: list[int], level_means: Floats
) -> Estimates:
    """The effects take the place of the intercept. `wanted` are the columns of the blocks, and
    `level_means` the levels' mean linear predictors, without offsets."""
    absorbed, first = columns.absorbed, int("Intercept" in estimates.coefficients)
    assert absorbed is not None
    slopes = np.append(estimates.values, 0.0)[estimates.places[0, 1:]]
    effects = level_means - slopes @ absorbed.deviations[wanted]
    factor = written(absorbed.term.variables[0].expression)
    predictor = replace(
        estimates.predictor,
        centres=tuple(columns.compressed.means[wanted].tolist()),
        level_effects=(LevelEffects(factor, absorbed.levels, tuple(effects.tolist())),),
    )
    note = (
        f"The {len(absorbed.levels):,} levels of {absorbed.term.name} each have an intercept, "
        "which counts as a parameter. They are in fixed_effects, and not among the coefficients."
    )
    return replace(
        estimates,
        coefficients=dict(list(estimates.coefficients.items())[first:]),
        covariance_root=estimates.covariance_root[first:],
        predictor=predictor,
        notes=[note, *estimates.notes],
    )


def fixed_effects(estimates: Estimates) -> dict[str, float]:
    """By level, the linear predictor where all other columns are zero."""
    fixed = [one for one in estimates.predictor.level_effects if not one.is_random]
    baseline = estimates.baseline if fixed else 0.0
    return {
        level: effect + baseline
        for one in fixed
        for level, effect in zip(one.levels, one.effects, strict=True)
    }
