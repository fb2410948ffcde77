"""The criterion that a user names, and the default."""

import math
import numbers
from typing import Any

from combopt.selection.criteria.criterion import Criterion
from combopt.selection.criteria.cross_validation import CrossValidation
from combopt.selection.criteria.information import ExtendedBic, Information, QuasiInformation
from combopt.selection.criteria.least_squares import AdjustedRSquared, MallowsCp, Press
from combopt.selection.criteria.significance import Significance

_NAMED = {
    criterion.name: criterion
    for criterion in (
        *map(Information, ("aic", "aicc", "bic", "hqic")),
        ExtendedBic("ebic"),
        *map(QuasiInformation, ("qaic", "qaicc")),
        AdjustedRSquared(),
        MallowsCp(),
        Press(),
        Significance(),
        CrossValidation(),
    )
}


def resolve_criterion(criterion: Any) -> Criterion | None:
    if criterion is None or isinstance(criterion, Criterion):
        return criterion
    if isinstance(criterion, str) and criterion.lower() in _NAMED:
        return _NAMED[criterion.lower()]
    if callable(criterion) and not isinstance(criterion, type):
        from combopt.selection.criteria.function import Function

        return Function(criterion)
    is_number = isinstance(criterion, numbers.Real) and not isinstance(criterion, bool)
    if is_number and 0 <= criterion < math.inf:
        return Information(float(criterion))
    raise ValueError(
        f"criterion must be one of {', '.join(map(str, _NAMED))}, a Significance(...), a "
        f"CrossValidation(...), a function, or a penalty for each parameter of at least 0, "
        f"not {criterion!r}"
    )


def default_criterion(candidates: int, rows: int) -> Criterion:
    return _NAMED["ebic" if candidates > rows / 2 else "bic"]
