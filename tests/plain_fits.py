"""Ordinal, multinomial, Cox and conditional logistic fits, straight from their definitions."""

import itertools

import numpy as np
from scipy import special

LAWS = {  # the distribution, its complement, the density, and the slope of its logarithm
    "logit": (
        special.expit,
        lambda t: special.expit(-t),
        lambda t: special.expit(t) * special.expit(-t),
        lambda t: -np.tanh(t / 2),
    ),
    "probit": (
        special.ndtr,
        lambda t: special.ndtr(-t),
        lambda t: np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi),
        lambda t: -t,
    ),
    "cloglog": (
        lambda t: -np.expm1(-np.exp(t)),
        lambda t: np.exp(-np.exp(t)),
        lambda t: np.exp(t - np.exp(t)),
        lambda t: 1 - np.exp(np.minimum(t, 50)),
    ),
}


def minimise(function, start):
    """Damped Newton on a function that gives its value, gradient and Hessian."""
    point = start
    with np.errstate(all="ignore"):
        value, gradient, hessian = function(point)
        for _ in range(300):
            step = np.linalg.solve(
                hessian + 1e-15 * (1 + np.trace(hessian)) * np.eye(len(point)), -gradient
            )
            if not abs(gradient @ step) > 1e-11:
                break
            step *= min(1, (10 + np.linalg.norm(point)) / np.linalg.norm(step))
            for length in 0.5 ** np.arange(50):
                if (trial := function(point + length * step))[0] < value:
                    break
            else:
                break
            point, (value, gradient, hessian) = point + length * step, trial
    return value, point


def basis(contrasts):
    """Coefficients that turn the columns into an orthonormal basis of their span."""
    lengths = np.linalg.norm(contrasts, axis=0)
    lengths[lengths < 1e-9] = np.inf
    _, values, axes = np.linalg.svd(contrasts / lengths, full_matrices=False)
    return (axes[values > 1e-9] / values[values > 1e-9, None]).T / lengths[:, None]


class Choices:
    """Each choice is among alternatives, which are sums of rows, with known log scales.

    The loss is the weighted sum of ln sum(e^alternative), less the `observed` sum of rows.
    """

    def __init__(self, choices, observed, offset):
        widest = max(len(members) for _, members, _ in choices)
        self.weights = np.array([weight for weight, _, _ in choices])
        self.members = np.zeros((len(choices), widest, len(observed)))
        self.scales = np.full((len(choices), widest), -np.inf)
        for at, (_, members, scales) in enumerate(choices):
            self.members[at], self.scales[at, : len(members)] = (
                members[0],
                scales + members @ offset,
            )
            self.members[at, : len(members)] = members
        self.observed, self.constant = observed, observed @ offset

    def fit(self, x):
        """The least loss, the rank, and the span as it matters to the likelihood."""
        alternatives = self.members @ x
        contrasts = (alternatives - alternatives[:, :1]).reshape(self.scales.size, -1)
        recipe = basis(contrasts)
        z, seen = alternatives @ recipe, self.observed @ x @ recipe

        def loss(beta):
            t = z @ beta + self.scales
            peak = t.max(axis=1)
            totals = np.exp(t - peak[:, None]).sum(axis=1)
            shares = np.exp(t - peak[:, None]) / totals[:, None]
            means = np.einsum("ca,cap->cp", shares, z)
            roots = (z - means[:, None]) * np.sqrt(shares * self.weights[:, None])[..., None]
            roots = roots.reshape(shares.size, -1)
            value = self.weights @ (peak + np.log(totals)) - seen @ beta - self.constant
            return value, self.weights @ means - seen, roots.T @ roots

        return minimise(loss, np.zeros(len(seen)))[0], len(seen), contrasts @ recipe


def cox_choices(start, stop, event, strata, weights, offset):
    choices, rows = [], np.eye(len(stop))
    for stratum, time in sorted(set(zip(strata[event], stop[event], strict=True))):
        at_risk = (strata == stratum) & (start < time) & (time <= stop)
        tied = at_risk & event & (stop == time)
        for gone in range(tied.sum()):
            scales = np.log(weights * (1 - tied * gone / tied.sum()))
            choices.append((weights[tied].mean(), rows[at_risk], scales[at_risk]))
    return Choices(choices, weights * event, offset)


def matched_choices(case, sets, weights, offset):
    choices, rows = [], np.eye(len(case))
    for members in (np.flatnonzero(sets == one) for one in np.unique(sets)):
        picks = itertools.combinations(members, case[members].sum())
        sums = np.array([rows[list(pick)].sum(axis=0) for pick in picks])
        choices.append((weights[members[0]], sums, 0.0))
    return Choices(choices, weights * case, offset)


class Multinomial:
    def __init__(self, y, weights):
        self.indicators, self.weights = y[:, None] == np.unique(y), weights

    def fit(self, x):
        x, layers = x @ basis(x), self.indicators.shape[1] - 1

        def loss(beta):
            eta = np.column_stack([np.zeros(len(x)), x @ beta.reshape(x.shape[1], layers)])
            logs = special.log_softmax(eta, axis=1)
            p = np.exp(logs[:, 1:])
            gradient = x.T @ (self.weights[:, None] * (p - self.indicators[:, 1:]))
            products = (x[:, :, None] * p[:, None]).reshape(len(x), -1)
            hessian = np.kron((x.T * self.weights) @ products, np.ones((layers, 1)))
            hessian *= np.tile(np.eye(layers), (x.shape[1], x.shape[1]))
            hessian -= (products.T * self.weights) @ products
            return -self.weights @ logs[self.indicators], gradient.ravel(), hessian

        return minimise(loss, np.zeros(x.shape[1] * layers))[0], x.shape[1] * layers, x


class Ordinal:
    def __init__(self, y, weights, offset, link):
        self.y, self.weights = np.unique(y, return_inverse=True)[1], weights
        self.offset, self.law = offset, LAWS[link]

    def fit(self, x):
        x, count = x - x[0], self.y.max()
        x = x @ basis(x - x.mean(axis=0))
        x -= x.mean(axis=0)
        cuts, (below, above, density, slope) = np.eye(count + 2)[:, 1:-1], self.law
        upper, lower = np.hstack([cuts[self.y + 1], -x]), np.hstack([cuts[self.y], -x])

        def loss(beta):
            a = np.where(self.y == count, 1e9, upper @ beta - self.offset)
            b = np.where(self.y == 0, -1e9, lower @ beta - self.offset)
            chance = np.where(b > 0, above(b) - above(a), below(a) - below(b))
            at_a, at_b = density(a) / chance, density(b) / chance
            scores = upper.T * at_a - lower.T * at_b
            hessian = (scores * self.weights) @ scores.T
            hessian -= (upper.T * self.weights * at_a * slope(a)) @ upper
            hessian += (lower.T * self.weights * at_b * slope(b)) @ lower
            return -self.weights @ np.log(chance), -scores @ self.weights, hessian

        start = np.append(np.linspace(-1, 0.5, count), np.zeros(x.shape[1]))
        return minimise(loss, start)[0], len(start), x
