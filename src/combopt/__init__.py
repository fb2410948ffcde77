"""Combinatorial optimisation for statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from combopt.selection.example import example_homes
    from combopt.selection.result import Selection, SelectionBySize
    from combopt.selection.rules import AtMostOne, Requires, Together
    from combopt.selection.select import select, select_by_size
    from combopt.selection.stepwise import Efroymson

# Where each public name lives. Modules load on first use, which keeps `import combopt` instant.
_HOMES: dict[str, str] = {
    "select": "combopt.selection.select",
    "select_by_size": "combopt.selection.select",
    "Selection": "combopt.selection.result",
    "SelectionBySize": "combopt.selection.result",
    "AtMostOne": "combopt.selection.rules",
    "Requires": "combopt.selection.rules",
    "Together": "combopt.selection.rules",
    "Efroymson": "combopt.selection.stepwise",
    "example_homes": "combopt.selection.example",
}

__all__ = [
    "AtMostOne",
    "Efroymson",
    "Requires",
    "Selection",
    "SelectionBySize",
    "Together",
    "example_homes",
    "select",
    "select_by_size",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'combopt' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
