"""Pictures of run lengths."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from combopt.array_types import Floats
from combopt.report.page import figure, printable
from combopt.report.trace import axes_or_new
from combopt.runlength.measures import Measure, resolve_measure

_POINTS = 1000
_MOST_LABELLED_CELLS = 150


def plot_reliability(ax: Axes | None, curves: Sequence[tuple[str, Any]]) -> Axes:
    """Each curve is a label and a `RunLengths`."""
    ax = axes_or_new(ax)
    first = min((runs.successes[0] for _, runs in curves if len(runs.successes)), default=1)
    end = max(runs.cutoff for _, runs in curves)
    spent = np.unique(np.geomspace(max(first // 2, 1), max(end, 2), _POINTS).round())
    lines = [ax.step(spent, runs.cdf(spent), where="post")[0] for _, runs in curves]
    ax.set(xlabel="evaluations", ylabel="reliability", xscale="log", ylim=(-0.02, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend = ax.legend(lines, [printable(label) for label, _ in curves], frameon=False)
    plt.setp(legend.get_texts(), parse_math=False)
    return ax


def plot_cutoffs(runs: Any, measures: Sequence[str | float]) -> Figure:
    """`runs` is a `RunLengths`."""
    if not measures:
        raise ValueError("measures is empty; name at least one")
    marks = [(runs.best_cutoff(name), runs.best_cutoff(name, plain=True)) for name in measures]
    columns = min(len(measures), 3)
    rows = math.ceil(len(measures) / columns)
    size = (1 + 3 * columns, 0.8 + 2.3 * rows)
    picture, panels = plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")
    for ax, name, (best, plain) in zip(panels.flat, measures, marks, strict=False):
        cutoffs, values = runs.curve(name)
        if cutoffs[-1] < runs.cutoff:
            cutoffs, values = np.append(cutoffs, runs.cutoff), np.append(values, runs.measure(name))
        ax.plot(cutoffs, values, color="C0", linewidth=1)
        ax.plot(best, values[cutoffs == best], "o", color="C3", label="recommended")
        ax.plot(plain, values[cutoffs == plain], "x", color="k", label="plain optimum")
        ax.set(xlabel="cut-off", title=resolve_measure(name).title, xscale="log")
        if np.all(values > 0) and values.max() > 10 * values.min():
            ax.set_yscale("log")
    for ax in panels.flat[len(measures) :]:
        ax.remove()
    panels[0, 0].legend(frameon=False)
    return picture


def plot_heat_map(
    values: Floats, settings: dict[str, list[Any]], measure: Measure, ax: Axes | None
) -> Axes:
    """Draw `values[row, column]`, with the first of `settings` along the bottom."""
    ax, shown = axes_or_new(ax), np.ma.masked_invalid(values)
    wide = shown.count() and shown.min() > 0 and shown.max() > 10 * shown.min()
    colours = plt.get_cmap("viridis" if measure.larger_is_better else "viridis_r")
    image = ax.imshow(
        shown,
        colours.with_extremes(bad="0.9"),
        LogNorm() if wide else None,
        origin="lower",
        aspect="auto",
    )
    ax.set_yticks([])
    for axis, (name, options) in zip((ax.xaxis, ax.yaxis), settings.items(), strict=False):
        labels = [printable(str(option)) for option in options]
        axis.set_ticks(range(len(options)), labels, parse_math=False)
        axis.set_label_text(name)
    if values.size <= _MOST_LABELLED_CELLS:
        for (row, column), value in np.ndenumerate(values):
            dark = math.isfinite(value) and sum(image.to_rgba(np.array([value]))[0, :2]) < 0.85
            style = {"color": "w" if dark else "k", "ha": "center", "va": "center", "size": 8}
            ax.text(column, row, figure(float(value), 3), style)
    ax.set_title(measure.title)
    ax.figure.colorbar(image, ax=ax)
    return ax
