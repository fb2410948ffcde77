"""Finding the memory that a kernel can write to, whatever the method, space or objective."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.compiled.packed import unpacked
from combopt.engine.callee import CALLEE
from combopt.runtime.archive import Arrays


def _walk(value: Any, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    value = unpacked(value)
    if isinstance(value, tuple):
        for name, field in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from _walk(field, f"{path}.{name}")
    elif isinstance(value, np.void):
        yield from _walk(value.base, path)  # the array that the record is a view of
    elif isinstance(value, np.ndarray) and value.flags.writeable and value.size:
        is_addresses = value.dtype == CALLEE  # which are constant, and mean nothing elsewhere
        yield from () if is_addresses else [(path, value)]


def own_arrays(value: Any, name: str, twin: Any = ()) -> Arrays:
    """The arrays and records within nested tuples, each under its dotted path from `name`.

    What is shared with `twin`, made in the same way for another run, is left out: it is data, such
    as a table of distances, and is never written to.
    """
    theirs = dict(_walk(twin, name))
    return {
        path: array
        for path, array in _walk(value, name)
        if not (path in theirs and np.may_share_memory(array, theirs[path]))
    }
