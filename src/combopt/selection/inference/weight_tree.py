"""The models that carry weight, found by dropping groups from the full model a level at a time.

A node has decided its first groups and holds all the others, so it is a model itself, and none
below it fits better. That bounds the weight of its subtree, which is skipped if negligible. If too
many nodes remain, a level keeps each with a chance in proportion to its likely weight, and counts
it for those that it replaces (Fearnhead and Clifford, 2003). Sums are then estimates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import (
    CLASHES,
    NEEDED_BY,
    NEEDS,
    SUPPORTS,
    Constraints,
    Model,
    alternatives_of,
)

NEGLIGIBLE = 1e-7
"""All that is skipped weighs less than this share of the best model."""


class WeightyModels(NamedTuple):
    models: Model
    scores: Floats
    counts: Floats
    """How many models each stands for: all one, unless the tree was sampled."""
    is_sampled: bool


def weighty_models(
    problem: Problem,
    fit_all: Callable[[Model], tuple[Floats, Indices]],
    best_score: float,
    most_nodes: float,
    seed: int,
) -> WeightyModels:
    """`fit_all` gives the scores without penalties, and the ranks, of any models."""
    rules, scoring, widths = problem.rules, problem.scale.scoring, problem.regression.widths
    groups, nullity, rng = problem.n_groups, problem.columns.nullity, np.random.default_rng(seed)
    order = np.argsort(-fit_all(1 - np.eye(groups, dtype=np.uint8))[0], kind="stable")
    least_by_rank, least_by_size = (
        np.minimum.accumulate(table[::-1])[::-1] for table in (scoring.by_rank, scoring.by_size)
    )
    steps = np.diff(least_by_rank[least_by_rank < np.inf])
    least_step = 0.0 if nullity or not len(steps) else steps.min()
    # What the undecided groups can multiply a node's weight by, on the scale of the score.
    reliefs = 2 * np.log1p(np.exp(-least_step * widths[order] / 2))

    models, counts, is_sampled = np.ones((1, groups), np.uint8), np.ones(1), False
    fits, ranks = fit_all(models)
    floors = np.where(fits < np.inf, fits, -np.inf)  # a model that failed bounds nothing
    decided = np.zeros(groups, bool)
    for level, group in enumerate(order):
        decided[group] = True
        parents = np.tile(np.arange(len(models)), 2)
        children = models[parents]
        children[len(models) :, group] = 0
        sizes, columns = (children @ (part * decided) for part in (rules.sizes, widths))
        least_ranks = np.clip(columns - nullity, 0, len(least_by_rank) - 1)
        penalties = least_by_rank[least_ranks] + least_by_size[sizes]
        slack = best_score + reliefs[level + 1 :].sum() - penalties
        slack += 2 * np.log(groups * len(children) * counts[parents] / NEGLIGIBLE)

        alive = (sizes <= rules.max_size) & _obey(rules, children, group, decided)
        alive &= floors[parents] < slack
        fits, ranks, floors, counts = (
            fits[parents],
            ranks[parents],
            floors[parents],
            counts[parents],
        )
        new = np.flatnonzero(alive & (children[:, group] == 0))
        fits[new], ranks[new] = fit_all(children[new])
        floors[new] = np.where(fits[new] < np.inf, fits[new], floors[new])
        kept = np.flatnonzero(alive & (floors < slack))
        if len(kept) > most_nodes and level < groups - 1:
            likely = np.log(counts[kept]) - (floors + penalties)[kept] / 2
            weights = np.exp(likely - likely.max())
            drawn, factors = _thinned(children[kept], weights, int(most_nodes), rng)
            kept, is_sampled = kept[drawn], True
            counts[kept] *= factors
        models = children[kept]
        fits, ranks, floors, counts = fits[kept], ranks[kept], floors[kept], counts[kept]
    scores = fits + scoring.by_rank[ranks] + scoring.by_size[models @ rules.sizes]
    return WeightyModels(models, scores, counts, is_sampled)


def _obey(rules: Constraints, models: Model, group: int, decided: Model) -> Model:
    """Which models break no rule between `group` and the others that are decided."""

    def linked(relation: int) -> Model:
        others = rules.links[rules.starts[relation, group] : rules.starts[relation, group + 1]]
        return models[:, others[decided[others]]]

    may_enter = linked(NEEDS).all(axis=1) & ~linked(CLASHES).any(axis=1)
    obeys = np.where(models[:, group], may_enter, ~linked(NEEDED_BY).any(axis=1))
    supported = rules.links[rules.starts[SUPPORTS, group] : rules.starts[SUPPORTS, group + 1]]
    for child in (group, *supported[decided[supported]]):
        for others in alternatives_of(rules, child):
            obeys &= (models[:, child] == 0) | models[:, others].any(axis=1)
    return obeys


def _thinned(
    models: Model, weights: Floats, total: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """A systematic sample, and how many models each of its members stands for.

    Those numbers are calibrated, as in a survey, so that each group keeps its share of the weight.
    """
    chances = _chances(weights, total)
    drawn = np.flatnonzero(np.diff(np.floor(np.append(0, np.cumsum(chances)) + rng.random())))
    traits = np.column_stack([np.ones(len(models)), models])
    sample, raised = traits[drawn], weights[drawn] / chances[drawn]
    leeway = 1 - chances[drawn]  # none for a model that was sure to be drawn
    spread = np.einsum("i,ij,ik->jk", raised * leeway, sample, sample, optimize=True)
    spread += raised.mean() * np.eye(len(spread))
    tilt = np.linalg.solve(spread, weights @ traits - raised @ sample)
    return drawn, np.maximum(1 + leeway * (sample @ tilt), 0.1) / chances[drawn]


def _chances(weights: Floats, total: int) -> Floats:
    """min(c * weights, 1), with the c at which they sum to `total`."""
    falling = np.sort(weights)[::-1]
    rests = np.cumsum(falling[::-1])[::-1][:total]
    scales = (total - np.arange(total)) / np.maximum(rests, 1e-300)
    return np.asarray(np.minimum(scales[np.argmax(scales * falling[:total] <= 1)] * weights, 1.0))
