"""Several methods' run lengths side by side."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from combopt.report.document import Picture
from combopt.report.page import Bullets, Grid, Part, figure
from combopt.report.printed import Printed
from combopt.report.wording import jsonable, span
from combopt.runlength.advice import RULE
from combopt.runlength.lengths import RunLengths
from combopt.runlength.measures import resolve_measure
from combopt.runlength.resampling import p_value
from combopt.runlength.storage import read_study, write_study

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SIGNIFICANT = 0.05
_COLUMNS = ("reliability", "mean_success", "std_success", "feoktistov", "mean")


@dataclass(frozen=True, repr=False)
class Study(Printed, Mapping[str, RunLengths]):
    """A mapping from each method's name to its `RunLengths`.

    Attributes:
        measure: What ranks the methods. See `RunLengths` for the choices.
        target: The value that a run had to reach, if known.
        settings: Each method as text, where known.
        paced: The methods that fit their schedule to the cut-off. Their runs cannot tell what
            another cut-off would do, so none is recommended; `tune` tries them.
        seed: Pass it as `rng` to repeat the study.
        stop_reason: `"finished"` or `"interrupted"`.
    """

    _title = "Run lengths"

    methods: dict[str, RunLengths]
    _: KW_ONLY
    measure: str | float = "mean"
    target: float | None = None
    settings: dict[str, str] = field(default_factory=dict)
    paced: Sequence[str] = ()
    notes: Sequence[str] = ()
    seed: int | None = None
    seconds: float | None = field(default=None, compare=False)
    stop_reason: str = "finished"

    def __post_init__(self) -> None:
        if not isinstance(self.methods, Mapping) or not all(
            isinstance(name, str) and isinstance(runs, RunLengths)
            for name, runs in self.methods.items()
        ):
            raise TypeError("methods must map each method's name to its RunLengths")
        if not self.methods:
            raise ValueError("methods is empty; a study needs at least one")
        measure = resolve_measure(self.measure).name
        vars(self).update(measure=measure, paced=tuple(self.paced), notes=tuple(self.notes))

    def __getitem__(self, name: str) -> RunLengths:
        if name not in self.methods:
            raise KeyError(f"no method is named {name!r}; there are {', '.join(map(repr, self))}")
        return self.methods[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.methods)

    def __len__(self) -> int:
        return len(self.methods)

    @cached_property
    def ranking(self) -> tuple[str, ...]:
        """The names, best first."""
        badness = resolve_measure(self.measure).badness
        return tuple(
            sorted(self, key=lambda name: float(badness(self[name].measure(self.measure))))
        )

    @property
    def leader(self) -> str | None:
        """The name of the best method, or `None` if no run succeeded."""
        return self.ranking[0] if any(len(runs.successes) for runs in self.values()) else None

    @cached_property
    def p_values(self) -> dict[str, float]:
        """For each other method, the two-sided p-value of its difference from the leader."""
        if self.leader is None:
            return {}
        measure, best = resolve_measure(self.measure), self[self.leader].tally
        return {name: p_value(measure, best, self[name].tally) for name in self.ranking[1:]}

    @property
    def clear_leader(self) -> bool:
        """Whether the leader beats every other method at the 5% level."""
        return max(self.p_values.values(), default=1) < _SIGNIFICANT

    def _advised(self) -> list[str]:
        return [n for n in self.ranking if len(self[n].successes) and n not in self.paced]

    def _verdict(self) -> str:
        if self.leader is None:
            return "No run of any method succeeded. Make longer runs, or set an easier target."
        text = f"{self.leader} leads by {resolve_measure(self.measure).title}"
        if self.clear_leader:
            largest = max(self.p_values.values())
            return f"{text}, and is clearly ahead of the rest (p at most {largest:.2g})."
        close = ", ".join(name for name, p in self.p_values.items() if p >= _SIGNIFICANT)
        return f"{text}, but these runs cannot tell it apart from {close}."

    def _comparison(self) -> Grid:
        rows = []
        for name in self.ranking:
            runs, p = self[name], self.p_values.get(name)
            figures = [figure(runs.measure(m)) for m in (*_COLUMNS[1:4], self.measure)]
            solved = f"{len(runs.successes):,}/{runs.runs:,}"
            interval = span(runs.interval(self.measure))
            rows.append([name, solved, *figures, interval, "" if p is None else f"{p:.3f}"])
        title = resolve_measure(self.measure).title
        header = (
            "method",
            "solved",
            "their mean",
            "s.d.",
            "Feoktistov",
            title,
            "95% interval",
            "p",
        )
        return Grid(header, rows, "<>>>>>>>")

    def _restarts(self) -> Grid:
        rows = []
        for name in self._advised():
            advice = self[name].recommend(self.measure)
            figures = (self[name].cutoff, advice.cutoff, advice.successes, advice.value)
            rows.append([name, *map(figure, figures), span(advice.interval)])
        title = resolve_measure(self.measure).title
        header = ("method", "ran for", "restart after", "rests on runs", title, "95% interval")
        return Grid(header, rows, "<>>>>>")

    def _parts(self) -> Iterator[Part]:
        notes = list(self.notes)
        if self.stop_reason == "interrupted":
            notes.append("Interrupted: these are the runs that were complete.")
        if self.paced:
            notes.append(
                f"Paced by the cut-off: {', '.join(self.paced)}. A shorter run of such a method "
                "follows another schedule, so use combopt.tune to choose its cut-off."
            )
        if len(self) == 1 and not self.paced:
            yield from self[self.ranking[0]]._parts(self.measure)
        else:
            if len(self) > 1:
                yield self._verdict()
            yield self._comparison()
            if self._advised():
                yield f"With restarts at {RULE}:"
                yield self._restarts()
            early = ", ".join(name for name, runs in self.items() if len(runs.early_failures))
            if early and (self.measure == "median" or isinstance(self.measure, float)):
                notes.append(
                    f"Some runs of {early} failed before the cut-off. A quantile charges them the "
                    "whole cut-off, and so is an upper bound; the mean cost is exact."
                )
            notes.insert(
                0,
                "Costs count evaluations until the target is reached, failed runs included. "
                "Feoktistov's criterion is the successes' mean over the share solved.",
            )
        if notes:
            yield Bullets(notes)

    def _pictures(self) -> Iterator[Picture]:
        yield "The chance of having reached the target, by evaluations spent.", self.plot()
        for name in self._advised()[:1]:
            yield from ((f"{name}: {text}", drawn) for text, drawn in self[name]._pictures())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each method, best first, with the ends of each figure's 95% interval."""
        import pandas as pd

        rows: dict[str, dict[str, float]] = {}
        for name in self.ranking:
            runs = self[name]
            row = rows[name] = {"runs": runs.runs, "cutoff": runs.cutoff}
            for measure in (*_COLUMNS, self.measure):
                labels = (str(measure), f"{measure}_low", f"{measure}_high")
                row.update(
                    zip(labels, (runs.measure(measure), *runs.interval(measure)), strict=True)
                )
            row["p_value"] = self.p_values.get(name, float("nan"))
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON can hold them, with each method's measures and `advice`."""
        advice = {name: self[name].recommend(self.measure).to_dict() for name in self._advised()}
        methods = {name: self[name].to_dict() | {"advice": advice.get(name)} for name in self}
        names = "leader clear_leader ranking p_values measure target settings paced notes seed"
        names += " seconds stop_reason"
        return {name: jsonable(getattr(self, name)) for name in names.split()} | {
            "methods": methods
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the study as JSON. Only another study is ever overwritten."""
        write_study(path, vars(self))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Study":
        """Read what `save` wrote."""
        return read_study(path, Study)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's reliability against evaluations."""
        from combopt.runlength.plots import plot_reliability

        return plot_reliability(ax, [(name, self[name]) for name in self.ranking])
