"""Information criteria: -2 ln L and a penalty on the k parameters, given n rows or events."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.selection.criteria.criterion import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.families.family import Family
from combopt.selection.models.space import ModelSpace, Regression
from combopt.selection.scores.scoring import ScoreScale


def _corrected(k: Floats, n: float) -> Floats:
    spare = n - k - 1
    return np.where(spare > 0, 2 * k + 2 * k * (k + 1) / np.maximum(spare, 1), np.inf)


TITLES_AND_PENALTIES: dict[str, tuple[str, Any]] = {
    "aic": ("AIC", lambda k, n: 2 * k),
    "aicc": ("AICc", _corrected),
    "bic": ("BIC", lambda k, n: k * math.log(n)),
    "ebic": ("EBIC", lambda k, n: k * math.log(n)),
    "hqic": ("HQIC", lambda k, n: 2 * k * math.log(math.log(max(n, 3)))),
    "qaic": ("QAIC", lambda k, n: 2 * k),
    "qaicc": ("QAICc", _corrected),
}


@dataclass(frozen=True)
class Information(Criterion):
    kind: str | float
    """A key of `TITLES_AND_PENALTIES`, or the penalty for each parameter."""

    is_likelihood = allows_absorbing = True

    @property
    def name(self) -> str | float:
        return self.kind

    @property
    def title(self) -> str:
        is_named = isinstance(self.kind, str)
        return TITLES_AND_PENALTIES[str(self.kind)][0] if is_named else f"IC({self.kind:g})"

    def penalties(self, parameters: Floats, n: float) -> Any:
        if isinstance(self.kind, str):
            return TITLES_AND_PENALTIES[self.kind][1](parameters, n)
        return self.kind * parameters

    def scale(self, space: Regression, family: Family, groups: Groups) -> ScoreScale:
        parameters = space.ranks + family.extra_parameters
        return space.likelihood_scale().penalised(self.penalties(parameters, space.n))


class ExtendedBic(Information):
    """BIC + 2 ln C(candidates, terms) (Chen and Chen, 2008)."""

    least_residual_share = 0.2

    def scale(self, space: Regression, family: Family, groups: Groups) -> ScoreScale:
        sizes = np.arange(1, groups.constraints.max_size + 1)
        log_choices = np.append(0.0, np.cumsum(np.log(sizes[::-1] / sizes)))
        return super().scale(space, family, groups).penalised(by_size=2 * log_choices)


class QuasiInformation(Information):
    """-2 ln L is divided by the full model's dispersion, which counts as a parameter."""

    is_quasi = True

    def model_space(self, family: Family, columns: Columns, groups: Groups) -> ModelSpace:
        if columns.design.random:
            raise ValueError(
                f"criterion {self.name!r} is not for mixed models; for overdispersion, add a "
                "random intercept for each row or use the negative_binomial family"
            )
        if not family.has_fixed_dispersion:
            raise ValueError(
                f"criterion {self.name!r} is for the binomial and poisson families, "
                f"not the {family.name}; use {str(self.name)[1:]!r}"
            )
        return super().model_space(family, columns, groups)

    def scale(self, space: Any, family: Family, groups: Groups) -> ScoreScale:
        if (dispersion := space.full_dispersion()) is None:
            raise ValueError(
                f"criterion {self.name!r} takes its dispersion from the full model, which is "
                "saturated or separated here"
            )
        plain = space.likelihood_scale()
        scoring = plain.scoring._replace(slope=plain.scoring.slope / max(dispersion, 1.0))
        penalties = self.penalties(space.ranks + 1, space.n)
        return plain._replace(scoring=scoring).penalised(penalties)  # type: ignore[no-any-return]
