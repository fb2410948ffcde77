"""R's operators, on columns and on constants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from combopt.formats import Labels
from combopt.formats.table import spell_number
from combopt.selection.formula.syntax import Expression, label

MAX_CONSTANTS = 10_000
TRUTH = ("False", "True")

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


class Constants(tuple[Any, ...]):
    """A vector that is not a column, such as `c(1, 2)`."""


def as_numbers(values: Any, source: Expression) -> Any:
    """A column of numbers, or one number. Truth counts as 0 or 1."""
    if isinstance(values, Labels) and set(values.levels) <= set(TRUTH):
        return np.array([level == "True" for level in values.levels] + [np.nan])[values.codes]
    if isinstance(values, Labels | str):
        raise ValueError(f"{label(source)} needs numbers, but has text or a factor")
    if isinstance(values, Constants):
        raise ValueError(
            f"{label(source)} needs a column or one number, not a list; to test for several "
            "values, write x %in% c(...)"
        )
    if np.ndim(values) > 1:
        raise ValueError(f"{label(source)} needs one column, but a basis or spline gives several")
    return values


def truth(holds: Any, is_missing: Any = False) -> Any:
    if not np.ndim(holds):
        return np.float64(np.nan if is_missing else holds)
    return Labels(np.where(is_missing, -1, holds).astype(np.int32), TRUTH)


def negate(value: Any, whole: Expression) -> Any:
    numbers = as_numbers(value, whole)
    return truth(numbers == 0, np.isnan(numbers))


def as_level(value: Any) -> str:
    return value if isinstance(value, str) else spell_number(value)


def sequence(first: float, last: float, step: float, whole: Expression) -> Constants:
    count = (last - first) / step if step else np.inf
    if not 0 <= count < MAX_CONSTANTS:
        raise ValueError(f"{label(whole)} must give from 1 to {MAX_CONSTANTS:,} numbers")
    return Constants(first + step * np.arange(int(count + 1e-10) + 1))


def apply(operator: str, left: Any, right: Any, whole: Expression) -> Any:
    if operator == "%in%":
        return _among(left, right if isinstance(right, Constants) else [right], whole)
    if operator == ":" and isinstance(left, float) and isinstance(right, float):
        return sequence(left, right, 1.0 if right >= left else -1.0, whole)
    if operator in _ARITHMETIC and isinstance(left, Constants) and isinstance(right, float):
        return Constants(apply(operator, one, right, whole) for one in left)
    if operator in _ARITHMETIC and isinstance(left, float) and isinstance(right, Constants):
        return Constants(apply(operator, left, one, whole) for one in right)
    if operator in ("==", "!=") and isinstance(right, Labels) and isinstance(left, str | float):
        left, right = right, left
    if operator in ("==", "!=") and isinstance(left, Labels) and _names_a_level(right, left):
        holds = _among(left, [right], whole).codes
        return truth(holds == (operator == "=="), left.codes < 0)
    left, right = as_numbers(left, whole), as_numbers(right, whole)
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](left, right)
    is_missing = np.isnan(left) | np.isnan(right)
    if operator in _COMPARISONS:
        return truth(_COMPARISONS[operator](left, right), is_missing)
    if operator == "&":  # one false side settles it, even if the other is missing
        holds = (left != 0) & (right != 0)
        return truth(holds, is_missing & holds)
    if operator == "|":
        holds = (abs(left) > 0) | (abs(right) > 0)
        return truth(holds, is_missing & ~holds)
    raise ValueError(f"{operator} is not supported inside {label(whole)}")


def _names_a_level(value: Any, factor: Labels) -> bool:
    is_truth = set(factor.levels) <= set(TRUTH)
    return isinstance(value, str) or (
        isinstance(value, float) and not is_truth and as_level(value) in factor.levels
    )


def _among(values: Any, wanted: Any, whole: Expression) -> Any:
    """As in R, the answer is never missing: a gap is among the wanted only if NA is."""
    if not all(isinstance(one, str | float) for one in wanted):
        raise ValueError(f"%in% needs constants on its right in {label(whole)}, as in c(1, 2)")
    levels = {as_level(one) for one in wanted if one == one}
    has_gap = any(one != one for one in wanted)
    if isinstance(values, Labels):
        if set(values.levels) <= set(TRUTH):
            levels |= {TRUTH[int(one)] for one in wanted if one in (0, 1)}
        found = np.array([level in levels for level in values.levels] + [has_gap])
        return truth(found[values.codes])
    distinct, which = np.unique(as_numbers(values, whole), return_inverse=True)
    hits = [as_level(one) in levels if one == one else has_gap for one in distinct.tolist()]
    return truth(np.array(hits, bool)[which])
