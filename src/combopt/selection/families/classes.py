"""A response of several classes, for a criterion function that fits its own models."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from combopt.selection.families.family import Family, Roles
from combopt.selection.formula.syntax import label
from combopt.selection.formula.values import Evaluator


@dataclass(frozen=True)
class Classes(Family):
    """`y` is each row's place among the `levels`."""

    levels: tuple[str, ...] = ()

    name, links = "classes", ("identity",)

    @classmethod
    def read(cls, rows: Evaluator, roles: Roles, link: str, positive: Any) -> Self:
        factor = rows.labels(roles["response"])
        return cls(link, factor.codes.astype(float), levels=factor.levels)

    def observed(self, roles: Roles) -> dict[str, Any]:
        return {label(roles["response"]): np.array(self.levels, object)[self.y.astype(int)]}

    def _refuse(self, *given: Any, **named: Any) -> NoReturn:
        raise ValueError("only a criterion function can fit a response of several classes")

    regression = estimate = mean = deviances = _refuse
