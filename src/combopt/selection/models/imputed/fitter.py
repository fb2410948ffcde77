"""Fitting one model to each table in turn."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, kernel, routine
from combopt.compiled.closures import Closure, call, closure
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import Scoring, fit_model, score_of


class TableFitter(NamedTuple):
    fitter: Any
    scoring: Scoring


@kernel
def _score_table(table: TableFitter, model: Model, out: Floats) -> float:
    """The score, without any penalty on size; and in `out` the same at no rank, and the rank."""
    loss, rank = fit_model(table.fitter, model)
    out[0], out[1] = score_of(table.scoring, loss, 0, 0), rank
    return score_of(table.scoring, loss, rank, 0)


def table_closure(fitter: Any, scoring: Scoring) -> Closure:
    plain = scoring._replace(by_size=np.zeros(1))
    return closure(_score_table, TableFitter(fitter, plain), types.uint8[::1], types.float64[::1])


class MeanFitter(NamedTuple):
    closures: Indices
    """A row for each table."""
    owner: int
    """An `Address` that keeps the closures alive."""
    penalties: Floats
    """By rank, in the first table."""
    out: Floats


@routine
def mean_fit(fitter: MeanFitter, model: Model) -> tuple[float, int, float]:
    """The loss and rank that give the mean score; and the mean fit, which no smaller model beats.

    The rank is that in the first table. Where another's differs, the loss makes up for it.
    """
    score, fit, rank, count = 0.0, 0.0, 0, len(fitter.closures)
    for table in range(count - 1, -1, -1):
        function = Closure(fitter.closures[table, 0], fitter.closures[table, 1])
        score += call(function, (model, fitter.out)) / count
        fit, rank = fit + fitter.out[0] / count, int(fitter.out[1])
    return (score - fitter.penalties[rank] if score < np.inf else np.inf), rank, fit


@implements(fit_model, MeanFitter)
def _fit_model(fitter: MeanFitter, model: Model) -> tuple[float, int]:
    loss, rank, _ = mean_fit(fitter, model)
    return loss, rank
