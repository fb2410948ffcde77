"""Newton's step: by the normal equations, or where they would lose too many digits, by QR."""

import math
from typing import Any

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, kernel, routine
from combopt.compiled.closures import call
from combopt.compiled.vector import add_scaled, dot, padded, set_scaled
from combopt.selection.models.glm.matrices import (
    BAND,
    add_cross_products,
    clear,
    combine,
    invert,
    weighted_dot,
)
from combopt.selection.models.glm.workspace import Newton
from combopt.selection.scores.watchdog import report_work

_LEAST_PIVOT = 1e-8
"""Below this share of its diagonal entry, a pivot of the Hessian is not to be trusted."""
_LEAST_LENGTH = 1e-9
"""Of a column's weighted length. Raising a shorter remainder to this shortens the step in that
direction, so that rounding cannot drive it, but does not hide a real gradient."""


@inline
def _copy_columns(newton: Newton) -> None:
    for place in range(newton.state.count):
        column, out = newton.regressors.columns[newton.chosen[place]], newton.working_columns[place]
        if newton.loss.contrast.code:
            call(newton.loss.contrast, (column, out, False))
        else:
            set_scaled(out, 1.0, column)


@inline
def _solve_normal_equations(newton: Newton, columns: Floats, chosen: Indices) -> float:
    """Returns twice the fall in loss that the step promises, or NaN if it cannot be trusted."""
    count, inverse, weights = len(chosen), newton.inverse, newton.working_weights
    clear(inverse, count + BAND - 1, count + 1)
    add_cross_products(inverse, columns, chosen, chosen, weights, True, newton)
    if not invert(inverse, count, _LEAST_PIVOT, newton.moved, newton.watchdog):
        return math.nan
    for place in range(count):
        newton.gradient[place] = dot(newton.row_gradient, columns[chosen[place]])
    for place in range(count):
        newton.step[place] = -dot(inverse[place, : padded(count)], newton.gradient)
    return abs(dot(newton.step[: padded(count)], newton.gradient))


@routine
def _solve_by_qr(newton: Newton) -> float:
    """Make the working columns orthonormal under the working weights, so that H = I for them.

    Row j of `block` holds the j-th in terms of the model's own columns: a row of inverse(R).
    """
    count, weights, axes = newton.state.count, newton.working_weights, newton.working_columns
    step, width, promised = newton.step[: padded(count)], padded(count), 0.0
    clear(newton.block, count, count)
    clear(newton.inverse, count, count)
    for place in range(width):
        step[place] = 0.0
    for place in range(count):
        axis, recipe = axes[place], newton.block[place, :width]
        recipe[place], least = 1.0, _LEAST_LENGTH**2 * weighted_dot(weights, axis, axis) + 1e-200
        for _ in range(2):
            for earlier in range(place):
                overlap = weighted_dot(weights, axis, axes[earlier])
                add_scaled(axis, -overlap, axes[earlier])
                add_scaled(recipe, -overlap, newton.block[earlier])
        scale = 1 / math.sqrt(max(weighted_dot(weights, axis, axis), least))
        set_scaled(axis, scale, axis)
        set_scaled(recipe, scale, recipe)
        slope = dot(newton.row_gradient, axis)
        add_scaled(step, -slope, recipe)
        promised += slope * slope
        for row in range(place + 1):
            add_scaled(newton.inverse[row, :width], recipe[row], recipe)
        report_work(newton.watchdog, float(place * (len(axis) + count)))
    return promised


@kernel
def find_step(unused: Any, newton: Newton) -> float:
    """Set `step`, `change` and `inverse`, and return the fall in loss that the step promises."""
    state, columns, chosen = newton.state, newton.regressors.columns, newton.chosen
    has_contrasts, promised = newton.loss.contrast.code != 0, math.nan
    if has_contrasts:
        _copy_columns(newton)
        columns, chosen = newton.working_columns, newton.counting
    if not state.uses_qr:
        promised = _solve_normal_equations(newton, columns, chosen[: state.count])
    if math.isnan(promised):
        state.uses_qr = True
        if not has_contrasts:
            _copy_columns(newton)
        promised = _solve_by_qr(newton)
    set_scaled(newton.change, 0.0, newton.loss.offset)
    combine(newton.change, newton.regressors.columns, newton.chosen[: state.count], newton.step)
    state.iterations += 4 if state.uses_qr else 1
    return promised / 2
