"""The families and links by name, and the inverse links for predictions."""

import math

import numpy as np

from combopt.array_types import Floats
from combopt.runtime.checks import one_of

LINKS_OF = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log", "identity"),
    "negative_binomial": ("log",),
    "gamma": ("inverse", "log"),
    "cox": ("log",),
}
"""The usual link is first. With each of these the likelihood is concave, which proofs rely on."""


def resolve_link(family: str, link: str | None) -> str:
    links = LINKS_OF[one_of("family", family, LINKS_OF)]
    return one_of(f"for the {family} family, link", link or links[0], links)


def inverse_link(link: str, predictor: Floats) -> Floats:
    from scipy.special import expit, ndtr

    inverses = {
        "identity": np.positive,
        "log": np.exp,
        "inverse": np.reciprocal,
        "logit": expit,
        "probit": ndtr,
        "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    }
    with np.errstate(over="ignore", divide="ignore"):
        return np.asarray(inverses[link](predictor))


def link_of_mean(link: str, mean: float) -> float:
    """Roughly the predictor that gives this mean, under any link but the log."""
    if link in ("identity", "inverse"):
        return mean if link == "identity" else 1 / mean
    chance = min(max(mean, 1e-9), 1 - 1e-9)
    if link == "cloglog":
        return math.log(-math.log1p(-chance))
    return math.log(chance / (1 - chance)) / (1.8 if link == "probit" else 1.0)
