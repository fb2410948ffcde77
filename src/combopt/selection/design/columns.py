"""All candidate columns of a selection: where each term's lie, and which depend on others."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.report.wording import listed
from combopt.selection.design.compression import Compressed, compress
from combopt.selection.design.design import Design
from combopt.selection.design.groups import INTERCEPT, Relations
from combopt.selection.design.matrix import MatrixValues
from combopt.selection.design.terms import Block, blocks_of_model, coefficient_names, encode
from combopt.selection.models.linear.basis import ALIASED, orthonormalise

_TILE = 128
MAX_COLUMNS = 200_000
MAX_CELLS = 500_000_000
"""The limit on columns times the lesser of rows and columns: 4 GB of doubles."""


class Columns:
    """Column 0 is the intercept's. The terms' columns follow in order, and the response is last."""

    def __init__(
        self, design: Design, relations: Relations, response: Floats, *, weighted: bool
    ) -> None:
        self.design, self.response, self._relations, self._weighted = (
            design,
            response,
            relations,
            weighted,
        )
        is_matrix = isinstance(design.values, MatrixValues)
        widths = (
            np.ones(len(design.terms), np.int64)
            if is_matrix
            else [block.width for block in self.blocks]
        )
        self._starts = np.cumsum(np.concatenate([[1], widths]), dtype=np.int64)
        self.count = int(self._starts[-1]) - 1
        if self.count > MAX_COLUMNS or self.count * min(self.count, design.n_rows) > MAX_CELLS:
            widest = max(self.blocks, key=lambda block: block.width)
            raise ValueError(
                f"{self.count:,} columns on {design.n_rows:,} rows are too many to hold; "
                f"the widest term is {widest.term.name}, with {widest.width:,}"
            )
        self.centred = INTERCEPT in relations.kept
        self.optional_intercept = relations.optional_intercept
        self.has_intercept = self.centred or self.optional_intercept
        self.compressed = self.compress()

    @cached_property
    def blocks(self) -> list[Block]:
        return [self._relations.block(position) for position in range(len(self.design.terms))]

    def compress(self, *, keep_rows: bool = False) -> Compressed:
        design = self.design

        def fill(chunk: Floats, rows: slice) -> None:
            chunk[0], chunk[-1] = 1.0, self.response[rows]
            if not isinstance(design.values, MatrixValues):
                encode(self.blocks, design.values, rows, chunk[1:-1])
                return
            for first in range(
                0, chunk.shape[1], _TILE
            ):  # a whole transpose would thrash the cache
                tile = slice(first, first + _TILE)
                chunk[1:-1, tile] = design.values.matrix[rows][tile].T

        weights = design.weights if self._weighted else None
        return compress(fill, design.n_rows, self.count + 2, weights, keep_rows)

    def check_unchanged(self) -> None:
        """The design shares memory with the user's table, which they may since have written to."""
        with np.errstate(all="ignore"):
            now = self.compress()
        if not (
            np.array_equal(now.means, self.compressed.means)
            and np.allclose(now.vectors, self.compressed.vectors)
        ):
            raise ValueError("the table has been changed since the selection; select again")

    def of_groups(self, groups: Sequence[Sequence[int]]) -> tuple[Indices, Indices]:
        """The columns of each group of terms in turn, and where each group starts among them."""
        terms = np.fromiter(chain.from_iterable(groups), np.int64)
        edges = np.append(0, self._starts)  # with the intercept as the term before the first
        firsts, widths = edges[terms + 1], np.diff(edges)[terms + 1]
        ends = np.concatenate([[0], np.cumsum(widths)])
        columns = np.arange(ends[-1]) + np.repeat(firsts - ends[:-1], widths)
        return columns, ends[np.append(0, np.fromiter(map(len, groups), np.int64).cumsum())]

    def of_model(self, terms: Sequence[int]) -> tuple[list[Block], list[int], list[str]]:
        """One model's blocks, columns and their names, in the coding that R would give it."""
        intercept = INTERCEPT in terms
        positions = [term for term in terms if term != INTERCEPT]
        blocks = blocks_of_model([self.design.terms[term] for term in positions], intercept)
        columns = [0] * intercept
        for term, block in zip(positions, blocks, strict=True):
            places = {cell: place for place, cell in enumerate(self._relations.block(term).cells())}
            columns += [int(self._starts[term]) + places[cell] for cell in block.cells()]
        return blocks, columns, ["Intercept"] * intercept + coefficient_names(blocks)

    def constant_terms(self) -> list[int]:
        """The terms that can add nothing to any model."""
        varying = self.compressed.lengths > 0
        if not self.centred:
            varying |= self.compressed.means != 0
        counts = np.concatenate([[0], np.cumsum(varying)])[self._starts]
        return np.flatnonzero(np.diff(counts) == 0).tolist()

    @cached_property
    def _spanning(self) -> list[int]:
        """The columns that add rank to those before them."""
        everything = np.arange(not self.has_intercept, self.count + 1)
        if self.compressed.is_triangular:
            pivots = np.abs(self.compressed.vectors.diagonal()[:-1])
            if (pivots > 100 * ALIASED).all():
                return everything.tolist()
        rows, _ = self.compressed.rows(everything, centred=self.has_intercept)
        return everything[orthonormalise(rows)[2]][: self.design.n_rows].tolist()  # type: ignore[no-any-return]

    @property
    def is_wide(self) -> bool:
        return self.count + self.has_intercept > self.design.n_rows

    @property
    def is_saturated(self) -> bool:
        """Whether the model with every term leaves no degree of freedom."""
        n = self.design.n_rows
        return self.count + self.has_intercept >= n and self.full_rank >= n

    @property
    def full_rank(self) -> int:
        """The rank of the model with every term."""
        return len(self._spanning)

    @property
    def nullity(self) -> int:
        """The most by which any model's rank can fall short of its number of columns."""
        return self.count if self.is_wide else self.count + self.has_intercept - self.full_rank

    def full_misfit(self) -> float:
        """The length of the full model's residual, in the response's units."""
        if self.compressed.is_triangular and len(self._spanning) == self.count + 1:
            return float(
                abs(self.compressed.vectors[-1, self.count + 1]) * self.compressed.lengths[-1]
            )
        rows, lengths = self.compressed.rows([*self._spanning, -1], centred=self.has_intercept)
        axes, residual = orthonormalise(rows[:-1])[0], rows[-1]
        return float(np.linalg.norm(residual - (axes @ residual) @ axes) * lengths[-1])

    def aliasing_notes(self) -> list[str]:
        """Name the columns that are combinations of others. With p > n that goes without saying."""
        if self.is_wide or not self.nullity:
            return []
        names = ["the intercept", *(name for block in self.blocks for name in block.column_names())]
        spanning = self._spanning
        aliased = sorted(
            set(np.flatnonzero(self.compressed.lengths[:-1]).tolist()) - {0, *spanning}
        )
        if not aliased:
            return []
        rows, _ = self.compressed.rows([*spanning, *aliased[:4]], centred=self.has_intercept)
        axes, triangle, _ = orthonormalise(rows[: len(spanning)])
        shares = np.linalg.solve(triangle.T, axes @ rows[len(spanning) :].T).T
        cases = []
        for column, share in zip(aliased, shares, strict=False):
            partners = [names[spanning[at]] for at in np.flatnonzero(abs(share) > 1e-6)]
            cases.append(f"{names[column]} with {listed(partners, 3)}")
        if aliased[4:]:
            cases.append(f"also {listed((names[column] for column in aliased[4:]), 4)}")
        return [f"Parameters are counted by rank, as columns are aliased: {'; '.join(cases)}."]
