"""The coefficients and inference of one generalised linear or Cox model."""

import math

import numpy as np

from combopt.report.wording import listed
from combopt.selection.design.columns import Columns
from combopt.selection.estimates import Estimates, collect_estimates
from combopt.selection.models.glm.likelihood import NEAR_POISSON
from combopt.selection.models.glm.sample import Fit, Sample


def estimate_glm(columns: Columns, sample: Sample, terms: list[int]) -> Estimates:
    from scipy.special import ndtr, stdtr

    blocks, wanted, names = columns.of_model(terms)
    if sample.response.family == "cox":
        wanted, names = wanted[1:], names[1:]
    live = sample.independent(wanted)
    fit, (rows, lengths, means) = sample.fit(sample.regressors(live)), sample.standardised(live)
    rescale = np.diag(1 / lengths)  # from the standardised columns to the data's own
    if sample.has_intercept:
        rescale[0] -= means / lengths

    # At a finite optimum the remaining step is nothing. Under separation it never shrinks.
    drift = rescale @ fit.step
    reach = np.abs(rows).max(axis=1, initial=0.0) * lengths
    reach[: sample.has_intercept] = 1.0
    is_infinite = (np.abs(drift) * reach > 1e-2) & (np.abs(fit.step @ rows).max() > 1e-2)
    predictor = (fit.beta @ rows + sample.data.offset)[: columns.design.n_rows]
    is_at_edge = sample.response.link == "identity" and predictor.min() < 1e-5
    values = rescale @ fit.beta + (0.0 if is_infinite.any() or is_at_edge else drift)
    errors = np.sqrt(
        fit.dispersion * np.abs(np.einsum("ij,jk,ik->i", rescale, fit.inverse, rescale))
    )
    spare, z = sample.judge.n - len(live), -np.abs(values / errors)
    tails = 2 * (stdtr(spare, z) if sample.response.family == "gamma" else ndtr(z))

    places = [wanted.index(column) for column in live]
    infinite = [names[place] for place, flag in zip(places, is_infinite, strict=True) if flag]
    notes = _warnings(sample, fit, spare, is_at_edge)
    if infinite:
        notes.append(
            f"The outcomes are partly separated, so the estimates of {listed(infinite)} are really "
            "infinite. The score is at the limit; their standard errors and p-values mean nothing."
        )
    baseline = values[0] if wanted[:1] == [0] else float(-means @ values)
    estimates = values, errors, tails
    return collect_estimates(
        blocks, names, places, estimates, baseline, _statistics(sample, fit, spare), notes, infinite
    )


def _statistics(sample: Sample, fit: Fit, spare: float) -> dict[str, float]:
    family = sample.response.family
    statistics = {"log_likelihood": -sample.minus_two_log_likelihood(fit.loss) / 2}
    if family == "cox":
        return statistics | {"events": int(sample.judge.n)}
    if family == "negative_binomial":
        statistics["theta"] = math.inf if fit.nuisance > NEAR_POISSON else math.exp(fit.nuisance)
    else:
        statistics["deviance"] = max(2 * (fit.loss - sample.judge.saturated), 0.0)
        statistics["null_deviance"] = 2 * (sample.null_loss - sample.judge.saturated)
    return statistics | {
        "dispersion": fit.pearson / spare if spare else math.nan,
        "residual_df": int(spare),
    }


def _warnings(sample: Sample, fit: Fit, spare: float, is_at_edge: bool) -> list[str]:
    from scipy.special import chdtrc

    response, notes = sample.response, []
    could_overdisperse = response.family == "poisson" or (
        response.trials is not None and response.trials.max() > 1
    )
    if (
        could_overdisperse
        and spare
        and fit.pearson > 1.2 * spare
        and chdtrc(spare, fit.pearson) < 0.001
    ):
        other = " or the family 'negative_binomial'" * (response.family == "poisson")
        notes.append(
            "The counts are overdispersed (Pearson's χ² is "
            f"{fit.pearson / spare:.3g} times its degrees "
            f"of freedom), so too many terms may look useful. Try the criterion 'qaic'{other}."
        )
    if response.family == "gamma" and 2 * (fit.loss - sample.judge.saturated) <= sample.judge.floor:
        notes.append("The fit is exact: the response is a function of the chosen terms.")
    if response.family == "negative_binomial" and fit.nuisance > NEAR_POISSON:
        notes.append("The counts are not overdispersed: theta is infinite, as in a Poisson model.")
    if is_at_edge:
        notes.append(
            "Some fitted means are zero, the edge of the identity link; "
            "standard errors are unreliable."
        )
    return notes
