"""One model of a ranking."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from combopt.report.wording import jsonable
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.formula.syntax import names_in
from combopt.selection.inference.weights import ModelWeights
from combopt.selection.models.estimates import Estimates
from combopt.selection.problem import Problem
from combopt.selection.results.prediction import NewRows
from combopt.selection.scores.constraints import Model

_REPORTED = """terms intercept score delta formula coefficients standard_errors p_values
    statistics separated"""


@dataclass(frozen=True)
class RankedModel:
    """A model with its score. It is fitted when its coefficients are first asked for."""

    terms: tuple[str, ...]
    intercept: bool
    score: float
    delta: float
    """Its score less the best."""
    _problem: Problem = field(repr=False, compare=False)
    _groups: Model = field(repr=False, compare=False)
    _weights: ModelWeights | None = field(repr=False, compare=False)

    @property
    def weight(self) -> float | None:
        """Its share of exp(-score / 2) among all admissible models, computed as `importance` is.

        None unless the criterion is a penalised likelihood.
        """
        return None if self._weights is None else self._weights.weight(self.score)

    @cached_property
    def estimates(self) -> Estimates:
        return self._problem.estimate(self._groups)

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that its terms are made of."""
        terms = self._problem.design.terms
        chosen = (
            terms[at] for at in self._problem.groups.terms_of(self._groups) if at != INTERCEPT
        )
        parts = (variable.expression for term in chosen for variable in term.variables)
        return tuple(dict.fromkeys(name for part in parts for name in names_in(part)))

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(self.estimates.coefficients)

    @property
    def standard_errors(self) -> dict[str, float]:
        return dict(self.estimates.standard_errors)

    @property
    def p_values(self) -> dict[str, float]:
        """They take no account of the selection, and so are too small."""
        return dict(self.estimates.p_values)

    @property
    def statistics(self) -> dict[str, float]:
        """Measures of fit, such as `r_squared` and `rss`."""
        return dict(self.estimates.statistics)

    @property
    def separated(self) -> tuple[str, ...]:
        """The coefficients that are infinite because the outcomes are separated."""
        return self.estimates.infinite

    @property
    def formula(self) -> str:
        """The model as R reads it. Weights are not part of a formula."""
        problem = self._problem
        return problem.family.formula(problem.design, problem.groups.terms_of(self._groups))

    @property
    def candidate(self) -> Any:
        """The model as a criterion function gets it, to fit it again."""
        from combopt.selection.criteria.function import Candidate, CandidateData

        problem = self._problem
        problem.columns.check_unchanged()
        data = CandidateData(problem.family, problem.columns)
        return Candidate(data, problem.groups.terms_of(self._groups))

    def predict(self, new: Any, *, offset: Any = None, unseen: str = "raise") -> Any:
        """The expected value of the formula's left side for each row of the table `new`.

        For the binomial that is the chance of a success, and for Cox the hazard relative to that
        of the average fitted row. `offset` gives the new rows' offsets, if the fitted ones came as
        values and not by name. With `unseen="average"` a new level of a factor takes the average
        effect of the known ones.
        """
        return self._predict(NewRows(self._problem.design, new, offset, unseen))

    def _predict(self, rows: NewRows) -> Any:
        self._problem.require_estimates()
        predictor = self.estimates.predictor
        means = predictor.mean(rows.linear(self.estimates))
        if not predictor.classes:
            return means
        import pandas as pd

        return pd.DataFrame(means.T, columns=list(predictor.classes))

    def to_statsmodels(self) -> Any:
        """The same fit as a statsmodels result, for its diagnostics."""
        from combopt.selection.results.export import to_statsmodels

        self._problem.require_estimates()
        return to_statsmodels(self._problem, self.estimates)

    def to_dict(self) -> dict[str, Any]:
        """`weight` is None unless it is quick to compute, or has been computed already."""
        result = {name: jsonable(getattr(self, name)) for name in _REPORTED.split()}
        is_at_hand = self._weights is not None and self._weights.is_quick
        return result | {"weight": self.weight if is_at_hand else None}
