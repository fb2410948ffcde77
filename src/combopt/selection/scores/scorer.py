"""Scoring a model exactly and recording it if it is among the best."""

from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import kernel, routine
from combopt.selection.scores.constraints import Constraints, Model, admissible_size
from combopt.selection.scores.ranking import Ranking, cutoff, offer, ranked_score
from combopt.selection.scores.scoring import Scoring, fit_model, score_of, span_fingerprint


class Scorer(NamedTuple):
    """One thread's means of scoring models. Every score in a ranking comes from here."""

    fitter: Any
    scoring: Scoring
    rules: Constraints
    ranking: Ranking
    probe: Floats
    """For `span_fingerprint`. Empty if different models are always different fits."""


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
    unpenalised, span = score - scorer.scoring.by_size[size], np.nan
    if len(scorer.probe) and score <= cutoff(scorer.ranking, size):
        span = span_fingerprint(scorer.fitter, model, scorer.probe)
    return score, offer(scorer.ranking, model, size, score, (unpenalised, span))


@kernel
def consider_all(scorer: Scorer, models: Model, scores: Floats) -> None:
    for place in range(len(models)):
        scores[place] = consider(scorer, models[place])[0]
