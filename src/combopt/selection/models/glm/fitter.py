"""Exact fits of any model, with recent results cached."""

from typing import NamedTuple

from combopt.array_types import Floats, Indices
from combopt.compiled import implements, inline, routine
from combopt.selection.models.glm.memo import Memo, entry_for, model_key
from combopt.selection.models.glm.newton import choose_columns, fit_exactly
from combopt.selection.models.glm.statistic import FitStatistic, value_of_fit
from combopt.selection.models.glm.workspace import FAILED, Newton
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import fingerprint_of_axes, fit_model, span_fingerprint


class GlmFitter(NamedTuple):
    newton: Newton
    statistic: FitStatistic
    memo: Memo
    failures: Indices
    """One number, shared by all the fitters of a selection: the fits that did not converge."""


@inline
def rank_of(newton: Newton) -> int:
    """The rank beyond that of the kept columns."""
    return newton.state.count - newton.regressors.starts[0]  # type: ignore[no-any-return]


@routine
def _remembered_fit(fitter: GlmFitter, model: Model) -> tuple[float, int]:
    key, newton = model_key(model), fitter.newton
    entry = entry_for(fitter.memo, key)
    if entry.key != key:
        fit_exactly(newton, model)
        fitter.failures[0] += newton.state.status == FAILED
        entry.value, entry.rank = value_of_fit(fitter.statistic, newton), rank_of(newton)
        entry.key = key
    return entry.value, entry.rank


@implements(fit_model, GlmFitter)
def _fit_model(fitter: GlmFitter, model: Model) -> tuple[float, int]:
    return _remembered_fit(fitter, model)


@implements(span_fingerprint, GlmFitter)
def _span_fingerprint(fitter: GlmFitter, model: Model, probe: Floats) -> float:
    newton = fitter.newton
    choose_columns(newton, model)
    return fingerprint_of_axes(newton.axes[: newton.state.count // newton.regressors.layers], probe)
