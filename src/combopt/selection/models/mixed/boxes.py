"""Boxes of covariances, and for each a few linear selections that bound every model within it.

The deviance is n ln RSS + ln |V|, and V is linear in Γ. Its inverse lies above its tangent at any
point V₀, which is T = V₀⁻¹ - V₀⁻¹(V - V₀)V₀⁻¹. With T in its place RSS is a minimum of linear
functions, so both terms are concave in Γ, and the least value over a box is at a corner. There,
each model's bound is that of least squares on the Gram matrix Q'TQ. The bound's error shrinks with
the square of the box's width, at a variance of zero too.

A correlated pair has Γ = a (1, c)(1, c)' + b (0, 1)(0, 1)' with |c| ≤ 1, or the same with the two
effects swapped. For c within δ of its middle, the arc of (c, c²) lies in the triangle of its ends
and of the middle with b lowered by a δ²; so a box of (a, b, c) has twelve corners.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.selection.models.mixed.linear import LinearLikelihood
from combopt.selection.models.mixed.structure import MAX_VARIANCE, RandomStructure

_MOST_VARIANCES = 3

Corner = tuple[float, ...]


class Box(NamedTuple):
    """A range for each variance; or for a correlated pair, for a, b and c."""

    low: Corner
    high: Corner
    is_swapped: bool = False


class Corners(NamedTuple):
    """The last entry of each is of the point of tangency, where the deviance is exact."""

    grams: Floats
    log_determinants: Floats
    covariances: Floats


def has_boxes(structure: RandomStructure) -> bool:
    """With more parameters, the boxes are too many."""
    return structure.n_parameters <= _MOST_VARIANCES


class Boxes:
    def __init__(self, likelihood: LinearLikelihood, sums: Floats) -> None:
        """`sums` is Z'WQ."""
        self._likelihood, self._sums = likelihood, sums
        self._structure = structure = likelihood.structure
        self.is_pair = structure.n_parameters > structure.width
        self.least_noise = 1 / structure.largest_information(likelihood.products)
        """By coordinate: V is positive while no variance is below minus this."""
        self._noise = (structure.units**2).tolist()
        self._weights = np.sqrt(structure.levels).tolist()
        self._log_determinants: dict[tuple[Corner, bool], float] = {}

    def whole(self) -> list[Box]:
        weights = self._likelihood.columns.design.weights
        width, top = (
            self._structure.width,
            MAX_VARIANCE / (1 if weights is None else weights.mean()),
        )
        if self.is_pair:
            return [Box((0.0, 0.0, -1.0), (2 * top, 2 * top, 1.0), swap) for swap in (True, False)]
        return [Box((0.0,) * width, (top,) * width)]

    def widths(self, box: Box) -> list[float]:
        """Roughly by what factor V varies along each side, as a logarithm."""
        sides = list(zip(box.low, box.high, self._noise, strict=False))
        widths = [math.log((high + noise) / (low + noise)) for low, high, noise in sides]
        if self.is_pair:
            a, b = (math.sqrt((high + noise) * (low + noise)) for low, high, noise in sides)
            reach = (box.high[2] - box.low[2]) * (a - self._noise[0]) / math.sqrt(a * b)
            widths.append(2 * math.asinh(0.7 * reach))
        return widths

    def halves(self, box: Box) -> list[Box]:
        """No box at all, if its bounds are already as exact as rounding allows."""
        weights = self._weights + self._weights[:1] * self.is_pair
        errors = [width * weight for width, weight in zip(self.widths(box), weights, strict=True)]
        if max(errors) < 3e-4:
            return []
        side = errors.index(max(errors))
        low, high = box.low[side], box.high[side]
        middle = (low + high) / 2
        if side < len(self._noise):
            noise = self._noise[side]
            middle = math.sqrt((low + noise) * (high + noise)) - noise
        upper = box._replace(low=(*box.low[:side], middle, *box.low[side + 1 :]))
        lower = box._replace(high=(*box.high[:side], middle, *box.high[side + 1 :]))
        return [half for half in (upper, lower) if not self._is_covered_if_swapped(half)]

    def _is_covered_if_swapped(self, box: Box) -> bool:
        """Whether the second effect's variance is the greater all over the box."""
        if not self.is_pair:
            return False
        least_c = max(box.low[2], -box.high[2], 0.0)
        return box.low[1] > box.high[0] * (1 - least_c**2)

    def _roots(self, corners: list[Corner], is_swapped: bool) -> tuple[Floats, Floats]:
        """For each corner Λ and the signs S, with Γ = ΛSΛ'."""
        values, width = np.array(corners), self._structure.width
        roots = np.sqrt(abs(values[:, :width, None])) * np.eye(width)
        if self.is_pair:
            roots[:, 1, 0] = roots[:, 0, 0] * values[:, 2]
        signs = np.where(values[:, :width] < 0, -1.0, 1.0)
        return (roots[:, ::-1].copy() if is_swapped else roots), signs

    def _log_determinants_at(
        self, corners: list[Corner], is_swapped: bool, roots: Floats, signs: Floats
    ) -> list[float]:
        known, products = self._log_determinants, self._likelihood.products
        for at, corner in enumerate(corners):
            if (corner, is_swapped) not in known:
                factor = self._structure.factor(products, roots[at], signs[at])
                known[corner, is_swapped] = factor.log_determinant
        return [known[corner, is_swapped] for corner in corners]

    def corners(self, box: Box) -> Corners:
        structure, width = self._structure, self._structure.width
        sides = list(zip(box.low[:width], box.high[:width], strict=True))
        # In a wide box, a tangent at the middle would leave T nearly singular at the top.
        tangent = tuple(max((low + high) / 2, 0.6 * high) for low, high in sides)
        corners: list[Corner] = list(itertools.product(*sides))
        if self.is_pair:
            half = (box.high[2] - box.low[2]) / 2
            if box.high[0] * half**2 > box.low[1] + 0.8 * self.least_noise[0]:
                return self._monotone_corner(box, half)
            tangent += (box.low[2] + half,)
            corners = [corner for a, b in corners for corner in _triangle(a, b, box, half)]
        roots, signs = self._roots([*corners, tangent], box.is_swapped)
        gram, modes, factor = self._likelihood.whiten(self._sums, roots[-1])
        logarithms = self._log_determinants_at(corners, box.is_swapped, roots, signs)
        covariances = (roots * signs[:, None]) @ roots.transpose(0, 2, 1)

        # Q'TQ falls by the square of Z'V₀⁻¹Q times the rise in Γ.
        pulls = structure.pulls(roots[-1], modes)
        parts, (rows, columns) = [pulls[one] for one in structure.effects_of], structure.entries
        squares = np.array([parts[k].T @ parts[m] for k, m in zip(rows, columns, strict=True)])
        squares = (squares + squares.transpose(0, 2, 1)).reshape(len(rows), -1)
        rises = (covariances - covariances[-1])[:, rows, columns] / (1 + structure.is_variance)
        grams = gram - (rises @ squares).reshape(-1, *gram.shape)
        return Corners(grams, np.array([*logarithms, factor.log_determinant]), covariances)

    def _monotone_corner(self, box: Box, half: float) -> Corners:
        """Where V may not be positive at a corner: RSS above the box, with ln |V| below it.

        Such a bound holds at no one covariance, and gives NaN for that.
        """
        a, b, _ = box.high
        above = (5 * a, b + 1.25 * a * half**2, box.low[2] + half)
        gram = self._likelihood.whiten(self._sums, self._roots([above], box.is_swapped)[0][0]).gram
        logarithms = np.array([self._least_log_determinant(box), np.inf])
        return Corners(np.array([gram, gram]), logarithms, np.full((2, 2, 2), np.nan))

    def _least_log_determinant(self, box: Box) -> float:
        """Each group's part is ln (1 + tr ΓC + |Γ| |C|), for its Z'WZ = C, and takes its own c."""
        order = slice(None, None, -1 if box.is_swapped else 1)
        (first, both), (_, second) = self._likelihood.products.T[order, order]
        (a, b, _), c = box.low, np.clip(-both / (second + 1e-300), box.low[2], box.high[2])
        along = np.maximum(first + c * (2 * both + c * second), 0.0)
        determinants = np.maximum(first * second * (1 - 1e-12) - both**2, 0.0)
        return float(np.log1p(a * along + b * second + a * b * determinants).sum())


def _triangle(a: float, b: float, box: Box, half: float) -> list[Corner]:
    return [(a, b, box.low[2]), (a, b, box.high[2]), (a, b - a * half**2, box.low[2] + half)]
