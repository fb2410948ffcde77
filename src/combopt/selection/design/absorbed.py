"""A kept factor of many levels, which gets no columns: its effects are taken out of all others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import kernel
from combopt.formats import Labels
from combopt.selection.design.terms import Term

LEAST_LEVELS = 200
_CHUNK_CELLS = 2**18


def term_to_absorb(terms: Sequence[Term], kept: Iterable[int]) -> int | None:
    """The kept factor with the most levels, if they are many."""
    factors = [at for at in sorted(kept) if len(terms[at].variables) == 1 and terms[at].factors]
    counts = [len(terms[at].variables[0].levels or ()) for at in factors]
    return factors[int(np.argmax(counts))] if max(counts, default=0) >= LEAST_LEVELS else None


@kernel
def _add_by_level(totals: Floats, chunk: Floats, codes: Indices, weights: Floats) -> None:
    for column in range(len(chunk)):
        for row in range(len(codes)):
            totals[column, codes[row]] += weights[row] * chunk[column, row]


@dataclass(frozen=True)
class Absorbed:
    """By the Frisch-Waugh theorem, least squares needs only each column less its levels' means."""

    position: int
    term: Term
    levels: tuple[str, ...]
    """Those that have rows."""
    codes: Indices
    weights: Floats
    """Each level's total."""
    deviations: Floats
    """For each column and level, the level's mean less the mean of all rows."""

    @classmethod
    def of(
        cls,
        position: int,
        term: Term,
        factor: Labels,
        fill: Callable[[Floats, slice], None],
        count: int,
        weights: Floats | None,
    ) -> "Absorbed":
        """`fill` writes some rows of all `count` columns into an array, a column to a row."""
        codes, n = factor.codes.astype(np.int64), len(factor.codes)
        weights = np.ones(n) if weights is None else np.array(weights)
        totals, origin = np.zeros((count, len(factor.levels))), np.empty((count, 1))
        fill(origin, slice(1))  # measuring from one row spares the digits of a large mean
        for first in range(0, n, step := max(_CHUNK_CELLS // count, 2000)):
            rows = slice(first, min(first + step, n))
            fill(chunk := np.empty((count, rows.stop - first)), rows)
            chunk -= origin
            _add_by_level(totals, chunk, codes[rows], weights[rows])
        masses = np.asarray(np.bincount(codes, weights), float)
        deviations = totals / masses - totals.sum(axis=1, keepdims=True) / masses.sum()
        return cls(position, term, factor.levels, codes, masses, deviations)

    @property
    def rank(self) -> int:
        """What the factor adds to the intercept."""
        return len(self.levels) - 1

    @property
    def lengths(self) -> Floats:
        """Of the part of each column that lies between the levels."""
        return np.asarray(np.hypot.reduce(self.deviations * np.sqrt(self.weights), axis=1))

    def means_of(self, values: Floats, weights: Floats | None) -> Floats:
        totals = np.bincount(self.codes, values if weights is None else values * weights)
        return np.asarray(totals / (np.bincount(self.codes, weights) + 1e-300))

    def take_out(self, chunk: Floats, rows: slice) -> None:
        """The columns keep their overall means."""
        chunk -= self.deviations.take(self.codes[rows], axis=1)
