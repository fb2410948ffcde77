"""The best-subset feature selector."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from combopt.formats import as_table
from combopt.selection.results.result import Selection
from combopt.sklearn.fitting import run_selection, select_for_classes, support_of
from combopt.sklearn.inputs import Training, read_training
from combopt.sklearn.options import SearchOptions
from combopt.sklearn.scoring import EstimatorScore

_MOST_LIKELY_CLASSES = 10


@dataclass(repr=False, eq=False)
class SubsetSelector(SelectorMixin, SearchOptions):  # type: ignore[misc]
    """Keep the columns of the best regression model, or those that suit an estimator best.

    Without `estimator`, this runs `combopt.select` and takes its options, with `random_state` and
    `n_jobs` for `rng` and `workers`. With one, the criterion is its cross-validated score.

    Args:
        estimator: Any estimator or pipeline to cross-validate.
        scoring: With an estimator, any scorer; by default its own `score`.
        cv: With an estimator, the folds, which all subsets share.
        max_evals: With an estimator, how many subsets to try; by default as many as forward
            selection through all columns would, from 100 to 2,000.

    Attributes:
        support_: For each column, whether it is kept.
        selection_: Without an estimator, the result of `select`.
        search_: With an estimator, the result of `select`, whose scores are negated.
        score_: The criterion, of which lower is better; or the mean cross-validated score.
    """

    estimator: Any = None
    _: KW_ONLY
    family: str | None = None
    scoring: Any = None
    cv: Any = 5

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter `cv`."""
        if self.estimator is not None:
            self.search_ = self._search(X, y, sample_weight, groups)
            self.score_ = -self.search_.score
            return self
        if self.scoring is not None:
            raise ValueError("scoring applies only to an estimator; without one, use criterion")
        training = read_training(self, X, y, sample_weight)
        self.selection_ = self._select(training)
        self.support_ = support_of([self.selection_], training.table)
        self.score_ = self.selection_.score
        return self

    def _search(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Selection:
        for option in ("family", "link", "criterion"):
            if getattr(self, option) is not None:
                raise ValueError(f"{option} applies only to a SubsetSelector without an estimator")
        score = EstimatorScore(self, X, y, sample_weight, groups)
        columns, response = score.stand_in()
        table, count = as_table(columns), len(score.names)
        options = {"criterion": score, "workers": 1, "max_evals": self.max_evals}
        if self.max_evals is None and self.method == "auto":
            options["max_evals"] = min(max(count * (count + 1) // 2, 100), 2000)
        if self.max_terms is None:
            options["max_terms"] = count
        search = run_selection(self, Training(table, response, None), response, **options)
        self.support_ = support_of([search], table)
        return search

    def _select(self, training: Training) -> Selection:
        y, values = training.y, np.unique(training.y)
        is_binary = len(values) == 2 and self.family in (None, "binomial")
        is_text = isinstance(values[0], str) and self.family is None
        if is_binary or (len(values) > 2 and (is_text or self.family == "multinomial")):
            return select_for_classes(self, training, np.searchsorted(values, y))
        remedy = "For more than two classes, set family='multinomial', or give an estimator."
        if isinstance(values[0], str) or self.family == "binomial":
            raise ValueError(f"y has {len(values)} classes. {remedy}")
        if self.family is None and y.dtype.kind in "iu" and len(values) <= _MOST_LIKELY_CLASSES:
            warnings.warn(
                f"y is taken as a quantity; if it is one, say so with family. {remedy}",
                stacklevel=3,
            )
        return run_selection(self, training, y, family=self.family)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if self.estimator is not None:
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
            tags.input_tags.allow_nan |= isinstance(self.estimator, Pipeline)  # it may impute
        return tags
