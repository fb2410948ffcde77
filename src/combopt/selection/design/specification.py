"""Resolving a user's data and options into rows, terms and rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from combopt.formats import as_table
from combopt.runtime import checks
from combopt.selection.design.candidates import read_candidates
from combopt.selection.design.design import Design, build_design
from combopt.selection.design.groups import INTERCEPT, Relations, relate
from combopt.selection.design.response import (
    Response,
    family_of_roles,
    looks_like_counts,
    read_response,
)
from combopt.selection.design.rows import choose_rows
from combopt.selection.design.term_index import TermIndex
from combopt.selection.families import resolve_link
from combopt.selection.rules import Rule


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


def specify(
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
) -> Specification:
    if family is not None:
        resolve_link(family, link)
    if intercept not in (True, False, "optional"):
        raise ValueError(f"intercept must be True, False or 'optional', not {intercept!r}")
    if hierarchy not in (True, False):
        raise TypeError(f"hierarchy must be True or False, not {hierarchy!r}")
    kept_names, start_names = checks.names("keep", keep), checks.names("start", start)
    rule_list = checks.several("rules", rules, Rule, "a list of AtMostOne, Together and Requires")
    table = as_table(data)
    candidates = read_candidates(
        table,
        response,
        {"weights": weights, "offset": offset, "trials": trials, "event": event},
        named=[*kept_names, *start_names, *(name for rule in rule_list for name in rule.terms)],
        exclude=checks.names("exclude", exclude),
        hierarchy=hierarchy,
        expand=checks.names("expand", expand),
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
    if outcome.family == "cox":  # it has none, but is as blind to a constant as a model that has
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
    return Specification(design, outcome, relations, criterion, max_terms, first, notes)
