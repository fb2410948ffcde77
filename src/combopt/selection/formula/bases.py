"""Standardised columns and polynomials, which are learnt from the rows that are fitted."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.array_types import Floats
from combopt.selection.formula.arguments import Arguments
from combopt.selection.formula.syntax import Call, Literal, label

if TYPE_CHECKING:
    from combopt.selection.formula.values import Evaluator

MAX_DEGREE = 30


def _scale(rows: "Evaluator", call: Call) -> Floats:
    given = Arguments(rows, call, "x center scale")
    x = rows.numbers(given["x"])

    def setting(name: str, estimate: float, neutral: float) -> float:
        if name in given and not (
            isinstance(part := given[name], Literal) and type(part.value) is bool
        ):
            return given.number(name)
        return estimate if given.flag(name, True) else neutral

    def learn() -> list[float]:
        known = x[np.isfinite(x)]
        centre = setting("center", float(known.sum() / max(len(known), 1)), 0.0)
        spread = np.sqrt(np.sum((known - centre) ** 2) / max(len(known) - 1, 1))
        return [centre, setting("scale", float(spread) or 1.0, 1.0)]

    centre, spread = rows.learnt(call, learn)
    return (x - centre) / spread  # type: ignore[no-any-return]


def _poly(rows: "Evaluator", call: Call) -> Floats:
    """Powers of x, or by default R's orthonormal polynomials, by their recurrence."""
    if len(call.arguments) > 2:
        raise ValueError(f"{label(call)} is not supported; write poly(x, degree) for each column")
    given = Arguments(rows, call, "x degree raw")
    x, degree = rows.numbers(given["x"]), given.whole("degree", 1, 1, MAX_DEGREE)
    if given.flag("raw", False):
        return np.array([x**power for power in range(1, degree + 1)])
    learning = call not in rows.memory
    if learning and len(np.unique(x)) <= degree:
        raise ValueError(f"{label(call)} needs more than {degree} distinct values")
    mean, centres, norms = rows.learnt(call, lambda: [float(x.mean()), [], [len(x) ** 0.5]])
    x = x - mean
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for order in range(degree):
        if learning:
            centres.append(float(x @ columns[-1] ** 2))
        following = (x - centres[order]) * columns[-1] - norms[order] * columns[-2]
        if learning:
            norms.append(float(np.linalg.norm(following)))
        columns.append(following / norms[order + 1])
    return np.array(columns[2:])


FUNCTIONS: dict[str, Callable[..., Any]] = {"scale": _scale, "poly": _poly}
