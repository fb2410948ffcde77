"""The estimators' parameters. A dataclass writes the `__init__` that scikit-learn asks for."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from combopt.selection.results.result import Selection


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
    pickle_rows: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """Unless `pickle_rows`, a selection becomes its best model, which holds no row."""
        state: dict[str, Any] = super().__getstate__()
        if self.pickle_rows:
            return state
        return {name: _without_rows(value) for name, value in state.items()}


def _without_rows(value: Any) -> Any:
    if isinstance(value, Selection):
        return value.fitted
    if isinstance(value, list) and any(isinstance(item, Selection) for item in value):
        return [item.fitted for item in value]
    return value


@dataclass(kw_only=True, repr=False, eq=False)
class ModelOptions(SearchOptions):
    expand: Any = None
    fit_intercept: bool = True
    unseen: str = "average"
