"""Choosing a cut-off that holds up on fresh runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.report.page import figure
from combopt.report.wording import counted, public_fields, span
from combopt.runlength.measures import Measure, resolve_measure
from combopt.runlength.resampling import central_range, coarse, resampled
from combopt.runlength.tally import Tally

# By how many standard errors each cut-off's chance of success is lowered before it is judged. The
# usual two are too few, since the best of many cut-offs is the luckiest of many.
CAUTION = 4.0
_LEAST_SUCCESSES = 5
RULE = (
    "the best of the cut-offs that rest on at least five successes, or on most of them, once each "
    "one's chance of success is lowered by four standard errors"
)
_RESAMPLES = 399


def best_place(tally: Tally, measure: Measure, caution: float) -> Any:
    """Where in `tally.times` the best cut-off is. It is always the time of a success."""
    sweep, eligible = tally.sweep(caution), tally.wins > 0
    if caution:
        eligible &= sweep.successes >= np.minimum(_LEAST_SUCCESSES, tally.successes // 2 + 1)
    badness = measure.badness(measure(sweep))
    return np.where(eligible, np.minimum(badness, 1e300), np.inf).argmin(axis=-1)


def optimism(tally: Tally, measure: Measure, level: float) -> float:
    """How much worse than it looks the chosen cut-off may be, as a difference of badness.

    The choice is made again on each resample, for which the sample plays the part of the truth.
    """
    tally = coarse(tally)
    samples = resampled(tally, _RESAMPLES, np.random.default_rng(0))
    places = best_place(samples, measure, CAUTION)
    seeming = measure.badness(measure(samples.sweep()))[np.arange(_RESAMPLES), places]
    true = measure.badness(measure(tally.sweep()))[places]
    known = np.isfinite(seeming) & np.isfinite(true)
    return central_range(true[known] - seeming[known], level)[1] if known.any() else 0.0


@dataclass(frozen=True, repr=False)
class Advice:
    """A recommended cut-off, and what to expect of it.

    Attributes:
        value, interval: The measure at `cutoff`, with a 95% interval that allows for the choice.
        successes: How many of the `runs` succeeded within `cutoff`.
        full_value: The measure at the cut-off that the runs were made with.
        plain_cutoff, plain_value, plain_successes: The same for the cut-off that merely looks best.
    """

    measure: str | float
    cutoff: int
    value: float
    interval: tuple[float, float]
    successes: int
    runs: int
    full_value: float
    plain_cutoff: int
    plain_value: float
    plain_successes: int

    def summary(self) -> str:
        title = resolve_measure(self.measure).title
        text = (
            f"Restart after {counted(self.cutoff, 'evaluation')}: {title} {figure(self.value)} "
            f"(95% interval {span(self.interval)}), against {figure(self.full_value)} at the full "
            f"cut-off. This rests on {self.successes:,} of {counted(self.runs, 'run')}, and is "
            f"{RULE}."
        )
        if self.plain_cutoff != self.cutoff:
            text += (
                f" The plain optimum, {figure(self.plain_value)} at {self.plain_cutoff:,}, "
                f"rests on {counted(self.plain_successes, 'run')}."
            )
        return text

    __repr__ = summary

    def to_dict(self) -> Any:
        return public_fields(self)
