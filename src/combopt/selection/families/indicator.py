"""Turning a column of two values into 0 and 1: which of them is the event."""

import json
from collections.abc import Callable
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.formats import Labels
from combopt.formats.table import spell_number
from combopt.report.wording import listed
from combopt.selection.design.design import without_empty_levels
from combopt.selection.formula.syntax import Chain, Expression, Prefix, label, written
from combopt.selection.formula.values import Evaluator


class Indicator(NamedTuple):
    values: Floats
    level: str
    comparison: str
    """What turns the column into the indicator in R, such as ` == "yes"`."""


def read_indicator(
    rows: Evaluator,
    expression: Expression,
    positive: Any,
    usual_event: Callable[[str, tuple[str, ...]], str | None],
) -> Indicator:
    """Without `positive`, `usual_event` picks among a named column's one or two levels."""
    factor, name = without_empty_levels(rows.labels(expression)), label(expression)
    levels = factor.levels
    if positive is None:
        level = usual_event(name, levels) if len(levels) <= 2 else None
        if level is None:
            raise ValueError(
                f"{name} has the values {listed(levels)}; say with positive which is the event, "
                f"as in positive={levels[-1]!r} (in the command, --positive {quote(levels[-1])})"
            )
    else:
        is_number = isinstance(positive, int | float | np.number) and not isinstance(positive, bool)
        wanted = spell_number(float(positive)) if is_number else str(positive)
        matches = [level for level in levels if level == wanted]
        matches = matches or [level for level in levels if level.casefold() == wanted.casefold()]
        if len(matches) != 1:
            raise ValueError(
                f"positive is {positive!r}, but {name} has the levels {listed(levels)}"
            )
        level = matches[0]
    is_text = isinstance(rows.values(expression), Labels)
    comparison = f" == {json.dumps(level, ensure_ascii=False) if is_text else level}"
    if set(levels) <= ({"False", "True"} if is_text else {"0", "1"}):
        comparison = "" if level in ("1", "True") else " == 0"
    return Indicator((factor.codes == levels.index(level)).astype(float), level, comparison)


def affirmative(levels: tuple[str, ...]) -> str | None:
    """The level that is 1, true or yes. Of 1 and 2 it is 2, as R's survival data have it."""
    usual = ("2",) if set(levels) == {"1", "2"} else ("1", "true", "yes", "y", "t")
    return next((level for level in levels if level.casefold() in usual), None)


def operand(expression: Expression) -> str:
    text = written(expression, for_r=True)
    return f"({text})" if isinstance(expression, Chain | Prefix) else text


def compared(expression: Expression, comparison: str) -> str:
    return operand(expression) + comparison if comparison else written(expression, for_r=True)


def event_in_words(expression: Expression, level: str) -> str:
    if level in ("True", "False"):
        return label(expression) + " being false" * (level == "False")
    return f"the event {level!r} of {label(expression)}"
