"""What a mixed model shows of its random effects."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.report.page import Grid, Part, figure
from combopt.selection.models.estimates import Estimates

if TYPE_CHECKING:
    import pandas as pd


def _random(estimates: Estimates) -> Any:
    if not hasattr(estimates, "random"):
        raise ValueError("this model has no random effects; add a term such as (1 | site)")
    return estimates.random


def component_rows(estimates: Estimates) -> list[dict[str, Any]]:
    """One for each variance. `correlations` are with the earlier effects of the same term."""
    rows = []
    for block in getattr(estimates, "random", ()):
        spreads = np.sqrt(block.covariance.diagonal())
        with np.errstate(invalid="ignore"):
            correlations = np.clip(block.covariance / spreads / spreads[:, None], -1, 1).tolist()
        for at, (name, spread) in enumerate(zip(block.names, spreads.tolist(), strict=True)):
            row = {"group": block.grouping, "effect": name, "levels": len(block.levels)}
            earlier = dict(zip(block.names[:at], correlations[at], strict=False))
            rows.append(row | {"variance": spread**2, "std_dev": spread, "correlations": earlier})
    if rows and (spread := estimates.statistics.get("residual_sd")) is not None:
        row = {"group": "Residual", "effect": "", "levels": None}
        rows.append(row | {"variance": spread**2, "std_dev": spread, "correlations": {}})
    return rows


def variance_components(estimates: Estimates) -> "pd.DataFrame":
    import pandas as pd

    _random(estimates)
    rows = [
        {name: row[name] for name in ("group", "effect", "variance", "std_dev")}
        | {f"correlation with {name}": value for name, value in row["correlations"].items()}
        for row in component_rows(estimates)
    ]
    return pd.DataFrame(rows)


def random_effects(estimates: Estimates) -> "dict[str, pd.DataFrame]":
    import pandas as pd

    parts: dict[str, list[pd.DataFrame]] = {}
    for block in _random(estimates):
        frame = pd.DataFrame(
            block.effects, pd.Index(block.levels, name=block.grouping), block.names
        )
        parts.setdefault(block.grouping, []).append(frame)
    return {grouping: pd.concat(frames, axis=1) for grouping, frames in parts.items()}


def describe_random(estimates: Estimates) -> list[Part]:
    lines = [
        [
            row["group"],
            row["effect"],
            f"{row['levels']:,}" if row["levels"] else "",
            figure(row["variance"]),
            figure(row["std_dev"]),
            " ".join(f"{one:.2f}" for one in row["correlations"].values() if not math.isnan(one)),
        ]
        for row in component_rows(estimates)
    ]
    header = ["random", "effect", "groups", "variance", "std. dev.", "correlation"]
    shown = 5 + any(line[5] for line in lines)
    grid = Grid(header[:shown], [line[:shown] for line in lines], "<<>>>>"[:shown])
    return [grid] if lines else []
