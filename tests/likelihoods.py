"""Generalised linear and Cox fits in plain NumPy, to enumerate models with."""

import math

import numpy as np
import pandas as pd
from enumeration import Case, columns_of, penalty, span_of
from scipy import optimize, special

from combopt import AtMostOne, Requires, Together

PAIRS = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("poisson", "identity"),
    ("negative_binomial", "log"),
    ("gamma", "inverse"),
    ("gamma", "log"),
    ("cox", "log"),
]


def newton(loss_and_derivatives, size, start=None):
    """The least value of a convex function, or its limit."""
    beta = np.zeros(size) if start is None else start
    loss, gradient, hessian = loss_and_derivatives(beta)
    for _ in range(200):
        step = np.linalg.solve(hessian + 1e-13 * np.eye(size), gradient)
        if step @ gradient < 1e-10:
            break
        for _ in range(60):
            if (trial := loss_and_derivatives(beta - step))[0] <= loss:
                break
            step = step / 2
        else:
            break
        beta, (loss, gradient, hessian) = beta - step, trial
    return loss, beta


def binomial_rows(link, y, eta):
    sign = 2 * y - 1
    if link == "logit":
        chance = special.expit(eta)
        return -special.log_expit(sign * eta), chance - y, chance * special.expit(-eta)
    if link == "probit":
        log_chance = special.log_ndtr(sign * eta)
        ratio = np.exp(-(eta**2) / 2 - log_chance) / math.sqrt(2 * math.pi)
        return -log_chance, -sign * ratio, ratio * (ratio + sign * eta)
    rate = np.exp(np.clip(eta, -600, 200))
    ratio = rate / np.expm1(rate)
    success = -np.log(-np.expm1(-rate)), -ratio, np.maximum(ratio * (ratio + rate - 1), 0)
    return [np.where(y, part, rate) for part in success]


class GlmCase(Case):
    def __post_init__(self):
        super().__post_init__()
        self.y = self.frame["y"].to_numpy(float)
        self.offset = self.frame["o"].to_numpy() if "offset" in self.options else 0 * self.y
        self.family, self.link = self.options["family"], self.options["link"]

    def minimise(self, axes, rows, start=None):
        def total(beta):
            loss, slope, bend = rows(axes @ beta + self.offset)
            return (
                self.weights @ loss,
                (self.weights * slope) @ axes,
                (axes.T * self.weights * bend) @ axes,
            )

        return newton(total, axes.shape[1], start)

    def binomial(self, axes):
        loss, _ = self.minimise(axes, lambda eta: binomial_rows(self.link, self.y, eta))
        rarer = min(self.y.sum(), (1 - self.y).sum())
        is_too_large = 10 * (axes.shape[1] - self.has_intercept) > rarer
        return math.inf if loss < 1e-6 and is_too_large else 2 * loss

    def poisson(self, axes):
        y, constant = self.y, self.weights @ special.gammaln(self.y + 1)
        if self.link == "log":
            loss, _ = self.minimise(
                axes, lambda eta: (np.exp(eta) - y * eta, np.exp(eta) - y, np.exp(eta))
            )
            return 2 * (loss + constant)
        beta = axes.T @ np.full(len(y), y.mean())
        for barrier in 10.0 ** -np.arange(1, 11, 1.5):
            z = y + barrier
            loss, beta = self.minimise(
                axes, lambda mu, z=z: (mu - z * np.log(mu), 1 - z / mu, z / mu**2), beta
            )
        return 2 * (loss + constant)

    def negative_binomial(self, axes):
        y, beta = self.y, np.zeros(axes.shape[1])

        def profile(log_shape):
            nonlocal beta
            k = math.exp(log_shape)

            def rows(eta):
                share = special.expit(eta - log_shape)
                loss = -y * special.log_expit(eta - log_shape) - k * special.log_expit(
                    log_shape - eta
                )
                return loss, (y + k) * share - y, (y + k) * share * (1 - share)

            loss, beta = self.minimise(axes, rows, beta)
            return 2 * (loss + self.weights @ (special.betaln(y + 1, k) + np.log(y + k)))

        inside = optimize.minimize_scalar(profile, bounds=(-4, 12), options={"xatol": 1e-4}).fun
        return min(inside, self.poisson(axes))

    def gamma(self, axes):
        y, total = self.y, self.weights.sum()
        if self.link == "log":
            loss, _ = self.minimise(
                axes, lambda eta: (y / np.exp(eta) + eta, 1 - y / np.exp(eta), y / np.exp(eta))
            )
        else:
            start = axes.T @ np.full(len(y), 1 / y.mean())
            loss, _ = self.minimise(
                axes, lambda eta: (y * eta - np.log(eta), y - 1 / eta, eta**-2), start
            )
        shape = total / (2 * (loss - self.weights @ (1 + np.log(y))))
        normaliser = total * (shape * math.log(shape) - special.gammaln(shape))
        return -2 * (normaliser + (shape - 1) * self.weights @ np.log(y) - shape * loss)

    def cox(self, axes):
        time, event = self.y, self.frame["event"].to_numpy(bool)
        shares, weights = [], []  # for each event, how much of every row is at risk
        for moment in np.unique(time[event]):
            tied = event & (time == moment)
            shares += [(time >= moment) - tied * place / tied.sum() for place in range(tied.sum())]
            weights += [self.weights[tied].mean()] * tied.sum()
        shares, weights = np.array(shares) * self.weights, np.array(weights)

        def total(beta):
            eta = axes @ beta + self.offset
            log_risks = special.logsumexp(eta[None], b=shares, axis=1)
            chances = shares * np.exp(np.minimum(eta - log_risks[:, None], 50))
            expected, means = weights @ chances, chances @ axes
            hessian = (axes.T * expected) @ axes - (means.T * weights) @ means
            observed = event * self.weights
            return weights @ log_risks - observed @ eta, (expected - observed) @ axes, hessian

        return 2 * newton(total, axes.shape[1])[0]

    def score(self, model, intercept=True):
        n, criterion, matrix = len(self.y), self.options["criterion"], self.matrix(model, intercept)
        if self.family == "cox":
            n, matrix = self.frame["event"].sum(), self.matrix(model, False)
            matrix = matrix - matrix.mean(axis=0)
        axes, self.has_intercept = span_of(matrix), self.options.get("intercept", True) is True
        with np.errstate(all="ignore"):
            score = getattr(self, self.family)(axes)
        if criterion == "ebic":
            score += 2 * math.log(math.comb(len(self.terms), len(model)))
        return score + penalty(
            criterion, axes.shape[1] + (self.family in ("gamma", "negative_binomial")), n
        )


def random_glm_case(seed, family, link):
    """A small problem with a random mix of factors, aliasing, separation, rules and weights."""
    rng = np.random.default_rng([seed, PAIRS.index((family, link))])

    def sometimes(chance=0.3):
        return rng.random() < chance

    n, p = (
        int(rng.integers(30, 70)),
        int(rng.integers(3, 5 if family == "negative_binomial" else 6)),
    )
    frame = pd.DataFrame(rng.standard_normal((n, p)) + rng.standard_normal((n, 1))).add_prefix("x")
    if sometimes():
        frame["x2"] = frame["x0"] - rng.integers(2) * frame["x1"]
    terms = list(frame)
    if sometimes(0.5):
        frame["f"] = rng.permutation(np.resize(list("abc"), n))
        terms = [*terms[:3], "f", *["x0:f"] * sometimes()]
    signal = 0 * frame["x0"].to_numpy()
    for block in (columns_of(frame, term) for term in terms if sometimes(0.6)):
        signal = signal + block @ rng.normal(size=block.shape[1])
    signal = signal / max(signal.std(), 1)

    if family == "binomial":
        y = rng.choice([1, 3, 30]) * (signal - signal.mean()) + rng.logistic(size=n) > 0
    elif family == "gamma":
        y = rng.gamma(3, np.exp(signal / 2))
    elif family == "cox":
        y = np.ceil(rng.exponential(np.exp(signal)) * rng.choice([3, 1000]))
        frame["event"] = np.arange(n) % 4 > 0
    else:
        spread = rng.gamma(2, 0.5, n) if family != "poisson" and sometimes(0.8) else 1
        y = rng.poisson(spread * np.exp(0.7 + signal / 2))
    frame["y"] = y * 1.0
    if "f" in frame and family != "gamma" and sometimes():  # a level whose outcomes are all alike
        frame.loc[frame["f"] == "b", "event" if family == "cox" else "y"] = (
            False if family == "cox" else 0.0
        )

    criterion = ["aic", "bic", "aicc", "ebic", 0.7][rng.integers(5)]
    options = {"family": family, "link": link, "criterion": criterion, "hierarchy": not sometimes()}
    options["max_terms"] = int(rng.integers(2, 4)) if sometimes(0.2) else len(terms)
    if family == "cox":
        options["event"] = "event"
    elif link not in ("identity", "inverse"):
        options["intercept"] = [True, True, True, False, "optional"][rng.integers(5)]
    if criterion != "ebic" and sometimes():
        kind = [AtMostOne, Requires, Together][rng.integers(3)]
        options["rules"] = [kind(*map(str, rng.choice(terms, 2, replace=False)))]
    if criterion != "ebic" and sometimes(0.2):
        options["keep"] = [str(rng.choice(terms[:3]))]
    if sometimes(0.2):
        frame["w"], options["weights"] = rng.integers(1, 4, n), "w"
    if link not in ("identity", "inverse") and sometimes(0.2):
        frame["o"], options["offset"] = rng.normal(size=n) / 3, "o"
    return GlmCase(frame, terms, options)
