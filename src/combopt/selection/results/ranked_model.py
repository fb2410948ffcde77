"""One model of a ranking."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from combopt.array_types import Floats
from combopt.formats import Numbers, as_column, as_table
from combopt.report.wording import jsonable
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.design.terms import as_r_needs
from combopt.selection.estimates import Estimates
from combopt.selection.families import inverse_link
from combopt.selection.formula.syntax import Name, names_in, written
from combopt.selection.formula.values import Evaluator
from combopt.selection.problem import Problem
from combopt.selection.results.prediction import linear_predictor
from combopt.selection.scores.constraints import Model

_REPORTED = """terms intercept score delta weight formula coefficients standard_errors p_values
    statistics separated"""


@dataclass(frozen=True)
class RankedModel:
    """A model with its score. It is fitted when its coefficients are first asked for."""

    terms: tuple[str, ...]
    intercept: bool
    score: float
    delta: float
    """Its score less the best."""
    weight: float | None
    """exp(-delta / 2), scaled to sum to one over the ranking; None unless that is a likelihood."""
    _problem: Problem = field(repr=False, compare=False)
    _groups: Model = field(repr=False, compare=False)

    @cached_property
    def estimates(self) -> Estimates:
        return self._problem.regression.estimate(self._problem.groups.terms_of(self._groups))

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
        """The coefficients that are infinite because the outcomes are partly separated."""
        return self.estimates.infinite

    @property
    def formula(self) -> str:
        """The model as R reads it. Weights are not part of a formula."""
        design, terms = self._problem.design, self._problem.groups.terms_of(self._groups)
        chosen = (design.terms[term] for term in terms if term != INTERCEPT)
        parts = [term.in_r for term in as_r_needs(chosen)]
        parts += [f"offset({written(offset, for_r=True)})" for offset in design.offsets]
        if INTERCEPT not in terms or not self.terms:
            parts.insert(0, str(int(INTERCEPT in terms)))
        return f"{self._problem.response.left_side(design)} ~ {' + '.join(parts)}"

    def predict(self, new: Any, *, offset: Any = None) -> Floats:
        """The expected value of the formula's left side for each row of the table `new`.

        For the binomial that is the chance of a success, and for Cox the hazard relative to that
        of the average fitted row. `offset` gives the new rows' offsets, if the fitted ones came as
        values and not by name.
        """
        design, table = self._problem.design, as_table(new)
        given = {name for part in design.offsets for name in names_in(part) if name in design.given}
        if given and offset is None:
            raise ValueError("the fitted offset came as values, so give the new rows' as offset=")
        if offset is not None and not given:
            given = self._offset_column()
        supplied = {name: as_column(offset, "offset") for name in given}
        if any(
            not isinstance(one, Numbers) or len(one.values) != table.n_rows
            for one in supplied.values()
        ):
            raise ValueError(f"offset must be {table.n_rows:,} numbers, one for each new row")
        rows, estimates = Evaluator(table, supplied, None, design.memory), self.estimates
        predictor = linear_predictor(estimates.blocks, estimates.coefficients, rows)
        predictor += estimates.baseline
        for part in design.offsets:
            predictor += rows.numbers(part)
        return inverse_link(self._problem.response.link, predictor)

    def _offset_column(self) -> set[str]:
        """The column for which new values can stand."""
        match self._problem.design.offsets:
            case [Name(column)]:
                return {column}
            case []:
                raise ValueError("this model has no offset; leave offset out")
            case parts:
                sum_ = " + ".join(map(written, parts))
                raise ValueError(f"the offset {sum_} is read from the new rows; leave offset out")

    def to_statsmodels(self) -> Any:
        """The same fit as a statsmodels result, for its diagnostics."""
        from combopt.selection.results.export import to_statsmodels

        return to_statsmodels(self._problem, self.estimates, self.intercept)

    def to_dict(self) -> dict[str, Any]:
        return {name: jsonable(getattr(self, name)) for name in _REPORTED.split()}
