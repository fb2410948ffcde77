from pathlib import Path

import pandas as pd
import pytest

import combopt

MODELS = {
    "linear": ("y ~ x + z + g", {}),
    "weighted": ("y ~ x + z + g + x:g + offset(k)", {"weights": "w"}),
    "no_intercept": ("y ~ 0 + x", {}),
    "polynomial": ("y ~ scale(x) + poly(z, 2)", {}),
    "logit": ("yes ~ x + z + g", {}),
    "probit": ("yes ~ x + z + g", {"link": "probit"}),
    "cloglog": ("yes ~ x + z + g", {"link": "cloglog"}),
    "grouped": ("cbind(hits, 8 - hits) ~ x + z + g", {}),
    "poisson": ("count ~ x + g + offset(log(z))", {"family": "poisson"}),
    "quasi": ("count ~ x + z + g", {"family": "poisson", "criterion": "qaic"}),
    "gamma": ("amount ~ x + z + g", {"family": "gamma"}),
    "gamma_log": ("amount ~ x + z + g", {"family": "gamma", "link": "log"}),
    "negative_binomial": ("count ~ x + z + g", {"family": "negative_binomial"}),
    "cox": ("Surv(time, died) ~ x + z + g", {}),
    "cox_counts": ("Surv(time, died) ~ x + z + g", {"weights": "k"}),
    "cox_sampled": ("Surv(time, died) ~ x + z + g", {"weights": "w"}),
}


@pytest.fixture
def made_up():
    return pd.read_csv(Path(__file__).with_name("made_up.csv"))


@pytest.fixture(params=MODELS)
def case(request):
    return request.param


@pytest.fixture
def fit(made_up):
    """Fits one of the models of in_r.R, by its name."""

    def fit_named(name):
        formula, options = MODELS[name]
        return combopt.select(made_up, formula, keep=".", **options)

    return fit_named
