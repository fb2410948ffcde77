"""Working out the response and the candidate terms from what the user wrote."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.formats import Column, Labels, Numbers, Table, as_column
from combopt.formats.usability import by_reason, why_not_a_predictor
from combopt.report.wording import listed
from combopt.selection.design.expansion import derived_terms
from combopt.selection.design.term_index import TermIndex
from combopt.selection.formula.algebra import Product, RandomTerm, RightSide, resolved
from combopt.selection.formula.powers import contains
from combopt.selection.formula.sides import roles_of_left_side, sides
from combopt.selection.formula.syntax import DOT, Expression, Name, label, names_in, parse

_OUTCOME_ROLES = ("response", "event", "trials")


@dataclass(frozen=True)
class Candidates:
    """A selection in terms of a table's columns, before any row is chosen."""

    roles: dict[str, Expression]
    """The response, and whichever there are of such as weights, event, start and strata."""
    given: dict[str, Column]
    """Columns that came as values and not by name."""
    offsets: tuple[Expression, ...]
    products: tuple[Product, ...] = ()
    excluded: tuple[Product, ...] = ()
    derived: frozenset[Expression] = frozenset()
    """The terms that `expand` made, to be skipped if their values turn out not to be finite."""
    dispensable: frozenset[str] = frozenset()
    """The columns that only `.` asks for."""
    matrix: Floats | None = None
    """In place of `products`, when the terms are simply the columns of this array."""
    intercept: bool | None = None
    notes: tuple[str, ...] = ()
    random: tuple[RandomTerm, ...] = ()
    is_partial: bool = False
    """Whether terms were set aside for lack of time."""
    memory: Mapping[Expression, Any] = field(default_factory=dict)
    """What functions have learnt already, from another completion of the table."""


def read_candidates(
    table: Table,
    response: Any,
    sources: Mapping[str, Any],
    *,
    named: Sequence[str],
    exclude: Sequence[str],
    hierarchy: bool,
    expand: Sequence[str],
) -> Candidates:
    """`named` are the terms that options mention, which `.` must therefore not leave out."""
    roles, given, right = _read_roles(table, response, sources)
    offsets = [roles.pop("offset")] if "offset" in roles else []
    is_bare = right == DOT and not (named or exclude or expand)
    are_given = columns_of([*roles.values(), *offsets]) <= given.keys()
    if is_bare and are_given and table.matrix is not None:
        return Candidates(roles, given, tuple(offsets), matrix=table.matrix)

    excluded_columns = {found for name in exclude if (found := table.find(name))}
    reader = RightSide(table, [])
    reader.products(right)  # a first reading finds what is not a term, which `.` leaves out
    roles |= reader.roles
    offsets = list(dict.fromkeys(offsets + reader.offsets))
    wanted = {table.find(name) for name in named} | {label(part) for part in reader.named}
    dot, notes = list[str](), list[str]()
    if DOT.text in names_in(right):
        unread = wanted | excluded_columns | {label(part) for part in reader.removed}
        dot, notes = _columns_of_dot(table, columns_of([*roles.values(), *offsets]), unread)
    in_options = {name for name in dot if any(name in text for text in named)}
    dispensable = frozenset(dot) - wanted - columns_of(reader.named) - in_options
    reader = RightSide(table, dot)
    products, derived = reader.products(right), []

    if any(roles["response"] in product for product in products):
        raise ValueError(f"the response {label(roles['response'])} cannot also be a term")
    if right != DOT:
        _sort_main_effects(products, table)
    if expand:
        allowed = [one for one in products if excluded_columns.isdisjoint(columns_of(one))]
        derived = derived_terms(table, allowed, expand)
        main_effects = sum(len(product) == 1 for product in products)
        products[main_effects:main_effects] = [(term,) for term in derived]
    index, free = TermIndex(products, table), frozenset(derived)
    unwanted = [products[index.find(name, "exclude")] for name in exclude if not table.find(name)]

    def is_excluded(product: Product) -> bool:
        covers = contains if hierarchy and product[0] not in free else _is_same
        uses_column = not excluded_columns.isdisjoint(columns_of(product))
        return uses_column or any(covers(product, term) for term in unwanted)

    excluded = dict.fromkeys(filter(is_excluded, products if exclude else ()))
    return Candidates(
        roles,
        given,
        tuple(offsets),
        tuple(one for one in products if one not in excluded) if excluded else tuple(products),
        tuple(excluded),
        free,
        dispensable,
        intercept=reader.intercept,
        notes=tuple(notes),
        random=tuple(dict.fromkeys(reader.random)),
    )


def _is_same(one: Product, other: Product) -> bool:
    return set(one) == set(other)


def _read_roles(
    table: Table, response: Any, sources: Mapping[str, Any]
) -> tuple[dict[str, Expression], dict[str, Column], Expression]:
    """The roles, the columns that came as values, and the formula's right side."""
    roles: dict[str, Expression] = {}
    given: dict[str, Column] = {}
    right: Expression = DOT
    if isinstance(response, str) and "~" in response and table.find(response) is None:
        left, right = sides(response)
        roles = roles_of_left_side(resolved(left, table))
    else:
        sources = {"response": response, **sources}
    for role, source in sources.items():
        if source is not None:
            if role in roles or (role == "trials" and "failures" in roles):
                raise ValueError(f"the formula's left side already gives the {role}")
            roles[role] = _role(table, role, source, given)
    if "response" not in roles:
        raise TypeError("response must be a column's name, a formula or the values, not None")
    return roles, given, right


def columns_of(expressions: Iterable[Expression]) -> set[str]:
    return {name for expression in expressions for name in names_in(expression)}


def _role(table: Table, role: str, source: Any, given: dict[str, Column]) -> Expression:
    """A response, weights or the like, from a column's name, an expression or the values.

    Unless given as a `Column`, values that equal a column of the table are taken to be that column,
    if they are part of the outcome or bear its name.
    """
    if isinstance(source, str):
        if table.find(source) is None and "(" in source:
            return resolved(parse(source), table)
        return Name(table.require(source, role))
    is_apart = isinstance(source, Numbers | Labels)
    column = source if is_apart else as_column(source, role)
    length = len(column.values if isinstance(column, Numbers) else column.codes)
    if length != table.n_rows:
        raise ValueError(f"{role} has {length:,} values, but the table has {table.n_rows:,} rows")
    name = getattr(source, "name", None)
    if not (isinstance(name, str) and name):
        name = "y" if role == "response" else role
    if role in _OUTCOME_ROLES and not is_apart and (twin := _column_equal_to(table, column)):
        return Name(twin)  # the table's own column, which must not also be a candidate
    if name in table.names and not is_apart and _same(table.column(name), column):
        return Name(name)
    while name in table.names or name in given:
        name += "_"
    given[name] = column
    return Name(name)


def _column_equal_to(table: Table, column: Column) -> str | None:
    names: Iterable[str] = table.names
    if table.matrix is not None:
        first = column.values[0] if isinstance(column, Numbers) else np.nan
        names = [table.names[at] for at in np.flatnonzero(table.matrix[0] == first)]
    for name in names:
        try:
            if not table.holds_dates(name) and _same(table.column(name), column):
                return name
        except (ValueError, TypeError):  # an unreadable column is not the one
            continue
    return None


def _same(left: Column, right: Column) -> bool:
    if isinstance(left, Numbers) and isinstance(right, Numbers):
        if abs(left.values[0] - right.values[0]) > 0:
            return False
        return np.array_equal(left.values, right.values, equal_nan=True)
    both_labels = isinstance(left, Labels) and isinstance(right, Labels)
    return both_labels and left.levels == right.levels and np.array_equal(left.codes, right.codes)  # type: ignore[union-attr]


def _columns_of_dot(
    table: Table, taken: set[str], unread: set[str | None]
) -> tuple[list[str], list[str]]:
    """Every other column that could be a predictor, and notes. The `unread` pass without a look."""
    columns = [name for name in table.names if name not in taken]
    reasons = {name: why_not_a_predictor(table, name) for name in columns if name not in unread}
    notes = [
        f"Left out {listed(names)} ({reason}). Name a column in the formula to use it."
        for reason, names in by_reason(reasons).items()
    ]
    return [name for name in columns if not reasons.get(name)], notes


def _sort_main_effects(products: list[Product], table: Table) -> None:
    positions = {name: position for position, name in enumerate(table.names)}

    def place(product: Product) -> int:
        names = names_in(product[0])
        return positions[names[0]] if names else 0

    main_effects = sum(len(product) == 1 for product in products)
    products[:main_effects] = sorted(products[:main_effects], key=place)
