"""Poisson rates with their exposures as weights."""

import numpy as np
import pytest

from combopt import select


@pytest.fixture
def policies(frame):
    rng = np.random.default_rng(1)
    years = rng.uniform(0.05, 4, len(frame))
    claims = rng.poisson(years * np.exp(0.5 * frame["a"] + 0.8 * (frame["g"] == "q")))
    return frame.drop(columns="y").assign(years=years, claims=claims)


@pytest.mark.parametrize("criterion", ["bic", "qaic"])
def test_rates_give_the_models_of_an_offset(policies, criterion):
    policies.loc[0, ["years", "claims"]] = 0
    options = {"family": "poisson", "criterion": criterion}
    rates = select(policies, "claims/years ~ .", weights="years", **options)
    counts = select(policies, "claims ~ . + offset(log(years))", **options)
    for ours, theirs in zip(rates.models, counts.models, strict=True):
        assert (ours.terms, ours.score) == (theirs.terms, pytest.approx(theirs.score))
    assert rates.standard_errors == pytest.approx(counts.standard_errors)
    assert rates.predict(policies[1:]) * policies["years"][1:].to_numpy() == pytest.approx(
        counts.predict(policies[1:])
    )
    assert not any("overdispersed" in note for note in rates.notes)


def test_rounded_rates_pass_but_amounts_do_not(policies):
    rate = (policies.pop("claims") / policies["years"]).round(3)
    assert select(policies, rate, family="poisson", weights="years").terms == ("a", "g")
    with pytest.raises(ValueError, match="or rates that the weights turn into counts"):
        select(policies, rate * 1.37, family="poisson", weights="years")
