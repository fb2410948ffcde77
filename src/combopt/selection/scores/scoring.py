"""How compiled code fits and scores a model, whatever its family and criterion."""

import math
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import generic, implements, inline, routine
from combopt.compiled.vector import dot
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


LIKELIHOOD_STEP = 2.0
LIKELIHOOD_RESOLUTION = 1e-5
"""The widest tie between scores on the scale of -2 ln L."""


class ScoreScale(NamedTuple):
    scoring: Scoring
    step: float
    """Roughly what one parameter adds to the score."""
    resolution: float
    """Scores closer than this differ only by rounding."""

    def penalised(self, by_rank: Any = 0.0, by_size: Any = 0.0) -> "ScoreScale":
        old = self.scoring
        new = old._replace(by_rank=old.by_rank + by_rank, by_size=old.by_size + by_size)
        return self._replace(scoring=new)


def plain_scale(ranks: int, sizes: int, step: float, resolution: float) -> ScoreScale:
    """The scale on which a model's score is its loss."""
    scoring = Scoring(False, -np.inf, np.ones(ranks), np.zeros(ranks), np.zeros(sizes))
    return ScoreScale(scoring, step, resolution)


@inline
def score_of(scoring: Scoring, loss: float, rank: int, size: int) -> float:
    if not loss < np.inf:
        return np.inf
    loss = max(loss, scoring.floor)
    transformed = math.log(loss) if scoring.logarithmic else loss
    score: float = scoring.slope[rank] * transformed + scoring.by_rank[rank] + scoring.by_size[size]
    return score


@inline
def loss_to_beat(scoring: Scoring, score: float, rank: int, size: int) -> float:
    """The largest loss at which such a model reaches `score`; -inf if none does."""
    transformed = (score - scoring.by_rank[rank] - scoring.by_size[size]) / scoring.slope[rank]
    loss: float = math.exp(transformed) if scoring.logarithmic else transformed
    return loss if loss >= scoring.floor else -np.inf


@generic
def fit_model(fitter: Any, model: Model) -> tuple[float, int]:
    """The loss and rank of any model, to full accuracy and whatever was fitted before.

    The loss is in the units that the model space states, and `score_of` turns it into a score. The
    bodies are in `models`: `linear/basis.py`, `glm/fitter.py` and `python_fitter.py`.
    """
    raise NotImplementedError


@generic
def move_to(neighbours: Any, model: Model) -> None:
    """Make `model` the one whose neighbours `fit_flip` prices."""
    raise NotImplementedError


@generic
def fit_flip(neighbours: Any, group: int) -> tuple[float, int]:
    """The loss and rank if `group` entered or left. A NaN loss says to ask `fit_model`."""
    raise NotImplementedError


@generic
def span_fingerprint(fitter: Any, model: Model, probe: Floats) -> float:
    """For the model just fitted, a number that depends only on the space that its columns span."""
    raise NotImplementedError


class Unpriced(NamedTuple):
    """The neighbours of a model that can only be fitted one by one."""

    unused: int = 0


@implements(move_to, Unpriced)
def _stay(neighbours: Unpriced, model: Model) -> None:
    pass


@implements(fit_flip, Unpriced)
def _no_price(neighbours: Unpriced, group: int) -> tuple[float, int]:
    return np.nan, 0


@implements(span_fingerprint, tuple)
def _no_fingerprint(fitter: Any, model: Model, probe: Floats) -> float:
    return np.nan


@routine
def fingerprint_of_axes(axes: Floats, probe: Floats) -> float:
    """The squared length of a fixed, arbitrary vector's projection on orthonormal axes."""
    squares = 0.0
    for axis in range(len(axes)):
        squares += dot(axes[axis], probe) ** 2
    return squares
