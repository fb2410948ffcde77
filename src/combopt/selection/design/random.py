"""The values of a formula's random terms on some rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Labels
from combopt.selection.design.terms import Block, coefficient_names
from combopt.selection.formula.algebra import RandomTerm


@dataclass(frozen=True)
class RandomEffect:
    term: RandomTerm
    groups: Labels
    """Each row's group. After `take`, some levels may have no row."""
    blocks: tuple[Block, ...]
    """The coding of the slopes, which new rows need too."""
    columns: Floats
    """One row for each of `names`."""

    @property
    def names(self) -> list[str]:
        return ["Intercept"] * self.term.intercept + coefficient_names(self.blocks)

    def take(self, rows: NDArray[np.intp]) -> "RandomEffect":
        groups = Labels(self.groups.codes[rows], self.groups.levels)
        return replace(self, groups=groups, columns=self.columns[:, rows])
