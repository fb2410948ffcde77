"""Branch and bound on the mean score.

In each table, dropping terms cannot improve the fit, so it cannot improve the mean fit either. A
node stands for the models with its forced groups and some of its free ones, and holds the mean fit
with all of them in. It drops its costliest group in a child, and goes on with that group forced.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, kernel, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.packed import packed
from combopt.compiled.records import record
from combopt.selection.models.imputed.fitter import mean_fit
from combopt.selection.scores.constraints import FREE, IN, OUT, Model, may_enter, may_leave
from combopt.selection.scores.effort import EFFORT, Effort, sampled_out, spend
from combopt.selection.scores.ranking import cutoff
from combopt.selection.scores.scorer import Scorer, consider
from combopt.selection.scores.scoring import score_of
from combopt.selection.scores.watchdog import FitAbandoned

_MOST_COLUMNS = 300
"""A node with more is branched without a fit, unless its model may itself be ranked."""
_MARGIN = 1e-3
"""Room for the inaccuracy of fits, on the scale of -2 ln L."""
_LEAST_FREE_TO_PRICE = 0.6
"""With this share of the groups free, a node fits every deletion, to branch on the best."""

NODE = np.dtype([("fit", "f8"), ("weight", "f8"), ("fresh", "?"), ("priced", "i8")])


class Nodes(NamedTuple):
    nodes: NDArray[np.void]
    statuses: Model
    without: Floats
    """For each node and group, a mean fit that no model without the group can beat."""
    costs: Floats
    """What dropping the group cost when that was last tried."""
    model: Model
    widths: Indices
    nullity: int
    least_penalties: Floats
    """By rank, at most what any table charges for that rank or a higher one."""
    limits: Floats
    """By size, the most that a model of that size or more may score before its size counts."""
    fit_cost: float


@inline
def _set_limits(tree: Nodes, scorer: Scorer) -> None:
    limit = -np.inf
    for size in range(len(tree.limits) - 1, -1, -1):
        limit = max(limit, cutoff(scorer.ranking, size) - scorer.scoring.by_size[size])
        tree.limits[size] = limit + _MARGIN


@routine
def _settle(tree: Nodes, scorer: Scorer, depth: int) -> tuple[bool, bool]:
    """Decide what rules and bounds imply. Returns whether the node lives, and has lost a group."""
    rules, status, has_changed, has_lost = scorer.rules, tree.statuses[depth], True, False
    while has_changed:
        size, width, has_changed = 0, 0, False
        for group in range(len(status)):
            if status[group] == IN:
                size, width = size + rules.sizes[group], width + tree.widths[group]
                if not may_enter(rules, group, status):
                    return False, False
        if size > rules.max_size:
            return False, False
        rank = min(max(width - tree.nullity, 0), len(tree.least_penalties) - 1)
        limit = tree.limits[size] - tree.least_penalties[rank]
        if not tree.nodes[depth].fit < limit:
            return False, False
        for group in range(len(status)):
            if status[group] != FREE:
                continue
            if tree.without[depth, group] >= limit or not may_leave(rules, group, status):
                status[group], has_changed = IN, True
            elif size + rules.sizes[group] > rules.max_size or not may_enter(rules, group, status):
                status[group], has_changed, has_lost = OUT, True, True
    return True, has_lost


@routine
def _fit(tree: Nodes, scorer: Scorer, depth: int, dropped: int, effort: Effort) -> float:
    """Fit all that a node may hold but `dropped`, and rank that model. Returns a bound on it."""
    model, node, size, width = tree.model, tree.nodes[depth], 0, 0
    for group in range(len(model)):
        model[group] = tree.statuses[depth, group] != OUT and group != dropped
        size += model[group] * scorer.rules.sizes[group]
        width += model[group] * tree.widths[group]
    is_within_cap = size <= scorer.rules.max_size
    if not is_within_cap and width > min(_MOST_COLUMNS, len(tree.least_penalties) - 2):
        return node.fit  # type: ignore[no-any-return]
    loss, rank, fit = mean_fit(scorer.fitter, model)
    spend(effort, tree.fit_cost, node.weight)
    effort.models += 1
    if is_within_cap and score_of(scorer.scoring, loss, rank, size) <= cutoff(scorer.ranking, size):
        consider(scorer, model)
        _set_limits(tree, scorer)
    return max(fit, node.fit) if fit < np.inf else node.fit


@routine
def _step(tree: Nodes, scorer: Scorer, effort: Effort) -> None:
    """Make at most one fit, so that a search can pause between any two."""
    depth = effort.depth
    node, status, costs = tree.nodes[depth], tree.statuses[depth], tree.costs[depth]
    spend(effort, 50.0 + 10.0 * len(status), node.weight)
    lives, has_lost = _settle(tree, scorer, depth)
    node.fresh |= has_lost
    if lives and node.fresh:
        node.fit = _fit(tree, scorer, depth, -1, effort)
        node.fresh = False
        return
    best, free = -1, 0
    for group in range(len(status) if lives else 0):
        if status[group] == FREE:
            free += 1
            if best < 0 or costs[group] > costs[best]:
                best = group
    if best < 0:
        effort.depth -= 1
        return
    is_large = effort.survival == 1 and free >= _LEAST_FREE_TO_PRICE * len(status)
    if node.priced < len(status) and (depth == 0 or is_large):
        priced = node.priced
        if status[priced] == FREE:
            fit = _fit(tree, scorer, depth, priced, effort)
            tree.without[depth, priced] = fit
            costs[priced] = (fit - node.fit) / max(tree.widths[priced], 1) if fit > -np.inf else 0.0
        node.priced += 1
        return

    # Fits are too dear for a broad sample, so follow about one child of each node (Knuth, 1975).
    survival = min((1 + 3 * effort.survival) / min(max(free / 2, 1.0), 4.0), 1.0)
    status[best] = IN
    if not sampled_out(effort, survival):
        child = tree.nodes[depth + 1]
        child.fit, child.weight = max(node.fit, tree.without[depth, best]), node.weight / survival
        child.fresh, child.priced = True, 0
        copy_into(tree.statuses[depth + 1], status)
        copy_into(tree.without[depth + 1], tree.without[depth])
        copy_into(tree.costs[depth + 1], costs)
        tree.statuses[depth + 1, best] = OUT
        effort.depth += 1


@kernel
def _advance(tree: Nodes, scorer: Scorer, effort: Effort) -> bool:
    _set_limits(tree, scorer)
    while effort.depth >= 0 and effort.spent < effort.allowed:
        _step(tree, scorer, effort)
    return bool(effort.depth < 0)


class MeanTree:
    def __init__(
        self, scorer: Scorer, widths: Indices, nullity: int, penalties: Floats, fit_cost: float
    ) -> None:
        self.scorer, self.effort, groups = scorer, record(EFFORT), len(widths)
        without, costs = np.zeros((2, groups + 2, groups))
        nodes, statuses = np.zeros(groups + 2, NODE), np.zeros((groups + 2, groups), np.uint8)
        model, limits = np.zeros(groups, np.uint8), np.zeros(scorer.rules.max_size + 1)
        self._subtree: bytes | None = None
        self._tree = packed(
            Nodes(
                nodes, statuses, without, costs, model, widths, nullity, penalties, limits, fit_cost
            )
        )

    def begin(self, subtree: Model, survival: float = 1.0) -> None:
        tree = self._tree
        is_known = subtree.tobytes() == self._subtree  # as in each of a series of samples
        priced = tree.nodes[0]["priced"] if is_known else 0
        tree.nodes[0], tree.statuses[0] = (-np.inf, 1.0, True, priced), subtree
        if not is_known:
            tree.without[0], tree.costs[0], self._subtree = -np.inf, 0.0, subtree.tobytes()
        self.effort["depth"], self.effort["survival"] = 0, survival

    def advance(self, work: float) -> bool:
        self.effort["allowed"] = self.effort["spent"] + work
        try:
            return _advance(self._tree, self.scorer, self.effort)
        except FitAbandoned:  # the step that was cut short is taken again
            return False

    def _open_depths(self) -> Iterator[int]:
        nodes = self._tree.nodes
        return (depth for depth in range(self.effort["depth"] + 1) if nodes[depth]["fit"] < np.inf)

    def split(self) -> Model | None:
        depth = next(self._open_depths(), None)
        if depth is None or depth == self.effort["depth"]:
            return None
        self._tree.nodes[depth]["fit"] = np.inf
        return np.array(self._tree.statuses[depth])

    def frontier(self) -> list[Model]:
        return [np.array(self._tree.statuses[depth]) for depth in self._open_depths()]
