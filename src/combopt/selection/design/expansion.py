"""Deriving further candidate terms from numeric columns: transforms, products and splines."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from combopt.formats import Numbers, Table
from combopt.formats.table import spell_number
from combopt.runtime.checks import one_of
from combopt.selection.formula.algebra import MAX_TERMS, Product
from combopt.selection.formula.syntax import (
    PARENTHESES,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    parse,
)


def _grouped(base: Expression) -> Expression:
    return base if isinstance(base, Name) else Call(PARENTHESES, (base,))


_TRANSFORMS: dict[str, Callable[[Expression], Expression]] = {
    "sqrt": lambda x: Call("sqrt", (x,)),
    "square": lambda x: Call("I", (Chain(_grouped(x), (("^", Literal(2.0, "2")),)),)),
    "inverse": lambda x: Call("I", (Chain(Literal(1.0, "1"), (("/", _grouped(x)),)),)),
    "log": lambda x: Call("log", (x,)),
}
EXPANSIONS = (*_TRANSFORMS, "products", "splines")
_LEAST_VALUES_FOR_A_CURVE = 10


def derived_terms(
    table: Table, terms: Sequence[Product], expand: Sequence[str]
) -> list[Expression]:
    """The transforms of the numeric main effects and of their products, whatever their values.

    A transform of a column with two values is the column again, and the logarithm of a product is
    a sum of terms already there, so those are not made.
    """
    for kind in expand:
        one_of("expand", kind, EXPANSIONS)
    columns = {
        term[0]: column
        for term in terms
        if len(term) == 1
        and isinstance(term[0], Name)
        and isinstance(column := table.column(term[0].text), Numbers)
    }
    transforms = {kind: make for kind, make in _TRANSFORMS.items() if kind in expand}
    if "products" in expand and len(columns) ** 2 / 2 * (len(transforms) + 1) > MAX_TERMS:
        raise ValueError(
            f"products of {len(columns):,} columns would make more than {MAX_TERMS:,} terms"
        )
    varied = {name for name, column in columns.items() if _has_three_values(column)}
    derived = [make(name) for name in columns if name in varied for make in transforms.values()]
    for one, other in itertools.combinations(columns, 2) if "products" in expand else []:
        product = Chain(one, (("*", other),))
        derived.append(Call("I", (product,)))
        if one in varied or other in varied:
            derived += [make(product) for kind, make in transforms.items() if kind != "log"]
    if "splines" in expand:
        derived += filter(None, (_spline(name, column) for name, column in columns.items()))
    present = set(terms)
    return [term for term in derived if (term,) not in present]


def _spline(name: Expression, column: Numbers) -> Expression | None:
    """`ns(x, 3)`. If ties would put two knots together, they go by the distinct values instead."""
    values = column.values[np.isfinite(column.values)]
    if len(distinct := np.unique(values)) < _LEAST_VALUES_FOR_A_CURVE:
        return None
    if np.diff(np.quantile(values, np.linspace(0, 1, 4))).all():
        return Call("ns", (name, Literal(3.0, "3")))
    thirds = distinct[[len(distinct) // 3, 2 * len(distinct) // 3]]
    roundings = ([float(f"{at:.{digits}g}") for at in thirds] for digits in range(3, 18))
    knots = next(one for one in roundings if abs(one - thirds).max() < np.ptp(thirds) / 20)
    knots = knots if distinct[0] < knots[0] and knots[1] < distinct[-1] else thirds.tolist()
    return Call("ns", (name,), (("knots", parse(f"c({', '.join(map(spell_number, knots))})")),))


def _has_three_values(column: Numbers) -> bool:
    values = column.values[column.values == column.values]
    return len(values) > 2 and bool(((values > values.min()) & (values < values.max())).any())
