"""The best-subset regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from combopt.sklearn.fitting import predictions, run_selection, slopes_of, support_of
from combopt.sklearn.inputs import read_new, read_training
from combopt.sklearn.options import ModelOptions


@dataclass(kw_only=True, repr=False, eq=False)
class SubsetRegressor(RegressorMixin, ModelOptions):  # type: ignore[misc]
    """The best linear, Poisson, negative binomial or gamma model among all subsets of columns.

    The parameters are those of `combopt.select`, with `fit_intercept`, `random_state` and `n_jobs`
    for `intercept`, `rng` and `workers`. `unseen` is that of `Selection.predict`.

    Attributes:
        selection_: The result of `select`, which says whether the model is proven best.
        support_: For each column, whether the model uses it.
        coef_: One for each column, zero if it is not used. Absent if a factor or a derived term is.
        intercept_: The intercept, or zero.
    """

    family: str = "gaussian"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        training = read_training(self, X, y, sample_weight)
        self.selection_ = run_selection(self, training, training.y, family=self.family)
        self.support_ = support_of([self.selection_], training.table)
        self._names = training.table.names
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        table = read_new(self, X)
        return predictions(self.selection_, table, self.unseen)

    @property
    def coef_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return slopes_of(self.selection_, self._names)

    @property
    def intercept_(self) -> float:
        check_is_fitted(self)
        return self.selection_.coefficients.get("Intercept", 0.0)
