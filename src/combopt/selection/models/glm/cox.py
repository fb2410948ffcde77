"""Cox's partial likelihood, with Efron's treatment of tied events.

Rows run from the latest time down, so each risk set is a prefix. Of d events at one time, the
l-th (from 0) sees the risk set with l / d of the tied rows' risk removed. Everything is written in
each row's share of the risk at its own time, which neither overflows nor vanishes for a whole set,
however widely the linear predictors range.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import routine
from combopt.compiled.records import layout


@routine
def _set_shares(
    events: Floats, weights: Floats, tie_ends: Indices, eta: Floats, shares: Floats
) -> float:
    """Returns the loss as it would be if tied events all saw the whole risk set."""
    peak, at_risk, loss, first = eta[0], 0.0, 0.0, 0
    for end in tie_ends:
        for row in range(first, end):
            if eta[row] > peak:  # risks are relative to the highest so far
                at_risk, peak = at_risk * math.exp(peak - eta[row]), eta[row]
        tied_weight = 0.0
        for row in range(first, end):
            shares[row] = weights[row] * math.exp(eta[row] - peak)
            at_risk += shares[row]
            tied_weight += events[row] * weights[row]
            loss += events[row] * weights[row] * (peak - eta[row])
        for row in range(first, end):
            shares[row] /= at_risk
        if tied_weight:
            loss += tied_weight * math.log(at_risk)
        first = end
    return loss


@routine
def cox_loss(
    events: Floats, weights: Floats, tie_ends: Indices, eta: Floats, slopes: Floats, bends: Floats
) -> float:
    """Minus the log partial likelihood, each row's slope, and its expected number of events.

    The Hessian is X' diag(bends) X less the outer products of the rows of `risk_means`.
    """
    shares = bends
    loss = _set_shares(events, weights, tie_ends, eta, shares)
    passed = 0.0  # the events of earlier times that are expected of rows still at risk
    for tie in range(len(tie_ends) - 1, -1, -1):
        first, end = tie_ends[tie - 1] if tie else 0, tie_ends[tie]
        tied_share = tied_weight = deaths = 0.0
        for row in range(first, end):
            tied_share += events[row] * shares[row]
            tied_weight += events[row] * weights[row]
            deaths += events[row]
        hazard = own_hazard = passed
        for place in range(int(deaths)):
            remaining, weight = 1 - place / deaths * tied_share, tied_weight / deaths
            loss += weight * math.log(remaining) if place else 0.0
            hazard += weight / remaining
            own_hazard += (1 - place / deaths) * weight / remaining
        for row in range(first, end):
            bends[row] = shares[row] * (own_hazard if events[row] else hazard)
            slopes[row] = bends[row] - events[row] * weights[row]
            passed -= slopes[row]
        passed = max(passed, 0.0)
    return loss


ROW_STEP = layout(floats="carried share tie_carried tied_share")
"""How a row updates a column's mean over the risk set, and its part from the events tied so far."""
EVENT_STEP = layout(integers="row", floats="of_mean of_tied")
"""What an event sees, from those two as they stand at the last row of its time."""


class RiskSteps(NamedTuple):
    rows: NDArray[np.void]
    events: NDArray[np.void]
    running: Floats


def new_risk_steps(rows: int, events: int) -> RiskSteps:
    return RiskSteps(np.zeros(rows, ROW_STEP), np.zeros(events, EVENT_STEP), np.zeros((rows, 2)))


@routine
def plan_risk_means(
    events: Floats,
    weights: Floats,
    tie_ends: Indices,
    eta: Floats,
    shares: Floats,
    steps: RiskSteps,
) -> None:
    """Work out all that the columns share, which leaves each a recurrence with no branch."""
    _set_shares(events, weights, tie_ends, eta, shares)
    first = event = 0
    for end in tie_ends:
        later_share, tied_share, tied_weight, deaths = 1.0, 0.0, 0.0, 0.0
        for row in range(first, end):
            step = steps.rows[row]
            step.carried = step.tie_carried = 1.0
            step.share, step.tied_share = shares[row], events[row] * shares[row]
            later_share -= step.share
            tied_share += step.tied_share
            tied_weight += events[row] * weights[row]
            deaths += events[row]
        steps.rows[first].carried, steps.rows[first].tie_carried = later_share, 0.0
        for tied in range(int(deaths)):
            seen, gone = steps.events[event], tied / deaths
            seen.row, seen.of_mean = (
                end - 1,
                math.sqrt(tied_weight / deaths) / (1 - gone * tied_share),
            )
            seen.of_tied = -gone * seen.of_mean
            event += 1
        first = end


@routine
def risk_means(steps: RiskSteps, x: Floats, means: Floats) -> None:
    """For each event, a column's mean over the risk set times sqrt(weight)."""
    mean = tied = 0.0
    for row in range(len(steps.rows)):
        step = steps.rows[row]
        steps.running[row, 0] = mean = step.carried * mean + step.share * x[row]
        steps.running[row, 1] = tied = step.tie_carried * tied + step.tied_share * x[row]
    for event in range(len(steps.events)):
        seen = steps.events[event]
        mean, tied = steps.running[seen.row, 0], steps.running[seen.row, 1]
        means[event] = seen.of_mean * mean + seen.of_tied * tied
