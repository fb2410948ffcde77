"""The random part of a model, arranged for fitting.

A *block* is a set of effects that each group has and that may be correlated, so a term with `||` is
several. All blocks' columns together are the *coordinates*. The effects are b = Λu with u standard
normal, and one small block-diagonal `root` Λ, with a row for each coordinate, serves all groups.
Its covariance Γ = ΛΛ' is relative to the residual variance, where there is one. A *cell* is a set
of rows that share their groups, and so all their effects.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import kernel
from combopt.selection.design.random import RandomEffect
from combopt.selection.models.mixed.cholesky import Factor, new_pattern

MAX_DENSE = 10_000
MAX_VARIANCE = 1e8
"""Relative to the residual's, and for standardised columns. Beyond it, rounding would rule."""
_LEAST_ROOT = 1e-8
"""Gradients divide by the root's diagonal, so it stays this far from zero."""
_LEAST_START = 0.3
"""Every slope is flat at a variance of zero, so a search starts at least this far from there."""


class RandomBlock(NamedTuple):
    effect: RandomEffect
    columns: list[int]
    """Its rows of `effect.columns`."""
    levels: Indices
    """The groups that have rows."""
    codes: Indices
    """Each row's place in `levels`."""

    @property
    def size(self) -> int:
        return len(self.levels) * len(self.columns)


def blocks_of(effects: Sequence[RandomEffect]) -> list[RandomBlock]:
    blocks, seen = [], set()
    for effect in effects:
        levels, codes = np.unique(effect.groups.codes, return_inverse=True)
        if len(levels) < 2:
            raise ValueError(f"the random term {effect.term.in_r} needs at least two groups")
        for name in effect.names:
            if (key := (frozenset(effect.term.grouping), name)) in seen:
                raise ValueError(f"{effect.term.name} has the random effect {name} twice")
            seen.add(key)
        columns = list(range(len(effect.columns)))
        parts = [columns] if effect.term.correlated else [[column] for column in columns]
        blocks += [RandomBlock(effect, part, levels.astype(np.int64), codes) for part in parts]
    return blocks


def is_nested(inner: Indices, outer: Indices) -> bool:
    """Whether rows that share an `inner` code always share their `outer` one."""
    parents = np.zeros(inner.max() + 1, np.int64)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())


def _whitening(block: RandomBlock, weights: Floats) -> Floats:
    """The triangular map that makes the block's columns orthogonal, of mean square one."""
    columns = block.effect.columns[block.columns] * np.sqrt(weights / len(weights))
    triangle = np.transpose(np.linalg.qr(columns.T, mode="r"))
    if not (abs(triangle.diagonal()) > 1e-8 * np.linalg.norm(triangle, axis=1)).all():
        raise ValueError(f"in {block.effect.term.in_r}, a slope is constant or repeats another")
    return np.linalg.inv(triangle * np.sign(triangle.diagonal()))


@kernel
def _sum_products(columns: Floats, cells: Indices, weights: Floats, products: Floats) -> None:
    for k in range(len(columns)):
        for m in range(len(columns)):
            for row in range(len(cells)):
                products[cells[row], k, m] += weights[row] * columns[k, row] * columns[m, row]


@kernel
def _gather(columns: Floats, effects: Indices, values: Floats, sums: Floats) -> None:
    for side in range(len(values)):
        for k in range(len(columns)):
            for row in range(columns.shape[1]):
                sums[effects[k, row], side] += columns[k, row] * values[side, row]


@kernel
def _spread(columns: Floats, effects: Indices, values: Floats, sums: Floats) -> None:
    for k in range(len(columns)):
        for row in range(columns.shape[1]):
            sums[row] += columns[k, row] * values[effects[k, row]]


@kernel
def _times_products(effects: Indices, products: Floats, values: Floats, sums: Floats) -> None:
    for cell in range(len(effects)):
        for k in range(effects.shape[1]):
            for m in range(effects.shape[1]):
                target, source = effects[cell, k], effects[cell, m]
                for side in range(values.shape[1]):
                    sums[target, side] += products[cell, k, m] * values[source, side]


@kernel
def _multiply(pairs: Indices, matrix: Floats, values: Floats, sums: Floats) -> None:
    for pair in range(pairs.shape[1]):
        target, source, factor = pairs[0, pair], pairs[1, pair], matrix[pairs[2, pair]]
        for side in range(values.shape[1]):
            sums[target, side] += factor * values[source, side]


class RandomStructure:
    """Searches move a *point*: asinh of the root's lower triangles, in units of `units`.

    That is like a logarithm for large variances, and passes smoothly through zero.
    """

    def __init__(self, effects: Sequence[RandomEffect], weights: Floats) -> None:
        """`weights` are roughly each row's information."""
        sparse: list[RandomBlock] = []
        dense: list[RandomBlock] = []
        for block in sorted(blocks_of(effects), key=lambda one: -len(one.levels)):
            is_sparse = all(is_nested(inner.codes, block.codes) for inner in sparse)
            (sparse if is_sparse else dense).append(block)
        if (crossed := sum(block.size for block in dense)) > MAX_DENSE:
            raise ValueError(
                f"{crossed:,} random effects are crossed with those of {sparse[0].effect.term.name}"
                f"; at most {MAX_DENSE:,} can be"
            )
        self.blocks = blocks = sparse + dense
        self.whitenings = [_whitening(block, weights / weights.mean()) for block in blocks]
        self.columns = np.concatenate(
            [
                whitening @ block.effect.columns[block.columns]
                for block, whitening in zip(blocks, self.whitenings, strict=True)
            ]
        )
        """Z, a row for each coordinate."""
        self.width, self.count = len(self.columns), sum(block.size for block in blocks)
        self._number_effects()
        self._pattern = new_pattern(self._cell_effects, self._coordinates, self.count - crossed)
        self._list_pairs()
        self.signs = np.ones(self.width)

        self.levels = np.bincount(self._coordinates)
        self.units = np.sqrt(self.levels / weights.sum())
        """By coordinate, the standard error of an average group's own estimate of its effect."""
        rows, columns = np.nonzero(np.tril(self.owners[:, None] == self.owners))
        self.entries = rows, columns
        """Those of Λ, or of Γ, that are parameters."""
        self.is_variance, self._entry_units = rows == columns, self.units[rows]
        self._farthest = np.arcsinh(math.sqrt(MAX_VARIANCE / weights.mean()) / self._entry_units)

    def _number_effects(self) -> None:
        self.spans: list[slice] = []
        """Each block's coordinates."""
        self.effects_of: list[slice] = []
        """Each coordinate's effects."""
        effects, first = list[Indices](), 0
        self._coordinates = np.zeros(self.count, np.int64)
        self.cells = np.zeros(self.columns.shape[1], np.int64)
        for block in self.blocks:
            width = len(block.columns)
            self.spans.append(slice(len(effects), len(effects) + width))
            for place in range(width):
                self.effects_of.append(slice(first + place, first + block.size, width))
                self._coordinates[self.effects_of[-1]] = len(effects)
                effects.append(first + place + width * block.codes)
            if not first:
                self.cells = block.codes
            elif not is_nested(self.cells, block.codes):
                combined = self.cells * len(block.levels) + block.codes
                self.cells = np.unique(combined, return_inverse=True)[1]
            first += block.size
        self._effects = np.array(effects, np.int64)
        self._cell_effects = np.zeros((self.cells.max() + 1, self.width), np.int64)
        self._cell_effects[self.cells] = self._effects.T
        self.owners = np.repeat(range(len(self.blocks)), [len(one.columns) for one in self.blocks])
        """Each coordinate's block."""

    def _list_pairs(self) -> None:
        """Every ordered pair of one group's effects in one block, and their entry of Λ and of M."""
        pairs, cell_of = [], np.zeros(self.count, np.int64)
        cell_of[self._cell_effects] = np.arange(len(self._cell_effects))[:, None]
        for k, m in zip(*np.nonzero(self.owners[:, None] == self.owners), strict=True):
            left, right = (np.arange(self.count)[self.effects_of[one]] for one in (k, m))
            entry = np.full(len(left), k * self.width + m)
            pairs.append([left, right, entry, self._pattern.slots[cell_of[left], k, m]])
        self._pairs = np.concatenate(pairs, axis=1)

    @property
    def n_parameters(self) -> int:
        return len(self.is_variance)

    @cached_property
    def factor_cost(self) -> float:
        """In rough nanoseconds."""
        lengths, dense = np.diff(self._pattern.starts), self._pattern.dense
        return float(2 * lengths @ lengths + 2 * self._pattern.slots.size + dense**3 / 60)

    def root(self, point: Floats) -> Floats:
        values = np.sinh(point[: self.n_parameters])
        values[self.is_variance & (abs(values) < _LEAST_ROOT)] = _LEAST_ROOT
        root = np.zeros((self.width, self.width))
        root[self.entries] = values * self._entry_units
        return root

    def point_of(self, covariance: Floats) -> Floats:
        return np.asarray(
            np.arcsinh(np.linalg.cholesky(covariance)[self.entries] / self._entry_units)
        )

    def is_within_limits(self, point: Floats) -> bool:
        return bool((abs(point[: self.n_parameters]) <= self._farthest).all())

    def start_near(self, point: Floats) -> Floats:
        is_small = self.is_variance & (abs(point) < _LEAST_START)
        return np.where(is_small, np.copysign(_LEAST_START, point), point)

    def first_curvatures(self) -> Floats:
        """Roughly the deviance's second derivatives at a point."""
        return np.asarray(3.0 * self.levels[self.entries[0]])

    def products(self, weights: Floats) -> Floats:
        """Z'WZ for each cell."""
        products = np.zeros((len(self._cell_effects), self.width, self.width))
        _sum_products(self.columns, self.cells, weights, products)
        return products

    def times_products(self, products: Floats, values: Floats) -> Floats:
        """Z'WZ times `values`."""
        _times_products(self._cell_effects, products, values, sums := np.zeros(values.shape))
        return sums

    def factor(self, products: Floats, root: Floats, signs: Floats | None = None) -> Factor:
        return Factor(self._pattern, products, root, self.signs if signs is None else signs)

    def largest_information(self, products: Floats) -> Floats:
        """By coordinate, the greatest eigenvalue of any group's Z'WZ in its block."""
        largest = np.zeros(self.width)
        for block, span in zip(self.blocks, self.spans, strict=True):
            sums = np.zeros((len(block.levels), *products[0, span, span].shape))
            first = self._cell_effects[:, span.start] - self.effects_of[span.start].start
            np.add.at(sums, first // len(block.columns), products[:, span, span])
            largest[span] = np.linalg.eigvalsh(sums).max()
        return largest

    def gather(self, columns: Floats, values: Floats) -> Floats:
        """Z' times each row of `values`. `columns` are this structure's, or Λ' times them."""
        sums = np.zeros((self.count, len(values)))
        _gather(columns, self._effects, values, sums)
        return sums

    def add_effects(self, columns: Floats, effects: Floats, predictor: Floats) -> Floats:
        """`predictor` plus Z times `effects`."""
        _spread(columns, self._effects, effects, total := predictor.copy())
        return total

    def multiply(self, matrix: Floats, values: Floats) -> Floats:
        """Apply a matrix like Λ to every group's rows of `values`."""
        _multiply(self._pairs, matrix.ravel(), values, product := np.zeros(values.shape))
        return product

    def pulls(self, root: Floats, modes: Floats) -> Floats:
        """Z'V⁻¹ times the columns whose likeliest u are `modes`: it is Λ⁻ᵀu."""
        return self.multiply(
            np.asarray(1 / root if self.width == 1 else np.linalg.inv(root).T), modes
        )

    def leverages(self, columns: Floats, inverse: Floats) -> Floats:
        """The diagonal of ZΛM⁻¹Λ'Z'."""
        entries = inverse[self._pattern.slots].take(self.cells, axis=0)
        return np.asarray(np.einsum("ikm,ki,mi->i", entries, columns, columns))

    def gradient(
        self, point: Floats, root: Floats, inverse: Floats, left: Floats, right: Floats
    ) -> Floats:
        """At `point`, of a function whose gradient in Λ is 2 Λ⁻ᵀ Σ (I - M⁻¹ - left right').

        The sum is over the groups. Its first part is the gradient of ln |M|.
        """
        first, second, entries, slots = self._pairs
        moments = inverse[slots] + np.einsum("ij,ij->i", left[first], right[second])
        sums = np.bincount(entries, (first == second) - moments).reshape(root.shape)
        by_entry = (sums / root if self.width == 1 else np.linalg.solve(root.T, sums))[self.entries]
        return np.asarray(2 * by_entry * np.cosh(point[: self.n_parameters]) * self._entry_units)
