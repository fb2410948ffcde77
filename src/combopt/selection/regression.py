"""What the searches need from a family of regression models."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled.packed import packed
from combopt.compiled.records import Record
from combopt.selection.estimates import Estimates
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.ranking import Ranking
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import Scoring


class Tree(Protocol):
    """One thread's share of an exact search.

    A subtree is a status for every group (IN, OUT or FREE), and stands for all models that agree.
    """

    scorer: Scorer
    effort: Record

    def begin(self, subtree: Model, survival: float = 1.0) -> None:
        """Start on a subtree, or with `survival` below 1 on a sample of it that grows with that."""

    def advance(self, work: float) -> bool:
        """Do about this much work; True if the subtree is then finished."""

    def split(self) -> Model | None:
        """Give up the unexplored branch nearest the root, as a subtree of its own."""

    def frontier(self) -> list[Model]:
        """Subtrees that cover all that is left of an unfinished one, nearest the root first."""


def mean_squares(values: Floats, starts: Indices) -> Floats:
    """For each group, the mean square of its columns' values."""
    totals = np.concatenate([[0.0], np.cumsum(values**2)])[starts]
    return np.diff(totals) / np.maximum(np.diff(starts), 1)


class Yardstick(NamedTuple):
    scoring: Scoring
    step: float
    """Roughly what one parameter adds to the score."""
    resolution: float
    """Scores closer than this differ only by rounding."""


class Regression(Protocol):
    yardstick: Yardstick
    listing_cost: float
    """The fewest nanoseconds that a tree spends on a model which no bound spares it."""
    failures: Indices
    """One number: the fits so far that did not converge."""

    def fitter(self, rules: Constraints) -> Any:
        """A new named tuple for `fit_model`."""

    def walker(self, rules: Constraints, confirmed: int) -> Any:
        """A new named tuple for `move_to` and `fit_flip`.

        At least the `confirmed` most promising additions, and as many deletions, get exact prices.
        """

    def tree(self, scorer: Scorer) -> Tree: ...

    def for_trees(self) -> "Regression":
        """What to send to another process, which will call only `fitter` and `tree`."""

    def fit_cost(self, rules: Constraints) -> float:
        """Rough nanoseconds to fit a model that differs a little from the last."""

    def step_cost(self, rules: Constraints) -> float:
        """Rough nanoseconds to move to a model and price all its flips."""

    @property
    def promise(self) -> Floats:
        """For each group, a rough measure of how much it explains by itself."""

    def first_guess(self) -> Model:
        """Where the search before a proof begins."""

    def least_scores(self) -> Floats:
        """By rank, a score that no model can be below, found without searching."""

    def partial_f(self, smaller: tuple[Any, Any], larger: tuple[Any, Any]) -> Any:
        """The F statistics between nested models, each given as losses and ranks."""

    def estimate(self, terms: list[int]) -> Estimates: ...

    @property
    def separating_terms(self) -> tuple[str, ...]: ...

    def notes(self) -> list[str]:
        """What a user must know about the models that were not chosen."""


def new_scorer(regression: Regression, rules: Constraints, ranking: Ranking) -> Scorer:
    return packed(Scorer(regression.fitter(rules), regression.yardstick.scoring, rules, ranking))
