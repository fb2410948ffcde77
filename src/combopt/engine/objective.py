"""How a compiled objective that is updated move by move plugs into every method.

The objective is a named tuple of arrays, scalars and other named tuples. Give its class a body for
each of the four functions below with `combopt.compiled.implements`, and return an instance from
`Problem.incremental`:

    @implements(price, Weights)
    def _price(objective, x, move):
        ...

A search has a *current point*, of which the objective may keep a summary (a swept Gram matrix, a
table of conflicts). The driver calls each function from one place, and promises that

- `jump` comes before the first `price` or `take`, and only `jump` and `take` change the current
  point. `evaluate` can come at any time, and must leave the summary valid;
- `take` gets a move that was priced since the last change, though not always the latest one priced,
  and never one priced at infinity;
- `jump` can get any point of the space, even one whose value is infinite. It is often the point
  just evaluated, and often differs from the old current point in only a few places.

Points are contiguous `int64` arrays (`float64` for `Reals`), and must not be written to or kept.
A move is a contiguous `int64` array of one or more *changes*, whose form each space's module gives.
For `Bits` a change is one number, so a move lists the distinct positions that flip: one, unless the
user asks for a wider neighbourhood.

An objective that keeps no summary can leave out `take` and `jump`.

Lower is better. Infinity marks a point that is not allowed, and NaN one that failed. Each call of
`evaluate` or `price` counts as one evaluation. An objective that wants more than the single best
point, such as a ranking, keeps that itself.
"""

from typing import Any

from numpy.typing import NDArray

from combopt.compiled import generic, implements, kernel

Point = NDArray[Any]
Move = NDArray[Any]


@generic
def evaluate(objective: Any, x: Point) -> float:
    """Return the value of any point `x`."""
    raise NotImplementedError


@generic
def price(objective: Any, x: Point, move: Move) -> float:
    """Return the value (not the difference) that the current point `x` would have after `move`."""
    raise NotImplementedError


@generic
def take(objective: Any, x: Point, move: Move) -> None:
    """Update the summary for `move`. The current point `x` is still the one before the move."""
    raise NotImplementedError


@generic
def jump(objective: Any, x: Point) -> None:
    """Make the summary describe `x`, the new current point."""
    raise NotImplementedError


@implements(take, tuple)
def _take_nothing(objective: Any, x: Point, move: Move) -> None:
    pass


@implements(jump, tuple)
def _keep_nothing(objective: Any, x: Point) -> None:
    pass


@kernel
def evaluate_once(objective: Any, x: Point) -> float:
    """`evaluate`, for Python to call."""
    return evaluate(objective, x)
