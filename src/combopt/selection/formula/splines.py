"""Regression splines with the knots and columns of R's `ns` and `bs`, and of `rcs` in rms."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.array_types import Floats
from combopt.selection.formula.arguments import Arguments
from combopt.selection.formula.syntax import Call, label

if TYPE_CHECKING:
    from combopt.selection.formula.values import Evaluator

MAX_DF = 200
_MANY_TIES = 0.05


def _knots(given: Arguments, columns_without_knots: int) -> list[float]:
    """The boundary knots, with the interior ones between them."""
    x, name = given.rows.sample(given["x"]), label(given.call)
    ends = (
        sorted(given.numbers("Boundary.knots")) if "Boundary.knots" in given else [x.min(), x.max()]
    )
    if len(ends) != 2 or ends[0] == ends[1]:
        raise ValueError(f"{name} needs two distinct boundary knots, and a column that varies")
    low, high = map(float, ends)
    if "knots" in given:
        inner = np.sort(given.numbers("knots"))
        if len(inner) > MAX_DF or not ((low < inner) & (inner < high)).all():
            raise ValueError(
                f"{name} needs at most {MAX_DF} knots, all between {low:g} and {high:g}"
            )
        return [low, *inner.tolist(), high]
    count = given.whole("df", columns_without_knots, columns_without_knots, MAX_DF)
    count -= columns_without_knots
    if not len(x := x[(low <= x) & (x <= high)]):
        raise ValueError(f"{name} has no value between its boundary knots")
    inner = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
    for end in (low, high):  # R moves a knot on the boundary an eighth of the way to the next
        if (is_tied := inner == end).any():
            if is_tied.all():
                raise ValueError(
                    f"so many values are {end:g} that all the knots of {name} fall there; "
                    "give them as knots = c(...)"
                )
            distances = inner[~is_tied] - end
            inner[is_tied] += distances[np.abs(distances).argmin()] / 8
    return [low, *inner.tolist(), high]


def _b_splines(knots: list[float], degree: int, has_constant: bool) -> Any:
    """The basis as a function of x, which continues its outer polynomials."""
    from scipy.interpolate import BSpline

    repeated = [knots[0]] * degree + knots + [knots[-1]] * degree
    return BSpline(repeated, np.eye(len(knots) + degree - 1)[:, int(not has_constant) :], degree)


def _bs(rows: "Evaluator", call: Call) -> Floats:
    given = Arguments(rows, call, "x df knots degree intercept Boundary.knots")
    degree, has_constant = given.whole("degree", 3, 1, 10), given.flag("intercept", False)
    knots = rows.learnt(call, lambda: _knots(given, degree + has_constant))
    return np.ascontiguousarray(_b_splines(knots, degree, has_constant)(rows.numbers(given["x"])).T)


def _ns(rows: "Evaluator", call: Call) -> Floats:
    """The cubic B-splines' combinations that have no curvature at the ends, and go on straight."""
    given = Arguments(rows, call, "x df knots intercept Boundary.knots")
    has_constant, x = given.flag("intercept", False), rows.numbers(given["x"])
    knots = rows.learnt(call, lambda: _knots(given, 1 + has_constant))
    basis, ends = _b_splines(knots, 3, has_constant), [knots[0], knots[-1]]
    curvatures = basis(ends, nu=2).T + 0.0  # the sign of a zero would choose the reflection
    basis.c = np.ascontiguousarray(basis.c @ np.linalg.qr(curvatures, mode="complete")[0][:, 2:])
    nearest = np.clip(x, *ends)
    columns, beyond = basis(nearest), np.flatnonzero(x != nearest)
    columns[beyond] += (x - nearest)[beyond, None] * basis(nearest[beyond], nu=1)
    return np.ascontiguousarray(columns.T)


def _harrell_knots(x: Floats, count: int) -> list[float]:
    """At quantiles, but in a small sample five values from each end, and beside a tied extreme."""
    distinct, tallies = np.unique(x, return_counts=True)
    if len(distinct) - 2 <= count:
        return distinct[1:-1].tolist()  # type: ignore[no-any-return]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    is_tied = tallies / len(x) >= _MANY_TIES
    first, last = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    x = np.sort(x[(~first | (x > distinct[1])) & (~last | (x < distinct[-2]))])
    free = count - int(first) - int(last)
    knots = np.quantile(x, np.linspace(0.5 if free <= 2 else tail, 1 - tail, free))
    if len(set(knots)) < min(free, 3):
        knots = np.quantile(x, np.linspace(tail, 1 - tail, 2 * free))
    if free > 1 and 5 <= len(x) < 100:
        knots[0], knots[free - 1] = knots[0] if first else x[4], knots[free - 1] if last else x[-5]
    return np.unique([*knots, *distinct[[1, -2]][[first, last]]]).tolist()  # type: ignore[no-any-return]


def _rcs(rows: "Evaluator", call: Call) -> Floats:
    """x itself, and then truncated cubes that cancel beyond the last knot (Harrell, 2015)."""
    given = Arguments(rows, call, "x parms")
    x, knots = rows.numbers(given["x"]), given.numbers("parms") if "parms" in given else []
    if len(knots) <= 1:
        count = given.whole("parms", 5, 3, MAX_DF)
        knots = rows.learnt(call, lambda: _harrell_knots(rows.sample(given["x"]), count))
    if not 3 <= len(places := np.unique(knots)) <= MAX_DF:
        raise ValueError(
            f"{label(call)} needs from 3 to {MAX_DF} distinct knots, but has {len(places)}; "
            "give them as rcs(x, c(...))"
        )
    cubes = (np.maximum(x - places[:, None], 0) / np.ptp(places) ** (2 / 3)) ** 3
    share = ((places[-1] - places[:-2]) / (places[-1] - places[-2]))[:, None]
    return np.vstack([x, cubes[:-2] - share * cubes[-2] + (share - 1) * cubes[-1]])


FUNCTIONS: dict[str, Callable[..., Any]] = {"ns": _ns, "bs": _bs, "rcs": _rcs}
