"""Columns from NumPy arrays and lists of Python values."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.cells import USUAL, Notation, Texts, read_texts
from combopt.formats.table import Dates, Labels, Numbers, Reading, spell_number

_TRUTHS = (bool, np.bool_)
_TIMES = (datetime.date, datetime.time, np.datetime64)
_ABSENT_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
"""By name, since pandas and numpy.ma may not be loaded."""


def read_array(values: NDArray[Any], name: str, notation: Notation = USUAL) -> Reading:
    kind = values.dtype.kind
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        return read_objects(values.tolist(), name, notation)
    if kind in "fiu":
        written = None if kind == "f" else partial(_digits, values)
        return notation.without_codes(Numbers(np.asarray(values, dtype=np.float64), written))
    if kind == "b":
        return category_labels(*_factorised(values))
    if kind == "M":
        return Dates(lambda: date_labels(*_factorised(values.astype("datetime64[us]"))))
    return read_objects(list(values) if kind == "m" else values.tolist(), name, notation)


def _digits(values: NDArray[Any]) -> Texts:
    """Whole numbers in full, since a float holds only 15 digits."""
    codes, distinct = _factorised(values)
    return Texts(codes.astype(np.int32), list(map(str, distinct)))


def _factorised(values: NDArray[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    distinct, codes = np.unique(np.asarray(values), return_inverse=True)
    return codes, distinct.tolist()


def read_objects(values: Sequence[Any], name: str, notation: Notation = USUAL) -> Reading:
    types = set(map(type, values))
    if all(map(_is_numeric, types - {type(None)})):
        try:
            return notation.without_codes(Numbers(np.array(values, dtype=np.float64)))
        except OverflowError:
            raise ValueError(
                f"column {name!r} holds a number beyond 1.8e308, the largest float; rescale it"
            ) from None
    for kind in types:
        is_cell = issubclass(kind, (str, bytes, *_TRUTHS, *_TIMES)) or _is_numeric(kind)
        if not is_cell and kind.__name__ not in _ABSENT_TYPES:
            raise TypeError(
                f"column {name!r} holds values of type {kind.__name__}; "
                "convert them to numbers or text, or leave the column out"
            )
    texts = Texts.of(values if types == {str} else [spell(value) for value in values])
    # A float is no sign of a numeric column if it is only the NaN that marks a gap in text.
    has_numbers = any(map(_is_numeric, types)) and any(
        _is_numeric(type(value)) and value == value for value in values
    )
    return read_texts(texts, notation, typed=not has_numbers)


def category_labels(
    codes: NDArray[Any],
    categories: Sequence[Any],
    notation: Notation = USUAL,
    is_ordered: bool = False,
) -> Labels:
    """A factor whose levels keep the order of `categories`."""
    names = [None if category is None else spell(category) for category in categories]
    names = [None if name in (notation.missing or ()) else name for name in names]
    return replace(Texts(codes, ()).relabel(names, in_order=True), is_ordered=bool(is_ordered))


def date_labels(codes: NDArray[Any], dates: Sequence[Any]) -> Labels:
    return replace(Texts(codes, ()).relabel([spell(date) or None for date in dates]), is_date=True)


def spell(value: object) -> str:
    """A value as a file would hold it, so that files and frames give the same levels."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if type(value).__name__ in _ABSENT_TYPES:
        return ""
    if isinstance(value, float | np.floating):
        return spell_number(float(value))
    if isinstance(value, _TIMES):
        return str(value).removesuffix(" 00:00:00").removesuffix("NaT")
    return str(value)


def _is_numeric(kind: type) -> bool:
    return issubclass(kind, Real | Decimal) and not issubclass(kind, (*_TRUTHS, np.timedelta64))
