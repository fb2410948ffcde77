"""The values of a formula's random terms on some rows."""

from collections.abc import Sequence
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
        """A group whose rows are all drawn twice becomes two groups, as a bootstrap needs."""
        codes, levels = self.groups.codes[rows], self.groups.levels
        times = np.bincount(rows, minlength=len(self.groups.codes))
        if times.max() > 1:
            most = np.zeros(len(levels), np.int64)
            np.maximum.at(most, self.groups.codes, times)
            is_whole = np.bincount(self.groups.codes, most[self.groups.codes] - times) == 0
            copies = np.zeros(len(rows), np.int64)
            firsts = np.repeat(np.cumsum(times) - times, times)
            copies[np.argsort(rows, kind="stable")] = np.arange(len(rows)) - firsts
            drawn, places = np.unique(
                codes + len(levels) * copies * is_whole[codes], return_inverse=True
            )
            pairs = (divmod(code, len(levels)) for code in drawn.tolist())
            levels = tuple(levels[level] + f" (copy {copy})" * bool(copy) for copy, level in pairs)
            codes = places.astype(np.int32)
        return replace(self, groups=Labels(codes, levels), columns=self.columns[:, rows])


def outermost_groups(effects: Sequence[RandomEffect]) -> NDArray[np.int64]:
    """Each row's code in the grouping with the fewest levels."""
    fewest = min(effects, key=lambda effect: len(effect.groups.levels))
    return fewest.groups.codes.astype(np.int64)
