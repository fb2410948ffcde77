"""The best models seen so far, in order.

Scores that round to the same multiple of `resolution` tie. A tie goes to the model with fewer
terms, then to the one that holds the earlier term, so the order in which models are met is
immaterial. Of models that are the same fit, since they span the same space, only the first ranks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, kernel, routine
from combopt.compiled.memory import copy_into
from combopt.selection.scores.constraints import Model

SAME_SPAN = 1e-9
"""Fingerprints closer than this are of one space, if the losses agree too."""


class Ranking(NamedTuple):
    """One list for all models, or one list for each size. Empty places score infinity."""

    scores: Floats
    sizes: Indices
    models: NDArray[np.uint8]
    fits: Floats
    """For each place, its score without the penalty on size and its `span_fingerprint`."""
    resolution: float
    ceiling: float
    """Models that score above this are of no interest."""
    within: float
    """Nor are those that score this much above the best of their list."""


def new_ranking(lists: int, places: int, groups: int, resolution: float) -> Ranking:
    return Ranking(
        np.full((lists, places), np.inf),
        np.zeros((lists, places), np.int64),
        np.zeros((lists, places, groups), np.uint8),
        np.full((lists, places, 2), np.nan),
        float(resolution),
        np.inf,
        np.inf,
    )


_PLACES = ("scores", "sizes", "models", "fits")


def copy_of(ranking: Ranking) -> Ranking:
    return ranking._replace(**{name: getattr(ranking, name).copy() for name in _PLACES})


def assign(ranking: Ranking, other: Ranking) -> None:
    """Overwrite `ranking` with another of the same shape."""
    for name in _PLACES:
        getattr(ranking, name)[:] = getattr(other, name)


def drop_distant(ranking: Ranking) -> None:
    """Empty the places of models that a later best has left more than `within` behind."""
    reach = ranking.scores[:, :1] + ranking.within + ranking.resolution
    ranking.scores[ranking.scores > reach] = np.inf


def ranked_models(ranking: Ranking) -> Model:
    return ranking.models[ranking.scores < np.inf]


@inline
def _level(ranking: Ranking, score: float) -> float:
    """Scores tie if this is equal. With a resolution of zero they must be equal themselves."""
    return np.rint(score / ranking.resolution) if ranking.resolution else score


@inline
def cutoff(ranking: Ranking, size: int) -> float:
    """No model of this size that scores higher can gain a place."""
    row, last = min(size, len(ranking.scores) - 1), ranking.scores.shape[1] - 1
    ceiling = min(ranking.ceiling, ranking.scores[row, 0] + ranking.within + ranking.resolution)
    if not ranking.resolution:
        return float(min(ranking.scores[row, last], ceiling))
    level = _level(ranking, ranking.scores[row, last])
    level += 0.51 if size <= ranking.sizes[row, last] else -0.49  # a larger model loses a tie
    return float(min(level * ranking.resolution, ceiling))


@inline
def _first_difference(left: Model, right: Model) -> int:
    for group in range(len(left)):
        if left[group] != right[group]:
            return group
    return -1


@routine
def ranked_score(ranking: Ranking, model: Model, size: int) -> float:
    """The model's score if it has a leading place, else NaN. Further down, a refit is quicker."""
    row = min(size, len(ranking.scores) - 1)
    for place in range(min(ranking.scores.shape[1], 100)):
        score: float = ranking.scores[row, place]
        if score == np.inf:
            break
        same_size = ranking.sizes[row, place] == size
        if same_size and _first_difference(model, ranking.models[row, place]) < 0:
            return score
    return np.nan


@inline
def _place_of_fit(ranking: Ranking, row: int, fit: tuple[float, float]) -> int:
    """The place that holds the same fit, or else the last: the one that a newcomer displaces."""
    fits, last = ranking.fits[row], ranking.fits.shape[1] - 1
    for place in range(0 if np.isnan(fit[1]) else last):
        same_span = abs(fits[place, 1] - fit[1]) < SAME_SPAN
        if same_span and abs(fits[place, 0] - fit[0]) <= 100 * ranking.resolution + 1e-9 * abs(
            fit[0]
        ):
            return place
    return last  # type: ignore[no-any-return]


@routine
def offer(
    ranking: Ranking, model: Model, size: int, score: float, fit: tuple[float, float]
) -> bool:
    """Give a model the place it deserves, and say whether the ranking changed."""
    if not (score < np.inf and score <= cutoff(ranking, size)):
        return False
    row = min(size, len(ranking.scores) - 1)
    scores, sizes, models = ranking.scores[row], ranking.sizes[row], ranking.models[row]
    level = _level(ranking, score)
    place, end = 0, len(scores)
    while place < end:
        rival = (place + end) // 2
        behind = level - _level(ranking, scores[rival])
        if behind == 0:
            behind = size - sizes[rival]
        if behind == 0:
            group = _first_difference(model, models[rival])
            if group < 0:
                return False
            behind = -1 if model[group] else 1
        place, end = (rival + 1, end) if behind > 0 else (place, rival)
    fits, displaced = ranking.fits[row], _place_of_fit(ranking, row, fit)
    if place > displaced:
        return False
    copy_into(scores[place + 1 :], scores[place:displaced])
    copy_into(sizes[place + 1 :], sizes[place:displaced])
    copy_into(models[place + 1 :], models[place:displaced])
    copy_into(fits[place + 1 :], fits[place:displaced])
    scores[place], sizes[place], fits[place, 0], fits[place, 1] = score, size, fit[0], fit[1]
    copy_into(models[place], model)
    return True


@kernel
def merge(ranking: Ranking, other: Ranking) -> None:
    """Offer every model of `other` to `ranking`."""
    for row in range(len(other.scores)):
        for place in range(other.scores.shape[1]):
            model, size = other.models[row, place], other.sizes[row, place]
            fit = other.fits[row, place, 0], other.fits[row, place, 1]
            offer(ranking, model, size, other.scores[row, place], fit)
