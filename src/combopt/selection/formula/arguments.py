"""Matching a call's arguments to a function's parameters, as R does."""

from collections.abc import Sequence

from combopt.selection.formula.syntax import Call, Expression, label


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
    if parameters[0] not in found:
        raise ValueError(f"{label(call)} lacks its argument {parameters[0]}")
    return found
