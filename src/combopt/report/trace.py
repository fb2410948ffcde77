"""The pictures of one search."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_NAMED_STARTS = 10


def axes_or_new(ax: "Axes | None", height: float = 4.5) -> "Axes":
    import matplotlib.pyplot as plt

    return ax or plt.subplots(figsize=(8, height), layout="constrained")[1]


def plot_descents(ax: "Axes | None", trace: NDArray[Any], title: str) -> "Axes":
    """Draw the current value after each step, with a line for each start of a local search."""
    ax = axes_or_new(ax)
    begins = (np.diff(trace["stage"]) != 0) | (np.diff(trace["restart"]) != 0)
    for current in np.split(trace["current"], np.flatnonzero(begins) + 1):
        current = current[1:][np.isfinite(current[1:])]  # the first is from before the start
        if len(current):
            steps = current[np.append(True, np.diff(current) != 0)]
            ax.plot(steps, ".-", linewidth=1, label=f"start {len(ax.lines) + 1}")
    if not ax.lines:
        raise ValueError('this method has no current point that takes steps; use by="generation"')
    if len(ax.lines) <= _MOST_NAMED_STARTS:
        ax.legend(frameon=False)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="step", ylabel="value", title=title)
    return ax


def plot_generations(ax: "Axes | None", trace: NDArray[Any], title: str) -> "Axes":
    """Draw the values of each generation's new members, and the best so far."""
    ax = axes_or_new(ax)
    ax.plot(trace["stage"], trace["value"], ".", color="C0", markersize=3, label="members")
    last = trace[trace["restart"] == trace["restart"].max(initial=0)]
    ax.plot(last["stage"], last["best"], color="C3", linewidth=1.2, label="best")
    ax.legend(frameon=False)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="generation", ylabel="value", title=title)
    return ax


def plot_trace(
    ax: "Axes | None",
    trace: NDArray[Any],
    improvements: list[tuple[int, float]],
    evaluations: int,
    title: str,
) -> "Axes":
    """Draw on `ax`, or on a new figure, the trace and improvements that a `History` holds."""
    ax = axes_or_new(ax)
    when = trace["evaluation"]
    lines = ax.plot(when, trace["value"], ".", color="0.75", markersize=2, label="tried")
    if np.isfinite(trace["current"]).any():
        lines += ax.plot(when, trace["current"], color="C0", linewidth=0.8, label="current")
    if improvements:
        found_at, best = zip(*improvements, (evaluations, improvements[-1][1]), strict=True)
        lines += ax.step(found_at, best, where="post", color="C3", linewidth=1.8, label="best")
    if (trace["temperature"] > 0).any():
        right = ax.twinx()
        lines += right.plot(when, trace["temperature"], ":", color="C1", label="temperature")
        right.set_yscale("log", nonpositive="mask")
        right.set_ylabel("temperature")
    ax.set(xlabel="evaluations", ylabel="value", title=title)
    ax.legend(
        handles=lines,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.14),
        ncols=len(lines),
        frameon=False,
        markerscale=3,
    )
    return ax
