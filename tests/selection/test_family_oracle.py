"""The top ten of awkward problems, against an independent fit of every model.

`COMBOPT_ORACLE=300` checks that many problems of each family, and `300@50` starts at seed 50.
"""

import itertools
import os

import numpy as np
import pandas as pd
import plain_fits
import pytest
from enumeration import columns_of, is_admissible, penalty
from scipy.special import gammaln

from combopt import AtMostOne, Requires, select

COUNT, _, FIRST = os.environ.get("COMBOPT_ORACLE", "25").partition("@")
SEEDS = range(int(FIRST or 0), int(FIRST or 0) + int(COUNT))


def awkward_table(rng):
    """Columns that are correlated, skewed, far from zero, aliased, rare, or constant by group."""
    n = int(rng.choice([24, 40, 70]))
    x = rng.normal(size=(n, 4)) + rng.choice([0, 1, 5]) * rng.normal(size=(n, 1))
    table = pd.DataFrame(x, columns=list("abcd")).assign(g=rng.choice(list("pqr"), n))
    table["set"] = rng.permutation(n) // rng.choice([2, 4, 6])
    table["centre"] = rng.choice(rng.integers(1, 4), n)
    signal = x / x.std() @ (rng.normal(size=4) * (rng.random(4) < 0.6)) + (table["g"] == "q")
    twists = {
        "a": [table["a"] + 1e5, np.exp(table["a"] / x.std() * 2), table["b"] - 2 * table["c"]],
        "b": [table["b"].where(table.index > 0, 3e3), 1.0 * (rng.random(n) < 0.1)],
        "d": [
            np.sin(table["set"]),
            table["centre"] * 0.1,
            table["c"],
            table["c"] + table["d"] / 1e3,
        ],
    }
    for name, choices in twists.items():
        if rng.random() < 0.5:
            table[name] = choices[rng.integers(len(choices))]
    table["w"] = [np.ones(n), rng.integers(1, 5, n), rng.uniform(0.3, 3, n)][rng.integers(3)] * 1.0
    table["o"] = rng.normal(size=n) * rng.choice([0, 0, 0.5])
    return table, signal.to_numpy() * rng.choice([0.3, 1, 1, 6])


class Problem:
    """`saturated` is the least loss of any model, and `rarer` limits those that may reach it."""

    saturated, intercept, intercepts, left, parts = 0.0, False, 0, "y", ""

    def __init__(self, family, seed):
        rng = np.random.default_rng([seed, len(family)])
        self.table, signal = awkward_table(rng)
        self.terms = list("abcdg") + [["c:g"], ["b:c"], []][rng.integers(3)]
        self.options = {"family": family, "weights": "w", "max_terms": int(rng.choice([3, 6, 6]))}
        self.options["criterion"] = ["aic", "bic", "aicc", 0.5][rng.integers(4)]
        extras = [{"keep": ["d"]}, {"rules": [AtMostOne("a", "b"), Requires("d", "g")]}, {}, {}]
        self.options |= extras[rng.integers(4)]
        self.fitter = getattr(self, family)(rng, signal, *self.table[["w", "o"]].to_numpy().T)

    def classes(self, y, weights):
        self.table["y"], counts = y, np.unique(y, return_counts=True)[1]
        self.n, self.rarer = max(weights.sum(), len(y)), len(y) - counts.max()
        self.intercepts = len(counts) - 1

    def ordinal(self, rng, signal, weights, offset):
        link = self.options["link"] = str(rng.choice(list(plain_fits.LAWS)))
        ranks = (signal + rng.logistic(size=len(signal))).argsort().argsort()
        y = np.digitize(ranks, np.sort(rng.choice(range(1, len(ranks)), rng.integers(2, 6))))
        self.classes(y, weights)
        self.parts = " + offset(o)"
        return plain_fits.Ordinal(y, weights, offset, link)

    def multinomial(self, rng, signal, weights, offset):
        slopes = rng.permutation(np.linspace(-1, 1, rng.integers(3, 5)))
        y = (signal[:, None] * slopes + rng.gumbel(size=(len(signal), len(slopes)))).argmax(axis=1)
        y[:2] = 0, 1
        self.classes(y, weights)
        self.intercept = True
        return plain_fits.Multinomial(y, weights)

    def cox(self, rng, signal, weights, offset):
        n, table = len(signal), self.table
        stop = (rng.gumbel(size=n) - signal).argsort().argsort() // rng.choice([1, 1, 3, 10]) + 1
        late = rng.choice([0, 0.4, 1])
        start = np.floor(stop * rng.random(n) ** rng.choice([0.1, 1])) * (rng.random(n) < late)
        event, strata = rng.random(n) < 0.7, table[rng.choice(["centre", "centre", "set"])]
        table["start"], table["stop"], table["event"] = start, stop, event
        self.left = "Surv(start, stop, event)" if late else "Surv(stop, event)"
        self.parts, self.n = f" + offset(o) + strata({strata.name})", event.sum()
        ties = table[event].groupby([strata.name, "stop"])["w"]
        d, total, self.rarer = ties.size(), ties.sum(), event.sum()
        self.saturated = (total * (np.log(total / d) + gammaln(d + 1) / d)).sum()
        return plain_fits.cox_choices(start, stop, event, strata.to_numpy(), weights, offset)

    def conditional_logistic(self, rng, signal, weights, offset):
        table, sets = self.table, self.table["set"].to_numpy()
        table["latent"] = signal + rng.logistic(size=len(sets)) - signal.mean()
        highest = table.groupby("set")["latent"].transform("max")
        case = table["y"] = table["latent"] >= (highest if rng.random() < 0.4 else 0)
        table["w"] = table.groupby("set")["w"].transform("first")
        is_mixed = table.groupby("set")["y"].transform("nunique") == 2
        self.parts, self.n = " + offset(o) + strata(set)", case.sum()
        self.rarer = case[is_mixed].value_counts().min()
        return plain_fits.matched_choices(case.to_numpy(), sets, table["w"].to_numpy(), offset)

    def scores(self):
        """Each admissible model's score, and a number that is the same for equal fits."""
        blocks = {term: columns_of(self.table, term) for term in self.terms}
        blocks = {term: block - np.median(block, axis=0) for term, block in blocks.items()}
        ones = np.ones((len(self.table), int(self.intercept)))
        for size in range(len(self.terms) + 1):
            for model in itertools.combinations(self.terms, size):
                if is_admissible(set(model), self.terms, **self.options):
                    loss, rank, axes = self.fitter.fit(np.hstack([ones, *map(blocks.get, model)]))
                    score = 2 * loss + penalty(self.options["criterion"], rank, self.n)
                    if loss < self.saturated + 1e-3 and rank > self.intercepts + self.rarer // 10:
                        score = np.inf
                    probe = np.random.default_rng(0).normal(size=len(axes))
                    yield frozenset(model), score, 1000 * rank + np.sum((probe @ axes) ** 2)


@pytest.mark.usefixtures("without_search")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", ["ordinal", "multinomial", "cox", "conditional_logistic"])
def test_the_top_ten_are_those_of_enumeration(family, seed):
    problem = Problem(family, seed)
    truth, distinct = {}, []
    for model, score, span in sorted(problem.scores(), key=lambda entry: entry[1]):
        truth[model] = score
        if score < np.inf and not any(
            abs(span - other) + abs(score - at) / 100 < 1e-7 for at, other in distinct
        ):
            distinct.append((score, span))
    formula = f"{problem.left} ~ {' + '.join(problem.terms)}{problem.parts}"
    if not distinct:
        with pytest.raises(ValueError, match=r"separate|admissible"):
            select(problem.table, formula, **problem.options)
        return
    result = select(problem.table, formula, top=10, workers=1, **problem.options)
    assert result.proven
    found = [model.score for model in result.models]
    assert found == pytest.approx([truth[frozenset(one.terms)] for one in result.models], abs=1e-4)
    assert found == pytest.approx([score for score, _ in distinct[:10]], abs=1e-4)
    if not result.best.separated:
        loss = -result.statistics["log_likelihood"]
        expected = 2 * loss + penalty(result.criterion, len(result.coefficients), problem.n)
        assert result.score == pytest.approx(expected, abs=1e-5)
