"""Cox's partial likelihood, with Efron's treatment of tied events.

This is the quick form, for rows that are all at risk from the outset; see also `cox_timeline`.

Within a stratum, rows run from the latest time down, and each in turn joins the risk set; events
that are tied first join each other. A join of B to A, with shares p and q of their risk, is a
choice between two sides. It gives one *contrast*, mean(x over B) - mean(x over A), and the Hessian
is a weighted cross product of these, as in Welford's update of a variance. Unlike a difference of
sums of squares, that loses nothing when one row holds nearly all the risk.

Of d events at one time, the l-th (from 0) sees the risk set with l / d of the tied risk removed.
"""

import math
from typing import NamedTuple

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, routine
from combopt.compiled.vector import aligned_zeros
from combopt.selection.models.glm.likelihood import TRIAL, contrast, difference, total_loss


class RiskSets(NamedTuple):
    """A block is a censored row, or all the events of one time. Its last entry in an array of joins
    is that of the block to the risk set, and the others are those among its rows."""

    y: Floats
    """1 at an event."""
    weights: Floats
    block_ends: Indices
    stratum_ends: Indices
    """Each stratum begins with an empty risk set."""
    shares: Floats
    """p and q of each join; and again, for trials that must leave those alone."""


def new_risk_sets(events: Floats, weights: Floats, blocks: Indices, strata: Indices) -> RiskSets:
    return RiskSets(events, weights, blocks, strata, aligned_zeros(4, len(events)))


@routine
def _set_shares(sets: RiskSets, eta: Floats, p: Floats, q: Floats) -> float:
    """Returns the loss as it would be if tied events all saw the whole risk set."""
    weights, peak, at_risk, loss, first = sets.weights, eta[0], 0.0, 0.0, 0
    stratum = 0
    for end in sets.block_ends:
        if first == sets.stratum_ends[stratum]:
            stratum, peak, at_risk = stratum + 1, eta[first], 0.0
        for row in range(first, end):
            if eta[row] > peak:  # risks are relative to the highest so far
                at_risk, peak = at_risk * math.exp(peak - eta[row]), eta[row]
        block = tied_weight = 0.0
        for row in range(first, end):
            risk = weights[row] * math.exp(max(eta[row] - peak, -650.0))
            if row > first:
                p[row - 1], q[row - 1] = risk / (block + risk), block / (block + risk)
            block += risk
            tied_weight += weights[row]
            loss += sets.y[row] * weights[row] * (peak - eta[row])
        p[end - 1], q[end - 1] = block / (at_risk + block), at_risk / (at_risk + block)
        at_risk += block
        if sets.y[first]:
            loss += tied_weight * math.log(at_risk)
        first = end
    return loss


@implements(total_loss, RiskSets)
def _total_loss(
    sets: RiskSets, nuisance: float, eta: Floats, gradient: Floats, curvature: Floats, purpose: int
) -> float:
    """The derivatives are along the contrasts. A join's curvature is p q times the number of
    events that are expected of its two sides."""
    spare = 2 * (purpose == TRIAL)
    p, q, weights, ends = sets.shares[spare], sets.shares[spare + 1], sets.weights, sets.block_ends
    loss = _set_shares(sets, eta, p, q)
    expected = 0.0  # of the rows still at risk, at the earlier times
    for block in range(len(ends) - 1, -1, -1):
        first, last = ends[block - 1] if block else 0, ends[block] - 1
        deaths, tied_weight = (last + 1 - first) * sets.y[first], 0.0
        for row in range(first, last + 1):
            tied_weight += weights[row]
        of_block, slope = p[last] * expected, 0.0
        second, expected = of_block * q[last], q[last] * expected
        for gone in range(int(deaths)):
            left = (1 - gone / deaths) * p[last]
            each = tied_weight / deaths / (q[last] + left)
            loss += tied_weight / deaths * math.log(q[last] + left) if gone else 0.0
            of_block, expected = of_block + each * left, expected + each * q[last]
            slope, second = (
                slope - each * q[last],
                second + each * left * q[last] / (q[last] + left),
            )
        gradient[last], curvature[last] = slope, second
        for join in range(last - 1, first - 1, -1):
            tied_weight -= weights[join + 1]
            gradient[join] = p[join] * tied_weight - q[join] * weights[join + 1]
            curvature[join] = of_block * p[join] * q[join]
            of_block *= q[join]
    for row in range(ends[-1], len(curvature)):
        curvature[row] = 0.0
    return loss


@implements(contrast, RiskSets)
def _contrast(sets: RiskSets, column: Floats, out: Floats, transposed: bool) -> None:
    p, q, ends = sets.shares[0], sets.shares[1], sets.block_ends
    if not transposed:
        mean, first = 0.0, 0
        for end in ends:
            tied = column[first]
            for row in range(first + 1, end):
                out[row - 1], tied = (
                    difference(column[row], tied),
                    q[row - 1] * tied + p[row - 1] * column[row],
                )
            out[end - 1] = difference(tied, mean)
            mean = q[end - 1] * mean + p[end - 1] * tied
            first = end
        return
    of_mean = 0.0
    for block in range(len(ends) - 1, -1, -1):
        first, last = ends[block - 1] if block else 0, ends[block] - 1
        of_tied, of_mean = column[last] + p[last] * of_mean, q[last] * of_mean - column[last]
        for row in range(last, first, -1):
            out[row] = column[row - 1] + p[row - 1] * of_tied
            of_tied = q[row - 1] * of_tied - column[row - 1]
        out[first] = of_tied
    for row in range(ends[-1], len(out)):
        out[row] = 0.0
