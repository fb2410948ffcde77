"""Fitting every admissible model with plain NumPy: the independent check on all searches."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from combopt import AtMostOne, Requires, Together


def columns_of(frame, term):
    """Indicators of every cell of a term, times its numeric variables."""
    block = np.ones((len(frame), 1))
    for name in term.split(":"):
        column = frame[name]
        numeric = pd.api.types.is_numeric_dtype(column)
        part = (column.to_frame() if numeric else pd.get_dummies(column)).to_numpy(float)
        block = (block[:, :, None] * part[:, None, :]).reshape(len(frame), -1)
    return block


def is_admissible(model, terms, keep=(), rules=(), hierarchy=True, max_terms=None, **_):
    if not set(keep) <= model or len(model) > (len(terms) if max_terms is None else max_terms):
        return False
    for inner, outer in itertools.product(terms, model) if hierarchy else []:
        if set(inner.split(":")) < set(outer.split(":")) and inner not in model:
            return False
    for rule in rules:
        held = [term in model for term in rule.terms]
        if isinstance(rule, AtMostOne) and sum(held) > 1:
            return False
        if isinstance(rule, Together) and any(held) != all(held):
            return False
        if isinstance(rule, Requires) and held[0] and not all(held):
            return False
    return True


def span_of(matrix):
    lengths = np.linalg.norm(matrix, axis=0)
    axes, values, _ = np.linalg.svd(matrix / np.where(lengths, lengths, 1), full_matrices=False)
    return axes[:, values > 1e-10]


def penalty(criterion, parameters, n):
    if criterion == "aicc":
        spare = n - parameters - 1
        return 2 * parameters * n / spare if spare > 0 else math.inf
    each = {"aic": 2, "bic": math.log(n), "ebic": math.log(n), "hqic": 2 * math.log(math.log(n))}
    return each.get(criterion, criterion) * parameters


@dataclass
class Case:
    frame: pd.DataFrame
    terms: list
    options: dict = field(default_factory=dict)

    @property
    def formula(self):
        return "y ~ " + " + ".join(["1", *self.terms])

    def models(self):
        """Every admissible model, as its terms and whether it has an intercept."""
        intercept = self.options.get("intercept", True)
        for size in range(len(self.terms) + 1):
            for model in itertools.combinations(self.terms, size):
                if is_admissible(set(model), self.terms, **self.options):
                    if intercept is not False:
                        yield model, True
                    if intercept is False or (
                        intercept == "optional" and not self.spans_one(model)
                    ):
                        yield model, False

    def spans_one(self, model):
        numeric = set(self.frame.select_dtypes("number"))
        return any(numeric.isdisjoint(term.split(":")) for term in model)

    def matrix(self, model, intercept):
        ones = np.ones((len(self.frame), int(intercept)))
        return np.hstack([ones, *(self.blocks[term] for term in model)])

    def __post_init__(self):
        self.blocks = {term: columns_of(self.frame, term) for term in self.terms}
        self.y = self.frame["y"].to_numpy(float)
        if "offset" in self.options:
            self.y = self.y - self.frame[self.options["offset"]].to_numpy()
        self.weights = np.ones(len(self.y))
        if "weights" in self.options:
            self.weights = self.frame[self.options["weights"]].to_numpy(float)

    def fit(self, model, intercept):
        root = np.sqrt(self.weights)
        axes = span_of(self.matrix(model, intercept) * root[:, None])
        return axes, root * self.y - axes @ (axes.T @ (root * self.y))

    def score(self, model, intercept=True):
        criterion, n = self.options["criterion"], len(self.y)
        axes, residual = self.fit(model, intercept)
        rank, rss = axes.shape[1], residual @ residual
        may_have_one = self.options.get("intercept", True) is not False
        if rank >= n:
            return math.inf
        if criterion == "press":
            left = 1 - (axes**2).sum(axis=1)
            return math.inf if left.min() < 1e-10 else ((residual / left) ** 2).sum()
        if criterion == "adjr2":
            null = self.fit((), may_have_one)[1]
            return rss / (n - rank) / (null @ null / (n - may_have_one))
        if criterion == "cp":
            full_axes, full = self.fit(self.terms, may_have_one)
            return rss / (full @ full / (n - full_axes.shape[1])) + 2 * rank - n
        score = n * (math.log(2 * math.pi * rss / n) + 1) - np.log(self.weights).sum()
        if criterion == "ebic":
            score += 2 * math.log(math.comb(len(self.terms), len(model)))
        return score + penalty(criterion, rank + 1, n)

    def ranking(self):
        scored = [(self.score(*model), model) for model in self.models()]
        return sorted(entry for entry in scored if entry[0] < math.inf)

    def useful_ranking(self):
        """Without the terms that add nothing to the kept ones, and that no other needs."""
        ranking, rules = self.ranking(), self.options.get("rules") or []
        kept = set.intersection(*(set(terms) for terms, _ in self.models()))
        needed = {part for term in self.terms if ":" in term for part in term.split(":")}
        needed |= {term for rule in rules if isinstance(rule, Together) for term in rule.terms}
        needed |= {term for rule in rules if isinstance(rule, Requires) for term in rule.terms[1:]}

        def rank(terms):
            return span_of(self.matrix(terms, self.options.get("intercept", True) is True)).shape[1]

        idle = {
            term for term in set(self.terms) - kept - needed if rank({*kept, term}) == rank(kept)
        }
        return [entry for entry in ranking if idle.isdisjoint(entry[1][0])]

    def distinct_ranking(self):
        """Of models with one span: the lowest score, the fewest terms, the earliest terms."""
        fits, probe = [], np.random.default_rng(1).normal(size=len(self.y))
        for score, model in self.ranking():
            axes = span_of(self.matrix(*model))
            shadow = axes @ (axes.T @ probe)
            recent = fits if self.options["criterion"] == "ebic" else fits[-8:]
            same = next((same for other, same in recent if abs(other - shadow).max() < 3e-9), None)
            if same is None:
                fits.append((shadow, same := []))
            same.append((score, model))

        def precedence(entry):
            terms, intercept = entry[1]
            return len(terms), not intercept, sorted(map(self.terms.index, terms))

        return [
            min((entry for entry in same if entry[0] < same[0][0] + 1e-6), key=precedence)
            for _, same in fits
        ]


def random_case(seed):
    """A small problem with a random mix of factors, interactions, aliasing, rules and few rows."""
    rng = np.random.default_rng(seed)

    def sometimes(chance=0.3):
        return rng.random() < chance

    few_rows = sometimes(0.25)
    n = int(rng.integers(7, 12) if few_rows else rng.integers(25, 70))
    p = int(rng.integers(3, 10))
    shared = rng.standard_normal((n, 1)) * rng.choice([0, 1, 4])
    frame = pd.DataFrame(rng.standard_normal((n, p)) + shared + rng.normal(size=p)).add_prefix("x")
    if sometimes():
        frame["x1"] = frame["x0"] * -2
    if sometimes():
        frame["x2"] = frame["x0"] + frame[f"x{p - 1}"] + rng.choice([0, 1e-5]) * rng.normal(size=n)
    terms = list(frame)
    for name in ["f", "g"][: rng.integers(3)]:
        frame[name] = rng.permutation(np.resize(list("abcd"[: rng.integers(2, 5)]), n))
        terms = [*terms[:7], name] if name == "f" else [*terms[-7:], name]
    for _ in range(rng.integers(3)):
        pair = sorted(
            rng.choice([term for term in terms if ":" not in term], 2, replace=False),
            key=terms.index,
        )
        terms += [name] if (name := ":".join(pair)) not in terms else []
    signal = sum(
        columns_of(frame, term) @ rng.normal(size=columns_of(frame, term).shape[1])
        for term in terms
        if sometimes(0.4)
    )
    frame["y"] = signal * rng.choice([0.2, 1]) + rng.standard_normal(n) + rng.choice([0, 3])

    criteria = ["aic", "bic", "aicc", "hqic", "ebic", "adjr2", "press", 0.5, 7.0]
    options = {"criterion": (criteria + ["cp"] * (n > 40))[rng.integers(len(criteria) + (n > 40))]}
    options["max_terms"] = int(rng.integers(3, 7)) if sometimes() else len(terms)
    options["hierarchy"] = not sometimes()
    options["intercept"] = [True, True, True, False, "optional"][rng.integers(5)]
    kinds = [kind for kind in (AtMostOne, Requires, Together) if sometimes(0.25)]
    if options["criterion"] != "ebic":  # whose count of candidates these would change
        options["rules"] = [
            kind(*map(str, rng.choice(terms, rng.integers(2, 4), replace=False))) for kind in kinds
        ]
        options["keep"] = [str(rng.choice(terms))] if sometimes() else []
    if sometimes(0.2):
        frame["w"], options["weights"] = rng.uniform(0.2, 3, n), "w"
    if sometimes(0.2):
        frame["o"], options["offset"] = rng.normal(size=n), "o"
    return Case(frame, terms, options)


def weak_effects(columns):
    """Columns and a response that depends a little on each, which makes a proof by AIC long."""
    x = np.random.default_rng(0).normal(size=(200, columns + 1))
    return x[:, 1:], x[:, 0] + 0.1 * x[:, 1:].sum(axis=1)
