"""From the `rng` argument to a seed that a result can record."""

from typing import Any

import numpy as np


def resolve_seed(rng: Any) -> int:
    """Return an integer that repeats the run when passed as `rng`; an integer is its own seed."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        message = f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}"
        raise type(error)(message) from None
    return int(generator.integers(2**53))  # survives a JSON reader that has only doubles
