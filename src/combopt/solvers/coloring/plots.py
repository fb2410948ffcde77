"""Pictures of a colouring."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from combopt.formats.graphs import Graph
from combopt.report.page import printable
from combopt.report.trace import axes_or_new
from combopt.solvers.palette import palette

_MOST_VERTICES, _MOST_EDGES, _MOST_NAMED, _LONGEST_NAME = 1000, 20_000, 50, 16


def plot_colors(
    ax: Axes | None, graph: Graph, colors: NDArray[np.int64], present: NDArray[np.intp], title: str
) -> Axes:
    ax = axes_or_new(ax)
    sizes = np.bincount(colors[present])
    inks = palette(len(sizes))
    ax.set_title(title)
    if len(present) > _MOST_VERTICES or len(graph.edges) > _MOST_EDGES:
        ax.bar(np.arange(len(sizes)), sizes, color=inks)
        ax.locator_params(integer=True)
        ax.set(xlabel="colour", ylabel="vertices")
        return ax

    # Each class is an arc of a circle, so that in a proper colouring no edge stays within one.
    order = present[np.argsort(colors[present], kind="stable")]
    gap = 1 + len(order) / 150
    steps = np.arange(len(order)) + gap * colors[order]
    angles = np.pi / 2 - 2 * np.pi * steps / (len(order) + gap * len(sizes) or 1)
    places = np.zeros((len(colors), 2))
    places[order] = np.c_[np.cos(angles), np.sin(angles)]
    clashes = colors[graph.edges[:, 0]] == colors[graph.edges[:, 1]]
    faint = float(np.clip(50 / (1 + len(clashes)) ** 0.8, 0.02, 0.7))
    edges = list(places[graph.edges[~clashes]])
    ax.add_collection(LineCollection(edges, colors="0.3", alpha=faint, linewidths=0.6, zorder=0))
    # A conflict is bent inwards, or it would lie along the rim.
    one, other = places[graph.edges[clashes]].transpose(1, 0, 2)[:, :, None]
    along = np.linspace(0, 1, 15)[:, None]
    bends = (one + along * (other - one)) * (1 - along * (1 - along))
    ax.add_collection(LineCollection(list(bends), colors="red", linewidths=1.3, zorder=1))
    size = float(np.clip(3000 / (1 + len(order)), 8, 120))
    ax.scatter(
        places[order, 0], places[order, 1], s=size, c=inks[colors[order]], linewidths=0, zorder=2
    )
    if len(order) <= _MOST_NAMED:
        for at, angle in zip(order.tolist(), np.degrees(angles), strict=True):
            name, on_left = printable(str(graph.vertices[at])), places[at, 0] < 0
            ax.text(
                1.08 * places[at, 0],
                1.08 * places[at, 1],
                name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…",
                rotation=angle + 180 * on_left,
                rotation_mode="anchor",
                ha="right" if on_left else "left",
                va="center",
                fontsize=8,
                parse_math=False,
            )
    longest = max((len(text.get_text()) for text in ax.texts), default=0)
    edge = 1.1 + 0.045 * longest
    ax.set(xlim=(-edge, edge), ylim=(-edge, edge), aspect="equal")
    ax.set_axis_off()
    return ax
