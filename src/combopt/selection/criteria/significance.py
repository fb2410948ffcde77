"""Choosing the most significant model whose every coefficient is significant."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.runtime.checks import number, whole
from combopt.selection.criteria.criterion import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.design.terms import blocks_of_model
from combopt.selection.families.family import Family
from combopt.selection.scores.scoring import ScoreScale

_TESTS = {
    "f": "F",
    "likelihood_ratio": "likelihood_ratio",
    "lr": "likelihood_ratio",
    "wald": "wald",
}


@dataclass(frozen=True, kw_only=True)
class Significance(Criterion):
    """Score a model by log10 p + weak_penalty * (weak coefficients) + size_penalty * (too large).

    Args:
        test: The test against the intercept alone that gives p: "F", "likelihood_ratio" or "wald".
            By default F for the gaussian family, and otherwise the likelihood ratio.
        threshold: A coefficient is weak if its |z| is at most this. The intercept never is.
        weak_penalty: The cost of each weak coefficient. The default rules them out.
        size_penalty: The cost of having more than `max_terms` terms. The default rules that out.
        max_terms: The most terms that a model can have without that cost.
    """

    test: str | None = None
    threshold: float = 1.96
    weak_penalty: float = 1e6
    size_penalty: float = 1e6
    max_terms: int | None = None

    name, title, has_plain_loss = "significance", "Significance", False

    def __post_init__(self) -> None:
        if self.test is not None:
            spelling = str(self.test).lower().replace(" ", "_").replace("-", "_")
            if spelling not in _TESTS:
                raise ValueError(
                    f"test must be 'F', 'likelihood_ratio' or 'wald', not {self.test!r}"
                )
            object.__setattr__(self, "test", _TESTS[spelling])
        for name in ("threshold", "weak_penalty", "size_penalty"):
            object.__setattr__(self, name, number(name, getattr(self, name), 0, 1e12))
        if self.max_terms is not None:
            whole("max_terms", self.max_terms, least=0)

    @property
    def identity(self) -> Any:
        return self

    def model_space(self, family: Family, columns: Columns, groups: Groups) -> Any:
        if not columns.centred:
            raise ValueError(
                "Significance tests a model against the intercept alone, so it needs one"
            )
        if blocks_of_model(columns.design.terms, True) != columns.blocks:
            raise ValueError(
                "Significance needs hierarchy here, or a factor's z-scores would "
                "depend on the other terms"
            )
        space = family.newton_regression(columns, groups)
        space.score_by_test(self.test or family.usual_test, self.threshold, self.weak_penalty)
        return space

    def scale(self, space: Any, family: Family, groups: Groups) -> ScoreScale:
        sizes = groups.n_kept + np.arange(groups.constraints.max_size + 1)
        is_too_large = sizes > (np.inf if self.max_terms is None else self.max_terms)
        return space.likelihood_scale().penalised(by_size=self.size_penalty * is_too_large)  # type: ignore[no-any-return]
