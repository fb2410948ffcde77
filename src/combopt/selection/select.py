"""The two entry points of model selection."""

import contextlib
import inspect
import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from combopt.engine.method import Method
from combopt.formats.output import PathName
from combopt.runtime.budget import Budget
from combopt.runtime.checkpoint import Checkpoint
from combopt.runtime.checks import whole
from combopt.runtime.seeds import resolve_seed
from combopt.runtime.workers import AnyExecutor, check_executor, resolve_workers
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.exact.checkpoint import ProofCheckpoint
from combopt.selection.exact.distribution import proof_scheduler
from combopt.selection.problem import Problem, prepare
from combopt.selection.procedure import Procedure
from combopt.selection.results.ranked_model import RankedModel
from combopt.selection.results.result import Selection, SelectionBySize
from combopt.selection.rules import Rule
from combopt.selection.scores.ranking import Ranking
from combopt.selection.search.outcome import Outcome
from combopt.selection.search.stepwise import Efroymson

AUTO_SECONDS = 30.0
MAX_TOP = 10_000

Result = TypeVar("Result", bound=Selection)


def select(
    data: Any,
    response: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    positive: Any = None,
    criterion: Any = None,
    method: str | Method | Efroymson = "auto",
    keep: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    rules: Rule | Iterable[Rule] | None = None,
    hierarchy: bool = True,
    expand: str | Iterable[str] | None = None,
    intercept: bool | str = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    event: Any = None,
    missing: str | None = None,
    start: str | Iterable[str] | None = None,
    top: int = 10,
    time_limit: float | None = None,
    max_evals: int | None = None,
    checkpoint: PathName | None = None,
    rng: Any = None,
    workers: int | None = None,
    executor: AnyExecutor | None = None,
    progress: bool | None = None,
) -> Selection:
    """Find the best regression model among all subsets of terms, and prove it if that is feasible.

    Args:
        data: A path, a pandas or Polars frame, a dict of columns or a 2-D array.
        response: A column's name, the response's values, or a formula as in R.
        family: "gaussian", "binomial", "poisson", "negative_binomial", "gamma" or "cox". By default
            binomial for a response with two values, and otherwise gaussian.
        link: The family's usual one by default.
        positive: The level that a binomial or Cox model takes as the event.
        criterion: "aic", "aicc", "bic", "ebic", "hqic", "qaic", "adjr2", "cp", "press", a
            `Significance`, or a penalty for each parameter. By default BIC, or EBIC when terms
            outnumber half the rows.
        method: "auto" searches, then proves while time remains. "exact" never gives up the proof,
            and "search" never starts it. Also "forward", "backward", "stepwise", "efroymson", and
            any method of `minimize`.
        keep: Terms in every model.
        exclude: Columns or terms in no model.
        max_terms: The most terms in a model, kept ones included.
        rules: Any of `AtMostOne`, `Together` and `Requires`.
        hierarchy: Whether an interaction needs the lower-order terms that it contains.
        expand: Derived terms to add: any of "sqrt", "square", "inverse", "log" and "products".
        intercept: True, False, or "optional" to let the search decide.
        weights: Precision weights, by name or as values.
        offset: A known part of the linear predictor, by name or as values.
        trials: For grouped binomial data, the trials in each row, by name or as values.
        event: For a Cox model, which times are events and not censored, by name or as values.
        missing: "drop" or "raise". By default incomplete rows are dropped, unless they are most.
        start: The terms that a stepwise method or a search begins with.
        top: How many models to rank.
        time_limit: In seconds, without compilation. 30 for "auto"; otherwise none.
        max_evals: How many models a method of `minimize` may try.
        checkpoint: A file in which to keep the proof as it goes. The same call again resumes it.
        rng: A seed or a NumPy generator. The result records the seed used.
        workers: Threads for the proof; all available cores by default.
        executor: A `concurrent.futures` executor or a Dask client to share the proof instead.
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
    checkpoint: PathName | None,
    rng: Any,
    workers: int | None,
    executor: Any,
    progress: bool | None,
    **modelling: Any,
) -> Result:
    procedure = Procedure.of(method, max_evals)
    if time_limit is None and method == "auto":
        time_limit = AUTO_SECONDS
    check_executor(executor, workers)
    top, seed, keeper = whole("top", top, most=MAX_TOP), resolve_seed(rng), None
    threads = resolve_workers(workers) if executor is None else 1
    if checkpoint is not None:
        if not procedure.proves:
            raise ValueError(
                f"checkpoint keeps a proof, which the method {procedure.name!r} does not make; "
                "use 'exact' or 'auto'"
            )
        keeper = Checkpoint(checkpoint, "select", rng, seed)
        seed = keeper.seed

    budget = Budget(time_limit, progress)
    with budget:
        problem = prepare(**modelling)
        by_size = kind is SelectionBySize
        ranking = problem.ranking(1 if by_size else top, by_size=by_size)
        saved = None if keeper is None else ProofCheckpoint(keeper, problem, ranking, budget)
        scheduler = (
            None if executor is None else proof_scheduler(problem, budget, workers, executor)
        )
        with scheduler or contextlib.nullcontext(), budget.searching():
            outcome = procedure.run(
                problem, ranking, budget, seed, threads, scheduler=scheduler, checkpoint=saved
            )
    return _result(kind, problem, ranking, outcome, procedure, budget.seconds, seed)


def _result(
    kind: type[Result],
    problem: Problem,
    ranking: Ranking,
    outcome: Outcome,
    procedure: Procedure,
    seconds: float,
    seed: int,
) -> Result:
    filled = np.isfinite(ranking.scores)
    scores, members = ranking.scores[filled], ranking.models[filled]
    first = int(np.argmax(scores <= scores.min() + ranking.resolution))
    deltas = np.maximum(scores - scores[first], 0.0)
    weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()
    models = []
    for groups, score, delta, weight in zip(
        members, scores.tolist(), deltas.tolist(), weights.tolist(), strict=True
    ):
        terms = problem.groups.terms_of(groups)
        has_intercept = INTERCEPT in terms and problem.response.family != "cox"
        share = weight if problem.criterion.is_likelihood else None
        models.append(
            RankedModel(problem.names(terms), has_intercept, score, delta, share, problem, groups)
        )
    best, bound = models[first], outcome.bound
    places = len(models) if bound == math.inf else int(bound is not None and scores.min() <= bound)
    return kind(
        best=best,
        models=tuple(models),
        proven=bound == math.inf if kind is SelectionBySize else places > 0,
        bound=None if bound is None else best.score if places else bound,
        proven_places=places,
        path=tuple(outcome.path),
        stop_reason=outcome.stop_reason,
        evaluations=int(outcome.evaluations),
        seconds=seconds,
        seed=seed,
        _problem=problem,
        _procedure=procedure,
    )
