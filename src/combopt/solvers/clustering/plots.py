"""Pictures of a clustering."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.report.page import printable
from combopt.report.trace import axes_or_new
from combopt.solvers.clustering.points import Points
from combopt.solvers.palette import palette

_MOST_DRAWN, _MOST_NUMBERED = 50_000, 30


def _project(points: Points, rows: Floats, centres: Floats) -> tuple[Floats, Floats, list[str]]:
    """Rows and centres in a plane, and the names of its axes."""
    scaling = points.scaling
    if len(scaling.columns) <= 2:
        stretch, names = scaling.spread * scaling.reach, list(map(printable, scaling.columns))
        return scaling.origin + rows * stretch, scaling.origin + centres * stretch, names
    middle = rows.mean(axis=0)
    _, lengths, directions = np.linalg.svd(rows - middle, full_matrices=len(rows) < 2)
    shares = np.append(lengths, 0)[:2] ** 2 / ((lengths**2).sum() or 1)
    names = [f"principal component {at + 1} ({share:.0%})" for at, share in enumerate(shares)]
    plane = directions[:2].T * scaling.reach
    return (rows - middle) @ plane, (centres - middle) @ plane, names


def plot_clusters(
    ax: Axes | None, points: Points, labels: NDArray[np.int64], centres: Floats, title: str
) -> Axes:
    ax, k = axes_or_new(ax), len(centres)
    drawn = np.random.default_rng(0).permutation(len(labels))[:_MOST_DRAWN]
    rows, centres, names = _project(points, points.rows[drawn], centres)
    if len(names) == 1:
        rows, centres = np.c_[rows, labels[drawn]], np.c_[centres, np.arange(k)]
        names.append("cluster")
        ax.locator_params(axis="y", integer=True)
    size = float(np.clip(8000 / len(rows), 1.5, 24))
    ax.scatter(
        rows[:, 0],
        rows[:, 1],
        s=size,
        c=palette(k)[labels[drawn]],
        linewidths=0,
        rasterized=size < 4,
    )
    if k <= _MOST_NUMBERED:
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "alpha": 0.8, "linewidth": 0.6}
        for label, (x, y) in enumerate(centres):
            ax.text(x, y, str(label), ha="center", va="center", fontsize=8, bbox=badge)
    else:
        ax.plot(*centres.T, "k+", markersize=4, markeredgewidth=0.8)
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    ax.set_title(title if len(drawn) == len(labels) else f"{title}\n({len(drawn):,} rows drawn)")
    return ax


def plot_elbow(ax: Axes | None, sums: Mapping[int, float], chosen: int) -> Axes:
    ax = axes_or_new(ax)
    ax.plot(list(sums), list(sums.values()), "o-", markersize=4)
    ax.plot(chosen, sums[chosen], "o", color="C3", label="highest Calinski-Harabasz index")
    ax.legend(frameon=False)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="k", ylabel="sum of squares", ylim=(0, None))
    return ax
