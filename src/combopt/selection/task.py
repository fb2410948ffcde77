"""From a user's data and options to everything that a search needs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.compiled.packed import packed
from combopt.engine.checks import one_of, whole
from combopt.formats import Labels, as_table
from combopt.selection.candidates import TermIndex, read_candidates
from combopt.selection.columns import Columns
from combopt.selection.constraints import Constraints, Model
from combopt.selection.criteria import Criterion, resolve_criterion
from combopt.selection.design import Design, build_design, choose_rows, finite_numbers
from combopt.selection.formula.syntax import label
from combopt.selection.linear.regression import LinearRegression
from combopt.selection.ranking import Ranking, new_ranking
from combopt.selection.regression import Regression
from combopt.selection.rules import Rule
from combopt.selection.scorer import Scorer
from combopt.selection.units import INTERCEPT, Units, form_units, relate
from combopt.selection.wording import listed


@dataclass(frozen=True)
class Task:
    design: Design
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
    criterion: Any = None,
    keep: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    rules: Rule | Iterable[Rule] | None = None,
    hierarchy: bool = True,
    intercept: bool | str = True,
    weights: Any = None,
    offset: Any = None,
    missing: str | None = None,
    start: str | Iterable[str] | None = None,
) -> Task:
    one_of("family", family or "gaussian", ["gaussian"])
    one_of("link", link or "identity", ["identity"])
    if intercept not in (True, False, "optional"):
        raise ValueError(f"intercept must be True, False or 'optional', not {intercept!r}")
    kept_names, start_names = _names("keep", keep), _names("start", start)
    rule_list = _rules(rules)
    table = as_table(data)
    candidates = read_candidates(
        table,
        response,
        {"weights": weights, "offset": offset},
        named=[*kept_names, *start_names, *(name for rule in rule_list for name in rule.terms)],
        exclude=_names("exclude", exclude),
        hierarchy=hierarchy,
    )
    notes = [*table.notes, *candidates.notes]
    rows = choose_rows(table, candidates, missing, notes)
    design = build_design(candidates, rows, notes)

    index = TermIndex([*candidates.products, *candidates.excluded], table)
    for name in kept_names:
        if index.find(name, "keep") >= len(design.terms):
            raise ValueError(f"{name} cannot be both kept and excluded")
    if candidates.intercept is False and intercept != "optional":
        intercept = False
    relations = relate(
        design.terms,
        [index.find(name, "keep") for name in kept_names],
        [(rule, [index.find(name, repr(rule)) for name in rule.terms]) for rule in rule_list],
        hierarchy=hierarchy,
        intercept=intercept if intercept == "optional" else bool(intercept),
    )

    name = label(design.roles["response"])
    if isinstance(rows.values(design.roles["response"]), Labels):
        raise ValueError(f"the response {name} is a factor, but a linear model needs numbers")
    observed = finite_numbers(rows, design.roles["response"])
    target = observed if design.offset is None else observed - design.offset
    columns = Columns(design, relations, target)
    if columns.compressed.lengths[-1] == 0:
        raise ValueError(f"the response {name} is constant, so there is nothing to explain")
    constant = columns.constant_terms()
    if constant:
        notes.append(f"Constant, so of no use: {listed(design.terms[at].name for at in constant)}.")
    units = form_units(relations, [term for term in constant if not relations.is_linked(term)])
    notes += columns.aliasing_notes()

    chosen = resolve_criterion(criterion, units.constraints.max_size, design.n_rows)
    n_kept = len(set(units.kept) - {INTERCEPT})
    cap = _cap(max_terms, n_kept, chosen, columns, units.constraints.max_size)
    constraints = units.constraints
    if cap is not None:
        constraints = constraints._replace(max_size=min(cap - n_kept, constraints.max_size))
    first = None
    if start is not None:
        wanted = {INTERCEPT, *(index.find(name, "start") for name in start_names)}
        first = np.array([not wanted.isdisjoint(unit) for unit in units.members], np.uint8)
    regression = LinearRegression(columns, units, target, chosen)
    return Task(design, columns, units, constraints, chosen, regression, cap, first, notes)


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
