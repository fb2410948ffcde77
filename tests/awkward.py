"""Seeded small problems of the kinds on which a fitter stalls, stops early or loses digits."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from enumeration import columns_of
from likelihoods import PAIRS
from scipy import special

GAUSSIAN = ("gaussian", "identity")
EVERY_PAIR = [GAUSSIAN, *PAIRS]
CHANCE = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(np.minimum(eta, 30))),
}


@dataclass
class Problem:
    """A table under construction. Its response is y, and `options` are those of `select`."""

    rng: np.random.Generator
    family: str
    link: str
    columns: dict = field(default_factory=dict)
    terms: list = field(default_factory=list)
    options: dict = field(default_factory=dict)

    @property
    def formula(self):
        return "y ~ " + " + ".join(self.terms)

    @property
    def frame(self):
        return pd.DataFrame(self.columns)

    def sometimes(self, chance):
        return self.rng.random() < chance

    def add(self, name, values):
        self.columns[name] = values
        self.terms.append(name)

    def add_option(self, option, values):
        self.columns[option], self.options[option] = values, option

    def add_numbers(self, n, count):
        x = self.rng.normal(size=(count, n)) + self.rng.choice([0, 1]) * self.rng.normal(size=n)
        for place, values in enumerate(x):
            self.add(f"x{place}", values)
        return x

    def add_factor(self, n):
        self.add("f", self.rng.permutation(np.resize(list("abc"), n)))

    def signal(self, size):
        """A sum of random effects of most terms, with at most this standard deviation."""
        frame = self.frame
        blocks = [columns_of(frame, term) for term in self.terms if self.sometimes(0.7)]
        total = sum((x @ self.rng.normal(size=x.shape[1]) for x in blocks), np.zeros(len(frame)))
        return size * (total - total.mean()) / max(total.std(), 1)

    def respond(self, eta, *, level=3.0, trials=None, noise=1.0, plain=False):
        """Draw the response. Unless it is to be plain, there may be weights and an offset."""
        rng, n = self.rng, len(eta)
        if not plain and self.sometimes(0.2):
            whole = self.family == "binomial" or self.sometimes(0.5)
            self.add_option("weights", rng.integers(1, 4, n) if whole else rng.uniform(0.3, 3, n))
        scale_free = self.family == "gaussian" or self.link not in ("identity", "inverse")
        if not plain and scale_free and self.sometimes(0.2):
            self.add_option("offset", rng.normal(size=n) / 3)
            eta = eta + self.columns["offset"]
        if self.family == "gaussian":
            y = eta + noise * rng.normal(size=n)
        elif self.family == "binomial":
            y = rng.binomial(trials or 1, CHANCE[self.link](eta))
            if trials:
                self.add_option("trials", np.full(n, trials))
        elif self.family == "gamma":
            y = rng.gamma(3 / noise**2, level * np.exp(eta) * noise**2)
        elif self.family == "cox":
            y = rng.exponential(np.exp(-eta))
            self.add_option("event", rng.permutation(np.arange(n) % 4 > 0))
        else:
            mixed = self.family == "negative_binomial" and self.sometimes(0.7)
            y = rng.poisson(level * np.exp(eta) * (rng.gamma(2, 0.5, n) if mixed else 1))
        self.columns["y"] = y * 1.0


def ordinary(problem, size=1.0):
    """Numbers in any units, and at times a factor, its interaction or an aliased column."""
    rng = problem.rng
    n = rng.integers(20, 50)
    x = problem.add_numbers(n, 3)
    if problem.sometimes(0.5):
        problem.add_factor(n)
        problem.terms += ["x0:f"] * problem.sometimes(0.3)
    elif problem.sometimes(0.3):
        problem.add("x3", x[0] - x[1])
    problem.respond(problem.signal(size))
    problem.columns["x2"] = (x[2] + rng.choice([0, 2000])) * 10.0 ** rng.choice([-8, 0, 0, 8])


def fill_value(problem):
    """A code for a missing value, left among the numbers of one or two columns."""
    rng = problem.rng
    n = rng.integers(25, 50)
    x = problem.add_numbers(n, 3)
    problem.respond(problem.signal(1.5))
    fill = rng.choice([-9999, 999999, 1e9, 1e12, -1e12, 999999999999])
    # Rows at the ends of the response are those that a fit can push out of the way.
    order = np.argsort(problem.columns["y"])
    rows = [order, order[::-1], rng.permutation(n)][rng.integers(3)]
    count = rng.choice([1, 1, 2])
    x[0, rows[:count]] = fill
    if problem.sometimes(0.3):
        # Two columns that share a far larger code would count as aliased.
        shared = abs(fill) < 1e6 and problem.sometimes(0.5)
        x[1, rows[:count] if shared else rows[count]] = fill


def huge_counts(problem):
    """One plain effect, and others at the edge of what the counts can show."""
    rng = problem.rng
    n = rng.integers(12, 30) if problem.family == "negative_binomial" else rng.choice([20, 300])
    most = 10 if problem.family == "binomial" else 12  # beyond which the oracle loses digits
    x, level = problem.add_numbers(n, 3), 10 ** int(rng.integers(6, most + 1))
    eta = 0.1 * x[0] + rng.uniform(0, 4, 2) @ x[1:] / np.sqrt(n * level)
    eta = np.log1p(eta) if problem.link == "identity" else eta
    problem.respond(eta, level=level, trials=level)


def two_peaks(problem):
    """A few large counts among zeros fit either as Poisson counts or as wildly dispersed ones."""
    rng = problem.rng
    n = rng.integers(9, 15)
    x = problem.add_numbers(n, 4)
    eta = rng.normal(size=4) @ x
    eta = 4 * (eta - np.median(eta)) / eta.std() + 2
    counts = rng.poisson(np.exp(np.minimum(eta, 12)))
    stray = rng.choice(np.argsort(eta)[: n // 2], rng.integers(1, 3), replace=False)
    counts[stray] = rng.integers(0, 7, len(stray))
    problem.columns["y"] = counts * 1.0


def designed(problem):
    """A full factorial in 8 runs with its interactions, or Plackett and Burman's 12 runs."""
    if problem.sometimes(0.5):
        for name, levels in zip("abc", np.indices((2, 2, 2)).reshape(3, 8), strict=True):
            problem.add(name, 2.0 * levels - 1)
        problem.terms += ["a:b", "a:c", "b:c", "a:b:c"]
    else:
        cycle = np.array([1.0, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1])
        for place in range(7 if problem.family == "gaussian" else 4):
            problem.add(f"x{place}", np.append(np.roll(cycle, place), -1))
    trials = problem.rng.choice([None, 5, 40])
    problem.respond(problem.signal(1.5), level=10, trials=trials, noise=0.2)


def count_table(problem):
    """One count for each cell, some of them zero, and terms enough to saturate the table."""
    shape = [(2, 2), (2, 3), (3, 4), (2, 2, 2), (2, 2, 3)][problem.rng.integers(5)]
    names = "abc"[: len(shape)]
    for name, levels in zip(names, np.indices(shape).reshape(len(shape), -1), strict=True):
        problem.add(name, np.array(list("pqrs"))[levels])
    for order in (2, 3):
        problem.terms += map(":".join, itertools.combinations(names, order))
    level = int(problem.rng.choice([3, 30, 1000]))
    problem.respond(problem.signal(1.5), level=level, trials=level)


def collinear(problem):
    """The response depends on the small difference between two columns."""
    x = problem.add_numbers(problem.rng.integers(25, 50), 3)
    problem.respond(x[1] + problem.signal(0.5))
    problem.columns["x1"] = x[0] + 10.0 ** -problem.rng.choice([3, 5, 6, 7, 7]) * x[1]


def partial_separation(problem):
    """One level of a factor has no successes, counts or events."""
    n = problem.rng.integers(24, 50)
    problem.add_numbers(n, 2)
    problem.add_factor(n)
    problem.terms += ["x0:f"] * problem.sometimes(0.3)
    problem.respond(problem.signal(1))
    problem.columns["event" if problem.family == "cox" else "y"][problem.columns["f"] == "b"] = 0


def complete_separation(problem):
    """One or two columns decide the outcome, or nearly, with rows enough to matter or too few."""
    rng = problem.rng
    x = problem.add_numbers(rng.integers(12, 45 if problem.family == "cox" else 70), 3)
    problem.respond(0 * x[0])
    eta = x[0] + rng.choice([0, 1]) * x[1] + rng.choice([0, 0, 0.1]) * rng.normal(size=x.shape[1])
    problem.columns["y"] = np.exp(-eta) if problem.family == "cox" else 1.0 * (eta > np.median(eta))


def tied_times(problem):
    """Few distinct times, taken as differences of dates so that they tie only after rounding."""
    ordinary(problem, size=1.5)
    time, rng = problem.columns["y"], problem.rng
    tenths = np.ceil(rng.choice([2, 5]) * np.minimum(time / np.median(time), 3)) / 10
    entry = rng.integers(0, 200, len(time)) / 10 * rng.choice([0, 1])
    problem.columns["y"] = (entry + tenths) - entry


def tiny_noise(problem):
    """All but one effect are of the size of the noise, which is far below that one."""
    x = problem.add_numbers(problem.rng.integers(30, 100), 4)
    noise = 10.0 ** -problem.rng.integers(4, 8)
    problem.respond(x[0] + noise * problem.signal(0.5), noise=noise)
    if problem.sometimes(0.5):
        problem.options["criterion"] = "cp"


def _pairs(*families):
    return [pair for pair in EVERY_PAIR if pair[0] in families]


_COUNTS = _pairs("poisson", "negative_binomial", "binomial")
KINDS = {
    ordinary: EVERY_PAIR,
    fill_value: EVERY_PAIR,
    huge_counts: _COUNTS,
    two_peaks: _pairs("negative_binomial"),
    designed: EVERY_PAIR,
    count_table: _COUNTS,
    collinear: EVERY_PAIR,
    partial_separation: _COUNTS + _pairs("cox"),
    complete_separation: _pairs("binomial", "cox"),
    tied_times: _pairs("cox"),
    tiny_noise: [GAUSSIAN],
}


def kind_of(seed):
    return list(KINDS)[seed % len(KINDS)]


def awkward_problem(seed):
    """Seeds take the kinds in turn, and each kind's families and links in turn."""
    kind, rng = kind_of(seed), np.random.default_rng(seed)
    family, link = KINDS[kind][seed // len(KINDS) % len(KINDS[kind])]
    while True:
        problem = Problem(rng, family, link, options={"family": family, "link": link})
        if criterion := rng.choice([None, None, "aic", "bic", "aicc"]):
            problem.options["criterion"] = criterion
        kind(problem)
        if np.ptp(problem.columns["y"]):  # a constant response is rightly refused
            return problem
