"""How well a model predicts some rows: what `validate` needs from a family.

An assessment holds the rows. Its methods take `linear`, which has a row for each of a model's
linear predictors, as `Estimates.linear` gives them: without offsets or random effects. The model
may have been fitted to other rows.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled.vector import aligned_zeros
from combopt.selection.models.concordance import Concordance
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.predictor import Predictor
from combopt.selection.models.space import Regression


class Recalibration(NamedTuple):
    """The best fit of the form `shifts[:, None] + slope * linear`."""

    shifts: Floats
    slope: float
    deviance: float


class Outcomes(NamedTuple):
    """For each of some groups of rows, what was predicted, and what was seen with its error."""

    predicted: Floats
    observed: Floats
    errors: Floats


def _sums(groups: Indices, values: Floats) -> Floats:
    return np.bincount(groups, values).astype(float)


class Assessment:
    """For a response that is a quantity. Subclass it for any other.

    A subclass gives `deviance` and `measures`, and for the calibration plot `outcomes`.
    """

    outcome_name: str | None = "mean"
    """What `outcomes` compares; None if nothing."""
    has_constant = True

    def __init__(
        self, regression: Regression, predictor: Predictor, y: Floats, weights: Floats | None
    ) -> None:
        self.regression, self.predictor, self.y = regression, predictor, y
        self.weights = np.ones(len(y)) if weights is None else weights
        self._null_deviance: float | None = None

    def with_offset(self, linear: Floats) -> Floats:
        offset = self.regression.columns.design.offset
        return linear if offset is None else np.vstack([linear[0] + offset, linear[1:]])

    def means(self, linear: Floats) -> Floats:
        return self.predictor.mean(self.with_offset(linear))

    def deviance(self, linear: Floats) -> float:
        """What `recalibrate` minimises, unless the family's own fits can do that."""
        return float(self.weights @ (self.y - self.means(linear)) ** 2)

    def measures(self, linear: Floats, recalibration: Recalibration) -> dict[str, float]:
        """Those of "r2", "rmse", "c_index" and "brier" that suit the response."""
        y, shares = self.y, self.weights / self.weights.sum()
        error = float(shares @ (y - self.means(linear)) ** 2)
        return {"r2": 1 - error / float(shares @ (y - shares @ y) ** 2), "rmse": math.sqrt(error)}

    def outcomes(self, linear: Floats, groups: Indices) -> Outcomes:
        """`groups` has a code from 0 up for each row."""
        return self._compared(self.means(linear), self.y, groups)

    def risks(self, linear: Floats) -> Floats:
        """A number for each row that rises with what `outcomes` predicts."""
        return self.means(linear)

    def _compared(self, predicted: Floats, observed: Floats, groups: Indices) -> Outcomes:
        shares = self.weights / _sums(groups, self.weights)[groups]
        means = _sums(groups, shares * observed)
        variances = _sums(groups, (shares * (observed - means[groups])) ** 2)
        return Outcomes(_sums(groups, shares * predicted), means, np.sqrt(variances))

    def as_fitted(self, linear: Floats, estimates: Estimates) -> Recalibration:
        """What `recalibrate` would give for a model that was fitted to these very rows."""
        return Recalibration(np.zeros(len(linear)), 1.0, self.deviance(linear))

    def recalibrate(self, linear: Floats, slope: float | None = None) -> Recalibration:
        """Fit the slope, unless it is given, and the shifts. A constant's slope is NaN."""
        centres = linear @ self.weights / self.weights.sum()
        varying, is_constant = linear - centres[:, None], not np.ptp(linear, axis=1).any()
        known = 0.0 if is_constant and slope is None else slope
        is_single = len(linear) == 1 and not self.predictor.classes
        if is_single and hasattr(self.regression, "sample") and not known:
            fit = self._by_newton(varying[0], known)
        elif is_single and self.predictor.link == "identity":
            fit = self._by_least_squares(varying, known)
        else:
            fit = self._by_descent(varying, centres, known)
        found = math.nan if is_constant and slope is None else fit.slope
        return Recalibration(fit.shifts - fit.slope * centres, found, fit.deviance)

    def _by_least_squares(self, varying: Floats, slope: float | None) -> Recalibration:
        target, weighted = self.y - self.means(0 * varying), self.weights * varying[0]
        slope = float(weighted @ target / (weighted @ varying[0])) if slope is None else slope
        shift = self.weights @ target / self.weights.sum()
        return Recalibration(np.array([shift]), slope, self.deviance(shift + slope * varying))

    def _by_newton(self, varying: Floats, slope: float | None) -> Recalibration:
        """With a free slope, or none."""
        from combopt.selection.models.glm.workspace import CONVERGED, SEPARATED, Regressors

        sample, n = self.regression.sample, len(varying)  # type: ignore[attr-defined]
        likelihood, intercepts = sample.likelihood, int(self.has_constant)
        varying = varying if likelihood.order is None else varying[likelihood.order]
        rows = aligned_zeros(intercepts + (slope is None), len(likelihood.offset))
        rows[:intercepts, :n], length = 1 / math.sqrt(n), float(np.linalg.norm(varying))
        if slope is None:
            rows[-1, :n] = varying / length
        start = np.full(intercepts, likelihood.first_intercept) * math.sqrt(n)
        starts, unaliased = np.array([len(rows)]), np.zeros((0, 0))
        fit = sample.fit(Regressors(rows, starts, 1, unaliased, start, math.inf))
        beta = fit.beta + fit.step if fit.status == CONVERGED else np.full(len(rows), math.nan)
        return Recalibration(
            beta[:1] / math.sqrt(n) if intercepts else np.zeros(1),
            float(beta[-1] / length) if slope is None else slope,
            2 * fit.loss if fit.status in (CONVERGED, SEPARATED) else math.nan,
        )

    def _by_descent(self, varying: Floats, centres: Floats, slope: float | None) -> Recalibration:
        from scipy.optimize import minimize

        def deviance(point: Floats) -> float:
            return self.deviance(point[1:, None] + (point[0] if slope is None else slope) * varying)

        start = np.append(1.0, centres)
        with np.errstate(all="ignore"):
            unit = max(deviance(start), 1e-300)
            found = minimize(lambda point: deviance(point) / unit, start, tol=1e-6)
        slope = float(found.x[0]) if slope is None else slope
        return Recalibration(found.x[1:], slope, float(found.fun * unit))

    def _fit_null(self, linear: Floats) -> float:
        space: Any = self.regression
        if not (hasattr(space, "sample") and space.columns.has_intercept):
            return self.recalibrate(linear, 0.0).deviance
        keeps_nothing = space.kept_rank == 0 and not self.has_constant
        return float(2 * (space.base_fit.loss if keeps_nothing else space.sample.null_loss))

    def nagelkerke(self, linear: Floats, recalibration: Recalibration) -> float:
        """Nagelkerke's R² of the recalibrated model, as in R's `rms::validate`."""
        if self._null_deviance is None:
            self._null_deviance = self._fit_null(linear)
        null, n = self._null_deviance, self.weights.sum()
        return float(np.expm1((recalibration.deviance - null) / n) / np.expm1(-null / n))


class BinaryAssessment(Assessment):
    """`y` is the share of successes, and the weights count the trials."""

    outcome_name = "chance"

    @cached_property
    def _concordance(self) -> tuple[Concordance, Indices]:
        counts = np.concatenate([self.y, 1 - self.y]) * np.tile(self.weights, 2)
        failed, rows = np.divmod(cells := np.flatnonzero(counts), len(self.y))
        return Concordance(failed + 0.0, np.ones(len(rows)), counts[cells]), rows

    def deviance(self, linear: Floats) -> float:
        chance = np.clip(self.means(linear), 1e-300, 1 - 1e-16)
        return float(
            -2 * self.weights @ (self.y * np.log(chance) + (1 - self.y) * np.log1p(-chance))
        )

    def measures(self, linear: Floats, recalibration: Recalibration) -> dict[str, float]:
        y, chance, (concordance, rows) = self.y, self.means(linear), self._concordance
        return {
            "r2": self.nagelkerke(linear, recalibration),
            "c_index": concordance(self.with_offset(linear)[0, rows]),
            "brier": float(self.weights @ ((y - chance) ** 2 + y * (1 - y)) / self.weights.sum()),
        }


class ClassAssessment(Assessment):
    """`y` is a place among the predictor's `classes`. Brier's score is summed over them."""

    outcome_name = "chance of a class beyond the first"

    def deviance(self, linear: Floats) -> float:
        chances = self.means(linear)[self.y.astype(np.intp), np.arange(len(self.y))]
        return float(-2 * self.weights @ np.log(np.maximum(chances, 1e-300)))

    def measures(self, linear: Floats, recalibration: Recalibration) -> dict[str, float]:
        chances = self.means(linear)
        misses = ((chances - (self.y == np.arange(len(chances))[:, None])) ** 2).sum(axis=0)
        return {
            "r2": self.nagelkerke(linear, recalibration),
            "brier": float(self.weights @ misses / self.weights.sum()),
        }

    def risks(self, linear: Floats) -> Floats:
        return np.asarray(1 - self.means(linear)[0])

    def outcomes(self, linear: Floats, groups: Indices) -> Outcomes:
        return self._compared(self.risks(linear), np.sign(self.y), groups)


class OrdinalAssessment(ClassAssessment):
    """The classes are in order, so there is a C index, of the expected class."""

    def measures(self, linear: Floats, recalibration: Recalibration) -> dict[str, float]:
        chances = self.means(linear)
        concordance = Concordance(-self.y, np.ones(len(self.y)), self.weights)
        c_index = concordance(np.arange(len(chances)) @ chances)
        return super().measures(linear, recalibration) | {"c_index": c_index}


class SurvivalAssessment(Assessment):
    """`y` is the time. Calibration is of the risk of an event by the median time of the events."""

    has_constant = False

    def __init__(
        self,
        regression: Regression,
        predictor: Predictor,
        y: Floats,
        weights: Floats | None,
        events: Floats,
        strata: Indices | None = None,
        starts: Floats | None = None,
    ) -> None:
        super().__init__(regression, predictor, y, weights)
        self._events = events
        self._concordance = Concordance(y, events, self.weights, strata, starts)
        self._horizon = float(np.median(y[events > 0]))
        has_one_curve = strata is None and starts is None
        self.outcome_name = f"risk by time {self._horizon:g}" if has_one_curve else None

    def measures(self, linear: Floats, recalibration: Recalibration) -> dict[str, float]:
        c_index = self._concordance(self.risks(linear))
        return {"r2": self.nagelkerke(linear, recalibration), "c_index": c_index}

    def as_fitted(self, linear: Floats, estimates: Estimates) -> Recalibration:
        return Recalibration(np.zeros(1), 1.0, -2 * estimates.statistics["log_likelihood"])

    def risks(self, linear: Floats) -> Floats:
        return np.asarray(self.with_offset(linear)[0])

    def _hazards(self, rows: Indices, risks: Floats) -> tuple[Floats, Floats]:
        """At each event time up to the horizon, the weight that fails and the risk at stake."""
        times, which = np.unique(self.y[rows], return_inverse=True)
        failing = _sums(which, (self.weights * self._events)[rows])
        at_stake = np.cumsum(_sums(which, (self.weights * risks)[rows])[::-1])[::-1]
        counts = (times <= self._horizon) & (failing > 0)
        return failing[counts], at_stake[counts]

    def outcomes(self, linear: Floats, groups: Indices) -> Outcomes:
        """Predictions use Breslow's baseline, against Kaplan–Meier with Greenwood's error."""
        risks = np.exp(np.maximum(self.risks(linear) - self.risks(linear).max(), -600))
        baseline = np.divide(*self._hazards(np.arange(len(risks)), risks)).sum()
        predicted = self._compared(-np.expm1(-baseline * risks), risks, groups).predicted
        observed, errors = np.zeros((2, len(predicted)))
        for group in range(len(predicted)):
            failing, at_risk = self._hazards(np.flatnonzero(groups == group), np.ones(len(risks)))
            survival, left = np.prod(1 - failing / at_risk), np.maximum(at_risk - failing, 1e-300)
            observed[group] = 1 - survival
            errors[group] = survival * math.sqrt((failing / at_risk / left).sum())
        return Outcomes(predicted, observed, errors)
