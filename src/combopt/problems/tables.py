"""Checking the arrays that define a problem."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def finite_matrix(name: str, values: Any) -> NDArray[np.float64]:
    """Return a copy of a table of numbers, with a flat list taken as one column."""
    try:
        matrix = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a table of numbers: {error}") from None
    if matrix.ndim not in (1, 2) or matrix.size == 0:
        raise ValueError(f"{name} must be a table with rows and columns, not shape {matrix.shape}")
    matrix = matrix.reshape(len(matrix), -1)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(f"{name} must be finite, but [{row}, {column}] is {matrix[row, column]}")
    return matrix
