"""The picture of a tour."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.report.page import printable
from combopt.report.trace import axes_or_new
from combopt.solvers.tours.cities import Cities

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LANDMARKS, _MOST_NAMED, _MOST_MARKED = 30, 40, 3000


class Sketch(NamedTuple):
    """Where to draw each city."""

    positions: Floats
    axis_names: tuple[str, ...]
    on_globe: bool = False


def sketch(cities: Cities) -> Sketch:
    if cities.positions is None:
        return Sketch(_scaled_into_plane(cities.metric.table), ("placed by their distances", ""))
    if cities.positions.shape[1] == 1:
        positions = np.column_stack([cities.positions, np.zeros(len(cities.positions))])
        return Sketch(positions, (cities.axis_names[0], ""))
    return Sketch(cities.positions[:, :2].copy(), cities.axis_names[:2], cities.on_globe)


def _scaled_into_plane(matrix: Floats) -> Floats:
    """Classical scaling of a few landmarks, with the other cities placed by their distances."""
    marks = np.linspace(0, len(matrix) - 1, min(len(matrix), _LANDMARKS)).astype(int)
    lengths = np.abs(np.minimum(matrix[:, marks], matrix[marks].T))
    # Legs made long to forbid them would otherwise fill the picture.
    longest = (
        min(lengths.max(), 100 * np.quantile(lengths[lengths > 0], 0.25)) if lengths.any() else 1
    )
    squares = np.minimum(lengths / longest, 1) ** 2
    squares -= squares[marks].mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    values, vectors = np.linalg.eigh(products[marks])
    positions = np.zeros((len(matrix), 2))
    for axis, k in enumerate(np.flatnonzero(values > 1e-9)[:-3:-1]):
        positions[:, axis] = longest * (products * vectors[:, k]).sum(axis=1) / math.sqrt(values[k])
    return positions


def draw_route(
    ax: "Axes | None",
    sketch: Sketch,
    tour: NDArray[np.int64],
    closed: bool,
    names: Sequence[str] | None,
    title: str,
) -> "Axes":
    ax = axes_or_new(ax, height=6)
    n, (x, y) = len(tour), sketch.positions.T
    if sketch.on_globe:
        x = _in_one_piece(x)
    path = np.append(tour, tour[:1]) if closed else tour
    ax.plot(x[path], y[path], color="C0", linewidth=min(max(40 / math.sqrt(n), 0.2), 1.5))
    if n <= _MOST_MARKED:
        ax.plot(x, y, ".", color="0.2", markersize=min(80 / math.sqrt(n), 7))
    ax.plot(x[tour[0]], y[tour[0]], "o", color="C3", label="start")
    if not closed:
        ax.plot(x[tour[-1]], y[tour[-1]], "s", color="C2", label="end")
    for city in range(n if n <= _MOST_NAMED else 0):
        label = printable(str(city) if names is None else names[city][:30])
        offset: dict[str, Any] = {"xytext": (4, 4), "textcoords": "offset points"}
        ax.annotate(label, (x[city], y[city]), fontsize=8, parse_math=False, **offset)
    middle = math.radians(y.max() + y.min()) / 2 if sketch.on_globe else 0
    ax.set_aspect(1 / max(math.cos(middle), 0.1), adjustable="datalim")
    ax.set_xlabel(printable(sketch.axis_names[0]), parse_math=False)
    ax.set_ylabel(printable(sketch.axis_names[1]), parse_math=False)
    ax.set_title(title)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _in_one_piece(longitudes: Floats) -> Floats:
    """Keep together cities on both sides of the 180th meridian."""
    eastwards = longitudes % 360
    return eastwards if np.ptp(eastwards) < np.ptp(longitudes) - 1 else longitudes
