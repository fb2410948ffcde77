"""The dense linear algebra of a Newton step, on padded rows."""

from typing import Any

from combopt.array_types import Floats, Indices
from combopt.compiled import inline, routine
from combopt.compiled.vector import (
    LANES,
    Vector,
    add_scaled,
    load,
    padded,
    set_scaled,
    splat,
    store,
    total,
)
from combopt.selection.scores.watchdog import Watchdog, report_work

BAND = 4
CHUNK = 1024
"""`BAND` weighted rows of this length stay in the first-level cache."""

_Band = tuple[Vector, Vector, Vector, Vector]


@inline
def _plus_times(sums: _Band, band: _Band, x: Vector) -> _Band:
    return (
        sums[0] + band[0] * x,
        sums[1] + band[1] * x,
        sums[2] + band[2] * x,
        sums[3] + band[3] * x,
    )


@inline
def _add_totals(out: Floats, row: int, column: int, sums: _Band) -> None:
    for offset in range(BAND):
        out[row + offset, column] += total(sums[offset])


@routine
def add_cross_products(
    out: Floats,
    columns: Floats,
    left: Indices,
    right: Indices,
    weights: Floats,
    symmetric: bool,
    workspace: Any,
) -> None:
    """out[i, j] += sum(weights * columns[left[i]] * columns[right[j]]), in tiles of 4 by 2.

    `out` needs room for whole tiles. If `symmetric`, only its lower triangle is complete.
    """
    zeros = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
    weighted = workspace.weighted
    w0, w1, w2, w3 = weighted[0], weighted[1], weighted[2], weighted[3]
    for first in range(0, columns.shape[1], CHUNK):
        length = min(CHUNK, columns.shape[1] - first)
        for row in range(0, len(left), BAND):
            for offset in range(BAND):
                x = columns[left[min(row + offset, len(left) - 1)]]
                for at in range(0, length, LANES):
                    store(weighted[offset], at, load(weights, first + at) * load(x, first + at))
            for column in range(0, min(row + BAND, len(right)) if symmetric else len(right), 2):
                one, other = columns[right[column]], columns[right[min(column + 1, len(right) - 1)]]
                with_one = with_other = zeros
                for at in range(0, length, LANES):
                    band = load(w0, at), load(w1, at), load(w2, at), load(w3, at)
                    with_one = _plus_times(with_one, band, load(one, first + at))
                    with_other = _plus_times(with_other, band, load(other, first + at))
                _add_totals(out, row, column, with_one)
                _add_totals(out, row, column + 1, with_other)
            report_work(workspace.watchdog, length * len(right) / 8)


@inline
def clear(matrix: Floats, rows: int, columns: int) -> None:
    for row in range(rows):
        for at in range(0, columns, LANES):
            store(matrix[row], at, splat(0.0))


@routine
def invert(
    matrix: Floats, count: int, least_pivot: float, diagonal: Floats, watchdog: Watchdog
) -> bool:
    """Invert in place the positive definite matrix whose lower triangle is given, by Gauss-Jordan.

    Gives up, with False, at a pivot below `least_pivot` times its diagonal entry.
    """
    width = padded(count)
    for row in range(count):
        matrix[row, row] = diagonal[row] = matrix[row, row] + 1e-200
        for column in range(row + 1, width):
            matrix[row, column] = matrix[column, row] if column < count else 0.0
    for pivot in range(count):
        source = matrix[pivot, :width]
        value, source[pivot] = source[pivot], 1.0
        if not value > least_pivot * diagonal[pivot]:
            return False
        set_scaled(source, 1.0 / value, source)
        for row in range(count):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                add_scaled(matrix[row, :width], -factor, source)
        report_work(watchdog, count * width / 4)
    return True


@routine
def weighted_dot(weights: Floats, left: Floats, right: Floats) -> float:
    sums = splat(0.0)
    for at in range(0, len(weights), LANES):
        sums = sums + load(weights, at) * load(left, at) * load(right, at)
    return total(sums)  # type: ignore[no-any-return]
