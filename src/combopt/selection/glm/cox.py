"""Cox's partial likelihood, with Efron's treatment of tied events.

Rows run from the latest time down, so each risk set is a prefix. Of d events at one time, the
l-th (from 0) sees the risk set with l / d of the tied rows' risk removed.
"""

import math

from combopt.compiled import routine
from combopt.compiled.elementary import exp
from combopt.compiled.vector import LANES, Floats, load, store
from combopt.selection.scores.constraints import Indices


@routine
def _set_risks(weights: Floats, eta: Floats, rows: int, risks: Floats) -> float:
    """Risks relative to the highest, so that none overflows; returns the eta of that one."""
    peak: float = eta[0]
    for row in range(rows):
        peak = max(peak, eta[row])
    for at in range(0, rows, LANES):
        store(risks, at, load(weights, at) * exp(load(eta, at) - peak))
    return peak


@routine
def cox_loss(
    events: Floats, weights: Floats, tie_ends: Indices, eta: Floats, slopes: Floats, bends: Floats
) -> float:
    """Minus the log partial likelihood, each row's slope, and its expected number of events.

    The Hessian is X' diag(bends) X less the outer products of the rows of `risk_means`.
    """
    peak = _set_risks(weights, eta, tie_ends[-1], bends)
    loss = at_risk = 0.0
    first = 0
    for end in tie_ends:  # each run's two hazards wait in `slopes` for the second pass
        tied_risk = tied_weight = deaths = hazard = own_hazard = 0.0
        for row in range(first, end):
            at_risk += bends[row]
            tied_risk += events[row] * bends[row]
            tied_weight += events[row] * weights[row]
            deaths += events[row]
            loss -= events[row] * weights[row] * (eta[row] - peak)
        for place in range(int(deaths)):
            remaining = at_risk - place / deaths * tied_risk
            loss += tied_weight / deaths * math.log(remaining)
            hazard += tied_weight / deaths / remaining
            own_hazard += (1 - place / deaths) * tied_weight / deaths / remaining
        slopes[first] = hazard
        if end > first + 1:
            slopes[first + 1] = own_hazard
        first = end
    earlier = 0.0
    for tie in range(len(tie_ends) - 1, -1, -1):
        first, end = tie_ends[tie - 1] if tie else 0, tie_ends[tie]
        hazard, own_hazard = slopes[first], slopes[min(first + 1, end - 1)]
        for row in range(first, end):
            bends[row] *= earlier + (own_hazard if events[row] else hazard)
            slopes[row] = bends[row] - events[row] * weights[row]
        earlier += hazard
    return loss if at_risk > 0 and earlier < 1e290 else math.nan  # some risk set has underflowed


@routine
def risk_means(
    events: Floats,
    weights: Floats,
    tie_ends: Indices,
    eta: Floats,
    columns: Floats,
    chosen: Indices,
    risks: Floats,
    means: Floats,
) -> None:
    """For each chosen column and each event, its mean over the risk set times sqrt(weight)."""
    _set_risks(weights, eta, tie_ends[-1], risks)
    for place in range(len(chosen)):
        x, out = columns[chosen[place]], means[place]
        at_risk = moment = 0.0
        first = event = 0
        for end in tie_ends:
            tied_risk = tied_moment = tied_weight = deaths = 0.0
            for row in range(first, end):
                at_risk += risks[row]
                moment += risks[row] * x[row]
                if events[row]:
                    tied_risk += risks[row]
                    tied_moment += risks[row] * x[row]
                    tied_weight += weights[row]
                    deaths += 1.0
            for tied in range(int(deaths)):
                gone = tied / deaths
                mean = (moment - gone * tied_moment) / (at_risk - gone * tied_risk)
                out[event] = mean * math.sqrt(tied_weight / deaths)
                event += 1
            first = end
