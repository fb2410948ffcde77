"""Everything that a search needs, assembled from a specification."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.report.wording import listed
from combopt.runtime.checks import whole
from combopt.selection.criteria import Criterion, resolve_criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.design import Design
from combopt.selection.design.groups import INTERCEPT, Groups, form_groups
from combopt.selection.design.response import Response
from combopt.selection.design.specification import Specification, specify
from combopt.selection.design.terms import blocks_of_model
from combopt.selection.formula.syntax import label
from combopt.selection.models.linear.regression import LinearRegression
from combopt.selection.regression import Regression, new_scorer
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.ranking import Ranking, new_ranking
from combopt.selection.scores.scorer import Scorer


@dataclass(frozen=True)
class Problem:
    specification: Specification
    columns: Columns
    groups: Groups
    rules: Constraints
    """The groups' constraints, with the cap on size."""
    criterion: Criterion
    regression: Regression
    max_terms: int | None
    """The cap in force, kept terms included."""
    start: Model | None
    notes: list[str]

    @property
    def design(self) -> Design:
        return self.specification.design

    @property
    def response(self) -> Response:
        return self.specification.response

    @property
    def n_groups(self) -> int:
        return len(self.groups.members)

    def ranking(self, places: int, *, by_size: bool = False) -> Ranking:
        lists = self.rules.max_size + 1 if by_size else 1
        return new_ranking(lists, places, self.n_groups, self.regression.yardstick.resolution)

    def scorer(self, ranking: Ranking, rules: Constraints | None = None) -> Scorer:
        return new_scorer(self.regression, rules or self.rules, ranking)

    def names(self, terms: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.design.terms[term].name for term in terms if term != INTERCEPT)


def prepare(data: Any, response: Any, **options: Any) -> Problem:
    """The options are those of `specify`."""
    return assemble(specify(data, response, **options))


def assemble(specification: Specification) -> Problem:
    design, response = specification.design, specification.response
    relations = specification.relations
    is_linear, notes = response.family == "gaussian", list(specification.notes)
    target = response.y - design.offset if is_linear and design.offset is not None else response.y
    columns = Columns(design, relations, target, weighted=is_linear)
    is_constant = columns.compressed.lengths[-1] == 0 and (design.offset is None or is_linear)
    if (is_constant and response.trials is None and response.events is None) or not target.any():
        raise ValueError(
            f"the response {label(design.roles['response'])} is constant, so "
            "there is nothing to explain"
        )
    constant = columns.constant_terms()
    if constant:
        notes.append(f"Constant, so of no use: {listed(design.terms[at].name for at in constant)}.")
    groups = form_groups(relations, set(constant) - relations.needed())
    notes += columns.aliasing_notes()

    criterion = resolve_criterion(
        specification.criterion, groups.constraints.max_size, design.n_rows
    )
    _check_combination(criterion, response, columns)
    n_kept, rules = len(set(groups.kept) - {INTERCEPT}), groups.constraints
    cap = _cap(specification.max_terms, n_kept, criterion, columns, rules.max_size)
    if cap is not None:
        rules = rules._replace(max_size=min(cap - n_kept, rules.max_size))
    start, wanted = None, specification.start
    if wanted is not None:
        start = np.array([not wanted.isdisjoint(group) for group in groups.members], np.uint8)
    if is_linear and not criterion.significance:
        regression: Regression = LinearRegression(columns, groups, criterion)
    else:
        from combopt.selection.models.glm.regression import GlmRegression

        regression = GlmRegression(columns, groups, response, criterion)
    return Problem(specification, columns, groups, rules, criterion, regression, cap, start, notes)


def _check_combination(criterion: Criterion, response: Response, columns: Columns) -> None:
    criterion.check_suits(response.family)
    if (
        not columns.centred
        and response.family != "gaussian"
        and response.link in ("identity", "inverse")
    ):
        raise ValueError(f"the {response.link} link needs an intercept to keep the means positive")
    if criterion.significance and not columns.centred:
        raise ValueError("Significance tests a model against the intercept alone, so it needs one")
    if criterion.significance and blocks_of_model(columns.design.terms, True) != columns.blocks:
        raise ValueError(
            "Significance needs hierarchy here, or a factor's z-scores would "
            "depend on the other terms"
        )


def _cap(
    max_terms: int | None, n_kept: int, criterion: Criterion, columns: Columns, candidates: int
) -> int | None:
    """Near saturation every criterion falls without bound, so there the default is n / ln n."""
    if max_terms is not None:
        if whole("max_terms", max_terms, least=0) < n_kept:
            raise ValueError(f"max_terms is {max_terms}, but {n_kept} terms must be in every model")
        return int(max_terms)
    n = columns.design.n_rows
    room = int(n / math.log(n))
    if room < candidates and (criterion.name == "ebic" or columns.is_saturated):
        return n_kept + room
    return None
