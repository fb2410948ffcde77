"""Pictures of a selection."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.pyplot import subplots

from combopt.report.page import printable
from combopt.selection.results.result import Selection, SelectionBySize
from combopt.selection.task import Task

_MOST_MODELS, _MOST_TERMS = 60, 60
_INK = "#1f5f8b"


def plot_models(result: Selection, task: Task) -> Figure:
    """One column for each model: its score above, and below the terms that it holds."""
    models, by_size = result.models[:_MOST_MODELS], isinstance(result, SelectionBySize)
    counts = {term.name: 0 for term in task.design.terms}
    for model in models:
        counts |= {term: counts[term] + 1 for term in model.terms}
    terms = [term for term in sorted(counts, key=lambda term: -counts[term]) if counts[term]]
    terms = terms[:_MOST_TERMS]
    held = np.array([[term in model.terms for model in models] for term in terms or [""]])

    height = 0.22 * len(held) + 0.3
    figure, (above, below) = subplots(
        2,
        sharex=True,
        height_ratios=[1.5, height],
        figsize=(3.5 + max(3.0, 0.22 * len(models)), height + 2.4),
        layout="constrained",
    )
    places = np.arange(len(models))
    above.plot(places, [model.score for model in models], "o-", color=_INK, markersize=4)
    above.axhline(result.score, color="0.6", linewidth=0.8, linestyle=":")
    above.ticklabel_format(axis="y", useOffset=False)
    above.set_ylabel(task.criterion.title)
    above.set_title("Best model of each size" if by_size else "Best models and their terms")
    edges = np.arange(len(models) + 1) - 0.5, np.arange(len(held) + 1) - 0.5
    colours = ListedColormap(["0.94", _INK])
    below.pcolormesh(*edges, held, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    below.invert_yaxis()
    below.set_yticks(range(len(terms)), [printable(term) for term in terms], parse_math=False)
    labels = [len(model.terms) for model in models] if by_size else places + 1
    below.set_xticks(places, [str(label) for label in labels], fontsize=8)
    below.set_xlabel("terms" if by_size else "rank")
    return figure
