"""The negative binomial family, with its shape theta estimated for each model."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.selection.design.design import Design
from combopt.selection.families.negative_binomial_likelihood import new_state
from combopt.selection.families.poisson import CountFamily
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.glm.likelihood import SOFTMAX, Likelihood, Rows
from combopt.selection.models.glm.sample import Fit, Sample

if TYPE_CHECKING:
    import pandas as pd

_NEAR_POISSON = 1e7
"""With theta this many times the largest count, the model is a Poisson for all purposes."""


@dataclass(frozen=True)
class NegativeBinomial(CountFamily):
    name, links, extra_parameters = "negative_binomial", ("log",), 1

    def likelihood(self, design: Design) -> Likelihood:
        settings = {"first_nuisance": 1.0, "is_multimodal": True, "row_cost": 2.0}
        settings["dual"] = SOFTMAX  # at a fixed theta, a row's loss is that of two classes
        likelihood = self.independent_rows(Rows, design, **settings, **self.count_settings(design))
        is_positive = self.y > 0
        counts, which = np.unique(self.y[is_positive], return_inverse=True)
        weights = np.bincount(which, self.row_weights(design)[is_positive])
        state = partial(new_state, likelihood.new_state(), counts, weights.astype(float))
        return replace(likelihood, new_state=state)

    def _theta(self, fit: Fit) -> float:
        return math.inf if fit.nuisance > _NEAR_POISSON * self.y.max() else fit.nuisance

    def statistics(self, sample: Sample, fit: Fit, spare: float) -> dict[str, float]:
        dispersion = fit.pearson / spare if spare else math.nan
        return {"theta": self._theta(fit), "dispersion": dispersion, "residual_df": int(spare)}

    def warnings(self, sample: Sample, fit: Fit, spare: float, quasi: bool) -> list[str]:
        note = "The counts are not overdispersed: theta is infinite, as in a Poisson model."
        return [note] * (self._theta(fit) == math.inf)

    def to_statsmodels(self, x: "pd.DataFrame", design: Design, estimates: Estimates) -> Any:
        alpha = max(1 / estimates.statistics["theta"], 1e-9)
        return self.statsmodels_glm("NegativeBinomial", x, design, estimates, alpha=alpha)
