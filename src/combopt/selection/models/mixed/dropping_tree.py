"""Branch and bound with a fit at each node, for mixed models that have no boxes.

A node's model has all the groups that are not out, and no model under the node fits better,
provided that the fit has found the highest peak. Its children each drop one free group, and force
in those that matter more.
"""

import math
from typing import NamedTuple

import numpy as np

from combopt.selection.models.mixed.fits import Fits
from combopt.selection.models.mixed.likelihood import MixedFit
from combopt.selection.models.mixed.tree import SteppedTree, cutoffs, offer
from combopt.selection.scores.constraints import CLASHES, FREE, IN, NEEDS, OUT, Constraints, Model
from combopt.selection.scores.scorer import Scorer

_ROUGH_PROMISE = 2e-3
"""A fit that serves only as a bound ends once its next step promises less."""


class _Node(NamedTuple):
    status: Model
    lower: float
    """No deviance under it is below this."""
    near: MixedFit | None
    weight: float
    """How many nodes it stands for in a sample."""


def _lower(deviance: float, promise: float) -> float:
    """The deviance that an unfinished descent is taken not to get below."""
    return deviance - 50 * promise - min(math.sqrt(promise), 0.1) - 1e-6


def _related(rules: Constraints, relation: int) -> np.ndarray:
    related = np.zeros((len(rules.sizes),) * 2, bool)
    starts = rules.starts[relation]
    owners = np.repeat(np.arange(len(rules.sizes)), np.diff(starts))
    related[owners, rules.links[starts[0] : starts[-1]]] = True
    return related


class DroppingTree(SteppedTree):
    def __init__(self, fits: Fits, scorer: Scorer) -> None:
        super().__init__(fits, scorer)
        self._needs, self._clashes = (_related(scorer.rules, one) for one in (NEEDS, CLASHES))
        self._nullity, self._stack = fits.likelihood.columns.nullity, list[_Node]()
        self._rng = np.random.default_rng(0)

    def begin(self, subtree: Model, survival: float = 1.0) -> None:
        self._stack, self._survival = [_Node(subtree.copy(), -math.inf, None, 1.0)], survival
        self._cutoffs_of = b""

    def frontier(self) -> list[Model]:
        return [node.status.copy() for node in self._stack]

    def _set_limits(self) -> None:
        """By size, what deviance and rank may cost a model; and the most from that size up."""
        ranking, scoring = self.scorer.ranking, self.scorer.scoring
        if (
            last := ranking.scores[:, -1].tobytes() + ranking.scores[0, 0].tobytes()
        ) != self._cutoffs_of:
            by_size = cutoffs(ranking, len(scoring.by_size))[: self.scorer.rules.max_size + 1]
            by_size = np.minimum(by_size, 1e300) - scoring.by_size[: len(by_size)]
            self._by_size, self._from_size = by_size, np.maximum.accumulate(by_size[::-1])[::-1]
            self._cutoffs_of = last

    def _limit_under(self, status: Model) -> float:
        """The deviance that some model of a subtree must get below."""
        forced, rules = status == IN, self.scorer.rules
        if (size := rules.sizes @ forced) > rules.max_size:
            return -math.inf
        by_rank = self.scorer.scoring.by_rank
        rank = min(max(self._fits.widths @ forced - self._nullity, 0), len(by_rank) - 1)
        return float(self._from_size[size] - by_rank[rank])

    def _obeys_rules(self, status: Model) -> bool:
        """Decide what the rules and the cap imply. False if they cannot be met."""
        rules = self.scorer.rules
        if len(rules.links):
            forced = (status == IN) | ((status == IN) @ self._needs)
            barred = (status == OUT) | (forced @ self._clashes)
            barred |= self._needs @ barred
            if (forced & barred).any():
                return False
            status[forced], status[barred] = IN, OUT
        return True

    def _step(self) -> bool:
        if not self._stack:
            return False
        self._set_limits()
        node = self._stack[-1]
        self.effort["spent"] += 2e4
        is_open = self._obeys_rules(node.status) and node.lower < self._limit_under(node.status)
        self._stack[-1:] = self._children(self._fitted(node)) if is_open else []
        return True

    def _fitted(self, node: _Node) -> _Node:
        """The node with its own bound. Its model is offered to the ranking."""
        fits, rules, scoring = self._fits, self.scorer.rules, self.scorer.scoring
        model = (node.status != OUT).view(np.uint8)
        wanted, size, own_limit = fits.columns_of(model), rules.sizes @ model, -math.inf
        if size <= rules.max_size and not model @ self._clashes @ model:
            own_limit = self._by_size[size] - scoring.by_rank[len(wanted) - fits.kept_rank]
        limit = self._limit_under(node.status)

        def is_enough(deviance: float, promise: float) -> bool:
            lower = _lower(deviance, promise)
            return lower > limit or (lower > own_limit and promise < _ROUGH_PROMISE)

        fit = fits.fit(wanted, node.near, is_enough)
        self.effort["spent"] += (work := fits.likelihood.fit_cost / 2)
        self.effort["projected"] += work * node.weight
        self.effort["models"] += 1
        lower = _lower(fit.deviance, fit.promise) if fit.converged else node.lower
        if lower <= own_limit and own_limit > -math.inf:
            fits.record(model.tobytes(), fit)
            offer(self.scorer, model[None])
        if not fit.converged:
            return node
        fits.failures[0] += fit.deviance < node.lower - 1e-4  # so a larger model missed its peak
        return node._replace(lower=max(lower, node.lower), near=fit)

    def _children(self, node: _Node) -> list[_Node]:
        """Those with the most forced come last, to be searched first."""
        status, free, children = node.status.copy(), np.flatnonzero(node.status == FREE), []
        if node.lower >= self._limit_under(status):
            return []
        if node.near is not None:
            owners = self._fits.owners[node.near.columns] + 1
            squares = node.near.beta**2 / node.near.covariance.diagonal()
            worth = np.bincount(owners, squares, len(status) + 1)[1:] - 2 * self._fits.widths
            if len(self.scorer.rules.links):  # dropping a group drops all that need it
                worth += np.maximum(worth, 0) * (status != OUT) @ self._needs
            free = free[np.argsort(-worth[free], kind="stable")]
        for group in free:
            if node.lower >= self._limit_under(status):
                break
            status[group] = OUT
            children.append(node._replace(status=status.copy()))
            status[group] = IN
        if self._survival == 1 or not children:
            return children
        chance = min((1 + self._survival) / len(children), 1.0)  # about one each (Knuth, 1975)
        weight = node.weight / chance
        return [one._replace(weight=weight) for one in children if self._rng.random() < chance]
