"""Every family but the gaussian, and any family under `Significance`."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.packed import packed
from combopt.report.wording import counted, listed
from combopt.selection.criteria import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.design.response import Response
from combopt.selection.estimates import Estimates
from combopt.selection.models.glm.fitter import GlmFitter
from combopt.selection.models.glm.judge import TESTS
from combopt.selection.models.glm.memo import new_memo
from combopt.selection.models.glm.newton import CONVERGED, SEPARATED, iteration_work, new_newton
from combopt.selection.models.glm.report import estimate_glm
from combopt.selection.models.glm.sample import Fit, Sample
from combopt.selection.models.glm.tree import MAX_COLUMNS, GlmTree
from combopt.selection.models.glm.walker import GlmWalker, new_walker
from combopt.selection.models.linear.report import estimate_linear
from combopt.selection.regression import Yardstick, mean_squares
from combopt.selection.scores.constraints import Constraints, Model
from combopt.selection.scores.limits import sizes_by_rank, widest_model
from combopt.selection.scores.scorer import Scorer
from combopt.selection.scores.scoring import Scoring


class GlmRegression:
    """Losses are -2 ln L, or under `Significance` the score but for its penalty on size."""

    listing_cost = 1000.0

    def __init__(
        self, columns: Columns, groups: Groups, response: Response, criterion: Criterion
    ) -> None:
        self._columns, self._groups, self._criterion = columns, groups, criterion
        self._sample = sample = Sample(columns, response)
        regressors = sample.regressors(columns.of_groups([groups.kept])[0].tolist(), groups.members)
        self._widths, self._kept_rank = np.diff(regressors.starts), int(regressors.starts[0])
        self._full_rank = min(int(self._widths.sum()), columns.design.n_rows - self._kept_rank)
        self.failures = np.zeros(1, np.int64)

        self._base = sample.fit(regressors, np.zeros(len(self._widths), np.uint8))
        if self._base.status != CONVERGED:
            problem = (
                "separate the outcomes completely"
                if self._base.status == SEPARATED
                else "cannot be fitted"
            )
            raise ValueError(
                f"the terms that are in every model {problem}; keep fewer, or change the link"
            )
        self._regressors = regressors._replace(cold_loss=self._base.loss + 1.0)
        self._judge = sample.judge
        if settings := criterion.significance:
            test = settings.test or ("F" if response.family == "gaussian" else "likelihood_ratio")
            self._judge = self._judge._replace(
                test=TESTS.index(test),
                null_loss=sample.null_loss,
                threshold=settings.threshold,
                weak_penalty=settings.weak_penalty,
            )
        self.yardstick = self._yardstick(response.family, len(groups.kept) - columns.centred)

    def _yardstick(self, family: str, kept_terms: int) -> Yardstick:
        criterion, n = self._criterion, int(self._judge.n)
        coefficients = self._kept_rank + np.arange(self._full_rank + 2.0)
        slope, by_rank = np.ones_like(coefficients), np.zeros_like(coefficients)
        if criterion.name == "qaic":
            slope /= self._overdispersion()
        if criterion.is_likelihood:
            extra = family in ("negative_binomial", "gamma") or criterion.name == "qaic"
            by_rank += criterion.parameter_penalties(coefficients + extra, n)
        if family in ("gaussian", "gamma") or self._judge.test == TESTS.index("F"):
            by_rank[coefficients >= n] = np.inf
        by_size = criterion.size_penalties(self._groups.constraints.max_size, kept_terms)
        resolution = 1e-7 + 1e-9 * n + 100 * self._sample.data.noise
        return Yardstick(Scoring(False, -np.inf, slope, by_rank, by_size), 2.0, resolution)

    def _overdispersion(self) -> float:
        """Pearson's statistic for each degree of freedom in the full model, and at least one."""
        full = self._full_fit
        if full is None or full.status != CONVERGED or len(full.chosen) >= self._judge.n:
            raise ValueError(
                "criterion 'qaic' takes its dispersion from the full model, which is "
                "saturated or separated here"
            )
        return max(full.pearson / (self._judge.n - len(full.chosen)), 1.0)

    @cached_property
    def _full_fit(self) -> Fit | None:
        if self._columns.is_wide or (
            self._full_rank > 2 * MAX_COLUMNS and self._criterion.name != "qaic"
        ):
            return None
        return self._sample.fit(self._regressors, np.ones(len(self._widths), np.uint8))

    def _max_rank(self, rules: Constraints) -> int:
        return min(widest_model(self._widths, rules), self._full_rank)

    def fitter(self, rules: Constraints) -> GlmFitter:
        newton = new_newton(
            self._sample.data, self._regressors, self._kept_rank + self._max_rank(rules)
        )
        return GlmFitter(newton, self._judge, new_memo(len(self._widths)), self.failures)

    def walker(self, rules: Constraints, confirmed: int) -> GlmWalker:
        capacity = self._kept_rank + self._max_rank(rules)
        return packed(
            new_walker(self._sample.data, self._regressors, self._judge, capacity, confirmed)
        )

    def tree(self, scorer: Scorer) -> GlmTree:
        max_rank, nullity = self._max_rank(scorer.rules), self._columns.nullity
        capacity = self._kept_rank + max(max_rank, min(self._full_rank, MAX_COLUMNS))
        newton = new_newton(self._sample.data, self._regressors, capacity)
        sizes = sizes_by_rank(self._widths, scorer.rules, max_rank, nullity)
        order = np.argsort(-self.promise, kind="stable")
        return GlmTree(newton, self._judge, order, sizes, nullity, scorer)

    def for_trees(self) -> "GlmRegression":
        return self

    def fit_cost(self, rules: Constraints) -> float:
        count = self._kept_rank + min(self._max_rank(rules) / 2, 30)
        return 1000 + 5 * iteration_work(self._sample.data, count)

    def step_cost(self, rules: Constraints) -> float:
        return 3 * self.fit_cost(rules) + 0.5 * self._regressors.columns.size

    @cached_property
    def promise(self) -> Floats:
        gradient = np.einsum("ij,j->i", self._regressors.columns, self._base.slopes)
        return mean_squares(gradient, self._regressors.starts)

    def first_guess(self) -> Model:
        """With many rows, the groups whose z-scores in the full model pay for their parameters."""
        starts, scoring = self._regressors.starts, self.yardstick.scoring
        has_rows = self._criterion.is_likelihood and self._judge.n >= 20 * starts[-1]
        if not has_rows or (full := self._full_fit) is None or full.status != CONVERGED:
            return np.zeros(len(self._widths), np.uint8)
        z = np.zeros(starts[-1])
        variances = full.dispersion * abs(full.inverse.diagonal())
        z[full.chosen] = full.beta / np.sqrt(np.maximum(variances, 1e-100))
        penalty = scoring.by_rank[1] - scoring.by_rank[0]
        return np.array(scoring.slope[0] * mean_squares(z, starts) > penalty, np.uint8)

    def least_scores(self) -> Floats:
        full, scoring = self._full_fit, self.yardstick.scoring
        if not self._criterion.is_likelihood:
            return np.full_like(scoring.slope, -np.inf)
        loss = full.loss if full is not None and full.status == CONVERGED else self._judge.saturated
        return scoring.slope * self._sample.minus_two_log_likelihood(loss) + scoring.by_rank

    def partial_f(self, smaller: tuple[Any, Any], larger: tuple[Any, Any]) -> Any:
        """The likelihood ratio for each degree of freedom, which is F when rows are many."""
        with np.errstate(invalid="ignore"):
            return (smaller[0] - larger[0]) / np.maximum(larger[1] - smaller[1], 1)

    def estimate(self, terms: list[int]) -> Estimates:
        if self._sample.response.family == "gaussian":
            return estimate_linear(self._columns, terms)
        return estimate_glm(self._columns, self._sample, terms)

    def notes(self) -> list[str]:
        notes = []
        if terms := self.separating_terms:
            notes.append(
                "Models that separate the outcomes completely have no finite estimates, and do not "
                f"compete. One such has {counted(len(terms), 'term')}: {listed(terms, 30)}."
            )
        if failures := int(self.failures[0]):
            notes.append(
                f"{counted(failures, 'fit')} did not converge, and those models were passed over."
            )
        return notes

    @cached_property
    def separating_terms(self) -> tuple[str, ...]:
        """A set of terms that separates the outcomes, and from which none can be spared."""
        if not self._sample.data.separated_below > -math.inf:
            return ()
        order = np.argsort(-self.promise, kind="stable")
        room = min(MAX_COLUMNS, self._full_rank // 4) if self._full_fit is None else math.inf
        order = order[np.cumsum(self._widths[order]) <= room]
        model: Model = np.zeros(len(self._widths), np.uint8)
        model[order] = 1

        def separates() -> bool:
            return self._sample.fit(self._regressors, model).status == SEPARATED

        if (self._full_fit.status != SEPARATED) if self._full_fit else not separates():
            return ()
        for group in order[::-1]:
            model[group] = 0
            model[group] = not separates()
        terms = self._columns.design.terms
        return tuple(terms[term].name for term in self._groups.terms_of(model) if term >= 0)
