"""Mixed models fitted the long way, with dense matrices, and seeded problems to try them on."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

LINEAR_KINDS = {
    "intercept": ("(1 | g)", [("g", ["one"])]),
    "nested": ("(1 | g/inner)", [("g", ["one"]), ("cell", ["one"])]),
    "crossed": ("(1 | g) + (1 | h)", [("g", ["one"]), ("h", ["one"])]),
    "independent slope": ("(1 + t || g)", [("g", ["one"]), ("g", ["t"])]),
    "correlated slope": ("(1 + t | g)", [("g", ["one", "t"])]),
    "three": ("(1 + t || g) + (1 | h)", [("g", ["one"]), ("g", ["t"]), ("h", ["one"])]),
    "four": ("(1 + t | g) + (1 | h)", [("g", ["one", "t"]), ("h", ["one"])]),
}


class Case(NamedTuple):
    table: pd.DataFrame
    terms: list
    random: str
    blocks: list
    family: str

    @property
    def formula(self):
        return f"y ~ {' + '.join(self.terms)} + offset(known) + {self.random}"


def seeded_case(seed, kind, family="gaussian", terms=4):
    """Few and unbalanced groups, variances that are often zero, and group-level columns."""
    rng = np.random.default_rng(seed)
    count = int(rng.choice([3, 4, 6, 12] if family == "gaussian" else [5, 8, 12]))
    sizes = 2 + rng.geometric(count / (30 if family == "gaussian" else 70), count)
    sizes[0] += 10
    g = np.repeat(np.arange(count), sizes)
    n = len(g)
    table = pd.DataFrame({"g": g, "h": rng.permutation(n) % 4, "inner": np.arange(n) % 2})
    table = table.assign(cell=2 * g + table["inner"], one=1.0, t=rng.normal(0.5, 1, n))
    table = table.assign(known=rng.normal(0, 0.2, n), w=rng.choice([0.5, 1, 2], n))
    names = [f"x{at}" for at in range(terms)]
    eta = 0.5 + table["known"].to_numpy()
    for name in names:
        table[name] = rng.normal(size=n) * rng.choice([0.1, 1]) + rng.normal(size=count)[g]
        eta = eta + table[name].to_numpy() * rng.choice([0, 0, 0.2, 0.5])
    random, blocks = LINEAR_KINDS[kind]
    for group, columns in blocks:
        for column in columns:
            spread = rng.choice([0, 0.3, 1, 4] if family == "gaussian" else [0, 0.3, 0.8])
            eta = eta + (rng.normal(0, spread, 30)[table[group]] * table[column]).to_numpy()
    draws = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "binomial": lambda: rng.binomial(1, special.expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(np.minimum(eta, 6))),
        "negative_binomial": lambda: rng.poisson(
            np.exp(np.minimum(eta, 6)) * rng.gamma(3, 1 / 3, n)
        ),
    }
    return Case(table.assign(y=draws[family]()), names, random, blocks, family)


def two_peaked_case(seed):
    """Large groups that agree, and tiny ones that do not: one peak near zero, and one far off."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(6), [30, 30, 30, 1, 1, 1])
    table = pd.DataFrame(rng.normal(size=(len(g), 4)), columns=["x0", "x1", "x2", "x3"])
    noise = pd.Series(rng.normal(size=len(g)))
    outliers = np.append([0, 0, 0], rng.choice([-1, 1], 3) * rng.uniform(2.2, 3.4, 3))
    y = noise - noise.groupby(g).transform("mean") + outliers[g] + 0.3 * table["x0"]
    table = table.assign(g=g, one=1.0, known=0.0, w=1.0, y=y)
    return Case(table, ["x0", "x1", "x2", "x3"], *LINEAR_KINDS["intercept"], "gaussian")


def parameter_count(blocks):
    return sum(math.comb(len(columns) + 1, 2) for _, columns in blocks)


def _loadings(case):
    """For each parameter, what ZΛ gains with it."""
    table, pieces, width = case.table, [], 0
    for group, columns in case.blocks:
        indicators = pd.get_dummies(table[group]).to_numpy(float)
        levels = indicators.shape[1]
        for row, column in zip(*np.tril_indices(len(columns)), strict=True):
            pieces.append((width + column * levels, indicators * table[[columns[row]]].to_numpy()))
        width += levels * len(columns)
    loadings = np.zeros((len(table), width, len(pieces)))
    for at, (first, piece) in enumerate(pieces):
        loadings[:, first : first + piece.shape[1], at] = piece
    return loadings


def linear_profile(case, terms, weights=None, restricted=False):
    """The deviance as a function of the relative Cholesky factors."""
    table, loadings = case.table, _loadings(case)
    n, p = len(table), len(terms) + 1
    data = np.column_stack([np.ones(n), table[list(terms)], table["y"] - table["known"]])
    noise, spare = np.diag(np.ones(n) / (1 if weights is None else weights)), n - restricted * p

    def deviance(theta):
        scaled = loadings @ theta
        root = np.linalg.cholesky(noise + scaled @ scaled.T)
        pivots = np.log(np.linalg.qr(np.linalg.solve(root, data), mode="r").diagonal() ** 2)
        value = spare * (1 + math.log(2 * math.pi / spare) + pivots[-1])
        return value + 2 * np.log(root.diagonal()).sum() + restricted * pivots[:-1].sum()

    return deviance


def linear_deviance(case, terms, weights=None, restricted=False, starts=(0.05, 0.6, 4.0)):
    deviance, count = linear_profile(case, terms, weights, restricted), parameter_count(case.blocks)
    return min(optimize.minimize(deviance, np.full(count, start)).fun for start in starts)


def _row_terms(family, y, eta, theta):
    """Log-likelihoods, and the two derivatives of minus them."""
    if family == "binomial":
        chance = special.expit(eta)
        return y * eta - np.logaddexp(0, eta), chance - y, chance * (1 - chance)
    mean = np.exp(np.minimum(eta, 50))
    if family == "poisson":
        return y * eta - mean - special.gammaln(y + 1), mean - y, mean
    ways = -special.betaln(y + 1, theta) - np.log(y + theta)
    value = ways + y * (eta - np.log(mean + theta)) - theta * np.log1p(mean / theta)
    share = theta / (mean + theta)
    return value, share * (mean - y), share * mean * (y + theta) / (mean + theta)


def laplace_deviance(case, terms, starts=(0.5,)):
    table, loadings, count = case.table, _loadings(case), parameter_count(case.blocks)
    x = np.column_stack([np.ones(len(table)), table[list(terms)]])
    y, known = table["y"].to_numpy(float), table["known"].to_numpy()
    has_shape, identity = case.family == "negative_binomial", np.eye(loadings.shape[1])

    def deviance(point):
        scaled, fixed = loadings @ point[:count], known + x @ point[count + has_shape :]
        u, theta = np.zeros(len(identity)), 1 / (point[count] ** 2 + 1e-7)
        for _ in range(200):
            value, slope, weight = _row_terms(case.family, y, fixed + scaled @ u, theta)
            hessian = scaled.T * weight @ scaled + identity
            step = np.linalg.solve(hessian, scaled.T @ slope + u)
            if abs(step).max() < 1e-11:
                break
            u -= step / max(1, abs(scaled @ step).max() / 2)
        return -2 * value.sum() + u @ u + np.linalg.slogdet(hessian)[1]

    points = (np.append([start] * (count + has_shape), np.zeros(x.shape[1])) for start in starts)
    return min(optimize.minimize(deviance, point, tol=1e-4).fun for point in points)


def enumerate_aic(case, weights=None):
    """Every model's AIC, by its terms."""
    extra = 1 + parameter_count(case.blocks) + (case.family in ("gaussian", "negative_binomial"))
    scores = {}
    for size in range(len(case.terms) + 1):
        for terms in itertools.combinations(case.terms, size):
            is_linear = case.family == "gaussian"
            fit = (
                linear_deviance(case, terms, weights)
                if is_linear
                else laplace_deviance(case, terms)
            )
            scores[terms] = fit + 2 * (size + extra)
    return scores
