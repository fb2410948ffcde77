"""Gaussian elimination on the small symmetric block that belongs to one factor."""

from combopt.array_types import Floats
from combopt.compiled import routine


@routine
def eliminate(block: Floats, count: int, tolerance: float) -> int:
    """Pivot on the first `count` rows of a lower triangle that has one row more.

    For the block [[A, b], [b', 0]] this leaves -b' inverse(A) b in the corner. Pivots within
    `tolerance` of zero are passed over. Returns the positive pivots less the negative ones.
    """
    balance = 0
    for pivot in range(count):
        value = block[pivot, pivot]
        if abs(value) > tolerance:
            balance += 1 if value > 0 else -1
            for row in range(pivot + 1, count + 1):
                block[pivot, row] = block[row, pivot]  # the upper triangle is spare: read by rows
            source = block[pivot]
            for row in range(pivot + 1, count + 1):
                target, factor = block[row], source[row] / value
                for column in range(pivot + 1, row + 1):
                    target[column] -= factor * source[column]
    return balance
