"""Running `select` for an estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from combopt.formats import Table, as_column
from combopt.selection.results.result import Selection
from combopt.selection.select import select
from combopt.sklearn.inputs import Training, seed_of

_SHARED_OPTIONS = """link criterion method keep exclude max_terms rules expand top time_limit
    max_evals"""


def run_selection(estimator: Any, training: Training, y: Any, **options: Any) -> Selection:
    options |= {name: getattr(estimator, name, None) for name in _SHARED_OPTIONS.split()}
    selection = select(
        training.table,
        as_column(y, "y"),
        intercept=getattr(estimator, "fit_intercept", True),
        weights=training.weights,
        missing="raise",
        rng=seed_of(estimator.random_state),
        workers=None if estimator.n_jobs is None else effective_n_jobs(estimator.n_jobs),
        progress=False,
        **options,
    )
    if selection.stop_reason == "interrupted":  # or a grid search would carry on to the next fit
        raise KeyboardInterrupt
    return selection


def select_for_class(estimator: Any, training: Training, is_member: NDArray[np.bool_]) -> Selection:
    """A binomial selection in which columns that tell the classes apart perfectly may compete.

    They have no finite estimates, so `select` bars them; but a classifier wants nothing more.
    One pseudo-observation, spread over all rows, makes every estimate finite. The best such model
    is taken if, at those estimates, it scores lower on the true labels.
    """
    plain = run_selection(estimator, training, is_member, family="binomial")
    if not plain.separating_terms or plain.best.weight is None:
        return plain
    rows = len(is_member)
    shares = (rows * is_member + is_member.mean()) / (rows + 1)
    shrunk = run_selection(estimator, training, shares, trials=np.ones(rows))
    chances = shrunk.predict(training.table)
    with np.errstate(divide="ignore"):
        losses = -2 * np.log(np.where(is_member, chances, 1 - chances))
    loss = losses.sum() if training.weights is None else losses @ training.weights
    penalty = shrunk.score + 2 * shrunk.statistics["log_likelihood"]
    return shrunk if loss + penalty < plain.score else plain


def support_of(selections: Sequence[Selection], table: Table) -> NDArray[np.bool_]:
    used = {column for selection in selections for column in selection.columns}
    return np.array([name in used for name in table.names])


def predictions(selection: Selection, table: Table) -> NDArray[np.float64]:
    predicted = selection.predict(table)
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
