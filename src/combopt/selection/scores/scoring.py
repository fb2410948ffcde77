"""How compiled code fits and scores a model, whatever its family and criterion."""

import math
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import generic, inline
from combopt.selection.scores.constraints import Model


class Scoring(NamedTuple):
    """A criterion as tables: slope[rank] * g(loss) + by_rank[rank] + by_size[size].

    Rank counts the columns, and size the terms, that a model has beyond those in every model.
    An infinite `by_rank` makes that rank inadmissible.
    """

    logarithmic: bool
    """Whether g is the logarithm; if not, g(loss) = loss."""
    floor: float
    """Losses below this are rounding noise, and count as this."""
    slope: Floats
    by_rank: Floats
    by_size: Floats


@inline
def score_of(scoring: Scoring, loss: float, rank: int, size: int) -> float:
    if not loss < np.inf:
        return np.inf
    loss = max(loss, scoring.floor)
    misfit = math.log(loss) if scoring.logarithmic else loss
    score: float = scoring.slope[rank] * misfit + scoring.by_rank[rank] + scoring.by_size[size]
    return score


@inline
def loss_to_beat(scoring: Scoring, score: float, rank: int, size: int) -> float:
    """The largest loss at which such a model reaches `score`; -inf if none does."""
    misfit = (score - scoring.by_rank[rank] - scoring.by_size[size]) / scoring.slope[rank]
    loss: float = math.exp(misfit) if scoring.logarithmic else misfit
    return loss if loss >= scoring.floor else -np.inf


@generic
def fit_model(fitter: Any, model: Model) -> tuple[float, int]:
    """The loss and rank of any model, to full accuracy and whatever was fitted before."""
    raise NotImplementedError


@generic
def move_to(walker: Any, model: Model) -> None:
    """Make `model` the one whose neighbours `fit_flip` prices."""
    raise NotImplementedError


@generic
def fit_flip(walker: Any, group: int) -> tuple[float, int]:
    """The loss and rank if `group` entered or left. A NaN loss says to ask `fit_model`."""
    raise NotImplementedError
