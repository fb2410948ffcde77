"""combopt select"""

import contextlib
from pathlib import Path
from typing import Literal

import combopt
from combopt.cli.calls import split_names
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading
from combopt.cli.scheduler import client_of


def select(
    file: Path,
    /,
    *,
    response: str | None = None,
    formula: str | None = None,
    family: str | None = None,
    link: str | None = None,
    positive: str | None = None,
    criterion: str | None = None,
    method: str = "auto",
    keep: list[str] | None = None,
    exclude: list[str] | None = None,
    max_terms: int | None = None,
    at_most_one: list[str] | None = None,
    together: list[str] | None = None,
    requires: list[str] | None = None,
    hierarchy: bool = True,
    expand: list[str] | None = None,
    intercept: Literal["true", "false", "optional"] = "true",
    weights: str | None = None,
    offset: str | None = None,
    trials: str | None = None,
    event: str | None = None,
    missing: Literal["drop", "raise"] | None = None,
    start: list[str] | None = None,
    top: int = 10,
    by_size: Flag = False,
    importance: Flag = False,
    stability: int | None = None,
    time_limit: float | None = None,
    max_evals: int | None = None,
    checkpoint: Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    json: Flag = False,
    report: Report = None,
    reading: Reading = GUESSED,
) -> str:
    """Find the best regression model among all subsets of terms, and prove it if feasible.

    Args:
        file: A table as text such as CSV, a workbook, Parquet, or a statistics package's file.
        response: The column to explain by all the others.
        formula: The response and the candidate terms as in R, such as "log(y) ~ . + a:b".
        family: gaussian, binomial, poisson, negative_binomial, gamma or cox. By default binomial
            for a response with two values, and otherwise gaussian.
        link: By default the family's usual one.
        positive: The level that a binomial or Cox model takes as the event.
        criterion: aic, aicc, bic, ebic, hqic, qaic, adjr2, cp, press, significance, or a penalty
            for each parameter. By default bic, or ebic when terms outnumber half the rows.
        method: auto, exact, search, forward, backward, stepwise, efroymson, or a general method
            such as tabu.
        keep: A term that is in every model. May be repeated.
        exclude: A column or term that is in no model. May be repeated.
        max_terms: The most terms in a model.
        at_most_one: Terms, separated by commas, of which no model holds two.
        together: Terms, separated by commas, that enter all together or not at all.
        requires: A term and, after commas, those that must be there with it.
        hierarchy: Whether an interaction needs the terms that it contains.
        expand: Add derived terms: any of sqrt, square, inverse, log and products, with commas.
        intercept: Whether models have an intercept.
        weights: The column of precision weights.
        offset: The column of offsets.
        trials: For grouped binomial data, the column of trials.
        event: For a Cox model, the column that tells events from censored times.
        missing: What to do with incomplete rows. By default drop them, unless they are most.
        start: A term that a stepwise method begins with. May be repeated.
        top: How many models to rank.
        by_size: Give the best model of every size.
        importance: Also give each term's share of the weight of all models.
        stability: Also give the share of this many bootstrap resamples that choose each term.
        time_limit: In seconds. 30 for auto.
        max_evals: How many models a general method may try.
        checkpoint: Keep the proof in this file as it goes. The same command again resumes it.
        seed: The seed of the random numbers.
        workers: How many threads to use. By default one for each core.
        scheduler: Share the proof and any resamples among the workers of the Dask scheduler at
            this address.
        progress: Show progress on standard error. By default only on a terminal.
        json: Print the result as JSON.
    """
    if (response is None) == (formula is None):
        raise ValueError('give either --response NAME or --formula "y ~ ."')
    check_outputs(file, checkpoint, report)
    from combopt.compiled.notice import announcing_compilation

    kinds = {combopt.AtMostOne: at_most_one, combopt.Together: together, combopt.Requires: requires}
    penalty: str | float | None = criterion
    with contextlib.suppress(ValueError):
        penalty = float(criterion or "")
    with client_of(scheduler, workers) as client, announcing_compilation():
        result = (combopt.select_by_size if by_size else combopt.select)(
            reading.of(file),
            response or formula,
            family=family,
            link=link,
            positive=positive,
            trials=trials,
            event=event,
            expand=[kind for text in expand or [] for kind in split_names(text)],
            criterion=penalty,
            method=method,
            keep=keep,
            exclude=exclude,
            max_terms=max_terms,
            rules=[
                kind(*split_names(text)) for kind, texts in kinds.items() for text in texts or []
            ],
            hierarchy=hierarchy,
            intercept=intercept if intercept == "optional" else intercept == "true",
            weights=weights,
            offset=offset,
            missing=missing,
            start=start,
            top=top,
            time_limit=time_limit,
            max_evals=max_evals,
            checkpoint=checkpoint,
            rng=seed,
            workers=workers,
            executor=client,
            progress=progress,
        )
        shares = None
        if stability is not None and result.stop_reason != "interrupted":
            shares = result.stability(
                stability, workers=workers, executor=client, progress=progress
            )
        show(result, json, report, importance=importance, stability=shares)
    return result.stop_reason
