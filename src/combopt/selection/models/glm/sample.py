"""A selection's columns as the fitter takes them, and single fits for Python to read."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import kernel
from combopt.compiled.packed import packed
from combopt.selection.design.columns import Columns
from combopt.selection.design.response import Response
from combopt.selection.families import link_of_mean
from combopt.selection.models.glm.fitter import fit_for_report
from combopt.selection.models.glm.judge import NO_TEST, Judge, minus_two_log_likelihood
from combopt.selection.models.glm.newton import Regressors, new_newton
from combopt.selection.models.glm.observations import observe
from combopt.selection.models.linear.basis import orthonormalise
from combopt.selection.scores.constraints import Model


class Fit(NamedTuple):
    status: int
    loss: float
    nuisance: float
    dispersion: float
    pearson: float
    chosen: Indices
    beta: Floats
    step: Floats
    """The Newton step that remains: not small if some estimate is infinite."""
    inverse: Floats
    slopes: Floats


@kernel
def _minus_two_log_likelihood(judge: Judge, loss: float) -> float:
    return minus_two_log_likelihood(judge, loss)


class Sample:
    def __init__(self, columns: Columns, response: Response) -> None:
        self._columns, self.response, self._rows = columns, response, columns.compressed
        self.has_intercept = columns.centred and response.family != "cox"
        observed = observe(columns.design, response, self._rows.vectors[-1])
        self.data, self._order, is_linear = (
            observed.data,
            observed.order,
            response.family == "gaussian",
        )
        if self._rows.is_triangular and not is_linear:
            self._rows = columns.compress(keep_rows=True)
        self.judge = Judge(
            self.data.family,
            NO_TEST,
            float(observed.n),
            float(self.data.weights.sum()),
            observed.constant,
            observed.saturated,
            floor=1e-22 if is_linear else 10 * self.data.noise,
            intercepts=int(self.has_intercept),
        )

    def standardised(self, wanted: Sequence[int] | Indices) -> tuple[Floats, Floats, Floats]:
        """Some columns as they are fitted, and the lengths and means that were taken out."""
        centred = self._columns.centred
        rows, lengths = self._rows.rows(wanted, centred=centred, shared=self._order is None)
        if self._order is not None:
            rows[:, : len(self._order)] = rows[:, self._order]
        return rows, lengths, self._rows.means[wanted] * centred

    def regressors(self, kept: list[int], groups: Sequence[Sequence[int]] = ()) -> Regressors:
        """`kept` are columns, left out if they add no rank; `groups` are groups of terms."""
        compressed, centred = self._columns.compressed, self._columns.centred
        kept = self.independent(kept)
        of_groups, starts = self._columns.of_groups(groups)
        wanted, starts = np.append(np.array(kept, np.int64), of_groups), starts + len(kept)
        rows, lengths, _ = self.standardised(wanted)
        skeleton = np.zeros((0, 0))
        if self._columns.nullity and groups:
            skeleton = (
                compressed.rows(wanted, centred=centred, shared=True)[0]
                if compressed.is_triangular
                else rows
            )
        return Regressors(
            rows,
            starts,
            skeleton,
            self._first_intercept() * lengths[0] if self.has_intercept else 0.0,
            math.inf,
        )

    def independent(self, wanted: list[int]) -> list[int]:
        """The columns that add rank to those before them. A Cox model has no intercept."""
        wanted = [column for column in wanted if column or self.response.family != "cox"]
        rows, _ = self._columns.compressed.rows(wanted, centred=self._columns.centred)
        return [wanted[place] for place in orthonormalise(rows)[2]]

    def _first_intercept(self) -> float:
        data, link = self.data, self.response.link
        if self.response.family == "gaussian":
            return 0.0
        offsets, mean = data.offset[data.weights > 0], np.average(data.y, weights=data.weights)
        if link == "log":
            return float(
                np.log(mean / np.average(np.exp(data.offset - offsets.max()), weights=data.weights))
                - offsets.max()
            )
        return link_of_mean(link, mean) - float(
            offsets.min() if link in ("identity", "inverse") else offsets.mean()
        )

    def fit(self, regressors: Regressors, model: Model | None = None) -> Fit:
        model = np.zeros(0, np.uint8) if model is None else model
        capacity = min(
            int(regressors.starts[0] + np.diff(regressors.starts) @ model), len(self.data.y)
        )
        newton = packed(new_newton(self.data, regressors, capacity))
        dispersion, pearson = fit_for_report(newton, self.judge, model)
        state, count = newton.state, int(newton.state["count"])
        return Fit(
            int(state["status"]),
            float(state["loss"]),
            float(state["nuisance"]),
            dispersion,
            pearson,
            newton.chosen[:count],
            newton.beta[:count],
            newton.step[:count],
            newton.inverse[:count, :count],
            newton.slopes,
        )

    @cached_property
    def null_loss(self) -> float:
        """The loss with only the intercept, or where there is none, with nothing."""
        return self.fit(self.regressors([0] if self._columns.has_intercept else [])).loss

    def minus_two_log_likelihood(self, loss: float) -> float:
        return _minus_two_log_likelihood(self.judge, loss)
