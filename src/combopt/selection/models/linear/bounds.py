"""Tests that no model under a node can enter the ranking.

`limits[k]` is the RSS that a model of rank k must get below; see `combopt.selection.scores.limits`.
"""

import math

from combopt.array_types import Floats
from combopt.compiled import inline, routine
from combopt.compiled.vector import (
    LANES,
    count_at_least,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from combopt.selection.models.linear.node import COEFFICIENTS, COSTS, DIAGONAL, MATRIX, Node, row_at

# Room for rounding. Updates of V lose about 1e-16 of its largest entry, which is at most 1e8 times
# its smallest diagonal entry. The response has unit length.
_RELATIVE_MARGIN, _ABSOLUTE_MARGIN = 1e-6, 1e-16
_TINY = 1e-300


@inline
def add_margin(limits: Floats, least_loss: float) -> None:
    """A rank whose limit is below the full model's RSS is marked as out of the question."""
    for rank in range(len(limits)):  # no RSS exceeds 1, and the bounds need finite limits
        limits[rank] = min(limits[rank], 2.0) * (1 + _RELATIVE_MARGIN) + _ABSOLUTE_MARGIN
        if limits[rank] < least_loss:
            limits[rank] = -math.inf


@inline
def costs_rule_out(arena: Floats, node: Node, limits: Floats) -> bool:
    """Keeping m free columns means dropping one of the m + 1 costliest; is that always too dear?

    A column that costs more than the slack must stay, which lowers the limit and so the slack.
    Repeating this needs no sorting.
    """
    costs, free, kept = row_at(node, COSTS), node.free, 0
    while True:
        slack = limits[node.forced + kept] - node.rss
        if slack <= 0.0:
            return True
        must_stay = 0
        for at in range(0, free, LANES):
            must_stay += count_at_least(load(arena, costs + at), slack)
        if must_stay <= kept:
            return False
        kept = must_stay


@inline
def _price_of_keeping(node: Node, limits: Floats) -> float:
    """The largest s with limits[k + m] <= limits[k] - s m for every m that could succeed."""
    forced, rss = node.forced, node.rss
    fall, kept = 1.0, 0.0  # the fraction fall / kept, compared without dividing
    for more in range(1, node.free + 1):
        if limits[forced + more] <= rss:
            break
        if (limits[forced] - limits[forced + more]) * kept < fall * more:
            fall, kept = limits[forced] - limits[forced + more], float(more)
    return fall / kept if kept else limits[forced] - rss


@routine
def sum_rules_out(
    arena: Floats, node: Node, limits: Floats, weights: Floats, shares: Floats
) -> bool:
    """A bound that adds up over the columns, and so bites when many are each a little costly.

    For any weights w, dropping a set D costs b' inverse(V_DD) b >= the sum over D of
    e_j = (b_j w_j)^2 / sum_l max(0, w_j V_jl w_l), by Cauchy-Schwarz and diagonal dominance.
    Each column is either dropped for e_j or kept for s, so the node dies if
    RSS + sum_j min(e_j, s) reaches the limit. Weight beyond e_j = s only dilutes other columns.
    """
    free, stride, matrix = node.free, node.stride, row_at(node, MATRIX)
    coefficients, diagonals = row_at(node, COEFFICIENTS), row_at(node, DIAGONAL)
    slack, price = limits[node.forced] - node.rss, _price_of_keeping(node, limits)
    zero, one, prices, hope = splat(0.0), splat(1.0), splat(price), splat(0.0)
    for at in range(0, free, LANES):
        b = load(arena, coefficients + at)
        step = b / load(arena, diagonals + at)
        hope = hope + minimum(b * step, prices)
        store(weights, at, step * minimum(price / (b * step), one))
    if total(hope) < slack:  # even e_j = b_j^2 / V_jj, its greatest value, would not do
        return False
    for _ in range(2):
        gained = zero
        for at in range(0, free, LANES):
            own, overlap = load(weights, at), splat(_TINY)
            for row in range(free):
                entries = load(arena, matrix + row * stride + at)
                overlap = overlap + maximum(own * weights[row] * entries, zero)
            signal = own * load(arena, coefficients + at)
            share = signal * signal / overlap
            store(shares, at, share)
            gained = gained + minimum(share, prices)
        reached = total(gained)
        if reached >= slack:
            return True
        if reached < 0.8 * slack:
            break
        for at in range(0, free, LANES):
            excess = minimum(price / load(shares, at), one)
            store(weights, at, load(weights, at) * excess)
    return False


@routine
def headroom(arena: Floats, node: Node, limits: Floats) -> float:
    """How many columns' worth the greatest additive bound leaves; a guide to the subtree's size."""
    price, costs = _price_of_keeping(node, limits), row_at(node, COSTS)
    room: float = limits[node.forced] - node.rss
    for column in range(node.free):
        room -= min(arena[costs + column], price)
    return room / price
