"""Matching a call's arguments to a function's parameters, as R does."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from combopt.selection.formula.operators import as_numbers
from combopt.selection.formula.syntax import Call, Expression, Literal, label

if TYPE_CHECKING:
    from combopt.selection.formula.values import Evaluator

_NULL = Literal(None, "NULL")


def bound(call: Call, parameters: Sequence[str]) -> dict[str, Expression]:
    """The arguments by parameter: first those with names, then the others in order."""
    found: dict[str, Expression] = {}
    for name, value in call.options:
        if name not in parameters:
            raise ValueError(
                f"the argument {name} of {label(call)} is not supported; "
                f"{call.function}() takes {', '.join(parameters)}"
            )
        if name in found:
            raise ValueError(f"{label(call)} gives {name} twice")
        found[name] = value
    free = [name for name in parameters if name not in found]
    if len(call.arguments) > len(free):
        raise ValueError(
            f"{label(call)} has too many arguments; {call.function}() takes {', '.join(parameters)}"
        )
    found |= zip(free, call.arguments, strict=False)
    found = {name: value for name, value in found.items() if value != _NULL}
    if parameters[0] not in found:
        raise ValueError(f"{label(call)} lacks its argument {parameters[0]}")
    return found


class Arguments:
    """A call's arguments, evaluated and checked as they are asked for."""

    def __init__(self, rows: "Evaluator", call: Call, parameters: str) -> None:
        self.rows, self.call, self._given = rows, call, bound(call, parameters.split())

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def __getitem__(self, name: str) -> Expression:
        if name not in self._given:
            raise ValueError(f"{label(self.call)} lacks its argument {name}")
        return self._given[name]

    def numeric(self, name: str) -> Any:
        """A column of numbers, or one number."""
        return as_numbers(self.rows.compute(self[name]), self.call)

    def constants(self, name: str) -> list[Any]:
        return self.rows.constants(self[name])

    def numbers(self, name: str, *, finite: bool = True) -> list[float]:
        values = self.constants(name)
        if any(
            isinstance(one, str) or one != one or (finite and math.isinf(one)) for one in values
        ):
            raise ValueError(
                f"the {name} of {label(self.call)} must be {'finite ' * finite}numbers"
            )
        return values

    def number(self, name: str) -> float:
        if len(values := self.numbers(name)) != 1:
            raise ValueError(f"the {name} of {label(self.call)} must be one number")
        return values[0]

    def whole(self, name: str, default: int, least: int, most: int) -> int:
        values = self.constants(name) if name in self else [default]
        if len(values) != 1 or values[0] not in range(least, most + 1):
            raise ValueError(f"{label(self.call)} needs a whole {name} from {least} to {most:,}")
        return int(values[0])

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.number(name)) if name in self else default
