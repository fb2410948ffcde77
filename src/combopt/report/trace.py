"""The picture of one search."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_trace(
    ax: "Axes | None",
    trace: NDArray[Any],
    improvements: list[tuple[int, float]],
    evaluations: int,
    title: str,
) -> "Axes":
    """Draw on `ax`, or on a new figure, the trace and improvements that a `History` holds."""
    import matplotlib.pyplot as plt

    if ax is None:
        _, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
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
        right.set(ylabel="temperature", yscale="log")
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
