"""Letting a compiled search ask Python for a model's fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.compiled import implements
from combopt.compiled.closures import call_back, callback
from combopt.compiled.memory import copy_into
from combopt.selection.scores.constraints import Model
from combopt.selection.scores.scoring import fit_model, span_fingerprint


class PythonFitter(NamedTuple):
    fetch: int
    """A callback that puts the loss, rank and fingerprint of `model` in `answer`."""
    model: Model
    answer: Floats


def python_fitter(groups: int, fit: Callable[[Model], tuple[float, int, float]]) -> PythonFitter:
    """`fit` gives a model's loss, rank and `span_fingerprint`."""
    model, answer = np.zeros(groups, np.uint8), np.zeros(3)

    def fetch() -> None:
        answer[0], answer[1], answer[2] = fit(model)

    return PythonFitter(callback(fetch), model, answer)


@implements(fit_model, PythonFitter)
def _fit_model(fitter: PythonFitter, model: Model) -> tuple[float, int]:
    copy_into(fitter.model, model)
    call_back(fitter.fetch)
    return fitter.answer[0], int(fitter.answer[1])


@implements(span_fingerprint, PythonFitter)
def _span_fingerprint(fitter: PythonFitter, model: Model, probe: Floats) -> float:
    return fitter.answer[2]  # type: ignore[no-any-return]
