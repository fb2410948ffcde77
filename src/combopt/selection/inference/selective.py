"""Intervals and p-values that allow for the selection."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.selection.criteria.least_squares import LeastSquaresCriterion
from combopt.selection.inference import truncated
from combopt.selection.inference.linear_choice import exact_choice, quadratic_choice
from combopt.selection.inference.resampling import Reselection
from combopt.selection.inference.selection_event import PROBE_WORK, Inapplicable, Line, Rivals
from combopt.selection.models.coefficients import Coefficients
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.linear.space import LinearSpace
from combopt.selection.problem import Problem, assemble
from combopt.selection.scores.constraints import Model

_FEWEST_PROBES = 4
"""For one coefficient. By this, a hopeless attempt ends at its first probe."""
_NEGLECTED = 1e-5
"""The mass that is left unsettled, as a share of that in one tail of the interval."""


class Adjusted(NamedTuple):
    table: Coefficients
    estimates: Estimates
    """The fit that the table is about. After splitting, it is not the chosen model's."""
    method: str
    """It is "exact", "approximate" or "split"."""
    note: str


def conditional(
    problem: Problem,
    chosen: Model,
    estimates: Estimates,
    level: float,
    sigma: float | None,
    allowance: float,
) -> Adjusted:
    """Given that `chosen`, which is proven best, was chosen. Raises `Inapplicable` with a cause.

    The `allowance` of work is in rough nanoseconds.
    """
    criterion, space, count = problem.criterion, problem.model_space, len(estimates.coefficients)
    is_of_fit = criterion.is_likelihood or isinstance(criterion, LeastSquaresCriterion)
    if not (is_of_fit and criterion.has_plain_loss):
        raise Inapplicable(f"{criterion.title} does not depend on fit and size alone")
    if problem.completions:
        raise Inapplicable("the tables are imputed")
    if problem.columns.is_wide:
        raise Inapplicable("the full model is saturated")
    if not count:
        return Adjusted(
            Coefficients.of(estimates, level), estimates, "exact", "The model has no coefficients."
        )
    width = problem.columns.count + 1.0
    is_exact = isinstance(space, LinearSpace)
    setting_up = width**3 + (0 if is_exact else _cost_of_fits(problem, width))
    if setting_up + count * _FEWEST_PROBES * PROBE_WORK > allowance:
        raise Inapplicable("finding every rival would take too long")
    if isinstance(space, LinearSpace):
        choice, errors, basis = exact_choice(problem, space, chosen, estimates, sigma)
    else:
        choice, errors, basis = quadratic_choice(problem, chosen, estimates)

    rivals = Rivals(choice, (allowance - setting_up) / (count * _FEWEST_PROBES) + 2e7)
    rivals.allowance = allowance - setting_up
    lines = [Line(rivals, choice, coefficient) for coefficient in range(count)]
    (low, high), p_values = _solve(lines, -estimates.values / errors, level)
    names, values = list(estimates.coefficients), estimates.values
    return Adjusted(
        Coefficients(
            names, values, errors, values + errors * low, values + errors * high, p_values
        ),
        estimates,
        "exact" if is_exact else "approximate",
        f"Intervals and p-values allow for the selection. They are {basis}, and can be very long "
        "where a rival nearly won.",
    )


def _cost_of_fits(problem: Problem, width: float) -> float:
    """Of the full model, and of the nearest rivals."""
    return 2 * problem.design.n_rows * width**2 + 25 * problem.model_space.fit_cost(problem.rules)


def _solve(lines: list[Line], nulls: Floats, level: float) -> tuple[Floats, Floats]:
    """Limits and p-values, after settling each line wherever the normal of any of them has mass.

    Settling can only remove mass, which moves the limits and widens what matters; so repeat it.
    """
    depth = -2 * math.log(_NEGLECTED * (1 - level) / 2)
    for line in lines:
        line.settle(-math.sqrt(depth), math.sqrt(depth))
    is_changed = True
    while is_changed:
        admitted = np.zeros((len(lines), max(len(line.admitted) for line in lines), 2))
        for row, line in zip(admitted, lines, strict=True):
            row[: len(line.admitted)] = np.reshape(line.admitted, (-1, 2))
        limits = truncated.limits(admitted, level)
        means = np.vstack([np.where(np.isfinite(limits), limits, 0.0), nulls])
        radii = np.sqrt(depth - 2 * truncated.log_mass(admitted, means))
        is_changed = False
        for line, centres, widths in zip(lines, means.T.tolist(), radii.T.tolist(), strict=True):
            for centre, radius in zip(centres, widths, strict=True):
                is_changed |= radius < math.inf and line.settle(centre - radius, centre + radius)
    return limits, truncated.p_values(admitted, nulls)


def by_splitting(reselection: Reselection, level: float, cause: str | None) -> Adjusted:
    """Choose on half of the rows, and estimate on the other half, which the choice never saw."""
    rng, whole = np.random.default_rng(reselection.seed), reselection.whole
    try:
        choosing, estimating = reselection.halves(rng)
        problem, model = replace(reselection, terms=frozenset()).select(choosing, rng)
        rest = assemble(estimating)
        terms, quasi = problem.groups.terms_of(model), problem.criterion.is_quasi
        if len(rest.columns.of_terms(terms)) + rest.family.extra_parameters > rest.design.n_rows:
            raise ValueError("the model has as many coefficients as there are rows")
        estimates = rest.family.estimate(rest.regression, terms, quasi=quasi)
    except ValueError as error:
        lead = "" if cause is None else f"{cause}; and "
        raise ValueError(f"{lead}the rows cannot be split, since in one half {error}") from None
    note = (
        f"By sample splitting{'' if cause is None else f', since {cause}'}: a model was chosen "
        f"anew on a random half of the data, and estimated on the other half. "
        f"It is {whole.family.formula(whole.design, terms)}."
    )
    return Adjusted(
        Coefficients.of(estimates, level), estimates, "split", " ".join([note, *estimates.notes])
    )
