"""The gaussian family with the identity link."""

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.packed import packed
from combopt.selection.criteria import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.estimates import Estimates
from combopt.selection.models.linear.basis import LeastSquares, new_least_squares
from combopt.selection.models.linear.geometry import arrange
from combopt.selection.models.linear.report import estimate_linear
from combopt.selection.models.linear.tree import LinearTree
from combopt.selection.models.linear.walker import LinearWalker, new_walker
from combopt.selection.regression import Yardstick, mean_squares
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.limits import sizes_by_rank, widest_model
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import Scoring


class LinearRegression:
    """Losses are RSS, or PRESS, as a share of the RSS of the model with only the kept terms."""

    separating_terms: tuple[str, ...] = ()
    listing_cost = 5.0

    def __init__(self, columns: Columns, groups: Groups, criterion: Criterion) -> None:
        self._columns, self._sizes = columns, groups.constraints.sizes
        self._n = columns.design.n_rows
        self._geometry, kept_axes, misfit = arrange(columns.compressed, columns, groups)
        self._kept_rank = len(kept_axes)
        self._widths = np.diff(self._geometry.starts)
        self._full_rank = min(self._n - self._kept_rank, len(self._geometry.columns))
        if self._kept_rank >= self._n:
            raise ValueError(f"the kept terms alone use up all {self._n} rows; keep fewer")

        self._noise, self.failures = columns.compressed.noise, np.zeros(1, np.int64)
        self._misfit = max(misfit, self._noise)

        self._scored_geometry, self._leverage = self._geometry, None
        if criterion.name == "press":  # leaving rows out needs the rows themselves
            rows = columns.compress(keep_rows=True)
            self._scored_geometry, row_axes, _ = arrange(rows, columns, groups)
            self._leverage = np.einsum("ij,ij->j", row_axes, row_axes)
        self.yardstick = self._yardstick(criterion, has_intercept=columns.has_intercept)

    def _yardstick(self, criterion: Criterion, has_intercept: bool) -> Yardstick:
        n, compressed, weights = self._n, self._columns.compressed, self._columns.design.weights
        coefficients = self._kept_rank + np.arange(self._full_rank + 2.0)
        slope, by_rank = np.full_like(coefficients, n), np.zeros_like(coefficients)
        step = 2.0
        if criterion.is_likelihood:
            # -2 ln L = n (ln(2 pi RSS / n) + 1) - sum(ln w), and the variance is a parameter.
            by_rank += n * (math.log(2 * math.pi / n) + 2 * math.log(self._misfit) + 1)
            by_rank += criterion.parameter_penalties(coefficients + 1, n)
            by_rank -= 0.0 if weights is None else np.log(weights).sum()
        elif criterion.name == "adjr2":
            (spread,) = compressed.rows([-1], centred=has_intercept)[1]
            share = (self._misfit / spread) ** 2
            slope[:] = share * (n - has_intercept) / np.maximum(n - coefficients, 1)
            step = share / n
        elif criterion.name == "cp":
            spare, full_misfit = n - self._columns.full_rank, self._columns.full_misfit()
            if spare <= 0 or full_misfit <= self._noise:
                raise ValueError(
                    "criterion 'cp' takes its variance from the full model, which here fits "
                    "exactly or is saturated; use 'aicc' or 'bic'"
                )
            slope[:] = spare * (self._misfit / full_misfit) ** 2
            by_rank += 2 * coefficients - n
        else:
            slope[:] = self._misfit**2
            step = self._misfit**2 / n
        by_rank[coefficients >= n] = np.inf
        by_size = criterion.size_penalties(int(self._sizes.sum()))
        floor = (self._noise / self._misfit) ** 2
        scoring = Scoring(criterion.is_likelihood, floor, slope, by_rank, by_size)
        return Yardstick(
            scoring, float(step), float(slope[0]) * (1e-9 if criterion.is_likelihood else 1e-13)
        )

    def _max_rank(self, rules: Constraints) -> int:
        return min(widest_model(self._widths, rules), self._full_rank)

    def fitter(self, rules: Constraints) -> LeastSquares:
        return new_least_squares(self._scored_geometry, self._max_rank(rules), self._leverage)

    def walker(self, rules: Constraints, confirmed: int) -> LinearWalker:
        return packed(new_walker(self._geometry, self._max_rank(rules), self._leverage is None))

    def tree(self, scorer: Scorer) -> LinearTree:
        dimension = self._n - self._kept_rank
        max_rank = self._max_rank(scorer.rules)
        sizes = sizes_by_rank(self._widths, scorer.rules, max_rank, self._nullity)
        return LinearTree(self._geometry, dimension, self._nullity, self._least_loss, scorer, sizes)

    @cached_property
    def _nullity(self) -> int:
        return self._columns.nullity

    @cached_property
    def _least_loss(self) -> float:
        return 0.0 if self._columns.is_wide else (self._columns.full_misfit() / self._misfit) ** 2

    def for_trees(self) -> "LinearRegression":
        """Without the rows, for which the geometry stands."""
        light = copy.copy(self)
        light._nullity, light._least_loss = self._nullity, self._least_loss
        del light._columns
        return light

    def fit_cost(self, rules: Constraints) -> float:
        length, rank = len(self._scored_geometry.response), min(self._max_rank(rules), 100)
        return (
            100.0 + 5 * len(self._widths) + rank * self._widths.mean() * length / 4
            if rank
            else 100.0
        )

    def step_cost(self, rules: Constraints) -> float:
        if self._leverage is not None:
            return len(self._widths) * self.fit_cost(rules)
        columns, widths = self._geometry.columns, self._widths.astype(float)
        moving = 0.5 * columns.size * len(columns) / max(len(widths), 1)
        pricing = (widths * (widths - 1)) @ (self._max_rank(rules) / 16 + widths / 6)
        return float(1000 + 20 * len(columns) + moving + pricing)

    @property
    def promise(self) -> Floats:
        return mean_squares(self._geometry.covariances, self._geometry.starts)

    def first_guess(self) -> Model:
        return np.zeros(len(self._widths), np.uint8)  # steps are too cheap to be worth saving

    def least_scores(self) -> Floats:
        scoring = self.yardstick.scoring
        loss = max(self._least_loss, scoring.floor)
        return scoring.slope * (math.log(loss) if scoring.logarithmic else loss) + scoring.by_rank

    def partial_f(self, smaller: tuple[Any, Any], larger: tuple[Any, Any]) -> Any:
        floor = self.yardstick.scoring.floor
        small_rss, large_rss = np.maximum(smaller[0], floor), np.maximum(larger[0], floor)
        spare = self._n - self._kept_rank - larger[1]
        return (small_rss - large_rss) / np.maximum(larger[1] - smaller[1], 1) * spare / large_rss

    def estimate(self, terms: list[int]) -> Estimates:
        return estimate_linear(self._columns, terms)

    def notes(self) -> list[str]:
        return []
