"""Observed run lengths, and what they say of the search when it is restarted."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from combopt.array_types import Floats
from combopt.report.document import Picture
from combopt.report.page import Bullets, Grid, Part, figure
from combopt.report.printed import Printed
from combopt.report.wording import counted, jsonable, span
from combopt.runlength.advice import CAUTION, Advice, best_place, optimism
from combopt.runlength.expectation import exact_mean, midpoint_mean
from combopt.runlength.measures import MEASURES, checked_level, resolve_measure
from combopt.runlength.resampling import central_range, usual_resamples
from combopt.runlength.tally import Counts, Tally, wilson
from combopt.runtime.checks import function, whole

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_RUNS, MAX_CUTOFF = 10**8, 10**15
LEVELS = (0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
_COSTS: tuple[str | float, ...] = ("mean", "median", 0.9, 0.99, "mean_log", "mean_rate")


def _checked_lengths(name: str, lengths: ArrayLike, least: int, cutoff: int) -> Counts:
    values = np.asarray(lengths)
    if values.ndim != 1 or (len(values) and values.dtype.kind not in "iuf"):
        raise TypeError(f"{name} must be a list of numbers of evaluations, one for each run")
    if len(bad := values[~((values >= least) & (values == np.floor(values.astype(float))))]):
        raise ValueError(f"{name} must hold whole numbers of at least {least}, not {bad[0]}")
    if len(values) and values.max() > cutoff:
        raise ValueError(
            f"{name} holds a run of {values.max():,} evaluations, beyond the cutoff of {cutoff:,}; "
            "raise cutoff, or leave that run out of the list so that it fails at the cutoff"
        )
    checked = np.sort(values.astype(np.int64))
    checked.flags.writeable = False
    return checked


class RunLengths(Printed):
    """Independent runs of one search, each of which reached its target or failed.

    The *cost* is the number of evaluations until the target is reached, if every failure is
    followed by a fresh run. A `measure` is `"mean"`, `"median"`, `"mean_log"`, `"mean_rate"`,
    `"feoktistov"`, `"reliability"`, `"mean_success"`, `"std_success"` or a quantile's level.

    Args:
        successes: The evaluations that each successful run took, counting from 1.
        runs: How many runs there were, with the failures.
        cutoff: The evaluations after which a run was given up.
        early_failures: The lengths of failed runs that ended by themselves before `cutoff`. The
            three means charge those lengths; `quantile`, `cdf` and `mean_of` charge `cutoff`.
    """

    _title = "Run lengths"

    def __init__(
        self, successes: ArrayLike, runs: int, cutoff: int, *, early_failures: ArrayLike = ()
    ) -> None:
        self.runs = whole("runs", runs, most=MAX_RUNS)
        self.cutoff = whole("cutoff", cutoff, most=MAX_CUTOFF)
        self.successes = _checked_lengths("successes", successes, 1, self.cutoff)
        failures = _checked_lengths("early_failures", early_failures, 0, self.cutoff)
        if (listed := len(self.successes) + len(failures)) > self.runs:
            raise ValueError(
                f"runs is {self.runs:,}, but the lengths of {listed:,} are given; "
                "runs counts successes and failures together"
            )
        self.early_failures = failures[failures < self.cutoff]

    @cached_property
    def tally(self) -> Tally:
        won, lost = len(self.successes), len(self.early_failures)
        times = np.concatenate([self.successes, self.early_failures, [self.cutoff]])
        wins = np.repeat([1, 0], [won, lost + 1])
        losses = np.repeat([0, 1, self.runs - won - lost], [won, lost, 1])
        return Tally.of(times, wins, losses)

    def restarted_at(self, cutoff: int) -> Self:
        """The same runs, had each been given up after `cutoff` evaluations."""
        cutoff = whole("cutoff", cutoff, most=MAX_CUTOFF)
        if cutoff > self.cutoff:
            raise ValueError(
                f"the runs were followed for {self.cutoff:,} evaluations, so they cannot tell what "
                f"a cutoff of {cutoff:,} would do; make longer runs"
            )
        failures = self.early_failures[self.early_failures < cutoff]
        within = self.successes[self.successes <= cutoff]
        return type(self)(within, self.runs, cutoff, early_failures=failures)

    def measure(self, measure: str | float) -> float:
        """The value of any measure."""
        return float(resolve_measure(measure)(self.tally)[0])

    @property
    def reliability(self) -> float:
        """The share of runs that succeeded."""
        return len(self.successes) / self.runs

    def mean(self) -> float:
        """The mean cost, failures included; infinite without a success."""
        return self.measure("mean")

    def mean_log(self) -> float:
        """The mean of the cost's natural logarithm."""
        return self.measure("mean_log")

    def mean_rate(self) -> float:
        """The mean of 1/cost. Larger is better."""
        return self.measure("mean_rate")

    def mean_success(self) -> float:
        """The mean length of the successful runs alone; NaN if there is none."""
        return self.measure("mean_success")

    def std_success(self) -> float:
        """The sample standard deviation of the successful runs; NaN for fewer than two."""
        return self.measure("std_success")

    def feoktistov(self) -> float:
        """`mean_success` over `reliability`. It charges a failure only as much as a success."""
        return self.measure("feoktistov")

    def quantile(self, level: Any) -> Any:
        """The least cost that suffices with probability `level`, or an array for several levels."""
        if np.ndim(level):
            return np.array([self.quantile(each) for each in level])
        cost = self.measure(checked_level("level", level))
        return int(cost) if cost < math.inf else cost

    def cdf(self, evaluations: ArrayLike) -> Any:
        """The chance that the cost is at most `evaluations`, which may be an array."""
        spent = np.clip(np.asarray(evaluations, float), 0, 1e300)
        full_runs, rest = np.divmod(spent, self.cutoff)
        solved = np.searchsorted(self.successes, rest, side="right") / self.runs
        return (1 - (1 - self.reliability) ** full_runs * (1 - solved))[()]

    def mean_of(self, phi: Callable[[Any], Any], *, points: int | None = None) -> float:
        """The mean of `phi(cost)`: exactly, or by the midpoint rule over `points` quantiles."""
        function("phi", phi)
        if points is None:
            return exact_mean(self.tally, phi)
        return midpoint_mean(self.tally, phi, whole("points", points, most=10**7))

    def interval(
        self, measure: str | float = "mean", *, level: float = 0.95
    ) -> tuple[float, float]:
        """A bootstrap percentile interval, the same at each call; Wilson's for reliability."""
        level, chosen = checked_level("level", level), resolve_measure(measure)
        if measure == "reliability":
            z, count = NormalDist().inv_cdf((1 + level) / 2), len(self.successes)
            low, high = (float(wilson(count, self.runs, side)) for side in (-z, z))
        else:
            low, high = central_range(chosen(usual_resamples(self.tally))[:, 0], level)
        value = self.measure(measure)
        return min(low, value), max(high, value)

    def curve(self, measure: str | float = "mean") -> tuple[Counts, Floats]:
        """The cut-offs worth considering, which are the times of successes, and the measure."""
        won = self.tally.wins > 0
        values = resolve_measure(measure)(self.tally.sweep())
        return self.tally.times[won].astype(np.int64), values[won]

    def to_frame(self, measures: Sequence[str | float] | None = None) -> "pd.DataFrame":
        """Every measure, or those given, at every cut-off worth considering."""
        import pandas as pd

        measures = [*MEASURES, *LEVELS] if measures is None else measures
        cutoffs = pd.Index(np.unique(self.successes), name="cutoff")
        return pd.DataFrame({measure: self.curve(measure)[1] for measure in measures}, cutoffs)

    def best_cutoff(self, measure: str | float = "mean", *, plain: bool = False) -> int:
        """When to restart, if `measure` is what matters.

        So that a lucky run or two cannot decide, a cut-off must rest on five successes or on most
        of them, and its chance of success is lowered by four standard errors. With `plain`, it is
        the cut-off that is best on these very runs.
        """
        chosen = resolve_measure(measure)
        if not len(self.successes):
            raise ValueError(
                f"none of the {self.runs:,} runs succeeded, so no cutoff is better than another; "
                "make longer runs, or set an easier target"
            )
        return int(self.tally.times[best_place(self.tally, chosen, 0 if plain else CAUTION)])

    def recommend(self, measure: str | float = "mean") -> Advice:
        """`best_cutoff`, with what to expect of it on fresh runs and how it was chosen."""
        chosen = resolve_measure(measure)
        best = self.restarted_at(self.best_cutoff(measure))
        plain = self.restarted_at(self.best_cutoff(measure, plain=True))
        value = best.measure(measure)
        ends = (*best.interval(measure), chosen.worsened(value, optimism(self.tally, chosen, 0.95)))
        return Advice(
            measure=chosen.name,
            cutoff=best.cutoff,
            value=value,
            interval=(min(ends), max(ends)),
            successes=len(best.successes),
            runs=self.runs,
            full_value=self.measure(measure),
            plain_cutoff=plain.cutoff,
            plain_value=plain.measure(measure),
            plain_successes=len(plain.successes),
        )

    def arguments(self) -> dict[str, Any]:
        """What makes this value again, when passed to `RunLengths`."""
        return {
            "successes": self.successes.tolist(),
            "runs": self.runs,
            "cutoff": self.cutoff,
            "early_failures": self.early_failures.tolist(),
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RunLengths) and self.arguments() == other.arguments()

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.arguments()}

    def to_dict(self) -> dict[str, Any]:
        """The runs and their measures as JSON can hold them; `None` is infinite or undefined."""
        solved = len(self.successes) > 0
        figures = {name: self.measure(name) for name in MEASURES} | {
            "quantile": {level: self.quantile(level) for level in LEVELS},
            "interval": {name: self.interval(name) for name in MEASURES},
            "best_cutoff": {name: self.best_cutoff(name) if solved else None for name in _COSTS},
        }
        return self.arguments() | dict(jsonable(figures))

    def _parts(self, measure: str | float = "mean") -> Iterator[Part]:
        yield (
            f"{len(self.successes):,} of {counted(self.runs, 'run')} succeeded within "
            f"{counted(self.cutoff, 'evaluation')}."
        )
        if not len(self.successes):
            yield (
                "With no success the cost is infinite and no cut-off can be recommended. The "
                f"chance of success is below {100 * self.interval('reliability')[1]:.2g}% with 95% "
                "confidence. Make longer runs, or set an easier target."
            )
            return
        yield self.recommend(measure).summary()
        rows = []
        for name in dict.fromkeys([*_COSTS, measure, *MEASURES]):
            row = [resolve_measure(name).title, figure(self.measure(name)), "", "", ""]
            row[2] = span(self.interval(name))
            if name in (*_COSTS, "feoktistov", measure):
                best = self.restarted_at(self.best_cutoff(name))
                row[3:] = figure(best.cutoff), figure(best.measure(name))
            rows.append(row)
        header = ("measure", f"at {self.cutoff:,}", "95% interval", "best cut-off", "value there")
        yield Grid(header, rows, "<>>>>")
        notes = ["Costs count evaluations until the target is reached, failed runs included."]
        if len(self.early_failures):
            notes.append(
                f"{counted(len(self.early_failures), 'failed run')} ended before the cut-off. The "
                "means charge their true lengths; the quantiles charge the cut-off, and so are "
                "upper bounds."
            )
        yield Bullets(notes)

    def _pictures(self) -> Iterator[Picture]:
        yield "The chance of success with and without restarts.", self.plot()
        if len(self.successes):
            yield "Each measure of cost against the cut-off.", self.plot_cutoffs()

    def plot(self, cutoff: int | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw reliability against evaluations, with and without restarts at `cutoff`."""
        from combopt.runlength.plots import plot_reliability

        curves = [(f"one run of {self.cutoff:,}: mean cost {figure(self.mean())}", self)]
        if cutoff is not None or len(self.successes):
            cut = self.restarted_at(self.best_cutoff() if cutoff is None else cutoff)
            curves.append((f"restart after {cut.cutoff:,}: mean cost {figure(cut.mean())}", cut))
        return plot_reliability(ax, curves)

    def plot_cutoffs(self, measures: Sequence[str | float] = _COSTS) -> "Figure":
        """Draw each measure against the cut-off, marking the recommended one and the plain one."""
        from combopt.runlength.plots import plot_cutoffs

        return plot_cutoffs(self, [measures] if isinstance(measures, str | float) else measures)
