"""Small helpers for sentences, and a result's numbers as JSON."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from combopt.report.page import figure


def listed(items: Iterable[str], most: int = 8) -> str:
    """ "a, b and c", or "a, b and 40 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, length in [("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("min", 60)]:
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"


def span(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{figure(low)} to {figure(high)}" if low < math.inf and high > 0 else ""


def public_fields(result: Any) -> dict[str, Any]:
    """The public fields of a dataclass, as JSON can hold them."""
    names = [field.name for field in dataclasses.fields(result) if field.name[0] != "_"]
    return {name: jsonable(getattr(result, name)) for name in names}


def jsonable(value: Any) -> Any:
    """Return `value` as JSON can hold it, with `None` for a number that is not finite."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else repr(value)
