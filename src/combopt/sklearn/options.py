"""The estimators' parameters. A dataclass writes the `__init__` that scikit-learn asks for."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator


@dataclass(kw_only=True, repr=False, eq=False)
class SearchOptions(BaseEstimator):  # type: ignore[misc]
    link: str | None = None
    criterion: Any = None
    method: Any = "auto"
    keep: Any = None
    exclude: Any = None
    max_terms: int | None = None
    rules: Any = None
    top: int = 1
    time_limit: float | None = None
    max_evals: int | None = None
    random_state: Any = None
    n_jobs: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class ModelOptions(SearchOptions):
    expand: Any = None
    fit_intercept: bool = True
    unseen: str = "average"
