"""Updating the R of a QR factorisation with more rows.

LAPACK does it for wide blocks. On narrow ones it is several times slower, and its threads go on
spinning afterwards on the cores that a proof needs. It gets one thread: on a busy machine several
spend thirty times as long waiting for each other as working.
"""

import math
import threading

from combopt.array_types import Floats
from combopt.compiled import kernel
from combopt.compiled.vector import add_scaled, dot

_BAND, _WIDE = 256, 500
_SETTING_THREADS = threading.Lock()
"""The limit holds for the whole process, so callers take turns to set and restore it."""


def absorb_rows(triangle: Floats, chunk: Floats) -> None:
    """Reflect the rows of `chunk` into `triangle`, destroying them. Both hold a column to a row."""
    if len(chunk) < _WIDE:
        _reflect_bands(triangle, chunk)
        return
    from scipy.linalg.lapack import dtpqrt
    from threadpoolctl import threadpool_limits

    square = triangle[:, : len(chunk)]
    with _SETTING_THREADS, threadpool_limits(1, "blas"):
        square[:] = dtpqrt(0, 64, square.T, chunk.T, overwrite_a=True, overwrite_b=True)[0].T


@kernel
def _reflect_bands(triangle: Floats, chunk: Floats) -> None:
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
