"""Proven lower bounds on a model's least loss, from a fit that has not converged to it.

For any u orthogonal to a model's columns, its least loss is at least the sum over rows of
min_t (loss_i(t) - u_i t). Take u = slopes + bends * d, where d is a change in the linear predictor
that a Newton step would make. Then each row's minimum is its value at the current predictor less a
Kullback-Leibler divergence, made of terms h(x) = (1 + x) ln(1 + x) - x. Those need x >= -1, and
then h(x) <= x^2/2 - x^3/6 + x^4/3.
"""

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import inline, routine
from combopt.compiled.vector import LANES, largest, load, maximum, minimum, splat, total
from combopt.selection.models.glm.likelihood import BINOMIAL, GAMMA, POISSON, Likelihood
from combopt.selection.models.glm.links import LOG, LOGIT


@inline
def has_dual_bound(data: Likelihood) -> bool:
    """Other likelihoods give a bound only once their fit has converged."""
    return data.link == LOGIT or (data.link == LOG and data.family in (POISSON, GAMMA))


@routine
def dual_excess(
    data: Likelihood, slopes: Floats, bends: Floats, change: Floats, extra: Floats, scale: float
) -> tuple[float, float]:
    """The sum of the divergences for d = change + scale * extra, and the largest -x among them.

    The sum is infinite if that exceeds 1.
    """
    sums = reach = splat(0.0)
    chance = splat(1.0 if data.family == GAMMA else 0.0)  # those two are the binomial's limits
    for at in range(0, len(bends), LANES):
        if data.family == BINOMIAL:
            chance = load(slopes, at) / load(data.weights, at) + load(data.y, at)
            chance = minimum(maximum(chance, splat(0.0)), splat(1.0))
        d, other = load(change, at) + scale * load(extra, at), 1.0 - chance
        cubic, quartic = (chance - other) * (1 / 6), (1 / 3) - chance * other
        sums = sums + load(bends, at) * d * d * (0.5 + d * (cubic + d * quartic))
        reach = maximum(maximum(chance * d, 0.0 - other * d), reach)
    farthest = largest(reach)
    return (total(sums) if farthest <= 1.0 else np.inf), farthest
