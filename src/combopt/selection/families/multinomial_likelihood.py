"""The multinomial logit's likelihood, with a layer of predictors for each class but the first.

Each class in turn joins the pool of those before it, with shares p and q of their chance. A join
gives one contrast, the class's predictor less the pool's mean, and the contrasts are independent.
"""

from typing import NamedTuple

from combopt.array_types import Floats
from combopt.compiled import implements
from combopt.compiled.elementary import exp, log1p
from combopt.compiled.vector import (
    LANES,
    aligned_zeros,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_below,
)
from combopt.selection.models.glm.likelihood import TRIAL, contrast, softmax_reach, total_loss


class ClassRows(NamedTuple):
    y: Floats
    """Each row's class, from 0."""
    weights: Floats
    blur: Floats
    """For each class, the share of every row that is taken to be of it. Usually none."""
    shares: Floats
    """p and q by layer; and again, for trials that must leave those alone."""


def new_class_rows(y: Floats, weights: Floats, blur: Floats) -> ClassRows:
    return ClassRows(y, weights, blur, aligned_zeros(4, (len(blur) - 1) * len(y)))


@implements(total_loss, ClassRows)
def _total_loss(
    rows: ClassRows, nuisance: float, eta: Floats, gradient: Floats, curvature: Floats, purpose: int
) -> float:
    """A row's loss is that of a binary choice at each join from its own class's on."""
    spare, length, sums = 2 * (purpose == TRIAL), len(rows.y), splat(0.0)
    ps, qs, layers, zero = rows.shares[spare], rows.shares[spare + 1], len(eta) // length, sums
    unblurred = 1.0
    for share in rows.blur:
        unblurred -= share
    for first in range(0, length, LANES):
        y, weight, pool = load(rows.y, first), load(rows.weights, first), zero
        in_pool = weight * where_below(y, 0.5, splat(unblurred + rows.blur[0]), splat(rows.blur[0]))
        for layer in range(layers):
            at = layer * length + first
            lead = load(eta, at) - pool
            odds = exp(minimum(lead, 0.0 - lead))
            likely, excess = 1.0 / (1.0 + odds), log1p(odds)
            p = where_below(lead, 0.0, odds * likely, likely)
            q = where_below(lead, 0.0, likely, odds * likely)
            minus_log_p, minus_log_q = (
                maximum(zero, 0.0 - lead) + excess,
                maximum(zero, lead) + excess,
            )
            own = where_below(y, layer + 0.5, zero, where_below(y, layer + 1.5, weight, zero))
            in_class = unblurred * own + rows.blur[layer + 1] * weight
            sums = sums + in_pool * minus_log_q + in_class * minus_log_p
            pool = maximum(load(eta, at), pool) + excess  # ln sum(e^eta) so far
            store(ps, at, p)
            store(qs, at, q)
            store(gradient, at, in_pool * p - in_class * q)
            in_pool = in_pool + in_class
        for at in range((layers - 1) * length + first, -1, -length):
            weight = weight * load(qs, at)  # what is expected of the pool before this join
            store(curvature, at, weight * load(ps, at))
    return total(sums)  # type: ignore[no-any-return]


@implements(contrast, ClassRows)
def _contrast(rows: ClassRows, column: Floats, out: Floats, transposed: bool) -> None:
    p, q, length = rows.shares[0], rows.shares[1], len(rows.y)
    for first in range(0, length, LANES):
        mean = splat(0.0)
        if transposed:
            for at in range(len(out) - length + first, -1, -length):
                value = load(column, at)
                store(out, at, value + load(p, at) * mean)
                mean = load(q, at) * mean - value
        else:
            for at in range(first, len(out), length):
                value = load(column, at)
                store(out, at, value - mean)
                mean = load(q, at) * mean + load(p, at) * value


@implements(softmax_reach, ClassRows)
def _softmax_reach(rows: ClassRows, change: Floats) -> float:
    p, q, length, reach = rows.shares[0], rows.shares[1], len(rows.y), splat(0.0)
    for first in range(0, length, LANES):
        mean = lowest = splat(0.0)
        for at in range(first, len(change), length):
            mean = load(q, at) * mean + load(p, at) * load(change, at)
            lowest = minimum(load(change, at), lowest)
        reach = maximum(mean - lowest, reach)
    return largest(reach)  # type: ignore[no-any-return]
