"""What the two proofs of mixed models share: they are written in Python, a step at a time."""

import contextlib
import math
from abc import ABC, abstractmethod

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.records import record
from combopt.selection.models.mixed.fits import Fits
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.effort import EFFORT
from combopt.selection.scores.ranking import Ranking
from combopt.selection.scores.scorer import Scorer, consider_all
from combopt.selection.scores.watchdog import FitAbandoned


class SteppedTree(ABC):
    """A `Tree` that one thread searches."""

    def __init__(self, fits: Fits, scorer: Scorer) -> None:
        self._fits, self.scorer, self.effort = fits, scorer, record(EFFORT)

    @abstractmethod
    def begin(self, subtree: Model, survival: float = 1.0) -> None: ...

    @abstractmethod
    def frontier(self) -> list[Model]: ...

    @abstractmethod
    def _step(self) -> bool:
        """False if nothing was left to do. A step that is abandoned must lose no work."""

    def advance(self, work: float) -> bool:
        allowed, stop_rule = self.effort["spent"] + work, self._fits.likelihood.stop_rule
        is_unlimited = work == math.inf
        with (
            stop_rule.applying(bool) if is_unlimited else contextlib.nullcontext(),
            contextlib.suppress(FitAbandoned),
        ):
            while self.effort["spent"] < allowed:
                if not self._step():
                    return True
        return False

    def split(self) -> None:
        return None


def offer(scorer: Scorer, models: Model) -> None:
    consider_all(scorer, models, np.zeros(len(models)))


def cutoffs(ranking: Ranking, sizes: int) -> Floats:
    """By size, a score above which no model gains a place."""
    last = np.minimum(ranking.scores[:, -1], ranking.scores[:, 0] + ranking.within)
    last = np.minimum(last + ranking.resolution, ranking.ceiling)
    return np.asarray(last if len(last) > 1 else last.repeat(sizes))
