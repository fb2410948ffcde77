"""Cox's proportional hazards model."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from combopt.array_types import Floats, inner
from combopt.selection.design.columns import Columns
from combopt.selection.design.design import Design
from combopt.selection.design.terms import encode
from combopt.selection.families.cox_baseline import CoxPredictor, baseline_hazard
from combopt.selection.families.cox_likelihood import new_risk_sets
from combopt.selection.families.family import Roles, quantile_residuals
from combopt.selection.families.glm import GlmFamily, log_factorial_remainder, separation_margin
from combopt.selection.families.indicator import (
    affirmative,
    compared,
    event_in_words,
    read_indicator,
)
from combopt.selection.formula.syntax import Name, label, written
from combopt.selection.formula.values import Evaluator
from combopt.selection.models.assessment import SurvivalAssessment
from combopt.selection.models.estimates import Estimates, root_of
from combopt.selection.models.glm.likelihood import SOFTMAX, Likelihood, pad
from combopt.selection.models.glm.sample import Fit, Sample
from combopt.selection.models.glm.space import GlmSpace
from combopt.selection.models.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd

_EVENT = re.compile(
    r"(1\W+)?(dead|death|died|deceased|event|fail(ed|ure)|relapsed?|recurr(ed|ence)"
    r"|progress(ed|ion))"
)
_NO_EVENT = re.compile(r"(0\W+)?(alive|living|surviv(ed|or)|censor(ed)?|no event|0|false|no)")
_NAMES_SURVIVAL = re.compile(r"[\w. ]*(alive|living|surviv|censor)[\w. ]*")
_SAME_TIME = 2.0**-26
"""As in R's `coxph`."""


@dataclass(frozen=True)
class Cox(GlmFamily):
    """`y` is the time."""

    events: Floats = field(default_factory=lambda: np.zeros(0))
    comparison: str = ""

    name, links, roles = "cox", ("log",), ("event",)
    has_constant, is_known_concave = False, True

    @classmethod
    def read(cls, rows: Evaluator, roles: Roles, link: str, positive: Any) -> Self:
        times = super().read(rows, roles, link, None).y
        if "event" not in roles:
            return cls(link, times, events=np.ones(len(times)))
        events, level, comparison = read_indicator(rows, roles["event"], positive, _usual_event)
        return cls(link, times, level, events, comparison)

    def data(self) -> tuple[Floats | None, ...]:
        return self.y, None, self.events

    def leaves_nothing_to_explain(self, columns: Columns) -> bool:
        return not self.events.any()

    @property
    def strata(self) -> Floats:
        return self.events

    def _merged_times(self) -> Floats:
        """Times that differ only by rounding become the earliest of them."""
        distinct, which = np.unique(self.y, return_inverse=True)
        size = min(np.abs(distinct).mean(), 1e3 * np.median(np.abs(distinct)))
        is_apart = np.diff(distinct) > _SAME_TIME * (max(size, 1.0) if size > 1e-3 else size)
        firsts = np.append(True, is_apart)
        return distinct[firsts][np.cumsum(firsts) - 1][which]  # type: ignore[no-any-return]

    def likelihood(self, design: Design) -> Likelihood:
        times = self._merged_times()
        order = np.lexsort((self.events, -times))
        times, events, weights = times[order], self.events[order], self.row_weights(design)[order]
        offset = np.zeros(len(times)) if design.offset is None else design.offset[order]
        is_tied = (np.diff(times) == 0) & (events[:-1] > 0)
        ends = np.flatnonzero(np.append(~is_tied, True)) + 1

        # At best the d events of a time, of total weight W, share all its risk by their weights.
        firsts = np.append(0, ends[:-1])
        d, total = (np.add.reduceat(part, firsts) for part in (events, events * weights))
        d, total = d[d > 0], total[d > 0]
        saturated = inner(total, np.log(total) - 1 + log_factorial_remainder(d) / d)
        is_plain = not is_tied.any() and np.ptp(weights) == 0 and not offset.any()
        return Likelihood(
            new_state=partial(new_risk_sets, pad(events), pad(weights), ends),
            offset=pad(offset),
            n=float(events.sum()),
            saturated=saturated,
            separated_below=saturated + separation_margin(weights, bool(is_plain)),
            rarer_outcomes=float(events.sum()),
            noise=2e-13 * float(weights.sum()),
            tolerance=1e-9 * min(float(weights.min()), 1.0),
            dual=SOFTMAX,
            row_cost=3.0,
            order=order,
        )

    def estimate(self, regression: GlmSpace, terms: list[int], *, quasi: bool) -> Estimates:
        estimates = super().estimate(regression, terms, quasi=quasi)
        design = regression.columns.design
        weights = self.row_weights(design)
        matrix = np.empty((len(estimates.predictor.centres), design.n_rows))
        encode(estimates.blocks, design.values, slice(None), matrix)
        linear = estimates.linear(matrix)[0] + (0.0 if design.offset is None else design.offset)
        hazard = baseline_hazard(self._merged_times(), self.events, weights, linear)
        predictor = CoxPredictor(**vars(estimates.predictor), hazard=hazard)
        estimates = replace(estimates, predictor=predictor)
        if np.array_equal(weights, np.rint(weights)):
            return estimates
        # Fractional weights are sampling weights, for which `coxph` gives robust errors.
        influences = self.influences(regression, terms, estimates)
        robust = root_of(influences @ influences.T)
        return replace(estimates, covariance_root=robust, model_root=estimates.covariance_root)

    @property
    def ratio_name(self) -> str:
        return "hazard ratio"

    def row_scores(self, fit: Fit, rows: Floats, likelihood: Likelihood) -> Floats:
        return _score_residuals(fit, rows, likelihood)

    def sandwich_factor(self, estimates: Estimates, rows: int, clusters: int | None) -> float:
        """`coxph` makes no correction for few clusters."""
        return 1.0

    def residuals(
        self, design: Design, estimates: Estimates, linear: Floats, rng: np.random.Generator
    ) -> Floats | None:
        """A censored row's time is somewhere beyond the one seen."""
        assert isinstance(estimates.predictor, CoxPredictor)
        hazard, times = estimates.predictor.hazard, self._merged_times()
        upto = hazard.cumulative(linear[0], times)
        before = hazard.cumulative(linear[0], np.nextafter(times, -np.inf))
        below = -np.expm1(-np.where(self.events > 0, before, upto))
        return quantile_residuals(below, self.events * np.exp(-upto), rng)

    def assessment(self, regression: Any, predictor: Predictor) -> SurvivalAssessment:
        weights = regression.columns.design.weights
        return SurvivalAssessment(regression, predictor, self._merged_times(), weights, self.events)

    def statistics(self, sample: Sample, fit: Fit, spare: float) -> dict[str, float]:
        return {"events": int(sample.likelihood.n)}

    def to_statsmodels(self, x: "pd.DataFrame", design: Design, estimates: Estimates) -> Any:
        import pandas as pd
        import statsmodels.api as sm

        if design.weights is not None or not estimates.coefficients:
            raise ValueError("statsmodels cannot fit a Cox model with weights, or without terms")
        times = pd.Series(self._merged_times(), x.index, name=label(design.roles["response"]))
        model = sm.PHReg(times, x, self.events, offset=design.offset, ties="efron")
        return model.fit(start_params=np.array(list(estimates.coefficients.values())))

    def observed(self, roles: Roles) -> dict[str, Any]:
        event = roles.get("event")
        return super().observed(roles) | {
            event.text if isinstance(event, Name) else "event": self.events
        }

    def left_side(self, roles: Roles) -> str:
        event = f", {compared(roles['event'], self.comparison)}" if "event" in roles else ""
        start = f"{written(roles['start'], for_r=True)}, " if "start" in roles else ""
        return f"Surv({start}{written(roles['response'], for_r=True)}{event})"

    def predicted(self, roles: Roles) -> str:
        return "hazard, relative to the average row's"

    def title(self, roles: Roles) -> str:
        if self.positive is None:
            return "Cox model"
        return f"Cox model for {event_in_words(roles['event'], self.positive)}"


def _usual_event(name: str, levels: tuple[str, ...]) -> str | None:
    """Only a level that clearly means an event, or the opposite of one that clearly does not."""
    words = {level: " ".join(level.casefold().replace("_", " ").split()) for level in levels}
    others = [level for level, word in words.items() if not _NO_EVENT.fullmatch(word)]
    if not others and len(levels) == 1:
        raise ValueError(f"{name} is constant, always {levels[0]}, so there is nothing to explain")
    events = [level for level, word in words.items() if _EVENT.fullmatch(word)]
    if len(events) == 1:
        return events[0]
    if level := affirmative(levels):
        affirms_survival = level.isalpha() and _NAMES_SURVIVAL.fullmatch(name.casefold())
        return None if affirms_survival else level
    return others[0] if len(others) == 1 < len(levels) else None


def _score_residuals(fit: Fit, rows: Floats, likelihood: Likelihood) -> Floats:
    """Each row's weighted share of the score, for each column, under Efron's ties."""
    sets = likelihood.new_state()
    n = sets.block_ends[-1]
    x, weights, events = rows[:, :n], sets.weights[:n], np.flatnonzero(sets.y)
    risk = weights * np.exp(np.maximum(fit.eta[:n] - fit.eta[:n].max(), -600))

    # One step for each event: its block's rows are first to last, and `gone` of them have left.
    block = np.searchsorted(sets.block_ends, events, side="right")
    first, end = np.append(0, sets.block_ends)[block], sets.block_ends[block]
    gone = (events - first) / (end - first)

    def over_block(values: Floats) -> Floats:
        """For each event, the sum of `values`, which has an entry for each, over its block."""
        starts = np.flatnonzero(events == first)
        return np.repeat(np.add.reduceat(values, starts, axis=-1), (end - first)[starts], axis=-1)

    def at_risk(values: Floats) -> Floats:
        return np.cumsum(values, axis=-1)[..., end - 1] - gone * over_block(values[..., events])  # type: ignore[no-any-return]

    def accumulated(steps: Floats) -> Floats:
        """For each row, the sum of `steps` over the events at which it is at risk."""
        later = np.zeros((*steps.shape[:-1], n))
        np.add.at(later.T, end - 1, steps.T)
        sums = np.cumsum(later[..., ::-1], axis=-1)[..., ::-1]
        sums[..., events] -= over_block(gone * steps)
        return sums

    means, hazards = at_risk(risk * x) / at_risk(risk), over_block(weights[events]) / (end - first)
    hazards /= at_risk(risk)
    residuals = -risk * (x * accumulated(hazards) - accumulated(hazards * means))
    residuals[:, events] += weights[events] * (x[:, events] - over_block(means) / (end - first))
    return residuals  # type: ignore[no-any-return]
