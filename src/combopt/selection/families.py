"""The families and links by name, and the inverse links for predictions."""

import numpy as np

from combopt.compiled.vector import Floats
from combopt.engine.checks import one_of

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
        return np.asarray(inverses[link](predictor))  # type: ignore[operator]


def link_of_mean(link: str, mean: float) -> float:
    """Roughly the predictor that gives this mean: good enough to start a fit from."""
    if link in ("logit", "probit", "cloglog"):
        mean = min(max(mean, 1e-9), 1 - 1e-9)
        log_odds = np.log(mean / (1 - mean))
        return float(
            {"logit": log_odds, "probit": log_odds / 1.8}.get(link, np.log(-np.log1p(-mean)))
        )
    return float({"identity": mean, "inverse": 1 / mean}.get(link, np.log(mean)))
