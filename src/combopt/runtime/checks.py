"""Checks of arguments, with messages that name them."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")


def several(option: str, given: Any, kind: type[Item], wanted: str) -> list[Item]:
    """Return one item, several or `None` as a list. `wanted` says in words what will do."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    found = [] if given is None else list(given) if is_several else [given]
    if not all(isinstance(item, kind) for item in found):
        raise TypeError(f"{option} takes {wanted}, not {given!r}")
    return found


def names(option: str, given: Any) -> list[str]:
    return several(option, given, str, "a name or a list of names")


def whole(name: str, value: Any, least: int = 1, most: int = 2**62) -> int:
    """Return `value` as an integer within bounds. A float such as 1e6 will do."""
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        if not float(value).is_integer():
            raise ValueError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least:,}, not {value!r}")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}, not {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    """Return `value` as a float within inclusive bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= float(value) <= most:
        bounds = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        wanted = "a number" if math.isnan(value) else bounds
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above zero."""
    if not 0 < number(name, value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value` if it is among `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def function(name: str, value: Any) -> None:
    """Check an optional function."""
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}")
