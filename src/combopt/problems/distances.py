"""The distance between two cities, for every kind of map that tours run on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.compiled import inline, kernel, routine
from combopt.compiled.packed import packed

PLANE, MATRIX, EUCLIDEAN, MANHATTAN, MAXIMUM, MINKOWSKI, SPHERE, TSPLIB_ATT, TSPLIB_GEO = range(9)
UNROUNDED, NEAREST, UPWARDS = range(3)

EARTH_RADIUS = 6371.0088  # the mean, in kilometres
_TSPLIB_RADIUS, _TSPLIB_PI = 6378.388, 3.141592

_LARGEST = 1e150  # so that squares and sums stay finite


class Metric(NamedTuple):
    """`PLANE` is `EUCLIDEAN` with two coordinates."""

    table: Floats  # a row for each city: its distances, or its coordinates as `kind` needs them
    kind: int
    rounding: int = UNROUNDED
    power: float = 2.0  # for `MINKOWSKI`


def _within_range(name: str, table: Floats) -> Floats:
    if max(table.max(), -table.min()) > _LARGEST:
        raise ValueError(f"{name} must lie between -{_LARGEST:g} and {_LARGEST:g}")
    return np.ascontiguousarray(table)


def from_points(points: Floats, kind: int = EUCLIDEAN, rounding: int = UNROUNDED) -> Metric:
    is_plane = kind == EUCLIDEAN and points.shape[1] == 2
    return Metric(_within_range("coordinates", points), PLANE if is_plane else kind, rounding)


def minkowski(points: Floats, power: float) -> Metric:
    kind = {1: MANHATTAN, 2: EUCLIDEAN, math.inf: MAXIMUM}.get(power, MINKOWSKI)
    return from_points(points, kind)._replace(power=float(power))


def from_matrix(table: Floats) -> Metric:
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"distances must be square, not {table.shape[0]} by {table.shape[1]}")
    return Metric(_within_range("distances", table), MATRIX)


def great_circle(degrees: Floats) -> Metric:
    """Kilometres over a spherical Earth, between rows of latitude and longitude."""
    return Metric(_unit_vectors(np.radians(degrees)), SPHERE)


def tsplib_geo(degrees: Floats) -> Metric:
    """Like `great_circle`, with the constants and the rounding that TSPLIB prescribes."""
    return Metric(_TSPLIB_PI * degrees / 180, TSPLIB_GEO)


def _unit_vectors(radians: Floats) -> Floats:
    latitude, longitude = radians.T
    across = np.cos(latitude)
    return np.column_stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    )


def embedding(metric: Metric) -> Floats:
    """Points that are close in a straight line where the cities are close. Not for a matrix."""
    return _unit_vectors(metric.table) if metric.kind == TSPLIB_GEO else metric.table


@inline
def distance(metric: Metric, one: int, other: int) -> float:
    table = metric.table
    if metric.kind == PLANE:
        across, up = table[one, 0] - table[other, 0], table[one, 1] - table[other, 1]
        length = math.sqrt(across * across + up * up)
    elif metric.kind == MATRIX:
        return float(table[one, other])
    else:
        length = _less_usual_distance(metric, one, other)
    if metric.rounding == UNROUNDED:
        return length
    return float(np.floor(length + 0.5) if metric.rounding == NEAREST else np.ceil(length))


@routine
def _less_usual_distance(metric: Metric, one: int, other: int) -> float:
    table, kind = metric.table, metric.kind
    if kind == TSPLIB_GEO:
        east = math.cos(table[one, 1] - table[other, 1])
        apart = math.cos(table[one, 0] - table[other, 0])
        together = math.cos(table[one, 0] + table[other, 0])
        cosine = 0.5 * ((1 + east) * apart - (1 - east) * together)
        return float(np.floor(_TSPLIB_RADIUS * math.acos(max(min(cosine, 1.0), -1.0)) + 1))
    squares = total = largest = 0.0
    for axis in range(table.shape[1]):
        gap = abs(table[one, axis] - table[other, axis])
        squares, total, largest = squares + gap * gap, total + gap, max(largest, gap)
    if kind == MANHATTAN:
        return total
    if kind == MAXIMUM:
        return largest
    if kind == MINKOWSKI and largest > 0:
        total = 0.0
        for axis in range(table.shape[1]):
            total += (abs(table[one, axis] - table[other, axis]) / largest) ** metric.power
        return float(largest * total ** (1 / metric.power))
    if kind == SPHERE:
        return 2 * EARTH_RADIUS * math.asin(min(math.sqrt(squares) / 2, 1.0))
    return math.sqrt(squares / 10 if kind == TSPLIB_ATT else squares)


def distances_between(metric: Metric, ones: NDArray[np.int64], others: NDArray[np.int64]) -> Floats:
    """The distance from each of `ones` to the city in the same place of `others`."""
    lengths = np.empty(len(ones))
    _measure(packed(metric), np.array(ones, np.int64), np.array(others, np.int64), lengths)
    return lengths


@kernel
def _measure(
    metric: Metric, ones: NDArray[np.int64], others: NDArray[np.int64], lengths: Floats
) -> None:
    for i in range(len(lengths)):
        lengths[i] = distance(metric, ones[i], others[i])
