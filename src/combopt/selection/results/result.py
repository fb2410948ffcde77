"""What a selection returns."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.array_types import Floats
from combopt.formats import as_table
from combopt.formats.output import PathName
from combopt.report.document import Picture, write_report
from combopt.report.page import Part, as_text
from combopt.report.printed import Printed
from combopt.report.wording import jsonable
from combopt.runtime.checks import number, one_of, whole
from combopt.runtime.seeds import resolve_seed
from combopt.runtime.workers import AnyExecutor
from combopt.selection.problem import Problem
from combopt.selection.procedure import Procedure
from combopt.selection.results.profile import size_profile
from combopt.selection.results.ranked_model import RankedModel
from combopt.selection.results.stability import Stability, measure_stability
from combopt.selection.search.outcome import Step

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from combopt.selection.results.importance import Importance

_REPORTED = """terms columns intercept score criterion proven bound proven_places formula
    coefficients standard_errors p_values statistics family link positive n_rows n_dropped
    n_candidates max_terms notes method stop_reason evaluations seconds seed"""


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Printed):
    """The best model found, its closest rivals, and how far they are proven."""

    best: RankedModel
    models: tuple[RankedModel, ...]
    proven: bool
    """Whether no admissible model scores lower than `best`."""
    bound: float | None
    """No admissible model scores lower than this; None if the method gives no bound."""
    proven_places: int
    """How many of `models` are certainly in their true place."""
    path: tuple[Step, ...]
    """The steps that a stepwise method took."""
    stop_reason: str
    evaluations: int
    seconds: float
    seed: int
    _problem: Problem = field(repr=False)
    _procedure: Procedure = field(repr=False)

    @property
    def method(self) -> str:
        return self._procedure.name

    @property
    def terms(self) -> tuple[str, ...]:
        return self.best.terms

    @property
    def columns(self) -> tuple[str, ...]:
        return self.best.columns

    @property
    def intercept(self) -> bool:
        return self.best.intercept

    @property
    def score(self) -> float:
        return self.best.score

    @property
    def formula(self) -> str:
        return self.best.formula

    @property
    def coefficients(self) -> dict[str, float]:
        return self.best.coefficients

    @property
    def standard_errors(self) -> dict[str, float]:
        return self.best.standard_errors

    @property
    def p_values(self) -> dict[str, float]:
        return self.best.p_values

    @property
    def statistics(self) -> dict[str, float]:
        return self.best.statistics

    @property
    def criterion(self) -> str | float:
        return self._problem.criterion.name

    @property
    def family(self) -> str:
        return self._problem.response.family

    @property
    def link(self) -> str:
        return self._problem.response.link

    @property
    def positive(self) -> str | None:
        """The level that a binomial or Cox model takes as the event."""
        return self._problem.response.positive

    @property
    def n_rows(self) -> int:
        return self._problem.design.n_rows

    @property
    def n_dropped(self) -> int:
        return self._problem.design.n_dropped

    @property
    def n_candidates(self) -> int:
        """The number of terms that the search decided on."""
        return self._problem.groups.constraints.max_size

    @property
    def max_terms(self) -> int | None:
        return self._problem.max_terms

    @property
    def separating_terms(self) -> tuple[str, ...]:
        """Terms that together separate the outcomes completely, if such a set was found."""
        return self._problem.regression.separating_terms

    @property
    def notes(self) -> list[str]:
        """What was done to the data, and what else a reader of this model must know."""
        notes = [
            *self._problem.notes,
            *self.best.estimates.notes,
            *self._problem.regression.notes(),
        ]
        if len(self.terms) == self.max_terms and self._problem.rules.max_size < self.n_candidates:
            notes.append(
                f"The best model sits on the cap of {self.max_terms} terms; "
                "a larger one may score lower."
            )
        return notes

    @cached_property
    def importance(self) -> "Importance | None":
        """Each term's share of the weight of all admissible models, whatever `top` is.

        None unless the criterion is a penalised likelihood.
        """
        from combopt.selection.results.importance import compute_importance

        if not self._problem.criterion.is_likelihood:
            return None
        return compute_importance(self._problem, self.best._groups, self.score, self.seed)

    def stability(
        self,
        resamples: int = 200,
        *,
        time_limit: float = 1.0,
        rng: Any = None,
        workers: int | None = None,
        executor: AnyExecutor | None = None,
        progress: bool | None = None,
    ) -> Stability:
        """The share of bootstrap resamples of the rows in which each term is chosen.

        Each repeats this selection within `time_limit` seconds. `rng` defaults to its seed.
        They are shared among `workers` threads, or by an executor or a Dask client.
        """
        return measure_stability(
            self._problem,
            self._procedure,
            whole("resamples", resamples),
            time_limit=number("time_limit", time_limit, 0),
            seed=self.seed if rng is None else resolve_seed(rng),
            workers=workers,
            executor=executor,
            progress=progress,
        )

    def predict(self, new: Any, *, offset: Any = None, average: bool = False) -> Floats:
        """The best model's predictions, on the scale of the formula's left side.

        With `average`, the mean of the ranked models' predictions under their weights.
        """
        if not average:
            return self.best.predict(new, offset=offset)
        if self.best.weight is None:
            raise ValueError(
                f"{self._problem.criterion.title} gives models no weights to average by"
            )
        table = as_table(new)
        parts = (
            model.weight * model.predict(table, offset=offset)
            for model in self.models
            if model.weight
        )
        return sum(parts, start=np.zeros(table.n_rows))

    def to_statsmodels(self) -> Any:
        return self.best.to_statsmodels()

    def to_frame(self) -> "pd.DataFrame":
        """The ranking, one row for each model."""
        import pandas as pd

        fields = ("terms", "score", "delta", "weight", "formula")
        rows = [
            {"size": len(model.terms)} | {name: getattr(model, name) for name in fields}
            for model in self.models
        ]
        return pd.DataFrame(rows)

    def to_dict(
        self, *, importance: bool = False, stability: Stability | None = None
    ) -> dict[str, Any]:
        """Everything as plain values, ready for JSON. Importance is computed only on request."""
        result = {name: jsonable(getattr(self, name)) for name in _REPORTED.split()}
        result["models"] = [model.to_dict() for model in self.models]
        result["path"] = [jsonable(dataclasses.asdict(step)) for step in self.path]
        if importance:
            result["importance"] = jsonable(self.importance)
            result["importance_is_exact"] = self.importance is not None and self.importance.exact
        if stability is not None:
            result |= {"stability": dict(stability), "resamples": stability.resamples}
        return result

    def _parts(self, importance: bool = False, stability: Stability | None = None) -> list[Part]:
        from combopt.selection.results.summary import describe

        return describe(self, self._problem, importance, stability)

    def summary(self, *, importance: bool = False, stability: Stability | None = None) -> str:
        """The result as text, optionally with importance and the answer of `stability()`."""
        return as_text(self._parts(importance, stability))

    def plot(self, kind: str | Stability = "models") -> "Figure":
        """Draw which terms the ranked `"models"` hold, score against `"size"`, or each term's
        `"importance"` or `"stability"`. An answer of `stability()` is drawn without a new one.
        """
        from combopt.selection.results import plots

        if kind == "stability":
            kind = self.stability()
        if isinstance(kind, Stability):
            title = f"Chosen in {kind.resamples:,} bootstrap resamples"
            return plots.plot_shares(kind, self.terms, title)
        if one_of("kind", kind, ("models", "size", "importance", "stability")) == "models":
            return plots.plot_models(self.models, self._problem, isinstance(self, SelectionBySize))
        if kind == "size":
            return plots.plot_sizes(*self._size_profile(), self.models, self._problem)
        if self.importance is None:
            raise ValueError(f"{self._problem.criterion.title} gives models no weights to sum")
        return plots.plot_shares(self.importance, self.terms, "Importance")

    def _size_profile(self) -> tuple[list[int], Floats, bool]:
        return size_profile(self._problem, self.best._groups, self.seed)

    def _pictures(self, stability: Stability | None = None) -> Iterator[Picture]:
        yield "Each column is a model, and its dark cells are the terms that it holds.", self.plot()
        if self.stop_reason != "interrupted":  # the next two take a few seconds of searching
            yield "How much worse the best model of each other size is.", self.plot("size")
            if self.importance is not None:
                caption = f"Each term's share of the models' weight, {self.importance.method}."
                yield caption, self.plot("importance")
        if stability is not None:
            yield "How often each term is chosen when the rows are resampled.", self.plot(stability)

    def report(
        self, path: PathName, *, importance: bool = False, stability: Stability | None = None
    ) -> None:
        """Write `summary` and the pictures as one self-contained web page."""
        parts = self._parts(importance, stability)
        write_report(path, "Model selection", parts, self._pictures(stability))


class SelectionBySize(Selection):
    """The best model of every size, smallest first. `result[k]` is the one with k terms.

    `proven` says that every one of them is the best of its size.
    """

    def __getitem__(self, size: int) -> RankedModel:
        for model in self.models:
            if len(model.terms) == size:
                return model
        raise KeyError(f"no admissible model with {size!r} terms was found")

    def __iter__(self) -> Iterator[RankedModel]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    def _size_profile(self) -> tuple[list[int], Floats, bool]:
        scores = np.array([model.score for model in self])
        return [len(model.terms) for model in self], scores, self.proven
