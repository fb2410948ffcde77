"""Updating the R of a QR factorisation with more rows.

LAPACK would do, but it is several times slower on tall, narrow blocks, and its threads go on
spinning afterwards on the cores that a proof needs.
"""

import math

from combopt.compiled import kernel
from combopt.compiled.vector import Floats, add_scaled, dot

_BAND = 256


@kernel
def absorb_rows(triangle: Floats, chunk: Floats) -> None:
    """Reflect the rows of `chunk` into `triangle`, destroying them. Both hold a column to a row."""
    for first in range(0, chunk.shape[1], _BAND):
        for pivot in range(len(chunk)):
            below, top = chunk[pivot, first : first + _BAND], triangle[pivot, pivot]
            squares = dot(below, below)
            if squares < 1e-290:
                continue
            # The mirror is (top - length, below), with the sign that avoids cancellation.
            length = -math.copysign(math.sqrt(top * top + squares), top)
            head, triangle[pivot, pivot] = top - length, length
            scale = 1.0 / (length * head)
            for column in range(pivot + 1, len(chunk)):
                target = chunk[column, first : first + _BAND]
                factor = scale * (head * triangle[column, pivot] + dot(below, target))
                triangle[column, pivot] += factor * head
                add_scaled(target, factor, below)
