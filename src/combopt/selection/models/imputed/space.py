"""The space whose loss is the mean over several tables' own spaces."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.closures import Address
from combopt.selection.design.groups import Groups
from combopt.selection.models.imputed.fitter import MeanFitter, table_closure
from combopt.selection.models.imputed.tree import MeanTree
from combopt.selection.models.space import BoundedSpace, Regression
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import ScoreScale, plain_scale


class ImputedSpace(Regression, BoundedSpace):
    """`scales` are those of a penalised likelihood. Losses are mean scores less their penalty."""

    def __init__(
        self, spaces: Sequence[Regression], scales: Sequence[ScoreScale], groups: Groups
    ) -> None:
        first = spaces[0]
        super().__init__(first.columns, groups)
        self._spaces, self._scales, self._groups = spaces, scales, groups
        self.n, self.kept_rank, self.max_added_rank = first.n, first.kept_rank, first.max_added_rank
        self.widths = np.min([space.widths for space in spaces], axis=0)
        self.listing_cost = self.fit_cost(groups.constraints)
        with np.errstate(invalid="ignore"):
            tables = [one.scoring.by_rank - one.scoring.by_rank[0] for one in scales]
        self._penalties = [np.where(np.isnan(table), np.inf, table) for table in tables]

    def likelihood_scale(self) -> ScoreScale:
        sizes, first = self._groups.constraints.max_size + 1, self._scales[0]
        resolution = max(scale.resolution for scale in self._scales)
        return plain_scale(len(self._penalties[0]), sizes, first.step, resolution)

    @property
    def scale(self) -> ScoreScale:
        """On which a model has its mean score."""
        by_size = self._scales[0].scoring.by_size
        return self.likelihood_scale().penalised(self._penalties[0], by_size)

    def fitter(self, rules: Constraints) -> MeanFitter:
        """With room for the models beyond the cap, which a tree fits as bounds."""
        closures = []
        for space, scale in zip(self._spaces, self._scales, strict=True):
            joined = copy.copy(space)
            joined.stop_rule, joined.failures = self.stop_rule, self.failures
            closures.append(table_closure(joined.fitter(self._groups.constraints), scale.scoring))
        addresses = np.array(closures, np.int64)
        return MeanFitter(addresses, Address(0, closures), self._penalties[0], np.zeros(2))

    def tree(self, scorer: Scorer) -> MeanTree:
        columns = np.diff(self.columns.of_groups(self._groups.members)[1])
        per_column = math.ceil((self.widths / np.maximum(columns, 1)).max(initial=1))
        nullity = per_column * max(space.columns.nullity for space in self._spaces)
        ranks = min(map(len, self._penalties))
        least = np.min([table[:ranks] for table in self._penalties], axis=0)
        least = np.minimum.accumulate(least[::-1])[::-1].copy()
        return MeanTree(scorer, self.widths, nullity, least, self.fit_cost(scorer.rules))

    @cached_property
    def least_loss(self) -> float:
        scores = []
        for space, scale in zip(self._spaces, self._scales, strict=True):
            assert isinstance(space, BoundedSpace)
            scoring = scale.scoring
            loss = max(space.least_loss, scoring.floor)
            loss = math.log(loss) if scoring.logarithmic else loss
            scores.append(scoring.slope[0] * loss + scoring.by_rank[0])
        return float(np.mean(scores))

    def fit_cost(self, rules: Constraints) -> float:
        return sum(space.fit_cost(rules) for space in self._spaces)

    @property
    def marginal_scores(self) -> Floats:
        return np.asarray(np.mean([space.marginal_scores for space in self._spaces], axis=0))

    def first_guess(self, scale: ScoreScale) -> Model:
        return self._spaces[0].first_guess(self._scales[0])

    def coefficients(self, terms: list[int]) -> tuple[Floats, float]:
        slopes, nuisances = zip(*(space.coefficients(terms) for space in self._spaces), strict=True)
        return np.mean(slopes, axis=0), float(np.mean(nuisances))

    @property
    def separating_terms(self) -> tuple[str, ...]:
        return next(filter(None, (space.separating_terms for space in self._spaces)), ())

    @property
    def barred(self) -> str | None:
        return next(filter(None, (space.barred for space in self._spaces)), None)

    def notes(self) -> list[str]:
        return [
            f"Scores and measures of fit are means over {len(self._spaces)} completed tables, and "
            "estimates are pooled by Rubin's rules.",
            *next(filter(None, (space.notes() for space in self._spaces)), []),
        ]

    def assumptions(self) -> list[str]:
        return list(dict.fromkeys(one for space in self._spaces for one in space.assumptions()))
