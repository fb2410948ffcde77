"""Scoring a model exactly and recording it if it is among the best."""

from typing import Any, NamedTuple

import numpy as np

from combopt.compiled import routine
from combopt.selection.scores.constraints import Constraints, Model, admissible_size
from combopt.selection.scores.ranking import Ranking, offer, ranked_score
from combopt.selection.scores.scoring import Scoring, fit_model, score_of


class Scorer(NamedTuple):
    """One thread's means of scoring models. Every score in a ranking comes from here."""

    fitter: Any
    scoring: Scoring
    rules: Constraints
    ranking: Ranking


@routine
def consider(scorer: Scorer, model: Model) -> tuple[float, bool]:
    """The model's score, infinite if it is inadmissible, and whether it changed the ranking."""
    size = admissible_size(scorer.rules, model)
    if size < 0:
        return np.inf, False
    score = ranked_score(scorer.ranking, model, size)
    if not np.isnan(score):
        return score, False
    loss, rank = fit_model(scorer.fitter, model)
    score = score_of(scorer.scoring, loss, rank, size)
    return score, offer(scorer.ranking, model, size, score)
