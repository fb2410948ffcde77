"""Mutable groups of scalars, which kernels read as attributes and Python as items."""

from typing import Any

import numpy as np

# Inside a kernel a record is a single pointer, so passing one costs nothing.
Record = Any


def layout(*, integers: str = "", floats: str = "") -> np.dtype[np.void]:
    """Describe a record by the space-separated names of its fields."""
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


def record(fields: np.dtype[np.void], **values: float) -> Record:
    """Make a record whose fields are zero unless given."""
    made = np.zeros(1, fields)[0]
    for name, value in values.items():
        made[name] = value
    return made
