"""What a fitted model needs, beside its coefficients, to predict. None of it is a row of data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats

MISSING, UNSEEN = -1, -2
"""The codes of a factor's missing value, and of a level that the model was not fitted with."""


class Cases(Protocol):
    """The rows to predict. A variable is given as a formula spells it: `written(expression)`."""

    count: int

    def numbers(self, variable: str) -> Floats: ...

    def codes(
        self, variable: str, levels: Sequence[str], *, allow_unseen: bool = False
    ) -> NDArray[np.int32]:
        """Places in `levels`, or `MISSING`. A new level raises, unless this call or the user
        allows it, when it is `UNSEEN`."""


@dataclass(frozen=True)
class LevelEffects:
    """A number for each level of a factor that has no columns: an absorbed or a random effect."""

    factor: str
    levels: tuple[str, ...]
    effects: tuple[float, ...]
    slope_of: str | None = None
    """The variable that the effects multiply, if they are slopes."""
    is_random: bool = False
    """If so a new level is no error, and has no effect. Otherwise it may take the average."""

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(self.effects):
            raise ValueError(f"{self.factor} needs one effect for each of its levels")

    def of(self, cases: Cases) -> Floats:
        unseen = 0.0 if self.is_random else np.mean(self.effects)
        codes = cases.codes(self.factor, self.levels, allow_unseen=self.is_random)
        effects: Floats = np.array([*self.effects, unseen, np.nan])[codes]
        return effects if self.slope_of is None else effects * cases.numbers(self.slope_of)


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """One linear predictor through a link. Subclass it for anything else.

    A saved model writes the fields as JSON, and checks them against their annotations on loading.
    So they may be only `str`, `float`, `int`, `bool`, `X | None`, `tuple[X, ...]` and dataclasses
    of these. Check in `__post_init__` that they agree with each other, raising `ValueError`. A
    subclass needs a `kind` of its own, and a line in `families.registry.PREDICTORS`.
    """

    link: str
    centres: tuple[float, ...] = ()
    """If the columns are not measured from zero, where each is measured from."""
    level_effects: tuple[LevelEffects, ...] = ()
    """These, like an offset, are added to the first linear predictor and taken as known."""
    classes: tuple[str, ...] = ()
    """If the prediction is a chance for each of several classes, their names."""

    kind: ClassVar[str] = "link"

    def equations(self, columns: list[str]) -> list[list[str | None]]:
        """For each linear predictor, the name of each column's coefficient in it.

        `columns` always begins with "Intercept", a column of ones. None, or a name that has no
        estimate, counts as zero. So a threshold is a linear predictor with only a first entry. The
        table, tests and pictures learn from this which coefficients belong to which term.
        """
        return [list(columns)]

    def mean(self, linear: Floats) -> Floats:
        """From a row for each linear predictor, the prediction for each case: a vector, or with
        `classes` a row for each class. Intervals come from this too, so it should be smooth."""
        from combopt.selection.models.glm.links import inverse_link

        return linear[0] if self.link == "identity" else inverse_link(self.link, linear[0])

    def survival(self, cases: Cases, linear: Floats, times: Floats) -> Floats:
        """The chance of lasting beyond each time: a row for each case."""
        raise ValueError("only a Cox model has survival probabilities")
