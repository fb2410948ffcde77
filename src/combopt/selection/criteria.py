"""The criteria, and their penalties as tables over a model's parameters and terms."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.selection.significance import Significance

_TITLES = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "ebic": "EBIC",
    "hqic": "HQIC",
    "qaic": "QAIC",
    "significance": "Significance",
    "adjr2": "1 − adjusted R²",
    "cp": "Cp",
    "press": "PRESS",
}
_LEAST_SQUARES_ONLY = ("adjr2", "cp", "press")


@dataclass(frozen=True)
class Criterion:
    name: str | float
    """A key of `_TITLES`, or the penalty for each parameter."""
    significance: Significance | None = None

    @property
    def title(self) -> str:
        return _TITLES[self.name] if isinstance(self.name, str) else f"IC({self.name:g})"

    @property
    def is_likelihood(self) -> bool:
        """Whether it is -2 ln L plus a penalty, so that exp(-score / 2) can weigh models."""
        return self.name not in (*_LEAST_SQUARES_ONLY, "significance")

    @property
    def has_plain_loss(self) -> bool:
        """Whether fits report RSS or the deviance as their loss, as tests between models need."""
        return self.name not in ("press", "significance")

    def parameter_penalties(self, parameters: Floats, n: int) -> Floats:
        if self.name == "aicc":
            spare = n - parameters - 1
            correction = 2 * parameters * (parameters + 1) / np.maximum(spare, 1)
            return np.where(spare > 0, 2 * parameters + correction, np.inf)
        if not isinstance(self.name, str):
            return self.name * parameters
        each = {"aic": 2.0, "qaic": 2.0, "hqic": 2 * math.log(math.log(max(n, 3)))}.get(
            self.name, math.log(n)
        )
        return each * parameters

    def size_penalties(self, candidates: int, kept: int = 0) -> Floats:
        """For models of 0, 1, ... terms beyond the kept ones."""
        penalties = np.zeros(candidates + 1)
        if self.name == "ebic":  # 2 ln C(candidates, terms)
            sizes = np.arange(1, candidates + 1)
            penalties[1:] = 2 * np.cumsum(np.log((candidates + 1 - sizes) / sizes))
        if self.significance and self.significance.max_terms is not None:
            penalties[max(self.significance.max_terms - kept + 1, 0) :] = (
                self.significance.size_penalty
            )
        return penalties

    def check_suits(self, family: str) -> None:
        if self.name in _LEAST_SQUARES_ONLY and family != "gaussian":
            raise ValueError(
                f"criterion {self.name!r} is for least squares, not the {family} "
                "family; use 'aic' or 'bic'"
            )
        if self.name == "qaic" and family not in ("binomial", "poisson"):
            raise ValueError(
                "criterion 'qaic' is for the binomial and poisson families, "
                f"not the {family}; use 'aic'"
            )


def resolve_criterion(criterion: Any, candidates: int, n: int) -> Criterion:
    if criterion is None:
        return Criterion("ebic" if candidates > n / 2 else "bic")
    if isinstance(criterion, Criterion):
        return criterion
    if isinstance(criterion, Significance):
        return Criterion("significance", criterion)
    if isinstance(criterion, str) and (name := criterion.lower()) in _TITLES:
        return Criterion(name, Significance() if name == "significance" else None)
    is_number = isinstance(criterion, numbers.Real) and not isinstance(criterion, bool)
    if is_number and 0 <= criterion < math.inf:
        return Criterion(float(criterion))
    raise ValueError(
        f"criterion must be one of {', '.join(_TITLES)}, a Significance(...), or a penalty for "
        f"each parameter of at least 0, not {criterion!r}"
    )
