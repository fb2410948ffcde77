"""Dataclasses to and from JSON's values, checked against their annotations.

A field may be `str`, `bool`, `int`, `float`, `X | None`, `tuple[X, ...]`, `dict[str, X]`, a
dataclass of these, or `Any`. JSON has no infinity or NaN, so those are spelt as text.
"""

import dataclasses
import math
import types
import typing
from typing import Any

import numpy as np

_NOT_FINITE = ("inf", "-inf", "nan")
_WORDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return {one.name: to_plain(getattr(value, one.name)) for one in dataclasses.fields(value)}
    return value


def from_plain(kind: Any, value: Any, where: str) -> Any:
    """`value` as a `kind`, or a `ValueError` that names the place, beginning with `where`."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or type(value) is kind:
        return value
    if origin in (types.UnionType, typing.Union):
        return None if value is None else from_plain(inner[0], value, where)
    if origin is tuple:
        _require(isinstance(value, list), where, "a list")
        if set(map(type, value)) <= {inner[0]}:
            return tuple(value)
        return tuple(from_plain(inner[0], item, f"{where}[{at}]") for at, item in enumerate(value))
    if origin is dict:
        _require(isinstance(value, dict), where, "an object")
        return {key: from_plain(inner[1], item, f"{where}[{key!r}]") for key, item in value.items()}
    if dataclasses.is_dataclass(kind):
        return _record(kind, value, where)
    is_number = (type(value) is int and abs(value) < 1e308) or value in _NOT_FINITE
    _require(kind is float and is_number, where, _WORDS[kind])
    return float(value)


def _record(kind: Any, value: Any, where: str) -> Any:
    _require(isinstance(value, dict), where, "an object")
    fields, kinds = {one.name: one for one in dataclasses.fields(kind)}, typing.get_type_hints(kind)
    if unknown := value.keys() - fields.keys():
        raise ValueError(f"{where} has the unknown field {min(unknown)[:40]!r}")
    for name, field in fields.items():
        if name not in value and field.default is field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where} lacks {name!r}")
    return kind(**{name: from_plain(kinds[name], value[name], f"{where}.{name}") for name in value})


def _require(holds: bool, where: str, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{where} must be {wanted}")
