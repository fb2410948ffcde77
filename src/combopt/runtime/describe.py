"""Arguments as short texts that are the same in every process and every release."""

import dataclasses
import functools
import hashlib
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_MOST_LISTED = 12


def digest(arrays: Iterable[ArrayLike]) -> str:
    """A fingerprint of the arrays' shapes and numbers, whatever their widths and byte order."""
    total = hashlib.sha256()
    for array in map(np.asarray, arrays):
        total.update(repr(array.shape).encode())
        total.update(np.ascontiguousarray(array, "<f8" if array.dtype.kind == "f" else "<i8").data)
    return total.hexdigest()[:16]


def call_that_makes(value: Any, written: Callable[[Any], str], *, by_name: bool = False) -> str:
    """A dataclass as a call, without the arguments that are at their defaults."""
    given = []
    for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
        argument, is_required = getattr(value, field.name), field.default is dataclasses.MISSING
        if field.init and (is_required or describe(argument) != describe(field.default)):
            name = "" if is_required and not by_name else f"{field.name}="
            given.append(name + written(argument))
    return f"{type(value).__name__}({', '.join(given)})"


def describe(value: Any) -> str:
    """Functions go by name. Settings at their defaults are left out, so new ones change nothing."""
    if value is None or isinstance(value, str | bool | np.bool_):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, numbers.Real):
        return repr(int(value) if float(value).is_integer() else float(value))  # type: ignore[call-overload]
    if isinstance(value, list | tuple | np.ndarray):
        if len(value) <= _MOST_LISTED:
            return f"[{', '.join(map(describe, value))}]"
        if isinstance(value[0], numbers.Real | np.ndarray):
            return f"<{len(value)} entries, {digest([value])}>"
        text = "\n".join(map(describe, value)).encode(errors="replace")
        return f"<{len(value)} entries, {hashlib.sha256(text).hexdigest()[:16]}>"
    if isinstance(value, functools.partial):
        return describe(value.func)
    if dataclasses.is_dataclass(value) and not callable(value):
        return call_that_makes(value, describe, by_name=True)
    return str(getattr(value, "__name__", type(value).__name__))
