"""Efron's bootstrap estimate of how much better a model looks on its own rows than on new ones."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.selection.design.design import Design
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.design.terms import encode
from combopt.selection.inference.resampling import Reselection
from combopt.selection.models.assessment import Assessment
from combopt.selection.models.estimates import Estimates
from combopt.selection.problem import Problem, assemble

Measures = dict[str, float]

_GROUPS, _FEWEST_IN_GROUP = 10, 20


def _linear(estimates: Estimates, design: Design) -> Floats:
    matrix = np.empty((estimates.places.shape[1] - 1, design.n_rows))
    encode(estimates.blocks, design.values, slice(None), matrix)
    return estimates.linear(matrix)


def _assessment(problem: Problem, estimates: Estimates) -> Assessment:
    if any(not effects.is_random for effects in estimates.predictor.level_effects):
        raise ValueError(
            "a resample has no effect for the levels of an absorbed factor that it leaves out, so "
            "this model cannot be validated"
        )
    return problem.family.assessment(problem.regression, estimates.predictor)


def _measures(assessment: Assessment, estimates: Estimates, *, is_own: bool = False) -> Measures:
    linear = _linear(estimates, assessment.regression.columns.design)
    with np.errstate(all="ignore"):
        recalibration = (
            assessment.as_fitted(linear, estimates) if is_own else assessment.recalibrate(linear)
        )
        measures = assessment.measures(linear, recalibration)
    return measures | {"calibration_slope": recalibration.slope}


def _own_measures(problem: Problem, estimates: Estimates) -> Measures:
    return _measures(_assessment(problem, estimates), estimates, is_own=True)


@dataclass(frozen=True)
class _Resample:
    """For the bootstrap sample with a given number: its model's measures there, less those here."""

    reselection: Reselection
    estimates: Estimates

    @cached_property
    def _here(self) -> Assessment:
        return _assessment(assemble(self.reselection.whole), self.estimates)

    def __call__(self, number: int) -> list[float]:
        rng = np.random.default_rng([self.reselection.seed, number])
        problem, model = self.reselection.select(self.reselection.bootstrap(rng), rng)
        terms = problem.groups.terms_of(model)
        estimates = problem.family.estimate_briefly(problem.regression, terms)
        if estimates.predictor.classes != self.estimates.predictor.classes:
            raise ValueError("a class of the response is missing")
        there, here = _own_measures(problem, estimates), _measures(self._here, estimates)
        return [there[name] - here[name] for name in there]


class Optimism(NamedTuple):
    apparent: Measures
    means: Measures
    errors: Measures
    """Of the `means`, from the finite number of resamples."""
    resamples: int


def measure_optimism(
    problem: Problem, estimates: Estimates, reselection: Reselection, resamples: int, **sharing: Any
) -> Optimism:
    """A measure is averaged over the resamples that have it: a model without terms has no slope."""
    apparent = _own_measures(problem, estimates)
    excesses = reselection.repeat(_Resample(reselection, estimates), resamples, **sharing)
    means, errors = {}, {}
    for name, column in zip(apparent, np.transpose(excesses), strict=True):
        known = column[np.isfinite(column)]
        means[name] = float(known.mean()) if len(known) else math.nan
        errors[name] = math.sqrt(known.var(ddof=1) / len(known)) if len(known) > 1 else math.nan
    return Optimism(apparent, means, errors, len(excesses))


def _is_too_wide(estimates: Estimates, linear: Floats) -> bool:
    """Whether a fill value makes the predictor an offset that no fit could start from."""
    is_bounded = estimates.predictor.link not in ("identity", "inverse")
    return bool(is_bounded and estimates.places[0, 0] >= 0 and np.ptp(linear[0]) > 50)


def shrunken(problem: Problem, estimates: Estimates, factor: float) -> Estimates:
    """The terms' coefficients times `factor`, with intercepts and baseline fitted again to suit.

    That is a fit with the terms as an offset, unless they enter several linear predictors.
    """
    names, values, design = list(estimates.coefficients), estimates.values, problem.design
    of_terms = [place for places in estimates.places_of_terms.values() for place in places]
    slopes = np.zeros(len(values))
    slopes[of_terms] = factor * values[of_terms]
    coefficients = dict(zip(names, slopes.tolist(), strict=True))
    linear, predictor = (
        _linear(replace(estimates, coefficients=coefficients), design),
        estimates.predictor,
    )
    if np.ptp(linear[1:], axis=1).any() or _is_too_wide(estimates, linear):
        with np.errstate(all="ignore"):
            shifts = _assessment(problem, estimates).recalibrate(linear, 1.0).shifts
        intercepts = zip(estimates.places[:, 0], shifts.tolist(), strict=True)
        coefficients |= {names[place]: shift for place, shift in intercepts if place >= 0}
    elif (estimates.places[:, 0] >= 0).any() or not problem.family.has_constant:
        offset = linear[0] if design.offset is None else linear[0] + design.offset
        fixed = assemble(replace(problem.specification, design=replace(design, offset=offset)))
        rest = fixed.family.estimate(fixed.regression, [INTERCEPT], quasi=False)
        coefficients |= rest.coefficients
        predictor = replace(rest.predictor, centres=predictor.centres)
    note = f"The coefficients are shrunk by a factor of {factor:.3f}, and have no tests."
    return replace(
        estimates,
        coefficients=coefficients,
        covariance_root=factor * estimates.covariance_root,
        model_root=None,
        degrees_of_freedom=math.nan,
        predictor=predictor,
        statistics={},
        notes=[*estimates.notes, note],
    )


class Calibration(NamedTuple):
    """For groups of rows in order of what is predicted for them."""

    outcome: str
    predicted: Floats
    observed: Floats
    errors: Floats
    corrected: Floats
    """What may be expected of new rows with those predictions: that of the shrunken model."""


def calibration(problem: Problem, estimates: Estimates, shrunk: Estimates) -> Calibration | None:
    """None if the family has nothing to compare predictions with."""
    assessment, linear = _assessment(problem, estimates), _linear(estimates, problem.design)
    if assessment.outcome_name is None:
        return None
    risks = assessment.risks(linear)
    count = int(np.clip(len(risks) // _FEWEST_IN_GROUP, 2, _GROUPS))
    edges = np.quantile(risks, np.arange(1, count) / count)
    groups = np.unique(np.searchsorted(edges, risks), return_inverse=True)[1]
    corrected = assessment.outcomes(_linear(shrunk, problem.design), groups).predicted
    return Calibration(assessment.outcome_name, *assessment.outcomes(linear, groups), corrected)
