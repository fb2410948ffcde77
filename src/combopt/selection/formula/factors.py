"""R's functions that make factors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.formats import Labels
from combopt.report.wording import listed
from combopt.selection.formula.arguments import Arguments
from combopt.selection.formula.operators import MAX_CONSTANTS, TRUTH, as_level
from combopt.selection.formula.syntax import Call, label

if TYPE_CHECKING:
    from combopt.selection.formula.values import Evaluator

FACTOR_FUNCTIONS = ("C", "factor", "as.factor", "ordered", "as.ordered", "as.character")
GROUPING_FUNCTIONS = ("strata", "cluster", "random", "interaction")


def _recoded(factor: Labels, names: dict[str, str]) -> Labels:
    """With the levels that `names` gives for the old ones, in its order. Others become gaps."""
    places = {name: place for place, name in enumerate(dict.fromkeys(names.values()))}
    codes = [places[names[level]] if level in names else -1 for level in factor.levels]
    return replace(
        factor,
        codes=np.array([*codes, -1], np.int32)[factor.codes],
        levels=tuple(places),
        written=None,
    )


def _read_with(given: Arguments, name: str, like: Sequence[str]) -> tuple[Labels, list[str]]:
    """The factor `x`, and the levels that an argument names, in the factor's own spelling."""
    levels = [as_level(value) for value in given.constants(name) if value == value]
    factor = given.rows.labels(given["x"], (*like, *levels))
    if set(factor.levels) <= set(TRUTH):
        spellings = {"0": "False", "FALSE": "False", "1": "True", "TRUE": "True"}
        levels = [spellings.get(level, level) for level in levels]
    return factor, levels


def _factor(rows: "Evaluator", call: Call, like: tuple[str, ...] = ()) -> Labels:
    if call.function == "C" and len(call.arguments) > 1:
        raise ValueError(
            f"{label(call)} is not supported: contrasts are always with the first level, which "
            "relevel(x, ref) chooses"
        )
    given = Arguments(rows, call, "x levels labels ordered")
    is_ordered = given.flag("ordered", call.function.endswith("ordered"))
    if "levels" in given:
        factor, levels = _read_with(given, "levels", ())
        if call not in rows.memory and set(levels).isdisjoint(factor.levels):
            raise ValueError(f"{label(call)} names none of the levels {listed(factor.levels)}")
        rows.memory.setdefault(call, levels)
    elif "labels" in given:
        levels = rows.learnt(call, lambda: list(rows.whole_table.labels(given["x"]).levels))
        factor = rows.labels(given["x"], tuple(levels))
    else:
        factor = rows.labels(given["x"], like)
        return replace(factor, is_ordered=factor.is_ordered or is_ordered)
    names = list(map(as_level, given.constants("labels"))) if "labels" in given else levels
    if len(names) != len(levels):
        raise ValueError(f"{label(call)} has {len(names)} labels for {len(levels)} levels")
    factor = _recoded(factor, dict(zip(levels, names, strict=True)))
    return replace(factor, is_ordered=factor.is_ordered or is_ordered)


def _relevel(rows: "Evaluator", call: Call, like: tuple[str, ...] = ()) -> Labels:
    given = Arguments(rows, call, "x ref")
    factor, named = _read_with(given, "ref", like)

    def reference() -> str:
        levels, ref = rows.whole_table.labels(given["x"]).levels, given.constants("ref")
        is_position = len(ref) == 1 and ref[0] in range(1, len(levels) + 1)
        if is_position and not set(levels) <= set(TRUTH):  # as in R, a number counts the levels
            return levels[int(ref[0]) - 1]
        if len(named) != 1 or named[0] not in factor.levels:
            raise ValueError(f"the ref of {label(call)} must be one of {listed(levels)}")
        return named[0]

    return _recoded(factor, {one: one for one in (rows.learnt(call, reference), *factor.levels)})


def _cut(rows: "Evaluator", call: Call) -> Labels:
    given = Arguments(rows, call, "x breaks labels include.lowest right dig.lab ordered_result")
    x, breaks = rows.numbers(given["x"]), sorted(given.numbers("breaks", finite=False))
    if len(breaks) == 1:
        count = given.whole("breaks", 0, 2, MAX_CONSTANTS)
        breaks = rows.learnt(call, lambda: _equal_intervals(rows.sample(given["x"]), count))
    if len(set(breaks)) < max(len(breaks), 2):
        raise ValueError(
            f"the breaks of {label(call)} must differ, but are {listed(map(as_level, breaks))}"
        )
    right, closed = given.flag("right", True), given.flag("include.lowest", False)
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes > len(breaks) - 2] = -1
    names = _interval_names(breaks, given.whole("dig.lab", 3, 1, 17), right, closed)
    is_ordered = given.flag("ordered_result", False)
    intervals = Labels(codes.astype(np.int32), tuple(names), is_ordered=is_ordered)
    if "labels" not in given:
        return intervals
    labels = list(map(as_level, given.constants("labels")))
    if len(labels) != len(names):
        raise ValueError(f"{label(call)} needs a label for each of its {len(names)} intervals")
    return _recoded(intervals, dict(zip(names, labels, strict=True)))


def _equal_intervals(x: Any, count: int) -> list[float]:
    """R widens the outer two by a thousandth of the range, so that they hold the extremes."""
    breaks = np.linspace(x.min(), x.max(), count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
    return breaks.tolist()  # type: ignore[no-any-return]


def _interval_names(breaks: list[float], digits: int, right: bool, closed: bool) -> list[str]:
    """With as many digits as tell the breaks apart."""
    spellings = ([f"{at + 0.0:.{count}g}" for at in breaks] for count in range(digits, 18))
    ends = [
        end.replace("inf", "Inf") for end in next(s for s in spellings if len(set(s)) == len(s))
    ]
    last = len(ends) - 2
    return [
        ("[" if not right or (closed and at == 0) else "(")
        + f"{ends[at]},{ends[at + 1]}"
        + ("]" if right or (closed and at == last) else ")")
        for at in range(last + 1)
    ]


def _groups(rows: "Evaluator", call: Call) -> Labels:
    Arguments(rows, call._replace(arguments=call.arguments[:1]), "x drop")
    return rows.groups(call.arguments)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(FACTOR_FUNCTIONS, _factor),
    **dict.fromkeys(GROUPING_FUNCTIONS, _groups),
    "relevel": _relevel,
    "cut": _cut,
}
