"""Handing a chosen model over to statsmodels."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from combopt.selection.design.terms import coefficient_names, encode
from combopt.selection.estimates import Estimates
from combopt.selection.formula.syntax import label
from combopt.selection.problem import Problem

_LINKS = {"identity": "Identity", "log": "Log", "inverse": "InversePower"}
_LINKS |= {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog"}


def to_statsmodels(problem: Problem, estimates: Estimates, intercept: bool) -> Any:
    try:
        import statsmodels.api as sm
    except ImportError:
        raise ImportError("to_statsmodels needs statsmodels: pip install statsmodels") from None

    problem.columns.check_unchanged()
    design, response, weights = problem.design, problem.response, problem.design.weights
    names = ["Intercept"] * intercept + coefficient_names(estimates.blocks)
    matrix = np.ones((len(names), design.n_rows))
    encode(estimates.blocks, design.values, slice(None), matrix[int(intercept) :])
    x = pd.DataFrame(matrix.T, index=design.rows, columns=names)[list(estimates.coefficients)]
    y = pd.Series(response.y, index=design.rows, name=label(design.roles["response"]))
    start = np.array(list(estimates.coefficients.values()))

    if response.family == "gaussian":
        y = y if design.offset is None else y - design.offset
        return (sm.OLS(y, x) if weights is None else sm.WLS(y, x, weights=weights)).fit()
    if response.family == "cox":
        if weights is not None or not len(start):
            raise ValueError("statsmodels cannot fit a Cox model with weights, or without terms")
        return sm.PHReg(y, x, response.events, offset=design.offset, ties="efron").fit(
            start_params=start
        )

    link = getattr(sm.families.links, _LINKS[response.link])()
    with warnings.catch_warnings(action="ignore"):  # about links that can leave their domain
        if response.family == "negative_binomial":
            family = sm.families.NegativeBinomial(
                link, alpha=max(1 / estimates.statistics["theta"], 1e-9)
            )
        else:
            family = getattr(sm.families, response.family.title())(link)
        weights = response.row_weights(design)
        return sm.GLM(y, x, family, offset=design.offset, var_weights=weights).fit(
            start_params=start
        )
