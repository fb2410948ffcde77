"""Best-first search, for a space that can only score models and where each score is dear.

It always goes on from the best model that has untried neighbours (Kohavi and John, 1997), trying
first the flips that did best when last tried. Every admissible model can be reached by single
flips, so a search that runs out of neighbours has tried them all.
"""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

from combopt.runtime.budget import Budget
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import (
    Model,
    find_flips,
    flipped,
)
from combopt.selection.scores.ranking import Ranking
from combopt.selection.scores.scorer import consider_all
from combopt.selection.scores.watchdog import FitAbandoned
from combopt.selection.search.outcome import Outcome

_BATCH = 8
"""Models are scored this many at a time, whatever the workers, so that those change no answer."""


def run_best_first(problem: Problem, ranking: Ranking, budget: Budget, max_evals: float) -> Outcome:
    scorer, space, groups = problem.scorer(ranking), problem.model_space, problem.n_groups
    start = np.zeros(groups, np.uint8) if problem.start is None else problem.start
    if not find_flips(problem.rules, start, allowed := np.zeros(groups, bool)):
        raise ValueError("start must be a model that hierarchy, rules and max_terms allow")
    by_marginal_score = np.argsort(-space.marginal_scores, kind="stable")
    effects = np.full(groups, np.nan)  # what adding each group last did to the score
    seen, queue = set[bytes](), list[tuple[float, int, bytes]]()

    def visit(models: Model) -> NDArray[np.float64]:
        space.prepare(models)
        consider_all(scorer, models, scores := np.zeros(len(models)))
        for model, score in zip(map(bytes, models), scores.tolist(), strict=True):
            seen.add(model)
            heapq.heappush(queue, (score, model.count(1), model))
        return scores

    def untried_flips(model: Model) -> list[int]:
        find_flips(problem.rules, model, allowed)
        hopes = np.where(model, -effects, effects)[by_marginal_score]
        order = by_marginal_score[np.argsort(np.where(np.isnan(hopes), 0.0, hopes), kind="stable")]
        flips, neighbour = list[int](), bytearray(model)
        for group in order[allowed[order]].tolist():
            neighbour[group] ^= 1
            if bytes(neighbour) not in seen:
                flips.append(group)
                if len(flips) == _BATCH:
                    break
            neighbour[group] ^= 1
        return flips

    try:
        visit(start[None].copy())
        while queue and not budget.stop_reason:
            score, model = queue[0][0], np.frombuffer(queue[0][2], np.uint8).copy()
            if not (flips := untried_flips(model)):
                heapq.heappop(queue)
                continue
            if len(seen) >= max_evals:
                return Outcome("max_evals", len(seen))
            flips = flips[: int(min(_BATCH, max_evals - len(seen)))]
            scores = visit(flipped(model, flips))
            if score < math.inf:
                effects[flips] = np.where(model[flips], score - scores, scores - score)
    except FitAbandoned:
        pass
    if queue or not seen:
        return Outcome(str(budget.stop_reason), len(seen))
    return Outcome("proven", len(seen), math.inf)
