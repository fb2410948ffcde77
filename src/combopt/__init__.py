"""Combinatorial optimisation for statistics."""

from importlib import import_module
from typing import Any

# Where each public name lives. Modules load on first use, which keeps `import combopt` instant.
_HOMES: dict[str, str] = {}

__all__: list[str] = []


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'combopt' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
