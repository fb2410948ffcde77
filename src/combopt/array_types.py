"""Short names for the kinds of array that annotations mention most."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Int32s = NDArray[np.int32]
Mask = NDArray[np.bool_]


def inner(left: Floats, right: Floats) -> float:
    """`left @ right` without BLAS, whose threads then spin on the cores that a proof needs."""
    return float(np.einsum("i,i", left, right))
