"""The criteria that only linear models have: adjusted R², Mallows's Cp and PRESS."""

import numpy as np

from combopt.selection.criteria.criterion import Criterion
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import Groups
from combopt.selection.families.family import Family
from combopt.selection.models.linear.space import LinearSpace
from combopt.selection.scores.scoring import LIKELIHOOD_STEP, ScoreScale


class LeastSquaresCriterion(Criterion):
    def model_space(self, family: Family, columns: Columns, groups: Groups) -> LinearSpace:
        if not family.is_least_squares:
            other = "mixed models" if columns.design.random else f"the {family.name} family"
            raise ValueError(
                f"criterion {self.name!r} is for least squares, not {other}; use 'aic' or 'bic'"
            )
        return LinearSpace(columns, groups, leave_one_out=not self.has_plain_loss)


class AdjustedRSquared(LeastSquaresCriterion):
    name, title = "adjr2", "1 − adjusted R²"

    def scale(self, space: LinearSpace, family: Family, groups: Groups) -> ScoreScale:
        n, centred = space.n, space.columns.has_intercept
        (total_norm,) = space.columns.compressed.unit_vectors([-1], centred=centred)[1]
        share = (space.base_norm / total_norm) ** 2
        slope = share * (n - centred) / np.maximum(n - space.ranks, 1)
        return space.linear_scale(slope, 0.0, share / n)


class MallowsCp(LeastSquaresCriterion):
    name, title, allows_absorbing = "cp", "Cp", True

    def scale(self, space: LinearSpace, family: Family, groups: Groups) -> ScoreScale:
        columns, spare = space.columns, space.n - space.columns.full_rank
        if spare <= 0 or columns.full_residual_norm <= columns.compressed.noise:
            raise ValueError(
                "criterion 'cp' takes its variance from the full model, which here fits "
                "exactly or is saturated; use 'aicc' or 'bic'"
            )
        slope = spare * (space.base_norm / columns.full_residual_norm) ** 2
        return space.linear_scale(slope, 2 * space.ranks - space.n, LIKELIHOOD_STEP)


class Press(LeastSquaresCriterion):
    name, title, has_plain_loss = "press", "PRESS", False

    def scale(self, space: LinearSpace, family: Family, groups: Groups) -> ScoreScale:
        return space.linear_scale(space.base_norm**2, 0.0, space.base_norm**2 / space.n)

    def why_nothing_scores(self, rows: int) -> str:
        return (
            "PRESS is infinite for every model: some row cannot be predicted from the others, as "
            "when it alone has a level of a kept factor; drop it, or choose another criterion"
        )
