"""The design matrix of a fitted model on new rows."""

from collections.abc import Sequence

import numpy as np

from combopt.array_types import Floats
from combopt.formats import Labels
from combopt.report.wording import listed
from combopt.selection.design.terms import Block, Variable, coefficient_names, encode
from combopt.selection.formula.syntax import Expression, label
from combopt.selection.formula.values import Evaluator, Values

_CHUNK_ROWS = 2**14


def linear_predictor(
    blocks: Sequence[Block], coefficients: dict[str, float], rows: Evaluator
) -> Floats:
    """NaN for a row that lacks a value which the model needs."""
    variables = {variable for block in blocks for variable in block.term.variables}
    values: dict[Expression, Values] = {}
    incomplete = np.zeros(rows.n_rows, bool)
    for variable in variables:
        column = values[variable.expression] = _values_like(variable, rows)
        if isinstance(column, Labels):
            incomplete |= column.codes < 0
    names = coefficient_names(blocks)
    slopes = np.array([coefficients.get(name, 0.0) for name in names])
    predictor = np.empty(rows.n_rows)
    for first in range(0, rows.n_rows, _CHUNK_ROWS):
        part = slice(first, first + _CHUNK_ROWS)
        matrix = np.empty((len(names), len(predictor[part])))
        with np.errstate(invalid="ignore"):
            encode(blocks, values, part, matrix)
            predictor[part] = slopes @ matrix
    predictor[incomplete] = np.nan
    return predictor


def _values_like(variable: Variable, rows: Evaluator) -> Values:
    expression = variable.expression
    if variable.levels is None:
        return rows.values(expression) if variable.degree else rows.numbers(expression)
    found = rows.labels(expression, like=variable.levels)
    places = {level: place for place, level in enumerate(variable.levels)}
    codes = np.array([places.get(level, -2) for level in found.levels] + [-1], np.int32)[
        found.codes
    ]
    if (codes == -2).any():
        row = int(np.argmax(codes == -2))
        raise ValueError(
            f"{label(expression)} has the level {found.levels[found.codes[row]]!r} on "
            f"{rows.locate(row)}, but was fitted with only {listed(map(repr, variable.levels))}"
        )
    return Labels(codes, variable.levels)
