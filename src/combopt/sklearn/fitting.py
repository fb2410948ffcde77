"""Running `select` for an estimator."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from combopt.formats import Table, as_column
from combopt.selection.options import Options
from combopt.selection.results.result import Selection
from combopt.selection.select import select
from combopt.sklearn.inputs import Training, seed_of

_OPTIONS = frozenset(field.name for field in fields(Options))


def run_selection(estimator: Any, training: Training, y: Any, **options: Any) -> Selection:
    """Each parameter that is named like an option of `select` is that option."""
    shared = {name: value for name, value in vars(estimator).items() if name in _OPTIONS}
    workers = None if estimator.n_jobs is None else effective_n_jobs(estimator.n_jobs)
    options = shared | {"workers": workers} | options
    selection = select(
        training.table,
        as_column(y, "y"),
        intercept=getattr(estimator, "fit_intercept", True),
        weights=training.weights,
        missing="raise",
        rng=seed_of(estimator.random_state),
        progress=False,
        **options,
    )
    if selection.stop_reason == "interrupted":  # or a grid search would carry on to the next fit
        raise KeyboardInterrupt
    return selection


def select_for_class(estimator: Any, training: Training, is_member: NDArray[np.bool_]) -> Selection:
    """A binomial selection whose estimates are finite even if columns tell the classes apart.

    `select` gives a small separating model infinite estimates, and bars a large one. One
    pseudo-observation, spread over all rows, makes every estimate finite. The best such model is
    taken if the plain one separates, or if at those estimates it scores lower on the true labels.
    """
    plain = run_selection(estimator, training, is_member, family="binomial")
    if not plain.separating_terms or not plain._problem.criterion.is_likelihood:
        return plain
    rows = len(is_member)
    shares = (rows * is_member + is_member.mean()) / (rows + 1)
    shrunk = run_selection(estimator, training, shares, trials=np.ones(rows))
    chances = shrunk.predict(training.table)
    with np.errstate(divide="ignore"):
        losses = -2 * np.log(np.where(is_member, chances, 1 - chances))
    loss = losses.sum() if training.weights is None else losses @ training.weights
    penalty = shrunk.score + 2 * shrunk.statistics["log_likelihood"]
    separates = plain.statistics["deviance"] < 1e-6
    return shrunk if separates or loss + penalty < plain.score else plain


def support_of(selections: Sequence[Selection], table: Table) -> NDArray[np.bool_]:
    used = {column for selection in selections for column in selection.columns}
    return np.array([name in used for name in table.names])


def predictions(selection: Selection, table: Table, unseen: str) -> NDArray[np.float64]:
    predicted: NDArray[np.float64] = selection.predict(table, unseen=unseen)
    if np.isnan(predicted).any():
        raise ValueError(
            f"row {np.isnan(predicted).argmax()} of X has a NaN, or a value that a term forbids, "
            f"among the chosen columns {', '.join(selection.columns)}"
        )
    return predicted


def slopes_of(selection: Selection, names: Sequence[str]) -> NDArray[np.float64]:
    """One coefficient for each column, if the model is that simple."""
    slopes = selection.coefficients
    if selection.intercept:
        del slopes["Intercept"]
    if not slopes.keys() <= set(names):
        raise AttributeError(
            "with factors or derived terms there is no coef_; see selection_.coefficients"
        )
    return np.array([slopes.get(name, 0.0) for name in names])
