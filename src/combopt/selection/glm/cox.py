"""Cox's partial likelihood, with Efron's treatment of tied events.

Rows run from the latest time down, so each risk set is a prefix. Of d events at one time, the
l-th (from 0) sees the risk set with l / d of the tied rows' risk removed. Everything is written in
each row's share of the risk at its own time, which neither overflows nor vanishes for a whole set,
however widely the linear predictors range.
"""

import math

from combopt.compiled import routine
from combopt.compiled.vector import Floats
from combopt.selection.scores.constraints import Indices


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


@routine
def risk_means(
    events: Floats,
    weights: Floats,
    tie_ends: Indices,
    eta: Floats,
    columns: Floats,
    chosen: Indices,
    shares: Floats,
    means: Floats,
) -> None:
    """For each chosen column and each event, its mean over the risk set times sqrt(weight)."""
    _set_shares(events, weights, tie_ends, eta, shares)
    for place in range(len(chosen)):
        x, out, mean = columns[chosen[place]], means[place], 0.0
        first = event = 0
        for end in tie_ends:
            later_share, moment = 1.0, 0.0
            tied_share = tied_moment = tied_weight = deaths = 0.0
            for row in range(first, end):
                later_share -= shares[row]
                moment += shares[row] * x[row]
                if events[row]:
                    tied_share += shares[row]
                    tied_moment += shares[row] * x[row]
                    tied_weight += weights[row]
                    deaths += 1.0
            mean = later_share * mean + moment
            for tied in range(int(deaths)):
                gone = tied / deaths
                seen = (mean - gone * tied_moment) / (1 - gone * tied_share)
                out[event] = seen * math.sqrt(tied_weight / deaths)
                event += 1
            first = end
