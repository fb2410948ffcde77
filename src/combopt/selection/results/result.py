"""What a selection returns."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from combopt.array_types import Floats
from combopt.formats.output import PathName
from combopt.report.document import Picture, write_report
from combopt.report.page import Part, as_text
from combopt.report.printed import Printed
from combopt.report.wording import jsonable
from combopt.runtime.checks import number, one_of, whole
from combopt.runtime.seeds import resolve_seed
from combopt.runtime.workers import AnyExecutor
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.inference.averaging import average
from combopt.selection.inference.resampling import Reselection
from combopt.selection.inference.selective import Adjusted
from combopt.selection.inference.stability import Stability, measure_stability
from combopt.selection.inference.weights import Importance, ModelWeights
from combopt.selection.models.coefficients import Coefficients
from combopt.selection.problem import Problem
from combopt.selection.procedure import Procedure
from combopt.selection.results.adjustment import (
    USUAL_SECONDS,
    adjust,
    adjustment_as_dict,
    as_frame,
    plot_adjusted,
    shown_adjustment,
)
from combopt.selection.results.fitted_model import FittedModel
from combopt.selection.results.mixed import component_rows
from combopt.selection.results.origin import Origin
from combopt.selection.results.prediction import NewRows
from combopt.selection.results.profile import size_profile
from combopt.selection.results.ranked_model import MODEL_PLOTS, RankedModel
from combopt.selection.results.record import candidate_formula, dropped_rows, record_of
from combopt.selection.results.summary import describe
from combopt.selection.results.table_options import TableOptions
from combopt.selection.results.validation import Validation, validate
from combopt.selection.scores.ranking import Ranking
from combopt.selection.search.outcome import Outcome, SizeErrors, Step

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_REPORTED = """terms columns intercept score criterion proven bound proven_places formula
    coefficients standard_errors p_values statistics family link positive n_rows n_dropped
    n_candidates candidate_formula dropped_rows kept max_terms within notes assumptions
    method stop_reason evaluations seconds seed"""
_CAPTIONS = {
    "forest": "Each coefficient of the model's terms, with its interval.",
    "effects": "How the prediction moves with each column, while the others stay at their medians "
    "or commonest levels.",
    "residuals": "If the model is right, the residuals follow the dotted lines. The bars are means "
    "of neighbouring rows, with two standard errors.",
}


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
    within: float | None
    """If the ranking is of the models within this much of the best."""
    cross_validation: SizeErrors | None
    """Under that criterion: `sizes`, their `errors` and `standard_errors`, and `chosen_size`."""
    _problem: Problem = field(repr=False)
    _procedure: Procedure = field(repr=False)
    _further_notes: tuple[str, ...] = field(default=(), repr=False)

    is_by_size = False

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
    def candidate(self) -> Any:
        """The best model as a criterion function gets it, to fit it again."""
        return self.best.candidate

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
    def variance_components(self) -> "pd.DataFrame":
        return self.best.variance_components

    @property
    def random_effects(self) -> "dict[str, pd.DataFrame]":
        return self.best.random_effects

    def reml(self) -> RankedModel:
        return self.best.reml()

    def compare_random(self, structures: str | Iterable[str]) -> "pd.DataFrame":
        return self.best.compare_random(structures)

    @property
    def criterion(self) -> str | float:
        return self._problem.criterion.name

    @property
    def family(self) -> str | None:
        """None if a criterion function fitted its own models."""
        return self._problem.family.name if self._problem.specification.has_estimates else None

    @property
    def link(self) -> str:
        return self._problem.family.link

    @property
    def positive(self) -> str | None:
        """The level that a binomial or Cox model takes as the event."""
        return self._problem.family.positive

    @property
    def n_rows(self) -> int:
        return self._problem.design.n_rows

    @property
    def n_dropped(self) -> int:
        return self._problem.design.n_dropped

    @property
    def dropped_rows(self) -> list[int]:
        """The positions of the table's rows that were not used, counted from 0."""
        return dropped_rows(self._problem)

    @property
    def candidate_formula(self) -> str:
        """Every term that was on offer, as R reads it."""
        return candidate_formula(self._problem)

    @property
    def n_candidates(self) -> int:
        """The number of terms that the search decided on."""
        return self._problem.groups.constraints.max_size

    @property
    def kept(self) -> tuple[str, ...]:
        """The terms that are in every model."""
        return self._problem.names(self._problem.groups.kept)

    @property
    def max_terms(self) -> int | None:
        return self._problem.max_terms

    @property
    def separating_terms(self) -> tuple[str, ...]:
        """Terms that together separate the outcomes completely, if such a set was found."""
        return self._problem.model_space.separating_terms

    @property
    def notes(self) -> list[str]:
        """What was done to the data, and what else a reader of this model must know."""
        notes = [*self._problem.notes, *self._further_notes, *self.best.estimates.notes]
        notes += self._problem.model_space.notes()
        if len(self.terms) == self.max_terms and self._problem.rules.max_size < self.n_candidates:
            notes.append(
                f"The best model sits on the cap of {self.max_terms} terms; "
                "a larger one may score lower."
            )
        return notes

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        """What a proof or a bound rests on that was not checked. Usually nothing."""
        return (*self._problem.family.assumptions(), *self._problem.model_space.assumptions())

    @property
    def importance(self) -> Importance | None:
        """Each term's share of the weight of all admissible models, computed on first use.

        None unless the criterion is a penalised likelihood.
        """
        return None if self.best._weights is None else self.best._weights.importance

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
        """The share of random halves of the rows in which each term is chosen.

        Its `table()` adds each coefficient's bias and spread, from as many bootstrap samples.
        Each repeats this selection within `time_limit` seconds. `rng` defaults to its seed.
        They are shared among `workers` threads, or by an executor or a Dask client.
        """
        count, reselection = whole("resamples", resamples), self._reselection(time_limit, rng)
        sharing = {"workers": workers, "executor": executor, "progress": progress}
        return measure_stability(self._problem, self.best.estimates, reselection, count, **sharing)

    def validate(
        self,
        resamples: int = 200,
        *,
        time_limit: float = 1.0,
        rng: Any = None,
        workers: int | None = None,
        executor: AnyExecutor | None = None,
        progress: bool | None = None,
    ) -> Validation:
        """Measures of prediction, corrected by repeating the selection on bootstrap samples.

        It also gives the calibration plot and a shrunken model. Options are as for `stability`.
        """
        count, reselection = whole("resamples", resamples), self._reselection(time_limit, rng)
        sharing = {"workers": workers, "executor": executor, "progress": progress}
        return validate(self.best, reselection, count, **sharing)

    def _reselection(self, time_limit: float, rng: Any) -> Reselection:
        limit = number("time_limit", time_limit, 0)
        seed = self.seed if rng is None else resolve_seed(rng)
        return Reselection.of(self._problem, self._procedure, self.best._groups, limit, seed)

    @cached_property
    def _adjustments(self) -> dict[Any, Adjusted | str]:
        return {}

    def selective(
        self,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        method: str = "auto",
        sigma: float | None = None,
        time_limit: float = USUAL_SECONDS,
        rng: Any = None,
    ) -> "pd.DataFrame":
        """The columns of `table`, with intervals and p-values that allow for the selection.

        The frame's `attrs` hold the `method` used, "exact", "approximate" or "split", and a `note`.

        Args:
            level: The confidence level of `low` and `high`.
            exponentiate: Give odds, rate or hazard ratios.
            method: "conditional" is given that this model was chosen. "split" chooses anew on half
                the rows and estimates on the others, so its terms may differ. "auto" conditions
                where it can, and otherwise splits with a warning.
            sigma: A linear model's residual standard deviation. By default the full model's.
            time_limit: Roughly the most seconds for either method.
            rng: For the split. By default the selection's seed.
        """
        adjusted = adjust(self, level, method, sigma, time_limit, rng)
        return as_frame(adjusted, method, exponentiate=exponentiate)

    def averaged(
        self, conditional: bool = False, *, level: float = 0.95, exponentiate: bool = False
    ) -> "pd.DataFrame":
        """The columns of `table`, averaged over the ranking, as by MuMIn's `model.avg`.

        A coefficient counts as zero in a model without it, unless `conditional`, when only the
        models with it count. The errors include the spread between the models.
        """
        if conditional not in (True, False):
            raise TypeError(f"conditional must be True or False, not {conditional!r}")
        table = self._averaged(level, conditional)
        return (table.exponentiated() if exponentiate else table).to_frame()

    def _averaged(self, level: float, conditional: bool = False) -> Coefficients:
        fits = [model.estimates for model in self.models]
        return average(fits, self._deltas_to_average_by(), level, conditional=conditional)

    def _deltas_to_average_by(self) -> Floats:
        criterion = self._problem.criterion
        if not criterion.is_likelihood:
            raise ValueError(f"{criterion.title} gives models no weights to average by")
        return np.array([model.delta for model in self.models])

    @property
    def fitted(self) -> FittedModel:
        """The best model without the rows of the data, as `load_model` would give it."""
        return self.best.fitted

    def table(
        self,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        errors: str | None = None,
        cluster: Any = None,
    ) -> "pd.DataFrame":
        """The best model's coefficients with their intervals, which ignore the selection.

        `exponentiate` gives odds, rate or hazard ratios. `errors` is "model" or "robust", and
        `cluster` a column's name or a value for each row.
        """
        return self.best.table(level, exponentiate=exponentiate, errors=errors, cluster=cluster)

    def anova(self, *, errors: str | None = None, cluster: Any = None) -> "pd.DataFrame":
        """A test of each of the best model's terms that no interaction contains, as R's `drop1`."""
        return self.best.anova(errors=errors, cluster=cluster)

    def survival(
        self, new: Any, times: Any, *, offset: Any = None, unseen: str = "raise"
    ) -> "pd.DataFrame":
        """For a Cox model, each new row's chance of lasting beyond each of the `times`."""
        return self.best.survival(new, times, offset=offset, unseen=unseen)

    def save(self, path: PathName) -> None:
        """Write the best model as a JSON file for `load_model`. It holds no row of the data."""
        self.best.save(path)

    def predict(
        self,
        new: Any,
        *,
        interval: float | None = None,
        offset: Any = None,
        average: bool = False,
        unseen: str = "raise",
    ) -> Any:
        """The best model's predictions for a table, or for one case as a dict of scalars.

        With `interval`, a confidence level, a frame of each mean's `estimate`, `low` and `high`.
        With `average`, the mean of the ranked models' predictions in proportion to their weights.
        With `unseen="average"`, a new level of a factor takes the average effect of the known ones.
        """
        rows = NewRows(self._problem.design, new, offset, unseen)
        if not average:
            return self.best._predict(rows, interval)
        if interval is not None:
            raise ValueError("averaged predictions have no interval; leave one of the two out")
        weights = np.exp(-self._deltas_to_average_by() / 2)
        pairs = zip(weights / weights.sum(), self.models, strict=True)
        return sum((share * model._predict(rows) for share, model in pairs if share), 0.0)

    def to_statsmodels(self) -> Any:
        return self.best.to_statsmodels()

    def to_frame(self) -> "pd.DataFrame":
        """The ranking, one row for each model."""
        from combopt.report.frame import TextFrame

        fields = ("terms", "df", "log_likelihood", "score", "delta", "weight", "formula")
        rows = [
            {"size": len(model.terms)} | {name: getattr(model, name) for name in fields}
            for model in self.models
        ]
        return TextFrame(rows)

    def to_dict(
        self,
        *,
        importance: bool = False,
        stability: Stability | None = None,
        validation: Validation | None = None,
        **table: Any,
    ) -> dict[str, Any]:
        """Everything as plain values, ready for JSON. Importance is computed only on request.

        `table` may hold the options of that method, and `anova`, `selective` and `averaged`.
        """
        result = {name: jsonable(getattr(self, name)) for name in _REPORTED.split()}
        result |= self._table_as_dict(TableOptions(**table))
        result["cross_validation"] = self.cross_validation and jsonable(vars(self.cross_validation))
        if components := component_rows(self.best.estimates):
            result["variance_components"] = jsonable(components)
        result["path"] = [jsonable(dataclasses.asdict(step)) for step in self.path]
        if importance:
            result["importance"] = jsonable(self.importance)
            result["importance_is_exact"] = self.importance is not None and self.importance.exact
        result["models"] = [model.to_dict() for model in self.models]
        if stability is not None:
            result |= stability.to_dict()
        if validation is not None:
            result["validation"] = validation.to_dict()
        return result

    def _table_as_dict(self, options: TableOptions) -> dict[str, Any]:
        if self.family is None:
            return {"table": None, "selective": None}
        estimates, errors = self.best._with_errors(options)
        table = Coefficients.of(estimates, options.level)
        shown = {
            "level": options.level,
            "exponentiated": bool(options.exponentiate),
            "errors": errors,
            "coefficients": (table.exponentiated() if options.exponentiate else table).to_dict(),
        }
        result: dict[str, Any] = {"table": shown, "selective": adjustment_as_dict(self, options)}
        if options.averaged:
            table = self._averaged(options.level)
            result["averaged"] = (
                table.exponentiated() if options.exponentiate else table
            ).to_dict()
        if options.anova:
            tests = self.best._term_tests(estimates)
            result["anova"] = {term: jsonable(test._asdict()) for term, test in tests.items()}
        return result

    def _parts(
        self,
        importance: bool = False,
        stability: Stability | None = None,
        validation: Validation | None = None,
        **table: Any,
    ) -> list[Part]:
        return describe(
            self, self._problem, importance, stability, validation, TableOptions(**table)
        )

    def summary(
        self,
        *,
        importance: bool = False,
        stability: Stability | None = None,
        validation: Validation | None = None,
        **table: Any,
    ) -> str:
        """The result as text, with importance and any answers of `stability` and `validate`.

        `table` may hold the options of that method, and `anova`, `selective` and `averaged`.
        """
        return as_text(self._parts(importance, stability, validation, **table))

    def plot(self, kind: str | Stability = "models", **table: Any) -> "Figure":
        """Draw which terms the ranked `"models"` hold, score against `"size"`, or each term's
        `"importance"` or `"stability"`. An answer of `stability()` is drawn without a new one.

        Of the best model, draw the coefficients as a `"forest"`, each column's `"effects"` or the
        `"residuals"`. `"selective"` is the forest with intervals that allow for the selection.
        For these, `table` may hold the options of that method. `"calibration"` runs `validate()`.
        """
        if kind == "selective":
            options = TableOptions(**table)
            return plot_adjusted(self, adjust(self, options.level), options)
        if kind in MODEL_PLOTS:
            return self.best.plot(kind, **table)
        if table:
            raise TypeError(f"{min(table)} applies only to the forest and effects plots")
        from combopt.selection.results import plots

        if kind == "calibration":
            return self.validate().plot()
        if kind == "stability":
            kind = self.stability()
        if isinstance(kind, Stability):
            title = f"Chosen in {kind.resamples:,} resamples of half the rows"
            return plots.plot_shares(kind, self.terms, title)
        kinds = (
            "models",
            "size",
            "importance",
            "stability",
            "selective",
            "calibration",
            *MODEL_PLOTS,
        )
        if one_of("kind", kind, kinds) == "models":
            return plots.plot_models(self.models, self._problem, self.is_by_size)
        if kind == "size" and self.cross_validation:
            return plots.plot_errors(self.cross_validation)
        if kind == "size":
            return plots.plot_sizes(*self._size_profile(), self.models, self._problem)
        if self.importance is None:
            raise ValueError(f"{self._problem.criterion.title} gives models no weights to sum")
        return plots.plot_shares(self.importance, self.terms, "Importance")

    def _size_profile(self) -> tuple[list[int], Floats, bool]:
        return size_profile(self._problem, self.best._groups, self.seed)

    def _pictures(self, stability: Stability | None = None, **table: Any) -> Iterator[Picture]:
        adjusted = shown_adjustment(self, options := TableOptions(**table))
        if isinstance(adjusted, Adjusted) and adjusted.estimates.blocks:
            yield adjusted.note, plot_adjusted(self, adjusted, options)
        for kind, caption in _CAPTIONS.items() if self.family else ():
            if drawn := self.best._plot(kind, TableOptions(**table)):
                yield caption, drawn
        if not self._problem.n_groups:
            return
        yield "Each column is a model, and its dark cells are the terms that it holds.", self.plot()
        if self.stop_reason != "interrupted":  # the next two take a few seconds of searching
            yield "How much worse the best model of each other size is.", self.plot("size")
            if self.importance is not None:
                caption = f"Each term's share of the models' weight, {self.importance.method}."
                yield caption, self.plot("importance")
        if stability is not None:
            yield "How often each term is chosen when the rows are resampled.", self.plot(stability)

    def report(
        self,
        path: PathName,
        *,
        importance: bool = False,
        stability: Stability | None = None,
        validation: Validation | None = None,
        **table: Any,
    ) -> None:
        """Write `summary`, how to repeat the selection, and the pictures as one web page."""
        parts = self._parts(importance, stability, validation, **table)
        parts += record_of(self, self._problem, self.best._origin)
        pictures = chain(
            self._pictures(stability, **table), validation._pictures() if validation else ()
        )
        write_report(path, "Model selection", parts, pictures)


class SelectionBySize(Selection):
    """The best model of every size, smallest first. `result[k]` is the one with k terms,
    and `result[-1]` the largest.

    `proven` says that every one of them is the best of its size.
    """

    is_by_size = True

    def __getitem__(self, size: int) -> RankedModel:
        if size in range(-len(self.models), 0):
            return self.models[size]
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


Result = TypeVar("Result", bound=Selection)


def new_selection(
    kind: type[Result],
    problem: Problem,
    procedure: Procedure,
    ranking: Ranking,
    outcome: Outcome,
    seconds: float,
    seed: int,
    origin: Origin,
) -> Result:
    filled = np.isfinite(ranking.scores)
    scores, members = ranking.scores[filled].tolist(), ranking.models[filled]
    lowest, weights = min(scores), None
    first = next(at for at, score in enumerate(scores) if score <= lowest + ranking.resolution)
    if errors := outcome.size_errors:
        sizes = [len(problem.names(problem.groups.terms_of(model))) for model in members]
        first = sizes.index(errors.chosen_size)
    if problem.criterion.is_likelihood:
        weights = ModelWeights(problem, members[first], scores[first], seed)
    bound = outcome.bound
    places = len(scores) if bound == math.inf else int(bound is not None and lowest <= bound)
    models = []
    for place, (groups, score) in enumerate(zip(members, scores, strict=True)):
        terms, delta = problem.groups.terms_of(groups), score - scores[first]
        delta = delta if errors else max(delta, 0.0)
        intercept = INTERCEPT in terms and problem.family.has_constant
        shared = problem, groups, weights, origin, place == first and places > 0
        models.append(RankedModel(problem.names(terms), intercept, score, delta, *shared))
    return kind(
        best=models[first],
        models=tuple(models),
        proven=bound == math.inf if kind.is_by_size else places > 0,
        bound=lowest if places else bound,
        proven_places=places,
        path=tuple(outcome.path),
        stop_reason=outcome.stop_reason,
        evaluations=int(outcome.evaluations),
        seconds=seconds,
        seed=seed,
        within=ranking.within if ranking.within < math.inf else None,
        cross_validation=errors,
        _problem=problem,
        _procedure=procedure,
    )
