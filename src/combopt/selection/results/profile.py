"""The lowest score of every size, for a picture."""

import math

import numpy as np

from combopt.array_types import Floats
from combopt.runtime.budget import Budget
from combopt.selection.problem import Problem
from combopt.selection.procedure import Procedure, Resources
from combopt.selection.scores.constraints import Model

_SECONDS = 2.0


def size_profile(problem: Problem, best: Model, seed: int) -> tuple[list[int], Floats, bool]:
    """Sizes, their lowest scores as far as a short selection finds them, and whether proven."""
    ranking = problem.ranking(1, by_size=True)
    problem.rank(ranking, best[None])
    with Budget(_SECONDS) as budget:
        outcome = Procedure("auto").run(problem, ranking, Resources(budget, seed, None))
    filled = np.isfinite(ranking.scores)
    sizes = [len(problem.names(problem.groups.terms_of(model))) for model in ranking.models[filled]]
    return sizes, ranking.scores[filled], outcome.bound == math.inf
