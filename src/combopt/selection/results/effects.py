"""How a model's prediction moves with each of its columns, and what it is on the fitted rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.formats import Column, Labels, Numbers
from combopt.formats.table import spell_number
from combopt.selection.design.candidates import columns_of
from combopt.selection.design.terms import encode
from combopt.selection.formula.factors import FACTOR_FUNCTIONS
from combopt.selection.formula.syntax import Call, names_in, parse
from combopt.selection.models.estimates import Estimates
from combopt.selection.results.fitted_model import FittedModel
from combopt.selection.results.origin import Origin
from combopt.selection.results.prediction import NewRows, mean_with_interval

_POINTS, _MOST_LEVELS, _MOST_CURVES = 100, 30, 6


class Effect(NamedTuple):
    column: str
    places: Floats | list[str]
    """Its values, or if they are to be drawn apart their names."""
    seen: Floats | None
    """Where a sample of the fitted rows lies."""
    curves: dict[str, Floats]
    """By class, or by the value of a column that it interacts with: the estimate, low and high."""


def effects_of(model: FittedModel, origin: Origin, level: float) -> Iterator[Effect]:
    """The other columns stay at their medians or commonest levels, and random effects at zero."""
    fixed = tuple(one for one in model.estimates.predictor.level_effects if not one.is_random)
    predictor = replace(model.estimates.predictor, level_effects=fixed)
    estimates, given = replace(model.estimates, predictor=predictor), model.inputs.given
    needed = {*model.columns, *columns_of(model.inputs.offsets), *_grouping_columns(estimates)}
    columns = {name: origin.column(name) for name in sorted(needed - given)}
    usual = {name: _spread(column, 1)[0] for name, column in columns.items()}
    offset = np.median(origin.design.offset) if given else None  # type: ignore[arg-type]

    def rows_at(values: dict[str, Floats]) -> NewRows:
        settings = dict(zip(columns, np.broadcast_arrays(*(usual | values).values()), strict=True))
        table = origin.table_of({name: _like(columns[name], settings[name]) for name in columns})
        return NewRows(model.inputs, table, offset, "raise")

    if fixed:
        estimates = _anchored(estimates, rows_at({name: np.array([usual[name]]) for name in usual}))

    def curve(values: dict[str, Floats]) -> Floats:
        return mean_with_interval(estimates, rows_at(values), level)

    for name in model.columns:
        column, is_apart = columns[name], _is_discrete(name, columns[name], estimates)
        values = _spread(column, _POINTS)
        if is_apart and len(values) > _MOST_LEVELS:
            continue
        partner = _partner(name, estimates)
        if predictor.classes:
            curves = dict(zip(predictor.classes, curve({name: values}).swapaxes(0, 1), strict=True))
        elif partner is None:
            curves = {"": curve({name: values})}
        else:
            other = columns[partner]
            count = _MOST_CURVES if _is_discrete(partner, other, estimates) else 3
            curves = {
                f"{partner} = {_spelt(other, value)}": curve({name: values, partner: value})
                for value in _spread(other, count, inner=True)[:_MOST_CURVES]
            }
        if is_apart:
            yield Effect(name, [_spelt(column, value) for value in values], None, curves)
        else:
            yield Effect(name, values, _known(column)[:: len(_known(column)) // 500 + 1], curves)


def _anchored(estimates: Estimates, row: NewRows) -> Estimates:
    """The same model with its columns measured from one row. Absorbed effects have no errors, so
    only a difference from that row has a band."""
    (matrix,) = row.matrices(estimates.blocks)
    moved = replace(estimates.predictor, centres=tuple(matrix[:, 0]))
    shift = (estimates.linear(matrix) - replace(estimates, predictor=moved).linear(matrix))[0, 0]
    first, *others = moved.level_effects
    first = replace(first, effects=tuple(np.add(first.effects, shift)))
    return replace(estimates, predictor=replace(moved, level_effects=(first, *others)))


def _known(column: Column) -> Floats:
    if isinstance(column, Labels):
        return column.codes[column.codes >= 0].astype(float)
    return column.values[~np.isnan(column.values)]


def _spread(column: Column, count: int, *, inner: bool = False) -> Floats:
    """Up to `count` values that occur, or all of a factor's. One alone is the most usual."""
    known = _known(column)
    distinct, counts = np.unique(known, return_counts=True)
    if isinstance(column, Labels):
        return distinct[[counts.argmax()]] if count == 1 else distinct
    if len(distinct) <= count:
        return distinct
    if inner or count == 1:
        shares = (np.arange(count) + 0.5) / count
        return np.unique(np.quantile(known, shares, method="lower"))
    even = np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], count))
    return np.union1d(distinct[even], np.quantile(known, np.linspace(0, 1, count), method="lower"))


def _like(column: Column, values: Floats) -> Column:
    if isinstance(column, Labels):
        return Labels(values.astype(np.int32), column.levels)
    return Numbers(np.array(values))


def _spelt(column: Column, value: float) -> str:
    return (
        column.levels[int(value)]
        if isinstance(column, Labels)
        else spell_number(float(f"{value:.6g}"))
    )


def _is_discrete(name: str, column: Column, estimates: Estimates) -> bool:
    calls = (part for block in estimates.blocks for part in block.term.factors)
    is_factor = any(
        isinstance(call, Call)
        and call.function in (*FACTOR_FUNCTIONS, "relevel")
        and name in names_in(call)
        for call in calls
    )
    return isinstance(column, Labels) or is_factor or len(np.unique(_known(column))) <= 2


def _partner(name: str, estimates: Estimates) -> str | None:
    """The first column that shares a term with this one."""
    together = (columns_of(block.term.key) for block in estimates.blocks)
    return next((min(one - {name}) for one in together if name in one and len(one) > 1), None)


def _grouping_columns(estimates: Estimates) -> set[str]:
    texts = (
        text for one in estimates.predictor.level_effects for text in (one.factor, one.slope_of)
    )
    return columns_of(parse(text) for text in texts if text)


def fitted_linear(model: FittedModel, origin: Origin) -> Floats:
    """The linear predictors of the rows that were used."""
    design, estimates = origin.design, model.estimates
    matrix = np.empty((estimates.places.shape[1] - 1, design.n_rows))
    encode(estimates.blocks, design.values, slice(None), matrix)
    linear = estimates.linear(matrix)
    linear[0] += 0.0 if design.offset is None else design.offset
    if effects := estimates.predictor.level_effects:
        table = origin.table_of(
            {name: origin.column(name) for name in _grouping_columns(estimates)}
        )
        rows = NewRows(model.inputs._replace(offsets=()), table, None, "raise")
        linear[0] += sum(one.of(rows) for one in effects)
    return linear
