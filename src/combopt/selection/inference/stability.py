"""How a selection varies when the rows are resampled, after Heinze, Wallisch and Dunkler (2018).

How often a term is chosen comes from halves of the rows, since a bootstrap's repeated rows make
noise look informative. What the selection does to a coefficient comes from the bootstrap.
"""

import contextlib
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.report.wording import jsonable
from combopt.selection.inference.linear_choice import full_estimates
from combopt.selection.inference.resampling import Reselection
from combopt.selection.inference.weights import Shares
from combopt.selection.models.estimates import Estimates
from combopt.selection.problem import Problem

if TYPE_CHECKING:
    import pandas as pd

Terms = tuple[str, ...]


class Stability(Shares):
    """By term, the share of `resamples` random halves of the rows whose best model holds it."""

    resamples: int = 0
    bootstrap: dict[str, float]
    """The same shares among bootstrap samples, which overstate them."""
    models: dict[Terms, float]
    """The share of the halves that choose each model, commonest first."""
    coefficients: dict[str, dict[str, float]]
    """The rows of `table`."""

    def table(self) -> "pd.DataFrame":
        """A row for each coefficient of the full model. One that is not chosen counts as zero.

        `inclusion` is its term's share. `full_estimate` and `full_std_error` are of the model with
        every term, and `estimate` and `std_error` of the chosen one. Over the bootstrap samples,
        `rmsd_ratio` is the root mean square distance from the full estimate, in its standard
        errors; `relative_bias` is the share by which it exceeds that estimate when it is chosen;
        and `median`, `low` and `high` are the 50th, 2.5th and 97.5th percentiles.
        """
        from combopt.report.frame import TextFrame

        return TextFrame(list(self.coefficients.values()), list(self.coefficients))

    def pairs(self) -> "pd.DataFrame":
        """The share of the halves that choose both of two terms, for those ever chosen."""
        from combopt.report.frame import TextFrame

        terms = [term for term, share in self.items() if share]
        holds = np.array([[term in model for model in self.models] for term in terms], float)
        holds = holds.reshape(len(terms), len(self.models))
        return TextFrame(holds * list(self.models.values()) @ holds.T, terms, terms)

    def to_dict(self) -> dict[str, Any]:
        models = [{"terms": list(terms), "share": share} for terms, share in self.models.items()]
        return {
            "stability": dict(self),
            "resamples": self.resamples,
            "stability_bootstrap": dict(self.bootstrap),
            "stability_models": models,
            "stability_table": jsonable(self.coefficients),
        }

    def __repr__(self) -> str:
        kept = f", kept: {', '.join(self.kept)}" * bool(self.kept)
        return f"Stability({super().__repr__()}, over {self.resamples} resamples{kept})"


class _Refit(NamedTuple):
    terms: Terms
    coefficients: dict[str, float]
    owners: dict[str, str]
    """The term of each coefficient that has one."""


def _refit(terms: Terms, estimates: Estimates) -> _Refit:
    names = list(estimates.coefficients)
    by_term = estimates.places_of_terms.items() if names else ()
    owners = {names[place]: term for term, places in by_term for place in places}
    return _Refit(terms, estimates.coefficients, owners)


@dataclass(frozen=True)
class _Resample:
    """Selects on the half, and on the bootstrap sample, with a given number."""

    reselection: Reselection

    def __call__(self, number: int) -> tuple[Terms, _Refit | None]:
        reselection, refit = self.reselection, None
        rng = np.random.default_rng([reselection.seed, number])
        with contextlib.suppress(ValueError):
            problem, model = reselection.select(reselection.bootstrap(rng), rng)
            refit = _refit(problem.names(problem.groups.terms_of(model)), problem.estimate(model))
        problem, model = reselection.select(next(reselection.halves(rng)), rng)
        return problem.names(problem.groups.terms_of(model)), refit


def measure_stability(
    problem: Problem, chosen: Estimates, reselection: Reselection, resamples: int, **sharing: Any
) -> Stability:
    answers = reselection.repeat(_Resample(reselection), resamples, **sharing)
    halves = [terms for terms, _ in answers]
    refits = [refit for _, refit in answers if refit is not None]

    def shares(models: list[Terms]) -> dict[str, float]:
        counts = Counter(term for terms in models for term in terms)
        names = (term.name for term in problem.design.terms)
        return {name: counts[name] / len(models) if models else np.nan for name in names}

    stability = Stability(shares(halves))
    stability.resamples, stability.kept = len(halves), problem.names(problem.groups.kept)
    stability.bootstrap = shares([refit.terms for refit in refits])
    stability.models = {terms: n / len(halves) for terms, n in Counter(halves).most_common()}
    stability.coefficients = _tabulate(problem, chosen, refits, stability) if refits else {}
    return stability


def _tabulate(
    problem: Problem, chosen: Estimates, refits: list[_Refit], shares: Shares
) -> dict[str, dict[str, float]]:
    """Without a full model, the rows are the coefficients that were ever chosen."""
    full = full_estimates(problem)
    fits = [*(_refit((), one) for one in (full, chosen) if one is not None), *refits]
    names = list(dict.fromkeys(name for fit in fits for name in fit.coefficients))
    owners = {name: term for fit in fits for name, term in fit.owners.items()}

    def column(values: dict[str, float], absent: float = np.nan) -> Floats:
        return np.array([values.get(name, absent) for name in names])

    reference = column(full.coefficients if full else {})
    errors = column(full.standard_errors if full else {})
    draws = np.array([column(refit.coefficients) for refit in refits])
    times_chosen, draws = np.count_nonzero(~np.isnan(draws), axis=0), np.nan_to_num(draws)
    with np.errstate(all="ignore"):
        columns = {
            "inclusion": column({name: shares[term] for name, term in owners.items()}, 1.0),
            "full_estimate": reference,
            "full_std_error": errors,
            "estimate": column(chosen.coefficients, 0.0),
            "std_error": column(chosen.standard_errors),
            "rmsd_ratio": np.sqrt(np.mean((draws - reference) ** 2, axis=0)) / errors,
            "relative_bias": draws.sum(axis=0) / times_chosen / reference - 1,
        }
    percentiles = np.quantile(draws, [0.5, 0.025, 0.975], axis=0)
    columns |= dict(zip(("median", "low", "high"), percentiles, strict=True))
    rows = np.column_stack(list(columns.values())).tolist()
    return {
        name: dict(zip(columns, row, strict=True)) for name, row in zip(names, rows, strict=True)
    }
