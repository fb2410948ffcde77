"""R's functions of single values, its summaries of a column, and its lists of constants."""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.formats import Labels, number_labels
from combopt.selection.formula.arguments import Arguments
from combopt.selection.formula.operators import (
    MAX_CONSTANTS,
    TRUTH,
    Constants,
    as_level,
    as_numbers,
    sequence,
    truth,
)
from combopt.selection.formula.syntax import PARENTHESES, Call, label

if TYPE_CHECKING:
    from combopt.selection.formula.values import Evaluator

_SAME_NAME = "log2 log10 log1p exp expm1 sqrt abs sign sin cos tan tanh asin acos atan asinh floor"
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "as.integer": np.trunc,
    "as.numeric": np.positive,
    "qlogis": lambda p: np.log(p) - np.log1p(-p),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}
SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("mean", "median", "min", "max", "sum")},
    "sd": lambda x: x.std(ddof=len(x) > 1),
    "var": lambda x: x.var(ddof=len(x) > 1),
    "IQR": lambda x: np.ptp(np.quantile(x, [0.25, 0.75])),
    "range": lambda x: [x.min(), x.max()],
}


def _identity(rows: "Evaluator", call: Call) -> Any:
    return rows.compute(Arguments(rows, call, "x")["x"])


def _elementwise(rows: "Evaluator", call: Call) -> Any:
    return _ELEMENTWISE[call.function](as_numbers(_identity(rows, call), call))


def _log(rows: "Evaluator", call: Call) -> Any:
    given = Arguments(rows, call, "x base")
    logarithm = np.log(given.numeric("x"))
    return logarithm / np.log(given.numeric("base")) if "base" in given else logarithm


def _round(rows: "Evaluator", call: Call) -> Any:
    """To the nearer of the two candidates as doubles, so that 0.15 becomes 0.1, as in R."""
    given = Arguments(rows, call, "x digits")
    x, scale = given.numeric("x"), 10.0 ** given.whole("digits", 0, -15, 15)
    steps = np.floor(x * scale)
    below, above = steps / scale, np.ceil(x * scale) / scale
    goes_down = (x - below < above - x) | ((x - below == above - x) & (steps % 2 == 0))
    return np.where(goes_down, below, above)[()]


def _parallel_extreme(rows: "Evaluator", call: Call) -> Any:
    given = Arguments(rows, call._replace(arguments=call.arguments[:1]), "x na.rm")
    lowest, highest = (np.fmin, np.fmax) if given.flag("na.rm", False) else (np.minimum, np.maximum)
    parts = (as_numbers(rows.compute(part), call) for part in call.arguments or [given["x"]])
    return reduce(lowest if call.function == "pmin" else highest, parts)


def _is_na(rows: "Evaluator", call: Call) -> Any:
    values = _identity(rows, call)
    return truth(
        values.codes < 0 if isinstance(values, Labels) else np.isnan(as_numbers(values, call))
    )


def _ifelse(rows: "Evaluator", call: Call) -> Any:
    given = Arguments(rows, call, "test yes no")
    test, answers = given.numeric("test"), [rows.compute(given[name]) for name in ("yes", "no")]
    is_text = [
        isinstance(one, str) or (isinstance(one, Labels) and not set(one.levels) <= set(TRUTH))
        for one in answers
    ]
    if not any(is_text):
        yes, no = (as_numbers(one, call) for one in answers)
        return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))[()]
    factors = [_as_factor(one, rows.n_rows, call) for one in answers]
    levels = sorted({level for factor in factors for level in factor.levels})
    places = {level: place for place, level in enumerate(levels)}
    yes, no = (np.array([*map(places.get, one.levels), -1])[one.codes] for one in factors)
    codes = np.where(np.isnan(test), -1, np.where(test != 0, yes, no))
    return Labels(codes.astype(np.int32), tuple(levels))


def _as_factor(values: Any, n_rows: int, call: Call) -> Labels:
    if isinstance(values, Labels):
        return values
    if isinstance(values, str):
        return Labels(np.zeros(n_rows, np.int32), (values,))
    return number_labels(np.broadcast_to(as_numbers(values, call), n_rows))


def _summary(rows: "Evaluator", call: Call) -> Any:
    """Gaps are always passed over, whatever `na.rm` says."""
    if len(call.arguments) > 1:
        remedy = f"; for each row's, write p{call.function}()" * (call.function in ("min", "max"))
        raise ValueError(f"{label(call)} is not supported: it takes one column{remedy}")
    x = Arguments(rows, call, "x na.rm")["x"]
    value = rows.learnt(call, lambda: np.array(SUMMARIES[call.function](rows.sample(x))).tolist())
    return Constants(map(np.float64, value)) if isinstance(value, list) else np.float64(value)


def _quantile(rows: "Evaluator", call: Call) -> Any:
    given = Arguments(rows, call, "x probs na.rm names")
    shares = given.numbers("probs") if "probs" in given else [0, 0.25, 0.5, 0.75, 1]
    if not all(0 <= share <= 1 + 1e-12 for share in shares):
        raise ValueError(f"the probs of {label(call)} must lie from 0 to 1")
    values = rows.learnt(
        call, lambda: np.quantile(rows.sample(given["x"]), np.minimum(shares, 1)).tolist()
    )
    return Constants(map(np.float64, values)) if len(values) != 1 else np.float64(values[0])


def _combine(rows: "Evaluator", call: Call) -> Constants:
    parts = (*call.arguments, *(part for _, part in call.options))
    values = [value for part in parts for value in rows.constants(part)]
    if any(isinstance(value, str) for value in values):
        return Constants(as_level(value) if value == value else value for value in values)
    return Constants(map(np.float64, values))


def _seq(rows: "Evaluator", call: Call) -> Constants:
    given = Arguments(rows, call, "from to by length.out")
    first, last = given.number("from"), given.number("to")
    if "length.out" in given:
        return Constants(np.linspace(first, last, given.whole("length.out", 1, 1, MAX_CONSTANTS)))
    step = given.number("by") if "by" in given else 1.0 if last >= first else -1.0
    return sequence(first, last, step, call)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys([PARENTHESES, "I"], _identity),
    **dict.fromkeys(_ELEMENTWISE, _elementwise),
    **dict.fromkeys(SUMMARIES, _summary),
    **dict.fromkeys(["pmin", "pmax"], _parallel_extreme),
    "log": _log,
    "round": _round,
    "is.na": _is_na,
    "ifelse": _ifelse,
    "quantile": _quantile,
    "c": _combine,
    "seq": _seq,
}
