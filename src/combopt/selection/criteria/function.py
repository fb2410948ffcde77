"""A user's own function as the criterion."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.engine.callee import as_number
from combopt.runtime.describe import describe
from combopt.selection.criteria.criterion import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import INTERCEPT, Groups
from combopt.selection.families.family import Family
from combopt.selection.models.function import FunctionSpace
from combopt.selection.scores.scoring import ScoreScale, plain_scale

if TYPE_CHECKING:
    import pandas as pd


class CandidateData:
    """What all the candidates of one selection are cut from."""

    def __init__(self, family: Family, columns: Columns) -> None:
        self.family, self.columns, self.design = family, columns, columns.design
        self.term_names = [term.name for term in columns.design.terms]

    @cached_property
    def index(self) -> "pd.Index[Any]":
        import pandas as pd

        rows = self.design.rows
        return pd.RangeIndex(self.design.n_rows) if rows is None else pd.Index(rows)

    @cached_property
    def matrix(self) -> Any:
        matrix = np.empty((self.columns.count + 2, self.design.n_rows))
        self.columns.fill(matrix, slice(None))
        return matrix

    @cached_property
    def fixed_coding(self) -> tuple[list[list[int]], "pd.Index[Any]"] | None:
        """Each term's columns, and all their names, if those are the same in every model."""
        import pandas as pd

        columns, terms = self.columns, range(len(self.term_names))
        if not columns.centred or any(len(term.variables) > 1 for term in self.design.terms):
            return None
        names = columns.of_model([INTERCEPT, *terms])[2]
        return [columns.of_terms([term]) for term in terms], pd.Index(names)

    @cached_property
    def response(self) -> Any:
        import pandas as pd

        frame = pd.DataFrame(self.family.observed(self.design.roles), self.index)
        return frame if frame.shape[1] > 1 else frame.iloc[:, 0]


class Candidate:
    """One model, as a criterion function gets it. Every model has the same rows."""

    def __init__(self, data: CandidateData, terms: list[int]) -> None:
        self._data, self._positions = data, terms
        self.terms: tuple[str, ...] = tuple(
            [data.term_names[term] for term in terms if term != INTERCEPT]
        )
        self.intercept: bool = INTERCEPT in terms and data.family.has_constant
        """Whether the model has one. `X` never holds its column."""

    def __repr__(self) -> str:
        return f"Candidate({self.formula})"

    @cached_property
    def formula(self) -> str:
        """The model as R reads it."""
        return self._data.family.formula(self._data.design, self._positions)

    @cached_property
    def X(self) -> "pd.DataFrame":
        """The terms' columns as numbers, with factors coded as indicators."""
        import pandas as pd

        data = self._data
        if coding := data.fixed_coding:
            wanted = [column for term in self._positions[1:] for column in coding[0][term]]
            names: Any = coding[1].take(wanted)
        else:
            _, wanted, names = data.columns.of_model(self._positions)
            first = int(INTERCEPT in self._positions)
            wanted, names = wanted[first:], names[first:]
        return pd.DataFrame(data.matrix[wanted].T, data.index, names, copy=False)

    @cached_property
    def y(self) -> Any:
        """A series; or a frame of time and event, or of successes and failures."""
        return self._data.response.copy()

    @property
    def weights(self) -> Any:
        """The rows' weights, or None."""
        return None if (weights := self._data.design.weights) is None else weights.copy()

    @property
    def offset(self) -> Any:
        """The rows' offsets, or None."""
        return None if (offset := self._data.design.offset) is None else offset.copy()


@dataclass(frozen=True)
class _CandidateScore:
    function: Callable[[Candidate], Any]
    data: CandidateData
    groups: Groups

    def candidate(self, model: bytes) -> Candidate:
        return Candidate(self.data, self.groups.terms_of(np.frombuffer(model, np.uint8)))

    def __call__(self, model: bytes) -> float:
        candidate = self.candidate(model)
        try:
            score = as_number("criterion", self.function(candidate))
        except Exception as error:
            error.add_note(f"criterion was scoring {candidate.formula}; return NaN to pass it over")
            raise
        if score == -math.inf:
            raise ValueError(f"criterion gave minus infinity for {candidate.formula}")
        return score


@dataclass(frozen=True)
class Function(Criterion):
    function: Callable[[Candidate], Any]

    title, has_plain_loss, fits_for_itself = "score", False, True

    @property
    def name(self) -> str:
        return describe(self.function)

    def model_space(self, family: Family, columns: Columns, groups: Groups) -> FunctionSpace:
        score = _CandidateScore(self.function, CandidateData(family, columns), groups)
        return FunctionSpace(columns, groups, score)

    def scale(self, space: Any, family: Family, groups: Groups) -> ScoreScale:
        """Its units are unknown, so only equal scores tie, and steps are to be taken as tiny."""
        return plain_scale(1, groups.constraints.max_size + 1, 1e-6, 0.0)

    def why_nothing_scores(self, rows: int) -> str:
        return "criterion gave no model a finite score"
