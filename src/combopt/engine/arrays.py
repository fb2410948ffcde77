"""Finding the memory that a kernel can write to, whatever the method, space or objective."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.compiled.packed import unpacked
from combopt.engine.callee import CALLEE
from combopt.runtime.archive import Arrays


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What nested tuples and lists hold, each under its dotted path."""
    value = unpacked(value)
    if isinstance(value, tuple | list):
        for name, field in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from leaves(field, f"{path}.{name}")
    else:
        yield path, value


def _writable(value: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for path, leaf in leaves(value, name):
        array: Any = (
            leaf.base if isinstance(leaf, np.void) else leaf
        )  # a record is a view of an array
        is_writable = isinstance(array, np.ndarray) and array.flags.writeable and array.size
        if is_writable and array.dtype != CALLEE:  # addresses are constant, and local
            yield path, array


def own_arrays(value: Any, name: str, twin: Any = ()) -> Arrays:
    """The arrays and records within nested tuples, each under its dotted path from `name`.

    What is shared with `twin`, made in the same way for another run, is left out: it is data, such
    as a table of distances, and is never written to.
    """
    theirs = dict(_writable(twin, name))
    return {
        path: array
        for path, array in _writable(value, name)
        if not (path in theirs and np.may_share_memory(array, theirs[path]))
    }
