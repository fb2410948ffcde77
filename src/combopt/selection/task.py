"""From a user's data and options to everything that a search needs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.compiled.packed import packed
from combopt.engine.checks import whole
from combopt.formats import as_table
from combopt.selection.candidates import TermIndex, read_candidates
from combopt.selection.columns import Columns
from combopt.selection.constraints import Constraints, Model
from combopt.selection.criteria import Criterion, resolve_criterion
from combopt.selection.design import Design, build_design, choose_rows
from combopt.selection.families import resolve_link
from combopt.selection.formula.syntax import label
from combopt.selection.linear.regression import LinearRegression
from combopt.selection.ranking import Ranking, new_ranking
from combopt.selection.regression import Regression
from combopt.selection.response import Response, family_of_roles, looks_like_counts, read_response
from combopt.selection.rules import Rule
from combopt.selection.scorer import Scorer
from combopt.selection.terms import blocks_of_model
from combopt.selection.units import INTERCEPT, Relations, Units, form_units, relate
from combopt.selection.wording import listed


@dataclass(frozen=True)
class Specification:
    """The data and the choices, with names resolved but nothing fitted."""

    design: Design
    response: Response
    relations: Relations
    criterion: Any
    max_terms: int | None
    start: set[int] | None
    notes: list[str]


@dataclass(frozen=True)
class Task:
    specification: Specification
    columns: Columns
    units: Units
    rules: Constraints
    """The units' constraints, with the cap on size."""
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
    def n_units(self) -> int:
        return len(self.units.members)

    def ranking(self, places: int, *, by_size: bool = False) -> Ranking:
        lists = self.rules.max_size + 1 if by_size else 1
        return new_ranking(lists, places, self.n_units, self.regression.yardstick.resolution)

    def scorer(self, ranking: Ranking, rules: Constraints | None = None) -> Scorer:
        rules = rules or self.rules
        scoring = self.regression.yardstick.scoring
        return packed(Scorer(self.regression.fitter(rules), scoring, rules, ranking))

    def names(self, terms: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.design.terms[term].name for term in terms if term != INTERCEPT)


def prepare(
    data: Any,
    response: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    positive: Any = None,
    criterion: Any = None,
    keep: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    rules: Rule | Iterable[Rule] | None = None,
    hierarchy: bool = True,
    expand: str | Iterable[str] | None = None,
    intercept: bool | str = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    event: Any = None,
    missing: str | None = None,
    start: str | Iterable[str] | None = None,
) -> Task:
    if family is not None:
        resolve_link(family, link)
    if intercept not in (True, False, "optional"):
        raise ValueError(f"intercept must be True, False or 'optional', not {intercept!r}")
    kept_names, start_names = _names("keep", keep), _names("start", start)
    rule_list = _rules(rules)
    table = as_table(data)
    candidates = read_candidates(
        table,
        response,
        {"weights": weights, "offset": offset, "trials": trials, "event": event},
        named=[*kept_names, *start_names, *(name for rule in rule_list for name in rule.terms)],
        exclude=_names("exclude", exclude),
        hierarchy=hierarchy,
        expand=_names("expand", expand),
    )
    notes = [*table.notes, *candidates.notes]
    family = family_of_roles(candidates.roles, family)
    rows = choose_rows(table, candidates, family, missing, notes)
    outcome = read_response(rows, candidates.roles, family, link, positive)
    if family is None and outcome.family == "gaussian" and looks_like_counts(outcome.y):
        notes.append(
            "The response looks like counts; consider the poisson or negative_binomial family."
        )
    design = build_design(candidates, rows, notes)

    index = TermIndex([*candidates.products, *candidates.excluded], table)
    for name in kept_names:
        if index.find(name, "keep") >= len(design.terms):
            raise ValueError(f"{name} cannot be both kept and excluded")
    if candidates.intercept is False and intercept != "optional":
        intercept = False
    if (
        outcome.family == "cox"
    ):  # which has no intercept, but is blind to a constant like one that has
        intercept = True
    relations = relate(
        design.terms,
        [index.find(name, "keep") for name in kept_names],
        [(rule, [index.find(name, repr(rule)) for name in rule.terms]) for rule in rule_list],
        hierarchy=hierarchy,
        intercept=intercept if intercept == "optional" else bool(intercept),
    )

    first = (
        None if start is None else {INTERCEPT, *(index.find(name, "start") for name in start_names)}
    )
    return assemble(Specification(design, outcome, relations, criterion, max_terms, first, notes))


def assemble(specification: Specification) -> Task:
    design, response, relations = (
        specification.design,
        specification.response,
        specification.relations,
    )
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
    units = form_units(relations, [term for term in constant if not relations.is_linked(term)])
    notes += columns.aliasing_notes()

    criterion = resolve_criterion(
        specification.criterion, units.constraints.max_size, design.n_rows
    )
    _check_combination(criterion, response, columns)
    n_kept, rules = len(set(units.kept) - {INTERCEPT}), units.constraints
    cap = _cap(specification.max_terms, n_kept, criterion, columns, rules.max_size)
    if cap is not None:
        rules = rules._replace(max_size=min(cap - n_kept, rules.max_size))
    start, wanted = None, specification.start
    if wanted is not None:
        start = np.array([not wanted.isdisjoint(unit) for unit in units.members], np.uint8)
    if is_linear and not criterion.significance:
        regression: Regression = LinearRegression(columns, units, criterion)
    else:
        from combopt.selection.glm.regression import GlmRegression

        regression = GlmRegression(columns, units, response, criterion)
    return Task(specification, columns, units, rules, criterion, regression, cap, start, notes)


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


def _names(option: str, names: str | Iterable[str] | None) -> Sequence[str]:
    found = [] if names is None else list(names) if _is_collection(names) else [names]
    if not all(isinstance(name, str) for name in found):
        raise TypeError(f"{option} takes a name or a list of names, not {names!r}")
    return found  # type: ignore[return-value]


def _rules(rules: Rule | Iterable[Rule] | None) -> Sequence[Rule]:
    found = [] if rules is None else list(rules) if _is_collection(rules) else [rules]  # type: ignore[arg-type]
    if not all(isinstance(rule, Rule) for rule in found):
        raise TypeError(f"rules takes a list of AtMostOne, Together and Requires, not {rules!r}")
    return found  # type: ignore[return-value]


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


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
