"""From a fit's loss to what a criterion is made of: -2 ln L, or the significance objective."""

import math
from typing import NamedTuple

import numpy as np

from combopt.compiled import inline, routine
from combopt.selection.models.glm.likelihood import GAMMA, GAUSSIAN, expected_bends
from combopt.selection.models.glm.newton import CONVERGED, Newton, invert_information
from combopt.selection.models.glm.wald import wald
from combopt.selection.scores.tails import log_chi_squared_tail, log_f_tail

TESTS = ("F", "likelihood_ratio", "wald")
F_TEST, LIKELIHOOD_RATIO, WALD, NO_TEST = range(4)


class Judge(NamedTuple):
    """`n`, `constant` and `saturated` are those of `Observations`; the last three serve a test."""

    family: int
    test: int
    n: float
    total_weight: float
    constant: float
    saturated: float
    floor: float
    """Deviances below this are rounding noise."""
    intercepts: int
    """1, or 0 for Cox. A test covers all later coefficients."""
    null_loss: float = 0.0
    threshold: float = 0.0
    weak_penalty: float = 0.0


@inline
def deviance(judge: Judge, loss: float) -> float:
    return max(2 * (loss - judge.saturated), judge.floor)


@routine
def minus_two_log_likelihood(judge: Judge, loss: float) -> float:
    """It rises with the loss. The gamma's dispersion is the mean deviance, as in R's AIC."""
    if judge.family == GAUSSIAN:
        return judge.n * math.log(deviance(judge, loss)) + judge.constant
    if judge.family != GAMMA:
        return 2 * loss + judge.constant
    shape = judge.total_weight / deviance(judge, loss)
    if shape < 1e3:
        normaliser = shape * math.log(shape) - shape - math.lgamma(shape)
    else:  # Stirling's series, free of cancellation
        normaliser = math.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)
    return judge.total_weight * (1 - 2 * normaliser) + judge.constant


@routine
def value_of_loss(judge: Judge, loss: float, coefficients: int) -> float:
    """-2 ln L, or log10 p. It never falls as either argument rises.

    Outside the gaussian family Wald's test is no function of the loss; the likelihood ratio stands
    in for it here.
    """
    if judge.test == NO_TEST:
        return minus_two_log_likelihood(judge, loss)
    degrees, spare = max(coefficients - judge.intercepts, 1), judge.n - coefficients
    unexplained = deviance(judge, loss) / deviance(judge, judge.null_loss)
    if judge.test == F_TEST:
        return log_f_tail(unexplained, float(degrees), spare) / math.log(10)
    if judge.test == WALD and judge.family == GAUSSIAN:
        statistic = spare * (1 / unexplained - 1)
    else:
        statistic = minus_two_log_likelihood(judge, judge.null_loss) - minus_two_log_likelihood(
            judge, loss
        )
    return log_chi_squared_tail(statistic, float(degrees)) / math.log(10)


@inline
def loss_bounds_value(judge: Judge) -> bool:
    """Whether no model's value is below `value_of_loss`."""
    return judge.test != WALD or judge.family == GAUSSIAN


@routine
def prepare_inference(judge: Judge, newton: Newton) -> tuple[float, float]:
    """Invert the expected information. Returns the dispersion and Pearson's statistic."""
    state, pearson = newton.state, 0.0
    expected_bends(newton.data, state.nuisance, newton.eta, newton.bends)
    invert_information(newton)
    for row in range(len(newton.bends)):
        if newton.bends[row] > 0:
            pearson += newton.slopes[row] ** 2 / newton.bends[row]
    is_estimated = judge.family in (GAUSSIAN, GAMMA)
    return max(pearson, judge.floor) / (judge.n - state.count) if is_estimated else 1.0, pearson


@routine
def value_of_fit(judge: Judge, newton: Newton) -> float:
    """The value that a criterion starts from. Infinite for a failed or separated fit."""
    state, inverse, first = newton.state, newton.inverse, judge.intercepts
    if state.status != CONVERGED:
        return np.inf
    if judge.test == NO_TEST:
        return value_of_loss(judge, state.lower, state.count)
    if state.count == first:
        return 0.0
    scale, weak = prepare_inference(judge, newton)[0], 0
    for place in range(first, state.count):
        weak += not newton.beta[place] ** 2 > judge.threshold**2 * scale * inverse[place, place]
    if loss_bounds_value(judge):
        log_p = value_of_loss(judge, state.lower, state.count)
    else:
        statistic = wald(newton, first, state.count) / scale
        log_p = log_chi_squared_tail(statistic, float(state.count - first)) / math.log(10)
    return log_p + judge.weak_penalty * weak
