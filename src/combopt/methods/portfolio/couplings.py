"""A surrogate for bits, which learns whose flip alters the effect of whose.

A bit's *slope* is the value with it set less the value with it clear. If a slope has changed since
it was last measured, the bits flipped meanwhile share the blame; if not, they are cleared. Blame
builds up to the probability of a link, and the changes blamed on it to the link's strength.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline
from combopt.compiled.random import below, uniform
from combopt.compiled.records import Record, layout
from combopt.engine.objective import Move, Point
from combopt.methods.portfolio import surrogate
from combopt.methods.portfolio.surrogate import MOST_CHANGES, UNSEEN

MOST_BITS = 1000
# `doubt` adds up the links to the bits that have flipped since `slope` was `measured`.
# `linked` says that the bit has a certain link.
_BIT = layout(integers="value known linked", floats="slope measured doubt")
_CERTAIN = 0.9
_PRIOR_LINKS = 4  # for each bit
_CLEARED = 0.05  # the chance that a linked bit's flip leaves a slope as it was
_LINKED_SHARE = 0.6  # of the longer moves


class Couplings(NamedTuple):
    bits: NDArray[np.void]
    links: NDArray[np.float64]  # symmetric, like `strengths`
    strengths: NDArray[np.float64]
    shifts: NDArray[np.int8]  # in row j, how each bit has changed since slope j was measured


def new_couplings(n: int) -> Couplings:
    links, strengths = np.zeros((2, n, n))
    return Couplings(np.zeros(n, _BIT), links, strengths, np.zeros((n, n), np.int8))


@implements(surrogate.clear, Couplings)
def _clear(model: Couplings) -> None:
    n = len(model.bits)
    for j in range(n):
        model.bits[j].known = model.bits[j].linked = model.bits[j].slope = model.bits[j].doubt = 0
        for k in range(n):
            model.links[j, k] = min(_PRIOR_LINKS / n, 0.5)
            model.strengths[j, k] = model.shifts[j, k] = 0


@implements(surrogate.follow, Couplings)
def _follow(model: Couplings, x: Point) -> None:
    for k in range(len(x)):
        shift, model.bits[k].value = x[k] - model.bits[k].value, x[k]
        for j in range(len(x) if shift else 0):
            if j != k:
                model.shifts[j, k] += shift
                model.bits[j].slope += shift * model.strengths[k, j]
                model.bits[j].doubt += model.links[k, j] * (1 if model.shifts[j, k] else -1)


@implements(surrogate.guess, Couplings)
def _guess(model: Couplings, space: Any, x: Point, move: Move, kind: int) -> tuple[float, int]:
    rise, doubt, known = 0.0, 0.0, True
    for at in range(len(move)):
        j = move[at]
        slope = model.bits[j].slope
        for k in move[:at]:
            slope += (1 - 2 * x[k]) * model.strengths[j, k]
        rise += (1 - 2 * x[j]) * slope
        doubt, known = doubt + model.bits[j].doubt, known and model.bits[j].known != 0
    return rise, (doubt > 0.03) + (doubt > 0.3) + (doubt > 1.5) if known else UNSEEN


@inline
def _revise(model: Couplings, j: int, k: int, link: float, strength: float) -> None:
    shift = model.shifts[k, j]
    model.bits[k].slope += shift * (strength - model.strengths[j, k])
    model.bits[k].doubt += abs(shift) * (link - model.links[j, k])
    model.links[j, k] = model.links[k, j] = link
    if link > _CERTAIN:
        model.bits[j].linked = model.bits[k].linked = True
    model.strengths[j, k] = model.strengths[k, j] = strength


@implements(surrogate.learn, Couplings)
def _learn(model: Couplings, space: Any, x: Point, move: Move, kind: int, rise: float) -> None:
    j, unknown = move[0], 0
    for k in move:
        if not model.bits[k].known:
            j, unknown = k, unknown + 1
    if len(move) > 1 and unknown != 1:
        return
    # A bit that a constraint keeps from flipping alone is measured beside known ones.
    for k in move:
        rise -= (1 - 2 * x[k]) * model.bits[k].slope * (k != j)
    bit, slope = model.bits[j], (1 - 2 * x[j]) * rise
    noise = 1e-9 * (abs(slope) + abs(bit.measured))
    altered, surprise = abs(slope - bit.measured) > noise, slope - bit.slope
    unlinked, total = 1.0, 1e-9
    for k in range(len(x)):
        if model.shifts[j, k]:
            unlinked, total = unlinked * (1 - model.links[j, k]), total + model.links[j, k]
    for k in range(len(x)):
        shift, model.shifts[j, k] = model.shifts[j, k], 0
        if shift and bit.known:
            link = model.links[j, k]
            strength = model.strengths[j, k] + shift * surprise * link / total
            if altered:
                link = min(link / (1 - unlinked), 1.0)
            elif link < _CERTAIN:
                link, strength = max(link * _CLEARED, 1e-4), 0.0
            _revise(model, j, k, link, strength)
    bit.slope = bit.measured = slope
    bit.known, bit.doubt = True, 0


@implements(surrogate.extend, Couplings)
def _extend(model: Couplings, space: Any, stream: Record, x: Point, move: Move) -> int:
    """Add some of the bits that are linked to the first, or else any others."""
    j, wanted, seen = move[0], 1 + int((MOST_CHANGES - 1) * uniform(stream) ** 2), 0
    for k in range(len(x) if uniform(stream) < _LINKED_SHARE and model.bits[j].linked else 0):
        if model.links[j, k] > _CERTAIN:  # reservoir sampling
            place, seen = seen if seen < wanted else below(stream, seen + 1), seen + 1
            if place < wanted:
                move[1 + place] = k
    if seen:
        return 1 + min(seen, wanted)
    for count in range(1, 1 + wanted):
        move[count] = below(stream, len(x))
        for k in move[:count]:
            if k == move[count]:
                return 0
    return 1 + wanted
