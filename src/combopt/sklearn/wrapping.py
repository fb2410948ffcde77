"""Searching for the columns that give any estimator its best cross-validated score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import validate_data

from combopt.array_types import Mask
from combopt.engine.result import Result
from combopt.engine.spaces.bits import Bits
from combopt.optimize.minimize import maximize
from combopt.runtime import checks
from combopt.sklearn.inputs import seed_of

_REGRESSION_OPTIONS = ("family", "link", "criterion", "rules")


def search_by_validation(
    selector: Any, X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[Mask, float, Result | None]:
    """The best columns and their score. Of those that score alike, the fewest are best."""
    for option in _REGRESSION_OPTIONS:
        if getattr(selector, option) is not None:
            raise ValueError(f"{option} applies only to a SubsetSelector without an estimator")
    X, y = _read(selector, X, y)
    kept, free, room = _choices(selector)
    estimator, best = selector.estimator, (-np.inf, 0, kept)
    folds = list(check_cv(selector.cv, y, classifier=is_classifier(estimator)).split(X, y, groups))

    def score(chosen: NDArray[Any]) -> float:
        nonlocal best
        mask = kept.copy()
        mask[free] = chosen
        value = float(
            cross_val_score(
                estimator,
                _safe_indexing(X, np.flatnonzero(mask), axis=1),
                y,
                scoring=selector.scoring,
                cv=folds,
                n_jobs=selector.n_jobs,
                params=None if sample_weight is None else {"sample_weight": sample_weight},
                error_score="raise",
            ).mean()
        )
        if (value, -mask.sum()) > best[:2]:
            best = value, -int(mask.sum()), mask
        return value

    search, least = None, 0 if kept.any() else 1
    if not (len(free) and room):
        score(np.zeros(len(free)))
    else:
        budget = min(max(len(free) * (len(free) + 1) // 2, 100), 2000)
        search = maximize(
            score,
            Bits(len(free)),
            method=selector.method,
            constraint=lambda chosen: max(int(chosen.sum()) - room, least - int(chosen.sum())),
            x0=np.arange(len(free)) < room,
            max_evals=budget if selector.max_evals is None else selector.max_evals,
            time_limit=selector.time_limit,
            cache=True,
            rng=seed_of(selector.random_state),
            progress=False,
        )
    if best[0] == -np.inf:
        raise ValueError("no subset of the columns got a finite score; check scoring and cv")
    return best[2], best[0], search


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


def _choices(selector: Any) -> tuple[Mask, NDArray[np.intp], int]:
    """The columns that are always in, those to decide on, and how many of these may be chosen."""
    numbered = [f"x{column}" for column in range(selector.n_features_in_)]
    names = list(getattr(selector, "feature_names_in_", numbered))
    kept, excluded = (_named(selector, option, names) for option in ("keep", "exclude"))
    if (kept & excluded).any():
        raise ValueError(f"{names[(kept & excluded).argmax()]} cannot be both kept and excluded")
    if excluded.all():
        raise ValueError("every column is excluded")
    cap = len(names) if selector.max_terms is None else selector.max_terms
    room = checks.whole("max_terms", cap, least=max(int(kept.sum()), 1)) - int(kept.sum())
    return kept, np.flatnonzero(~(kept | excluded)), room


def _named(selector: Any, option: str, names: list[str]) -> Mask:
    wanted = checks.names(option, getattr(selector, option))
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(f"{option} names {unknown[0]!r}, which is not among the columns")
    return np.isin(names, wanted)
