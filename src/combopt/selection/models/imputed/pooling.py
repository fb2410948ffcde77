"""Rubin's rules: one set of estimates from those of several completed tables."""

import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.report.wording import listed
from combopt.selection.models.estimates import Estimates, square_root


def pool(fits: Sequence[Estimates], n_rows: int) -> Estimates:
    """The covariance is the mean within tables, plus 1 + 1/m times that between the m estimates.

    Degrees of freedom are Barnard and Rubin's (1999), as in `pool` of R's mice.
    """
    m, first = len(fits), fits[0]
    names = list(dict.fromkeys(name for fit in fits for name in fit.coefficients))
    values = np.array([[fit.coefficients.get(name, 0.0) for name in names] for fit in fits])
    between = (values - values.mean(axis=0)).T * math.sqrt((1 + 1 / m) / (m - 1))

    def total(roots: list[Any]) -> Floats:
        within = [np.zeros((len(names), root.shape[1])) for root in roots]
        for fit, root, part in zip(fits, roots, within, strict=True):
            part[[names.index(name) for name in fit.coefficients]] = root / math.sqrt(m)
        return square_root(np.hstack([*within, between]))

    root, statistics = (
        total([fit.covariance_root for fit in fits]),
        _mean([f.statistics for f in fits]),
    )
    complete = statistics.get("residual_df", max(statistics.get("events", n_rows) - len(names), 1))
    with np.errstate(all="ignore"):
        lost = (np.hypot.reduce(between, axis=1) / np.hypot.reduce(root, axis=1, initial=0.0)) ** 2
        observed = (1 - lost) * complete * (complete + 1) / (complete + 3)
        degrees = 1 / (lost**2 / (m - 1) + 1 / observed)
    notes = list(first.notes)
    if unsteady := [name for name in names if any(name not in fit.coefficients for fit in fits)]:
        notes.append(f"Aliased in some of the tables, and there taken as 0: {listed(unsteady)}.")
    infinite = tuple(dict.fromkeys(name for fit in fits for name in fit.infinite))
    if infinite != first.infinite:
        notes.append(f"In some of the tables, the estimates of {listed(infinite)} are infinite.")
    try:
        predictor = _mean([fit.predictor for fit in fits])
    except ValueError:
        predictor = first.predictor
        notes.append("The tables' outcomes differ, so predictions use the first one's baseline.")
    return replace(
        first,
        coefficients=dict(zip(names, values.mean(axis=0).tolist(), strict=True)),
        covariance_root=root,
        model_root=None if first.model_root is None else total([f.model_root for f in fits]),
        degrees_of_freedom=degrees,
        predictor=predictor,
        statistics=statistics,
        notes=notes,
        infinite=infinite,
    )


def _mean(values: Sequence[Any]) -> Any:
    """Number by number. Raises `ValueError` if they differ in anything else."""
    first = values[0]
    if all(value == first for value in values):
        return first
    if isinstance(first, int | float):
        return float(np.mean(values))
    if isinstance(first, dict):
        return {key: _mean([one[key] for one in values if key in one]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(_mean, zip(*values, strict=True)))
    if is_dataclass(first) and not isinstance(first, type):
        parts = {f.name: _mean([getattr(one, f.name) for one in values]) for f in fields(first)}
        return replace(first, **parts)
    raise ValueError("only numbers have a mean")
