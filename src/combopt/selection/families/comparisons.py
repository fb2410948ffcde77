"""What follows when a likelihood only compares rows within sets, as conditional ones do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.selection.design.columns import Columns
from combopt.selection.design.design import Design
from combopt.selection.design.groups import Relations
from combopt.selection.models.assessment import Outcomes, SurvivalAssessment


class ColumnsWithinSets(Columns):
    """Each set's rows are shifted to a common level, which changes no such fit.

    Then a column that is constant in every set is seen to be constant, and ranks count only what
    can be estimated. The overall means are kept.
    """

    constant_in_words = "Constant among the rows that are compared"

    def __init__(
        self, design: Design, relations: Relations, response: Floats, sets: Indices
    ) -> None:
        _, self._sets, sizes = np.unique(sets, return_inverse=True, return_counts=True)
        order, firsts = np.argsort(self._sets, kind="stable"), np.cumsum(sizes) - sizes
        self._samples = [order[firsts + (sizes - 1) * half // 2] for half in range(3)]
        self._levels: tuple[Floats, Floats] | None = None
        super().__init__(design, relations, response, weighted=False)

    def _set_levels(self) -> tuple[Floats, Floats]:
        """Each set's most ordinary of three rows. Unlike a mean it is exact in a constant column
        and far from any outlier, and unlike a median it keeps the columns' linear relations."""
        a, b, c = values = np.empty((3, self.count + 1, len(self._samples[0])))
        for rows, out in zip(self._samples, values, strict=True):
            self.fill_predictors(self.design.take(rows), out, slice(None))
        distances = np.abs(values - np.clip(c, np.minimum(a, b), np.maximum(a, b)))
        usual = np.median(np.median(distances, axis=0), axis=1, keepdims=True)
        distances /= np.where(usual > 0, usual, 1.0)
        levels = np.choose(distances.sum(axis=1).argmin(axis=0), values[:, 1:])
        return levels, np.einsum("ij,j->i", levels, np.bincount(self._sets) / len(self._sets))

    def fill(self, chunk: Floats, rows: slice) -> None:
        super().fill(chunk, rows)
        self._levels = self._levels or self._set_levels()
        for column, levels, mean in zip(chunk[1:-1], *self._levels, strict=True):
            column -= levels[self._sets[rows]]
            column += mean


class AssessmentWithinSets(SurvivalAssessment):
    """There is no one curve of survival, so calibration compares events with those expected."""

    def __init__(self, expected: Callable[[Floats], Floats], *rows: Any) -> None:
        """`expected` shares out the weight of the events, given the linear predictor."""
        super().__init__(*rows)
        self._expected, self.outcome_name = expected, "events for each row"

    def outcomes(self, linear: Floats, groups: Indices) -> Outcomes:
        expected = self._expected(self.risks(linear)) / self.weights
        return self._compared(expected, self._events, groups)
