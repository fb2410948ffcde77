"""The cumulative link model's likelihood, for rows sorted by class. The thresholds follow the rows.

A row whose predictor lies b and a below its class's two thresholds has the chance F(a) - F(b). With
S = 1 - F and L = ln(F / S), that is F(a) S(b) (1 - e^(L(b) - L(a))), which loses nothing in the
tails. It is log-concave for all three links as their densities are.

The Hessian of its loss is p da^2 + q db^2 + c (da - db)^2. So a row gives one contrast: its
predictor less the mean of its thresholds, weighted by p and q. What is left concerns only the width
between the thresholds, which is one more contrast for each inner class.
"""

import math
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline
from combopt.compiled.elementary import exp, log1p
from combopt.compiled.vector import (
    LANES,
    Vector,
    aligned_zeros,
    first_lanes,
    largest,
    load,
    maximum,
    set_scaled,
    splat,
    store,
    total,
    where_below,
)
from combopt.selection.models.glm.likelihood import (
    TRIAL,
    VANISHING,
    contrast,
    reach_limits,
    softmax_reach,
    total_loss,
)
from combopt.selection.models.glm.links import Curve, log_chances


class OrderedRows(NamedTuple):
    """Vectors start at each class's first row, and spill into the next class, which comes later."""

    link: int
    y: Floats
    weights: Floats
    starts: Indices
    """Class k has the rows starts[k] to starts[k + 1]."""
    upper_shares: Floats
    """p / (p + q)."""
    of_gaps: Floats
    """For each inner class, the slope and curvature along its width; and the observed width."""


def new_ordered_rows(link: int, y: Floats, weights: Floats, starts: Indices) -> OrderedRows:
    shares = aligned_zeros(len(weights))
    return OrderedRows(link, y, weights, starts, shares, np.zeros((3, len(starts))))


@inline
def _inner_row(
    below: Curve, above: Curve, not_below: Curve, not_above: Curve
) -> tuple[Vector, Vector, Vector, Vector, Vector, Vector]:
    """From ln F(a), ln S(b), ln S(a) and ln F(b): the loss, its slopes in a and b, p, q and c."""
    width = (below[0] - not_below[0]) - (not_above[0] - above[0])
    rise_a, rise_b = below[1] - not_below[1], not_above[1] - above[1]
    ratio = where_below(width, 690.0, exp(0.0 - width), splat(0.0))
    odds = ratio / (1.0 - ratio)
    bend = odds * (1.0 + odds)
    p = bend * rise_a * (rise_a - rise_b) - below[2] - odds * (below[2] - not_below[2])
    q = bend * rise_b * (rise_b - rise_a) - above[2] + odds * (not_above[2] - above[2])
    return (
        0.0 - below[0] - above[0] - log1p(0.0 - ratio),
        0.0 - below[1] - odds * rise_a,
        odds * rise_b - above[1],
        maximum(p, splat(0.0)),
        maximum(q, splat(0.0)),
        bend * rise_a * rise_b,
    )


@implements(total_loss, OrderedRows)
def _total_loss(
    rows: OrderedRows,
    nuisance: float,
    eta: Floats,
    gradient: Floats,
    curvature: Floats,
    purpose: int,
) -> float:
    last, tail, zero = len(rows.starts) - 2, len(rows.y), splat(0.0)
    sums, flat = zero, (zero, zero, zero)
    for k in range(last + 1):
        gap_slope = gap_curvature = zero
        for at in range(rows.starts[k], rows.starts[k + 1], LANES):
            below = above = not_below = not_above = flat
            if k < last:
                below, not_below = log_chances(rows.link, eta[tail + k] - load(eta, at))
            if k > 0:
                not_above, above = log_chances(rows.link, eta[tail + k - 1] - load(eta, at))
            weight, count = load(rows.weights, at), min(rows.starts[k + 1] - at, LANES)
            if 0 < k < last:
                value, along_a, along_b, p, q, c = _inner_row(below, above, not_below, not_above)
                slope, second, inverse = 0.0 - along_a - along_b, p + q, 1.0 / (p + q + 1e-300)
                share = p * inverse
                along_gap = along_a * (q + 1e-300) * inverse - along_b * share
                gap_slope = gap_slope + first_lanes(weight * along_gap, count)
                gap_curvature = gap_curvature + first_lanes(weight * (c + q * share), count)
            else:
                value, slope = 0.0 - below[0] - above[0], below[1] + above[1]
                second, share = maximum(0.0 - below[2] - above[2], zero), splat(0.0 if k else 1.0)
            sums = sums + first_lanes(weight * value, count)
            store(curvature, at, first_lanes(weight * second, count))
            if purpose != TRIAL:
                store(gradient, at, first_lanes(weight * slope, count))
                store(rows.upper_shares, at, share)
        rows.of_gaps[0, k], rows.of_gaps[1, k] = total(gap_slope), total(gap_curvature)
    for k in range(1, last):
        curvature[tail + k] = rows.of_gaps[1, k]
        if purpose != TRIAL:
            gradient[tail + k] = rows.of_gaps[0, k]
            rows.of_gaps[2, k] = eta[tail + k] - eta[tail + k - 1]
    return total(sums)  # type: ignore[no-any-return]


@implements(contrast, OrderedRows)
def _contrast(rows: OrderedRows, column: Floats, out: Floats, transposed: bool) -> None:
    """After the rows' contrasts, that at place k is the width of class k."""
    last, tail = len(rows.starts) - 2, len(rows.y)
    set_scaled(out, 1.0, column)
    out[tail] = 0.0
    for k in range(last + 1):
        first, end = rows.starts[k], rows.starts[k + 1]
        shares, values = rows.upper_shares[first:end], out[first:end]
        if transposed:
            of_upper = of_lower = 0.0
            for row in range(len(values)):
                of_upper += shares[row] * values[row]
                of_lower += (1 - shares[row]) * values[row]
            if k < last:
                out[tail + k] -= of_upper
            if k > 0:
                out[tail + k - 1] -= of_lower + (column[tail + k] if k < last else 0.0)
            continue
        upper, lower = column[tail + min(k, last - 1)], column[tail + max(k - 1, 0)]
        if upper or lower:
            for row in range(len(values)):
                values[row] -= lower + shares[row] * (upper - lower)
        if 0 < k < last:
            out[tail + k] = upper - lower


@implements(reach_limits, OrderedRows)
def _reach_limits(rows: OrderedRows, curvature: Floats) -> None:
    """In a class of infinite width, a row is compared with just one of its thresholds."""
    shares = rows.upper_shares
    for k in range(1, len(rows.starts) - 2):
        if curvature[len(rows.y) + k] == 0:
            for row in range(rows.starts[k], rows.starts[k + 1]):
                if min(shares[row], 1 - shares[row]) < VANISHING:
                    shares[row] = np.rint(shares[row])


@implements(softmax_reach, OrderedRows)
def _softmax_reach(rows: OrderedRows, change: Floats) -> float:
    """Under the logit link a row's loss is two binary choices, and -ln(1 - e^-width).

    The last is ln sum(e^(-j width)) over j = 0, 1, 2..., whose shares are geometric. Its divergence
    obeys `softmax_gap`, with twice the relative change in their mean for the reach.
    """
    last, tail, of_rows, of_widths = len(rows.starts) - 2, len(rows.y), splat(0.0), 0.0
    for k in range(last + 1):
        upper, lower = change[tail + min(k, last - 1)], change[tail + max(k - 1, 0)]
        for at in range(rows.starts[k], rows.starts[k + 1], LANES):
            d = load(change, at)
            farthest = maximum(d - min(upper, lower), max(upper, lower) - d)
            of_rows = maximum(first_lanes(farthest, min(rows.starts[k + 1] - at, LANES)), of_rows)
        if 0 < k < last:
            of_widths = max(of_widths, 2 * abs(upper - lower) / -math.expm1(-rows.of_gaps[2, k]))
    return max(largest(of_rows), of_widths)
