"""Exact fits of any model, always from a cold start, so that no earlier fit can affect them."""

from typing import NamedTuple

from combopt.array_types import Indices
from combopt.compiled import implements, inline, kernel, routine
from combopt.selection.models.glm.judge import Judge, prepare_inference, value_of_fit
from combopt.selection.models.glm.memo import Memo, entry_for, model_key
from combopt.selection.models.glm.newton import CONVERGED, FAILED, Newton, choose_columns, fit
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import fit_model


class GlmFitter(NamedTuple):
    newton: Newton
    judge: Judge
    memo: Memo
    failures: Indices
    """One number, shared by all the fitters of a selection: the fits that did not converge."""


@inline
def rank_of(newton: Newton) -> int:
    """The rank beyond that of the kept columns."""
    return newton.state.count - newton.regressors.starts[0]  # type: ignore[no-any-return]


@routine
def _fit_cold(newton: Newton, model: Model) -> None:
    choose_columns(newton, model)
    fit(newton, newton.chosen[:0], newton.beta, 0.0, 0.0)


@routine
def _remembered_fit(fitter: GlmFitter, model: Model) -> tuple[float, int]:
    key, newton = model_key(model), fitter.newton
    entry = entry_for(fitter.memo, key)
    if entry.key != key:
        _fit_cold(newton, model)
        fitter.failures[0] += newton.state.status == FAILED
        entry.key, entry.value, entry.rank = (
            key,
            value_of_fit(fitter.judge, newton),
            rank_of(newton),
        )
    return entry.value, entry.rank


@implements(fit_model, GlmFitter)
def _fit_model(fitter: GlmFitter, model: Model) -> tuple[float, int]:
    return _remembered_fit(fitter, model)


@kernel
def fit_for_report(newton: Newton, judge: Judge, model: Model) -> tuple[float, float]:
    """Leave a model's fit in `newton`, and return its dispersion and Pearson's statistic."""
    _fit_cold(newton, model)
    return prepare_inference(judge, newton) if newton.state.status == CONVERGED else (1.0, 0.0)
