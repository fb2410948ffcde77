"""Each term's share of the weight exp(-score / 2) of all admissible models."""

import math
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import inline, kernel
from combopt.compiled.random import below, new_stream, uniform
from combopt.compiled.records import Record
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import (
    FREE,
    IN,
    OUT,
    Constraints,
    Model,
    admissible_size,
    may_enter,
    may_flip,
    may_leave,
)
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import fit_flip, fit_model, move_to, score_of

MOST_ENUMERATED = 2**21


class Importance(dict[str, float]):
    """Summed model weights by term. `exact` is False if they were estimated by sampling."""

    exact: bool = True

    @property
    def method(self) -> str:
        return "summed over all admissible models" if self.exact else "estimated by sampling models"

    def __repr__(self) -> str:
        return f"Importance({super().__repr__()}, {self.method})"


@kernel
def _sum_weights(scorer: Scorer, best: float, most: int, status: Model, totals: Floats) -> bool:
    """Add each admissible model's weight to its groups' totals and to the last total.

    Models come in the order of binary counting. Returns False on meeting more than `most`.
    """
    rules, group, size = scorer.rules, 0, 0
    while group >= 0:
        if group == len(status):
            most -= 1
            if most < 0:
                return False
            loss, rank = fit_model(scorer.fitter, status)
            weight = math.exp((best - score_of(scorer.scoring, loss, rank, size)) / 2)
            for other in range(len(status)):
                totals[other] += weight * status[other]
            totals[group] += weight
            group -= 1
        elif status[group] == FREE and may_leave(rules, group, status):
            status[group] = OUT
            group += 1
        elif status[group] != IN and _has_room(rules, group, status, size):
            status[group] = IN
            size += rules.sizes[group]
            group += 1
        else:
            size -= rules.sizes[group] if status[group] == IN else 0
            status[group] = FREE
            group -= 1
    return True


@inline
def _has_room(rules: Constraints, group: int, status: Model, size: int) -> bool:
    return size + rules.sizes[group] <= rules.max_size and may_enter(rules, group, status)


@inline
def _exact_score(scorer: Scorer, model: Model) -> float:
    size = admissible_size(scorer.rules, model)
    if size < 0:
        return np.inf
    loss, rank = fit_model(scorer.fitter, model)
    return score_of(scorer.scoring, loss, rank, size)


@kernel
def _sample(
    scorer: Scorer, walker: Any, stream: Record, sweeps: int, model: Model, totals: Floats
) -> None:
    """Gibbs sweeps, adding up each group's conditional chance of being in.

    After each sweep come Metropolis swaps, without which the chain would seldom pass between
    nearly equivalent terms, or move at all when on the cap.
    """
    rules, groups = scorer.rules, len(model)
    score, size = _exact_score(scorer, model), admissible_size(rules, model)
    for _ in range(sweeps):
        move_to(walker, model)
        for group in range(groups):
            chance = 0.0
            if may_flip(rules, group, model, size):
                flipped_size = size + (-rules.sizes[group] if model[group] else rules.sizes[group])
                loss, rank = fit_flip(walker, group)
                if np.isnan(loss):
                    model[group] ^= 1
                    loss, rank = fit_model(scorer.fitter, model)
                    model[group] ^= 1
                flipped = score_of(scorer.scoring, loss, rank, flipped_size)
                chance = 1.0 / (1.0 + math.exp((flipped - score) / 2))
            totals[group] += 1.0 - chance if model[group] else chance
            if chance > 0.0 and uniform(stream) < chance:
                model[group] ^= 1
                score, size = flipped, flipped_size
                move_to(walker, model)
        totals[groups] += 1.0
        for _ in range(2):
            leaving, entering = _random_group(stream, model, IN), _random_group(stream, model, OUT)
            if min(leaving, entering) >= 0:
                model[leaving], model[entering] = OUT, IN
                swapped = _exact_score(scorer, model)
                if uniform(stream) < math.exp((score - swapped) / 2):
                    score, size = swapped, size + rules.sizes[entering] - rules.sizes[leaving]
                else:
                    model[leaving], model[entering] = IN, OUT


@inline
def _random_group(stream: Record, model: Model, state: int) -> int:
    """A group with this status, or -1 if there is none."""
    count = 0
    for group in range(len(model)):
        count += model[group] == state
    skip = below(stream, count)
    for group in range(len(model)):
        skip -= model[group] == state
        if skip < 0:
            return group
    return -1


def _at_most(problem: Problem, limit: int) -> bool:
    """Whether there are no more than `limit` subsets of groups within the cap."""
    count = 0
    for size in range(min(problem.rules.max_size + 1, problem.n_groups) + 1):
        count += math.comb(problem.n_groups, size) * (
            size <= problem.rules.max_size or problem.columns.optional_intercept
        )
        if count > limit:
            return False
    return True


def compute_importance(problem: Problem, best: Model, best_score: float, seed: int) -> Importance:
    scorer, totals = problem.scorer(problem.ranking(1)), np.zeros(problem.n_groups + 1)
    cost = problem.regression.fit_cost(problem.rules)
    most = int(min(MOST_ENUMERATED, 4e9 / cost))
    could_enumerate = _at_most(problem, most) or (
        len(problem.rules.links) > 0 and problem.n_groups <= 200
    )
    status = np.full(problem.n_groups, FREE, np.uint8)
    exact = could_enumerate and _sum_weights(scorer, best_score, most, status, totals)
    if not exact or not np.isfinite(totals[-1]):
        walker, stream, model = (
            problem.regression.walker(problem.rules, confirmed=60),
            new_stream(seed),
            best.copy(),
        )
        sweeps = int(np.clip(2e9 / (cost * problem.n_groups), 200, 20_000))
        for length in (sweeps // 10, sweeps):  # the first run only forgets the start
            totals[:], exact = 0.0, False
            _sample(scorer, walker, stream, length, model, totals)
    shares = dict.fromkeys(range(len(problem.design.terms)), 0.0) | dict.fromkeys(
        problem.groups.kept, 1.0
    )
    for members, total in zip(problem.groups.members, totals, strict=False):
        shares |= dict.fromkeys(members, float(total / totals[-1]))
    importance = Importance(
        (problem.design.terms[term].name, share)
        for term, share in shares.items()
        if term != INTERCEPT
    )
    importance.exact = bool(exact)
    return importance
