"""The weight exp(-score / 2) of all admissible models, and each term's share of it.

Models that are the same fit count once, as the one that a ranking would show.
"""

import math
from functools import cached_property

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import kernel
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import Model, admissible_models
from combopt.selection.scores.ranking import SAME_SPAN
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import fit_model, score_of, span_fingerprint

MOST_ENUMERATED = 2**21
_LONGEST_ENUMERATION, _QUICK_ENUMERATION = 4e9, 5e7  # in rough nanoseconds
_BATCH = 2e7


class Shares(dict[str, float]):
    """A share for each term. Those in `kept` were in every model, whatever the data say."""

    kept: tuple[str, ...] = ()


class Importance(Shares):
    """Summed model weights by term. `exact` is False if they were estimated by sampling."""

    exact: bool = True

    @property
    def method(self) -> str:
        return "summed over all admissible models" if self.exact else "estimated by sampling models"

    def __repr__(self) -> str:
        kept = f", kept: {', '.join(self.kept)}" * bool(self.kept)
        return f"Importance({super().__repr__()}, {self.method}{kept})"


@kernel
def _score_all(scorer: Scorer, models: Model, scores: Floats, spans: Floats) -> None:
    for place in range(len(models)):
        model, size = models[place], 0
        for group in range(len(model)):
            size += model[group] * scorer.rules.sizes[group]
        loss, rank = fit_model(scorer.fitter, model)
        scores[place] = score_of(scorer.scoring, loss, rank, size)
        if len(scorer.probe):
            spans[place] = span_fingerprint(scorer.fitter, model, scorer.probe)


class ModelWeights:
    """Everything is computed when first asked for."""

    def __init__(self, problem: Problem, best: Model, best_score: float, seed: int) -> None:
        self._problem, self._best, self._best_score, self._seed = problem, best, best_score, seed

    def _models_within(self, work: float) -> Model | None:
        problem = self._problem
        most = int(min(MOST_ENUMERATED, work / problem.model_space.fit_cost(problem.rules)))
        return admissible_models(problem.rules, most)

    @property
    def is_quick(self) -> bool:
        """Whether a weight can be had in about the time that a small selection takes."""
        return "_totals" in vars(self) or self._are_few

    @cached_property
    def _are_few(self) -> bool:
        return self._models_within(_QUICK_ENUMERATION) is not None

    @cached_property
    def _totals(self) -> tuple[Floats, float, bool]:
        """Each group's share, the weight of the model `best`, and whether these are exact."""
        models = self._models_within(_LONGEST_ENUMERATION)
        if models is None:
            from combopt.selection.results.sampling import sample_models

            return *sample_models(self._problem, self._best, self._seed), False
        scores = self._scores_of_distinct_fits(models)
        weights = np.exp((scores.min() - scores) / 2)
        counts = weights > 1e-20
        shares = weights[counts] @ models[counts] / weights.sum()
        return shares, math.exp((scores.min() - self._best_score) / 2) / weights.sum(), True

    def _scores_of_distinct_fits(self, models: Model) -> Floats:
        problem, (scores, spans) = self._problem, np.zeros((2, len(models)))
        scorer, resolution = problem.scorer(problem.ranking(1)), problem.scale.resolution
        batch = int(_BATCH / problem.model_space.fit_cost(problem.rules)) + 1
        for first in range(0, len(models), batch):
            part = slice(first, first + batch)
            _score_all(scorer, models[part], scores[part], spans[part])
        if len(scorer.probe):
            sizes = np.einsum("ij,j->i", models, problem.rules.sizes)
            order = np.flatnonzero(scores < np.inf)
            order = order[np.argsort(spans[order])]
            losses = scores[order] - problem.scale.scoring.by_size[sizes[order]]
            is_new = (np.diff(spans[order]) >= SAME_SPAN) | (
                abs(np.diff(losses)) > 100 * resolution
            )
            fit = np.append(0, np.cumsum(is_new))
            # Models are listed with earlier terms entering later.
            places = np.lexsort(
                (-order, sizes[order], problem.scale.scoring.by_size[sizes[order]], fit)
            )
            scores[order[places][1:][np.diff(fit[places]) == 0]] = np.inf
        return scores

    def weight(self, score: float) -> float:
        return min(self._totals[1] * math.exp((self._best_score - score) / 2), 1.0)

    @cached_property
    def importance(self) -> Importance:
        problem, (of_groups, _, exact) = self._problem, self._totals
        shares = dict.fromkeys(range(len(problem.design.terms)), 0.0)
        shares |= dict.fromkeys(problem.groups.kept, 1.0)
        for members, share in zip(problem.groups.members, of_groups.tolist(), strict=True):
            shares |= dict.fromkeys(members, min(share, 1.0))
        shares.pop(INTERCEPT, None)
        importance = Importance(zip(problem.names(shares), shares.values(), strict=True))
        importance.exact, importance.kept = exact, problem.names(problem.groups.kept)
        return importance
