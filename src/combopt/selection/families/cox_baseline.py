"""The baseline hazard of a Cox model, and the survival probabilities that follow from it."""

from dataclasses import dataclass

import numpy as np

from combopt.array_types import Floats
from combopt.selection.models.predictor import Cases, Predictor


@dataclass(frozen=True)
class BaselineHazard:
    """The cumulative hazard of a row whose linear predictor is zero: a step at each event time."""

    times: tuple[float, ...]
    log_cumulative: tuple[float, ...]
    last_time: float
    """The end of follow-up, beyond which the data say nothing."""

    def __post_init__(self) -> None:
        rises = (np.diff(self.times) > 0).all() and (np.diff(self.log_cumulative) >= 0).all()
        if len(self.times) != len(self.log_cumulative) or not rises:
            raise ValueError("a baseline hazard needs rising times, and a rising value for each")

    def cumulative(self, linear: Floats, times: Floats) -> Floats:
        """The arguments broadcast. After the last event it is level, as in R's `survfit`."""
        steps = np.array([-np.inf, *self.log_cumulative])
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.exp(linear + steps[np.searchsorted(self.times, times, "right")]))


@dataclass(frozen=True, kw_only=True)
class CoxPredictor(Predictor):
    hazard: BaselineHazard

    kind = "cox"

    def survival(self, cases: Cases, linear: Floats, times: Floats) -> Floats:
        return np.exp(-self.hazard.cumulative(linear[0][:, None], times))


def baseline_hazard(
    times: Floats, events: Floats, weights: Floats, linear: Floats
) -> BaselineHazard:
    """Efron's estimate: the l-th of d tied events sees the risk set less l / d of their risk."""
    distinct, which = np.unique(times, return_inverse=True)
    log_risk, dead = np.log(weights) + linear, np.flatnonzero(events)
    order = np.argsort(-which, kind="stable")
    still_there = len(times) - np.append(0, np.cumsum(np.bincount(which))[:-1])
    log_at_risk = np.logaddexp.accumulate(log_risk[order])[still_there - 1]

    dead = dead[np.argsort(which[dead], kind="stable")]
    when = which[dead]
    ties = np.bincount(when)[when]
    tied_share = np.bincount(when, np.exp(log_risk[dead] - log_at_risk[when]))[when]
    gone = (np.arange(len(dead)) - np.searchsorted(when, when)) / ties
    mean_weight = np.bincount(when, weights[dead])[when] / ties
    steps = np.log(mean_weight) - log_at_risk[when] - np.log1p(-gone * tied_share)
    is_last = np.diff(when, append=len(distinct)) > 0
    return BaselineHazard(
        tuple(distinct[when[is_last]].tolist()),
        tuple(np.logaddexp.accumulate(steps)[is_last].tolist()),
        float(distinct[-1]),
    )
