"""Conditional logistic regression: given how many cases a matched set has, which rows they are."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats, Indices
from combopt.selection.design.columns import Columns
from combopt.selection.design.design import Design
from combopt.selection.design.groups import Relations
from combopt.selection.families.choice_likelihood import (
    FIRST_ROW,
    NOTHING,
    JoinList,
    Joins,
    Shares,
    choice_settings,
)
from combopt.selection.families.comparisons import AssessmentWithinSets, ColumnsWithinSets
from combopt.selection.families.family import Roles, quantile_residuals, require
from combopt.selection.families.glm import GlmFamily, separation_margin
from combopt.selection.families.indicator import (
    affirmative,
    compared,
    event_in_words,
    read_indicator,
)
from combopt.selection.formula.syntax import label
from combopt.selection.formula.values import Evaluator
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.glm.likelihood import Likelihood
from combopt.selection.models.glm.sample import Fit, Sample
from combopt.selection.models.glm.space import GlmSpace
from combopt.selection.models.predictor import Predictor

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 10_000_000
"""Of a case and a control in one set. The exact likelihood takes time and memory for each."""


@dataclass(frozen=True)
class ConditionalLogistic(GlmFamily):
    """`y` is 1 for a case. The likelihood is the exact one, also where a set has several."""

    sets: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    comparison: str = ""

    name, links, roles = "conditional_logistic", ("logit",), ("strata",)
    has_constant, is_known_concave = False, True

    @classmethod
    def read(cls, rows: Evaluator, roles: Roles, link: str, positive: Any) -> Self:
        if "strata" not in roles:
            raise ValueError(
                "the conditional_logistic family needs the matched sets, as in "
                "case ~ . + strata(set)"
            )
        if positive is None and len(np.unique(rows.labels(roles["response"]).codes)) > 2:
            raise ValueError(
                f"strata() is for Cox models and for matched cases and controls, but "
                f"{label(roles['response'])} has over two values; for an effect of each group, "
                "keep the column as a factor, or write (1 | group)"
            )
        y, level, comparison = read_indicator(rows, roles["response"], positive, _usual_case)
        sets = rows.labels(roles["strata"]).codes.astype(np.int64)
        require(rows, sets >= 0, f"{label(roles['strata'])} is missing")
        if "weights" in roles:
            weights, of_sets = rows.numbers(roles["weights"]), np.zeros(sets.max() + 1)
            of_sets[sets] = weights
            complaint = "a weight applies to a whole matched set, but differs from its set's"
            require(rows, weights == of_sets[sets], complaint)
        family = cls(link, y, level, sets, comparison)
        if not family._is_informative.any():
            raise ValueError(f"no set of {label(roles['strata'])} has both a case and a control")
        return family

    @property
    def _is_informative(self) -> NDArray[np.bool_]:
        cases = np.bincount(self.sets, self.y)
        return ((cases > 0) & (cases < np.bincount(self.sets)))[self.sets]

    def clusters(self, design: Design) -> Indices:
        return self.sets

    def with_clusters(self, clusters: NDArray[np.int64]) -> Self:
        pairs = clusters * (self.sets.max() + 1) + self.sets
        return replace(self, sets=np.unique(pairs, return_inverse=True)[1])

    def data(self) -> tuple[Floats | None, ...]:
        return self.y, None, self.sets.astype(float)

    def leaves_nothing_to_explain(self, columns: Columns) -> bool:
        return not self._is_informative.any()

    @property
    def strata(self) -> Floats:
        return self.y

    def columns(self, design: Design, relations: Relations) -> Columns:
        alone = -1 - np.arange(len(self.y))
        sets = np.where(self._is_informative, self.sets, alone)
        return ColumnsWithinSets(design, relations, self.y, sets)

    def _joins(self, weights: Floats) -> Joins:
        """Node (k, c) stands for all ways to pick k of a set's first k + c rows. It joins those
        without the last row, (k, c - 1), to those with it, (k - 1, c). The cases come first."""
        rows = np.flatnonzero(self._is_informative)
        rows = rows[np.lexsort((-self.y[rows], self.sets[rows]))]
        _, firsts, sizes = np.unique(self.sets[rows], return_index=True, return_counts=True)
        cases = np.add.reduceat(self.y[rows], firsts).astype(np.int64)
        controls = sizes - cases
        if (pairs := int(cases @ controls)) > MOST_PAIRS:
            raise ValueError(
                f"the matched sets hold {pairs:,} pairs of a case and a control, and the limit is "
                f"{MOST_PAIRS:,}. With sets so large, keep them as a factor in a binomial model"
            )
        which = np.repeat(np.arange(len(sizes)), controls + 1)
        c = np.arange(len(which)) - np.searchsorted(which, which)
        joins, nodes = JoinList(len(self.y)), c
        for k in range(1, cases.max() + 1):
            is_wanted = cases[which] >= k
            which, c, fewer = which[is_wanted], c[is_wanted], nodes[is_wanted]
            last_rows = rows[firsts[which] + k + c - 1]
            observed = weights[last_rows] * ((cases[which] == k) & (c > 0))
            paths = {"to_left": observed, "starting": observed * (c == controls[which])}
            if k == 1:
                nodes = joins.accumulate(FIRST_ROW + last_rows, c == 0, **paths)
            else:
                without = np.where(c > 0, joins.next_node + np.arange(len(c)) - 1, NOTHING)
                nodes = joins.add(without, fewer, factor=FIRST_ROW + last_rows, **paths)
        return joins.finish()

    def likelihood(self, design: Design) -> Likelihood:
        weights, n = self.row_weights(design), len(self.y)
        is_plain = design.offset is None or not design.offset.any()
        return Likelihood(
            **choice_settings(self.y, np.ones(n), self._joins(weights), 0.0, design.offset),
            n=float(self.y.sum()),
            separated_below=separation_margin(weights, is_plain),
            rarer_outcomes=float(min(np.bincount(self.y[self._is_informative].astype(int)))),
            noise=2e-13 * float(weights.sum()),
            tolerance=1e-9 * min(float(weights.min()), 1.0),
        )

    def _expected(self, weights: Floats, eta: Floats) -> Floats:
        """Each row's weight times its chance of being a case, given its set."""
        expected = Shares(self._joins(weights), np.ones(len(eta)), eta).expected()
        return np.where(self._is_informative, expected, weights * self.y)

    def predicted(self, roles: Roles) -> str:
        return "odds, relative to the average row's"

    def predictor(self, regression: GlmSpace, wanted: list[int]) -> Predictor:
        """Each set's own level is conditioned away, so only relative odds can be predicted."""
        return replace(super().predictor(regression, wanted), link="log")

    def row_scores(self, fit: Fit, rows: Floats, likelihood: Likelihood) -> Floats:
        """The sets are what is independent, so each one's score goes to its first row."""
        n, scores = len(self.y), np.zeros((len(rows), len(self.y)))
        _, firsts, which = np.unique(self.sets, return_index=True, return_inverse=True)
        for score, x in zip(scores, rows, strict=True):
            score[firsts] = -np.bincount(which, x[:n] * fit.row_gradient[:n])
        return scores

    def sandwich_factor(self, estimates: Estimates, rows: int, clusters: int | None) -> float:
        return 1.0

    def residuals(
        self, design: Design, estimates: Estimates, linear: Floats, rng: np.random.Generator
    ) -> Floats | None:
        chances = self._expected(np.ones(len(self.y)), linear[0])
        return quantile_residuals(self.y * (1 - chances), (1 - self.y) * chances, rng)

    def assessment(self, regression: Any, predictor: Predictor) -> AssessmentWithinSets:
        """To the C index, a case is a row that fails before the controls of its set."""
        weights = self.row_weights(regression.columns.design)
        rows = regression, predictor, 1 - self.y, weights, self.y, self.sets
        return AssessmentWithinSets(partial(self._expected, weights), *rows)

    def statistics(self, sample: Sample, fit: Fit, spare: float) -> dict[str, float]:
        return {"events": int(sample.likelihood.n)}

    def warnings(self, sample: Sample, fit: Fit, spare: float, quasi: bool) -> list[str]:
        idle = len(np.unique(self.sets[~self._is_informative]))
        note = f"Sets without both a case and a control carry no information: {idle:,} here."
        return [note] * (idle > 0)

    def to_statsmodels(self, x: "pd.DataFrame", design: Design, estimates: Estimates) -> Any:
        import pandas as pd
        from statsmodels.discrete.conditional_models import ConditionalLogit

        if design.weights is not None or not estimates.coefficients:
            raise ValueError("statsmodels cannot fit this model with weights, or without terms")
        used = self._is_informative
        y = pd.Series(self.y, x.index, name=label(design.roles["response"]))
        offset = {} if design.offset is None else {"offset": design.offset[used]}
        model = ConditionalLogit(y[used], x[used], groups=self.sets[used], **offset)
        return model.fit(start_params=estimates.values)

    def left_side(self, roles: Roles) -> str:
        return compared(roles["response"], self.comparison)

    def title(self, roles: Roles) -> str:
        event = event_in_words(roles["response"], str(self.positive))
        return f"Conditional logistic model for {event}"


def _usual_case(name: str, levels: tuple[str, ...]) -> str | None:
    """The alphabet would pick "control", so without a clear word the user must say."""
    cases = (level for level in levels if level.casefold() in ("case", "cases"))
    return affirmative(levels) or next(cases, None)
