"""The two entry points of model selection."""

import inspect
import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numba.core import event

from combopt.engine.checks import number, one_of, whole
from combopt.engine.interrupt import Interrupt
from combopt.engine.method import Method
from combopt.engine.seeds import resolve_seed
from combopt.engine.workers import resolve_workers
from combopt.methods.names import METHOD_NAMES, resolve_method
from combopt.report.progress import ProgressLine
from combopt.selection.clock import Clock
from combopt.selection.finders import PathFinder, TabuFinder
from combopt.selection.ranked_model import RankedModel
from combopt.selection.ranking import Ranking
from combopt.selection.result import Selection, SelectionBySize
from combopt.selection.rules import Rule
from combopt.selection.search import run_method
from combopt.selection.stepwise import (
    DIRECTIONS,
    Efroymson,
    record_model,
    run_efroymson,
    run_stepwise,
)
from combopt.selection.strategy import Outcome, Prover
from combopt.selection.task import Task, prepare
from combopt.selection.units import INTERCEPT

AUTO_SECONDS = 30.0
MAX_TOP = 10_000
_OWN_METHODS = ("auto", "exact", "search", *DIRECTIONS, "efroymson")

Result = TypeVar("Result", bound=Selection)


def select(
    data: Any,
    response: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    criterion: Any = None,
    method: str | Method | Efroymson = "auto",
    keep: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    rules: Rule | Iterable[Rule] | None = None,
    hierarchy: bool = True,
    intercept: bool | str = True,
    weights: Any = None,
    offset: Any = None,
    missing: str | None = None,
    start: str | Iterable[str] | None = None,
    top: int = 10,
    time_limit: float | None = None,
    max_evals: int | None = None,
    rng: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Selection:
    """Find the best regression model among all subsets of terms, and prove it if that is feasible.

    Args:
        data: A path, a pandas or Polars frame, a dict of columns or a 2-D array.
        response: A column's name, the response's values, or a formula as in R.
        family: "gaussian".
        link: The family's usual one by default.
        criterion: "aic", "aicc", "bic", "ebic", "hqic", "adjr2", "cp", "press", or a penalty for
            each parameter. By default BIC, or EBIC when terms outnumber half the rows.
        method: "auto" searches, then proves while time remains. "exact" never gives up the proof,
            and "search" never starts it. Also "forward", "backward", "stepwise", "efroymson", and
            any method of `minimize`.
        keep: Terms in every model.
        exclude: Columns or terms in no model.
        max_terms: The most terms in a model, kept ones included.
        rules: Any of `AtMostOne`, `Together` and `Requires`.
        hierarchy: Whether an interaction needs the lower-order terms that it contains.
        intercept: True, False, or "optional" to let the search decide.
        weights: Precision weights, by name or as values.
        offset: A known part of the linear predictor, by name or as values.
        missing: "drop" or "raise". By default incomplete rows are dropped, unless they are most.
        start: The terms that a stepwise method or a search begins with.
        top: How many models to rank.
        time_limit: In seconds, without compilation. 30 for "auto"; otherwise none.
        max_evals: How many models a method of `minimize` may try.
        rng: A seed or a NumPy generator. The result records the seed used.
        workers: Threads for the proof; all available cores by default.
        progress: Whether to show progress on standard error; by default only on a terminal.
    """
    return _select(Selection, **locals())


def select_by_size(data: Any, response: Any, **options: Any) -> SelectionBySize:
    """Find the best model with each number of terms. The options are those of `select`."""
    arguments = inspect.signature(select).bind(data, response, **options)
    arguments.apply_defaults()
    return _select(SelectionBySize, **arguments.arguments)


def _select(
    kind: type[Result],
    *,
    method: Any,
    top: int,
    time_limit: float | None,
    max_evals: int | None,
    rng: Any,
    workers: int | None,
    progress: bool | None,
    **modelling: Any,
) -> Result:
    if isinstance(method, str):
        one_of("method", method, (*_OWN_METHODS, *METHOD_NAMES))
    if not (method in _OWN_METHODS or isinstance(method, Efroymson)):
        method = resolve_method(method)
    if max_evals is not None and not isinstance(method, Method):
        raise ValueError(
            f"max_evals applies to the methods of minimize, not {method!r}; use time_limit"
        )
    if time_limit is not None:
        time_limit = number("time_limit", time_limit, 0)
    elif method == "auto":
        time_limit = AUTO_SECONDS
    top, seed, workers = (
        whole("top", top, most=MAX_TOP),
        resolve_seed(rng),
        resolve_workers(workers),
    )

    clock = Clock(time_limit, Interrupt(), ProgressLine(progress))
    with event.install_listener("numba:compiler_lock", clock):
        task = prepare(**modelling)
        by_size = kind is SelectionBySize
        ranking = task.ranking(1 if by_size else top, by_size=by_size)
        clock.end_preparation()
        with clock.interrupt, clock.progress:
            outcome = _run(task, ranking, clock, method, seed, workers, max_evals)
        if ranking.scores.min() == math.inf:
            record_model(task, ranking, clock, np.zeros(task.n_units, np.uint8))
    name = method if isinstance(method, str) else type(method).__name__
    return _result(kind, task, ranking, outcome, name, clock.seconds, seed)


def _run(
    task: Task,
    ranking: Ranking,
    clock: Clock,
    method: Any,
    seed: int,
    workers: int,
    max_evals: int | None,
) -> Outcome:
    if method in DIRECTIONS:
        return run_stepwise(task, ranking, clock, method)
    if method == "efroymson" or isinstance(method, Efroymson):
        return run_efroymson(task, ranking, clock, Efroymson() if method == "efroymson" else method)
    if task.n_units == 0:
        return Outcome("proven", 1, math.inf)
    if isinstance(method, Method):
        return run_method(task, ranking, clock, method, seed, max_evals)
    by_size = len(ranking.scores) > 1
    finder = PathFinder(task, ranking, clock) if by_size else TabuFinder(task, ranking, clock, seed)
    if method != "search":
        return Prover(task, ranking, clock, workers, gives_up=method == "auto").run(finder)
    for stage in (finder.glance, finder.look, finder.hunt):
        stage()
    return Outcome(clock.stop_reason or "converged", finder.evaluations)


def _result(
    kind: type[Result],
    task: Task,
    ranking: Ranking,
    outcome: Outcome,
    method: str,
    seconds: float,
    seed: int,
) -> Result:
    filled = np.isfinite(ranking.scores)
    scores, members = ranking.scores[filled], ranking.models[filled]
    if not len(scores):
        raise ValueError(
            f"{task.design.n_rows} rows are too few for {task.criterion.title} to score any model"
        )
    first = int(np.argmax(scores <= scores.min() + ranking.resolution))
    deltas = np.maximum(scores - scores[first], 0.0)
    weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()
    models = []
    for units, score, delta, weight in zip(
        members, scores.tolist(), deltas.tolist(), weights.tolist(), strict=True
    ):
        terms = task.units.terms_of(units)
        share = weight if task.criterion.is_likelihood else None
        models.append(
            RankedModel(task.names(terms), INTERCEPT in terms, score, delta, share, task, units)
        )
    best, bound = models[first], outcome.bound
    places = len(models) if bound == math.inf else int(bound is not None and scores.min() <= bound)
    return kind(
        best=best,
        models=tuple(models),
        proven=bound == math.inf if kind is SelectionBySize else places > 0,
        bound=None if bound is None else best.score if places else bound,
        proven_places=places,
        method=method,
        path=tuple(outcome.path),
        stop_reason=outcome.stop_reason,
        evaluations=int(outcome.evaluations),
        seconds=seconds,
        seed=seed,
        _task=task,
    )
