"""The fits that have been made of a space's models, and the scoring of models by them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.gram_schmidt import orthonormalise
from combopt.selection.design.groups import Groups
from combopt.selection.models.mixed.likelihood import Enough, MixedFit, MixedLikelihood, never
from combopt.selection.models.python_fitter import PythonFitter, python_fitter
from combopt.selection.scores.constraints import Model


class Known(NamedTuple):
    deviance: float
    """Infinite if the fit failed."""
    rank: int
    point: Floats


class Fits:
    def __init__(self, likelihood: MixedLikelihood, groups: Groups) -> None:
        self.likelihood, columns = likelihood, likelihood.columns
        wanted, starts = columns.of_groups(groups.members)
        self.widths = np.diff(starts)
        self.owners = np.full(columns.count + 1, -1)
        """Each column's group, or -1."""
        self.owners[wanted] = np.repeat(np.arange(len(self.widths)), self.widths)
        self._kept = np.zeros(columns.count + 1, bool)
        self._kept[columns.of_terms(groups.kept)] = True
        self.kept_rank = len(self.columns_of(np.zeros(len(self.widths), np.uint8)))
        self.known: dict[bytes, Known] = {}
        self.promising = np.zeros((0, len(self.widths)), np.uint8)
        """Models that look good, best first, and may not have been fitted."""
        self.is_proven_by_boxes = self.has_assumed_peaks = False
        """Whether boxes have covered all the models, and whether they were ever given up."""
        self.failures = np.zeros(1, np.int64)

    def columns_of(self, model: Model) -> list[int]:
        chosen = self._kept | (np.append(model, 0)[self.owners] > 0)
        return self.likelihood.independent(chosen.nonzero()[0].tolist())

    def rank_of(self, model: Model) -> int:
        if self.likelihood.is_aliased:
            return len(self.columns_of(model)) - self.kept_rank
        return int(self.widths @ model)

    @cached_property
    def _full_peaks(self) -> list[MixedFit]:
        return self.likelihood.peaks(self.columns_of(np.ones(len(self.widths), np.uint8)))

    @cached_property
    def full(self) -> MixedFit:
        return self.likelihood.polished(self._full_peaks[0])

    @cached_property
    def _has_peaks(self) -> bool:
        """Whether the largest or the smallest model was seen to have more than one."""
        if len(self._full_peaks) > 1 or not self.full.converged:
            return True
        smallest = self.columns_of(np.zeros(len(self.widths), np.uint8))
        return smallest != self.full.columns and len(self.likelihood.peaks(smallest)) > 1

    def fit(self, wanted: list[int], near: MixedFit | None, is_enough: Enough = never) -> MixedFit:
        if wanted == self.full.columns:
            return self.full
        fit = self.likelihood.fit_near(wanted, near or self.full, is_enough)
        if self.has_assumed_peaks or self._has_peaks or not fit.converged:
            other = self.likelihood.peaks(wanted)[0]
            if other.converged and (other.deviance < fit.deviance or not fit.converged):
                return other
        return fit

    def record(self, key: bytes, fit: MixedFit) -> None:
        """Keep a model's fit, unless it has a better one."""
        deviance = fit.deviance if fit.converged else math.inf
        if key not in self.known or deviance < self.known[key].deviance - 1e-7:
            self.known[key] = Known(deviance, len(fit.columns) - self.kept_rank, fit.point)
            self.failures[0] += not fit.converged

    def of(self, model: Model) -> Known:
        if (key := model.tobytes()) not in self.known:
            self.record(key, self.fit(self.columns_of(model), None))
        return self.known[key]

    def fitter(self, probe: Floats) -> PythonFitter:
        def fit(model: Model) -> tuple[float, int, float]:
            known, fingerprint = self.of(model), 0.0
            if len(probe):
                axes = orthonormalise(self.likelihood.vectors(self.columns_of(model)))[0]
                fingerprint = float(np.sum((axes @ probe) ** 2))
            return known.deviance, known.rank, fingerprint

        return python_fitter(len(self.widths), fit)
