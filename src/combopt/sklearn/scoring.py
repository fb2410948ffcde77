"""An estimator's cross-validated score, as a criterion function for `select`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter, validate_data

from combopt.selection.criteria.function import Candidate
from combopt.sklearn.inputs import read_weights

_MOST_CELLS = 20_000_000


class EstimatorScore:
    """Minus the mean score over folds that all subsets share."""

    def __init__(self, selector: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._estimator, self._n_jobs = selector.estimator, selector.n_jobs
        _check_takes_any_columns(self._estimator)
        self._X, self._y = _read(selector, X, y)
        self._weights = None if sample_weight is None else read_weights(sample_weight, len(self._y))
        self._scorer = check_scoring(self._estimator, selector.scoring)
        splitter = check_cv(selector.cv, self._y, classifier=is_classifier(self._estimator))
        self._folds = list(splitter.split(self._X, self._y, groups))
        numbered = (f"x{column}" for column in range(selector.n_features_in_))
        self.names = list(getattr(selector, "feature_names_in_", numbered))
        self._places = {name: place for place, name in enumerate(self.names)}

    def __getstate__(self) -> dict[str, Any]:
        """A fitted selector's pickle has no need of the training rows."""
        return {"names": self.names}

    def __call__(self, candidate: Candidate) -> float:
        if not candidate.terms:
            return np.nan
        X = _safe_indexing(self._X, [self._places[name] for name in candidate.terms], axis=1)
        given = self._estimator, self._scorer, X, self._y, self._weights
        scores = Parallel(self._n_jobs)(delayed(_fold_score)(*given, *fold) for fold in self._folds)
        return -float(np.mean(scores))

    def stand_in(self) -> tuple[dict[str, Any], Any]:
        """A table and a response of finite numbers for `select`, which sees only their names and,
        to decide what to try first, their correlations."""
        rows = np.arange(len(self._y))[:: len(self._y) * len(self.names) // _MOST_CELLS + 1]
        rows = np.resize(rows, max(len(rows), 3))
        X = _safe_indexing(self._X, rows)
        X = X.toarray() if hasattr(X, "toarray") else X
        columns = (_safe_indexing(X, place, axis=1) for place in range(len(self.names)))
        y = np.asarray(self._y)[rows].reshape(len(rows), -1)[:, 0]
        return dict(zip(self.names, map(_as_numbers, columns), strict=True)), _as_numbers(y)


def _as_numbers(values: Any) -> Any:
    """Ranks. They are never constant, so that no column is left out unscored."""
    values = np.asarray(values)
    ranks = np.unique(
        values if values.dtype.kind in "fiub" else values.astype(str), return_inverse=True
    )[1]
    return ranks + np.linspace(0, 0.1, len(ranks))


def _fold_score(
    estimator: Any, scorer: Any, X: Any, y: Any, weights: Any, training: Any, test: Any
) -> float:
    fitting, scoring = {}, {}
    if weights is not None:
        fitting = dict.fromkeys(_weight_parameters(estimator), weights[training])
        scoring = {"sample_weight": weights[test]}
    fitted = clone(estimator).fit(
        _safe_indexing(X, training), _safe_indexing(y, training), **fitting
    )
    return float(scorer(fitted, _safe_indexing(X, test), _safe_indexing(y, test), **scoring))


def _weight_parameters(estimator: Any) -> Iterator[str]:
    """A pipeline's weights go to its last step, and to each earlier one that takes them."""
    if not isinstance(estimator, Pipeline) or get_config()["enable_metadata_routing"]:
        yield "sample_weight"
        return
    for name, step in estimator.steps:
        is_fitted = step not in (None, "passthrough")
        if step is estimator[-1] or (is_fitted and has_fit_parameter(step, "sample_weight")):
            yield from (f"{name}__{inner}" for inner in _weight_parameters(step))


def _check_takes_any_columns(estimator: Any) -> None:
    """Only a first step sees the chosen columns themselves."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[0]
    parts: Sequence[Any] = (
        estimator.transformers if isinstance(estimator, ColumnTransformer) else ()
    )
    for name, _, columns in parts:
        if not callable(columns):
            raise ValueError(
                f"the ColumnTransformer's step {name!r} lists its columns, which a subset may lack "
                "or hold elsewhere; choose them with sklearn.compose.make_column_selector"
            )


def _read(selector: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """A frame goes to the estimator as a frame, since it may know what to do with text."""
    accepted = get_tags(selector).input_tags
    options = {
        "accept_sparse": "csc" if accepted.sparse else False,
        "ensure_all_finite": not accepted.allow_nan,
        "ensure_min_samples": 2,
        "multi_output": True,
    }
    if hasattr(X, "columns"):
        options = {"skip_check_array": True}
    return tuple(validate_data(selector, X, y, **options))
