"""The best-subset classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from combopt.selection.results.result import Selection
from combopt.sklearn.fitting import predictions, select_for_class, slopes_of, support_of
from combopt.sklearn.inputs import read_new, read_training
from combopt.sklearn.options import ModelOptions


class SubsetClassifier(ClassifierMixin, ModelOptions):  # type: ignore[misc]
    """The best logistic, probit or complementary log-log model among all subsets of columns.

    With more than two classes, each is modelled against the rest. The parameters are those of
    `combopt.select`, with `fit_intercept`, `random_state` and `n_jobs` for `intercept`, `rng` and
    `workers`. `unseen` is that of `Selection.predict`.

    Attributes:
        classes_: The labels, sorted.
        selections_: The results of `select`: one for the later of two classes, or one for each.
        selection_: The only one of those, if there are two classes.
        support_: For each column, whether any model uses it.
        coef_: A row for each model. Absent if a factor or a derived term is used.
        intercept_: One for each model.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = read_training(self, X, y, sample_weight)
        check_classification_targets(training.y)
        self.classes_ = np.unique(training.y)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}; a classifier needs two")
        modelled = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self.selections_ = [select_for_class(self, training, training.y == one) for one in modelled]
        self.support_ = support_of(self.selections_, training.table)
        self._names = training.table.names
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        table = read_new(self, X)
        chances = np.column_stack(
            [predictions(one, table, self.unseen) for one in self.selections_]
        )
        if len(self.classes_) == 2:
            return np.hstack([1 - chances, chances])
        chances += np.finfo(float).tiny  # far from the data, every model can say no
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def selection_(self) -> Selection:
        check_is_fitted(self)
        if len(self.selections_) > 1:
            raise AttributeError("each class has a selection of its own; see selections_")
        return self.selections_[0]

    @property
    def coef_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.array([slopes_of(one, self._names) for one in self.selections_])

    @property
    def intercept_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.array([one.coefficients.get("Intercept", 0.0) for one in self.selections_])
