"""Exact least squares by Gram-Schmidt, on a stack of groups that can grow and shrink."""

import math
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline, kernel, routine
from combopt.compiled.vector import add_scaled, aligned_zeros, dot, set_scaled
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import fit_model

ALIASED = 1e-8
"""A column adds no rank if less than this share of its length lies outside the other columns."""


class Geometry(NamedTuple):
    """A regression as vectors, with the terms that are in every model projected out."""

    columns: Floats
    """One padded row for each column. Those of one group are orthonormal."""
    starts: Indices
    """Group u has columns starts[u] to starts[u + 1]."""
    response: Floats
    covariances: Floats
    """x'y for every column."""


class Basis(NamedTuple):
    columns: Floats
    starts: Indices
    axes: Floats
    """Orthonormal rows that span the stacked groups."""
    triangle: Floats
    """Row r holds the coordinates of the column that gave axis r: the R of QR, transposed."""
    residuals: Floats
    """Row r is what the first r axes leave of the response."""
    ranks: Indices
    """The rank of the lowest 0, 1, 2, ... groups of the stack."""


def new_basis(geometry: Geometry, max_rank: int) -> Basis:
    length = len(geometry.response)
    residuals = aligned_zeros(max_rank + 2, length)
    residuals[0] = geometry.response
    return Basis(
        geometry.columns,
        geometry.starts,
        aligned_zeros(max_rank + 1, length),
        aligned_zeros(max_rank + 1, max_rank + 1),
        residuals,
        np.zeros(len(geometry.starts) + 1, np.int64),
    )


@routine
def add_axis(axes: Floats, rank: int, column: Floats, coordinates: Floats) -> bool:
    """Make axes[rank] the direction that a unit-length column adds, unless it is aliased."""
    axis = axes[rank]
    set_scaled(axis, 1.0, column)
    for earlier in range(rank):
        coordinates[earlier] = 0.0
    remaining = 1.0
    for _ in range(2):
        for earlier in range(rank):
            overlap = dot(axis, axes[earlier])
            add_scaled(axis, -overlap, axes[earlier])
            coordinates[earlier] += overlap
        remaining = dot(axis, axis)
        if remaining > 0.5:  # little cancelled, so the axis needs no second pass
            break
    length = math.sqrt(remaining)
    if length <= ALIASED or rank == len(axes) - 1:  # the last row is only workspace
        return False
    set_scaled(axis, 1.0 / length, axis)
    coordinates[rank] = length
    return True


@kernel
def _orthonormalise(columns: Floats, axes: Floats, triangle: Floats, live: Indices) -> int:
    rank = 0
    for column in range(len(columns)):
        if rank < len(live) and add_axis(axes, rank, columns[column], triangle[rank]):
            live[rank] = column
            rank += 1
    return rank


def orthonormalise(columns: Floats) -> tuple[Floats, Floats, Indices]:
    """QR of padded unit-length rows: the axes, R transposed, and the rows that add rank."""
    most = min(columns.shape)
    axes, triangle = aligned_zeros(most + 1, columns.shape[1]), np.zeros((most + 1, most + 1))
    live = np.zeros(most, np.int64)
    rank = _orthonormalise(columns, axes, triangle, live)
    return axes[:rank], triangle[:rank, :rank], live[:rank]


@routine
def stack_group(basis: Basis, height: int, group: int) -> int:
    """Put `group` on top of the lowest `height` groups, and return the rank of them all."""
    rank: int = basis.ranks[height]
    for column in range(basis.starts[group], basis.starts[group + 1]):
        if add_axis(basis.axes, rank, basis.columns[column], basis.triangle[rank]):
            axis, before, after = basis.axes[rank], basis.residuals[rank], basis.residuals[rank + 1]
            set_scaled(after, 1.0, before)
            add_scaled(after, -dot(axis, before), axis)
            rank += 1
    basis.ranks[height + 1] = rank
    return rank


@inline
def residual_squares(basis: Basis, rank: int) -> float:
    return dot(basis.residuals[rank], basis.residuals[rank])


class LeastSquares(NamedTuple):
    """Fits any model, reusing the leading groups that it shares with the one before."""

    basis: Basis
    stacked: Indices
    """The groups on the stack, ended by -1."""
    leverages: Floats
    """Empty if the loss is RSS. For PRESS, row r holds each row's leverage at rank r."""


def new_least_squares(geometry: Geometry, max_rank: int, leverage: Floats | None) -> LeastSquares:
    leverages = np.zeros((0, 0))
    if leverage is not None:
        leverages = aligned_zeros(max_rank + 1, len(leverage))
        leverages[0, : len(leverage)] = leverage
    return LeastSquares(new_basis(geometry, max_rank), np.full(len(geometry.starts), -1), leverages)


@routine
def _press(basis: Basis, leverages: Floats, known_rank: int, rank: int) -> float:
    """The sum of squared leave-one-out errors e / (1 - h); infinite if a row fits itself."""
    for level in range(known_rank, rank):
        below, above, axis = leverages[level], leverages[level + 1], basis.axes[level]
        for row in range(len(axis)):
            above[row] = below[row] + axis[row] ** 2
    errors, residuals, leverage = basis.residuals[rank + 1], basis.residuals[rank], leverages[rank]
    self_fitted = 0
    for row in range(len(errors)):
        errors[row] = residuals[row] / (1.0 - leverage[row])
        self_fitted += leverage[row] > 1.0 - 1e-10
    return np.inf if self_fitted else dot(errors, errors)


@routine
def least_squares(fitter: LeastSquares, model: Model) -> tuple[float, int]:
    basis, stacked = fitter.basis, fitter.stacked
    height = reused = 0
    for group in range(len(model)):
        if model[group]:
            if stacked[height] == group:
                reused += 1
            else:
                stack_group(basis, height, group)
                stacked[height], stacked[height + 1] = group, -1
            height += 1
    stacked[height] = -1
    rank = basis.ranks[height]
    if len(fitter.leverages):
        return _press(basis, fitter.leverages, basis.ranks[reused], rank), rank
    return residual_squares(basis, rank), rank


@implements(fit_model, LeastSquares)
def _fit_model(fitter: LeastSquares, model: Model) -> tuple[float, int]:
    return least_squares(fitter, model)
