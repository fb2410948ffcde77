"""What `tune` found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from combopt.engine.method import Method
from combopt.methods.restarts import Restarts
from combopt.report.document import Picture
from combopt.report.page import Grid, Part, figure
from combopt.report.printed import Printed
from combopt.report.wording import counted, jsonable, span
from combopt.runlength.lengths import RunLengths
from combopt.runlength.measures import resolve_measure
from combopt.runtime.checks import one_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SHOWN = 10


def _overall(lengths: Sequence[RunLengths], measure: str | float) -> float:
    """The geometric mean over problems; of a mean log, that is the plain mean."""
    values = np.array([runs.measure(measure) for runs in lengths])
    if measure == "mean_log" or len(values) == 1:
        return float(values.mean())
    return float(np.prod(values ** (1 / len(values))))


class Trial(NamedTuple):
    """One setting's runs on each problem, at the cut-off that it was judged by."""

    settings: dict[str, Any]
    lengths: tuple[RunLengths, ...]
    dropped: bool

    def figures(self, measure: str | float) -> dict[str, Any]:
        return {
            "cutoff": max(runs.cutoff for runs in self.lengths),
            "solved": sum(len(runs.successes) for runs in self.lengths),
            "runs": sum(runs.runs for runs in self.lengths),
            "value": _overall(self.lengths, measure),
            "dropped": self.dropped,
        }


@dataclass(frozen=True, repr=False, kw_only=True)
class Tuning(Printed):
    """The outcome of `tune`.

    Attributes:
        method, settings, cutoff: The winner. With several problems, the cut-off is the longest.
        confirmed: Fresh runs of the winner at that cut-off, for each problem.
        trials: Every setting tried; for a method paced by its cut-off, with every cut-off tried.
        evaluations: What the tuning cost in all.
        seed: Pass it as `rng` to repeat the tuning.
    """

    _title = "Tuning"

    method: Method
    settings: dict[str, Any]
    cutoff: int
    measure: str | float
    confirmed: tuple[RunLengths, ...]
    trials: tuple[Trial, ...]
    grid: dict[str, list[Any]]
    evaluations: int
    seed: int

    @property
    def restarts(self) -> Restarts:
        """The winner with its restarts, to pass to `minimize`."""
        return Restarts(self.method, cutoff=self.cutoff)

    @property
    def value(self) -> float:
        """The measure on the fresh runs."""
        return _overall(self.confirmed, self.measure)

    def _ranked(self) -> list[Trial]:
        badness = resolve_measure(self.measure).badness
        return sorted(
            self.trials,
            key=lambda t: (t.dropped, float(badness(_overall(t.lengths, self.measure)))),
        )

    def _parts(self) -> Iterator[Part]:
        title = resolve_measure(self.measure).title
        yield f"Use {self.restarts}."
        for number, runs in enumerate(self.confirmed, 1):
            where = f" of problem {number}" if self.confirmed[1:] else ""
            interval = span(runs.interval(self.measure))
            yield (
                f"On {counted(runs.runs, 'fresh run')}{where}, {len(runs.successes):,} succeeded: "
                f"{title} {figure(runs.measure(self.measure))}"
                + (f" (95% interval {interval})." if interval else ".")
            )
        rows = []
        for trial in self._ranked()[:_SHOWN]:
            cutoff, solved, count, value, dropped = trial.figures(self.measure).values()
            figures = [figure(cutoff), f"{solved:,}/{count:,}", figure(value)]
            rows.append([*map(str, trial.settings.values()), *figures, "dropped" * dropped])
        header = [*self.grid, "cut-off", "solved", title, ""]
        yield Grid(header, rows, ">" * len(header))
        yield (
            f"{counted(len(self.trials), 'candidate')} took {self.evaluations:,} evaluations, and "
            f"{sum(trial.dropped for trial in self.trials):,} dropped out early. The winner is the "
            "best after a margin for its number of successes."
        )

    def _pictures(self) -> Iterator[Picture]:
        yield "Each cell shows the best trial with those settings.", self.plot()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each trial, best first."""
        import pandas as pd

        return pd.DataFrame([t.settings | t.figures(self.measure) for t in self._ranked()])

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON can hold them."""
        names = ("method", "settings", "cutoff", "measure", "value", "grid", "evaluations", "seed")
        trials = [{"settings": t.settings} | t.figures(self.measure) for t in self._ranked()]
        return {name: jsonable(getattr(self, name)) for name in names} | {
            "confirmed": [runs.to_dict() for runs in self.confirmed],
            "trials": jsonable(trials),
        }

    def plot(
        self, *settings: str, measure: str | float | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a heat map of `measure` over one or two settings, by default the grid's first.

        Each cell shows the best trial with those settings. With no grid, it is over the cut-offs.
        """
        from combopt.runlength.plots import plot_heat_map

        if len(settings) > 2:
            raise ValueError(f"a heat map shows at most two settings, not {len(settings)}")
        measure = self.measure if measure is None else measure
        if not self.grid and not settings:
            figures = [trial.figures(measure) for trial in reversed(self.trials)]
            cutoffs, row = ([each[key] for each in figures] for key in ("cutoff", "value"))
            return plot_heat_map(
                np.array([row]), {"cut-off": cutoffs}, resolve_measure(measure), ax
            )
        names = [one_of("a setting", name, self.grid) for name in settings] or list(self.grid)[:2]
        sides = {name: self.grid[name] for name in names}
        values = np.full([*map(len, sides.values()), 1, 1][:2], np.nan)
        for trial in reversed(self._ranked()):
            cell = [options.index(trial.settings[name]) for name, options in sides.items()]
            values[tuple(cell)] = _overall(trial.lengths, measure)
        return plot_heat_map(values.T, sides, resolve_measure(measure), ax)
