"""Handing a chosen model over to statsmodels."""

from typing import Any

import numpy as np
import pandas as pd

from combopt.selection.estimates import Estimates
from combopt.selection.formula.syntax import label
from combopt.selection.task import Task
from combopt.selection.terms import encode


def to_statsmodels(task: Task, estimates: Estimates, intercept: bool) -> Any:
    try:
        import statsmodels.api as sm
    except ImportError:
        raise ImportError("to_statsmodels needs statsmodels: pip install statsmodels") from None

    design = task.design
    names = ["Intercept"] * intercept + [
        name for block in estimates.blocks for name in block.column_names()
    ]
    matrix = np.ones((len(names), design.n_rows))
    encode(estimates.blocks, design.values, slice(None), matrix[int(intercept) :])
    predictors = pd.DataFrame(matrix.T, index=design.rows, columns=names)[
        list(estimates.coefficients)
    ]
    response = pd.Series(
        task.columns.response, index=design.rows, name=label(design.roles["response"])
    )
    if design.weights is None:
        return sm.OLS(response, predictors).fit()
    return sm.WLS(response, predictors, weights=design.weights).fit()
