"""The measures of a restarted search, by name."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.runlength.tally import Tally


@dataclass(frozen=True)
class Measure:
    name: str | float
    title: str
    formula: Callable[[Tally], Any]
    larger_is_better: bool = False

    def __call__(self, tally: Tally) -> Floats:
        """The value at each of the tally's cut-offs, along the last axis."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(self.formula(tally), float)

    def badness(self, values: Any) -> Floats:
        """Put values on a scale where lower is better and a difference is the log of a ratio."""
        with np.errstate(divide="ignore"):
            logs = np.asarray(values, float) if self.name == "mean_log" else np.log(values)
        return np.where(np.isnan(logs), np.inf, -logs if self.larger_is_better else logs)

    def worsened(self, value: float, badness: float) -> float:
        """The value whose badness is greater by so much."""
        if self.name == "mean_log":
            return value + badness
        return float(value * np.exp(-badness if self.larger_is_better else badness))


def _quantile(name: str | float, title: str, level: float) -> Measure:
    return Measure(name, title, partial(Tally.quantile, level=level))


MEASURES = {
    str(measure.name): measure
    for measure in (
        Measure("mean", "mean cost", Tally.mean),
        _quantile("median", "median cost", 0.5),
        Measure("mean_log", "mean log cost", Tally.mean_log),
        Measure("mean_rate", "mean rate", Tally.mean_rate, larger_is_better=True),
        Measure("feoktistov", "Feoktistov's criterion", Tally.feoktistov),
        Measure("reliability", "reliability", attrgetter("reliability"), larger_is_better=True),
        Measure("mean_success", "mean of successes", Tally.mean_success),
        Measure("std_success", "s.d. of successes", Tally.std_success),
    )
}


def checked_level(name: str, level: Any) -> float:
    if isinstance(level, bool) or not isinstance(level, numbers.Real):
        raise TypeError(f"{name} must be a number between 0 and 1, not {level!r}")
    if not 0 < float(level) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {level!r}")
    return float(level)


def resolve_measure(measure: str | float) -> Measure:
    """Return the measure of that name, or the quantile at that level."""
    if not isinstance(measure, str):
        level = checked_level("measure, as a quantile's level,", measure)
        return _quantile(level, f"{100 * level:.10g}% quantile", level)
    if measure not in MEASURES:
        raise ValueError(
            f"measure must be one of {', '.join(map(repr, MEASURES))}, "
            f"or a quantile's level such as 0.9, not {measure!r}"
        )
    return MEASURES[measure]
