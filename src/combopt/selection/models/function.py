"""A space whose models are scored in Python, each only once."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.models.python_fitter import PythonFitter, python_fitter
from combopt.selection.models.space import ModelSpace, mean_squares
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.watchdog import FitAbandoned

Score = Callable[[bytes], float]
"""The score of a model that is given as its bytes; NaN if it is inadmissible."""


class FunctionSpace(ModelSpace):
    """Losses are scores, and ranks are not counted."""

    def __init__(self, columns: Columns, groups: Groups, score: Score) -> None:
        super().__init__(columns, groups)
        self.score, self._groups = score, groups
        self.scores: dict[bytes, float] = {}
        self.score_many: Callable[[list[bytes]], Iterable[tuple[bytes, float]]] | None = None
        """During a run: scores some of these models, and fewer only if the run must stop."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"score_many": None}

    def prepare(self, models: Model) -> None:
        wanted = [key for key in dict.fromkeys(map(bytes, models)) if key not in self.scores]
        if wanted:
            own = ((key, self.score(key)) for key in wanted)
            for key, score in own if self.score_many is None else self.score_many(wanted):
                self.scores[key] = score if score == score else np.inf

    def fitter(self, rules: Constraints) -> PythonFitter:
        return python_fitter(self.n_groups, self._fit)

    def _fit(self, model: Model) -> tuple[float, int, float]:
        if (key := model.tobytes()) not in self.scores:
            self.prepare(model[None])
        if key not in self.scores:
            raise FitAbandoned
        return self.scores[key], 0, 0.0

    @property
    def marginal_scores(self) -> Floats:
        """Squared correlations with the response, which only set the order of trying."""
        vectors = self.columns.compressed.vectors
        wanted, starts = self.columns.of_groups(self._groups.members)
        return mean_squares(np.einsum("ij,j->i", vectors, vectors[-1])[wanted], starts)

    def assumptions(self) -> list[str]:
        return []
