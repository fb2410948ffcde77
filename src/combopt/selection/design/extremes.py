"""Columns that a few huge values dominate, as fill values such as 1e12 do."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.selection.design.design import Design
from combopt.selection.formula.syntax import label

_SAMPLE = 33
WIDEST_RANGE = 1e50
"""Of a column's standard deviation to the spread of its usual values, outside least squares."""
_EXTREME = 1e6


def sampled_rows(n: int) -> slice:
    return slice(0, n, max(n // _SAMPLE, 1))


def bulk_of(sample: Floats) -> tuple[Floats, Floats]:
    """The median and interquartile range of each row."""
    ordered, count = np.sort(sample, axis=1), sample.shape[1]
    return ordered[:, count // 2], ordered[:, 3 * count // 4] - ordered[:, count // 4]


def extreme_values(
    design: Design, response: Floats
) -> Iterator[tuple[str, float, NDArray[np.bool_]]]:
    """Each numeric variable with values far beyond its others: its name, the farthest, the rows."""
    variables = [(key, one) for key, one in design.values.items() if isinstance(one, np.ndarray)]
    for expression, values in [*variables, (design.roles["response"], response)]:
        if values.ndim == 1:
            sample = values[:: max(len(values) // 200, 1)]
            centre = np.sort(sample)[len(sample) // 2]
            distances = np.sort(np.abs(sample[sample != centre] - centre))
            usual = distances[len(distances) // 4] if len(distances) else np.inf
            if (is_extreme := np.abs(values - centre) > _EXTREME * usual).any():
                yield label(expression), values[np.abs(values - centre).argmax()], is_extreme
