"""A selection's rows as the fitter takes them, and single fits for Python to read."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from combopt.compiled import kernel
from combopt.compiled.packed import packed
from combopt.compiled.vector import Floats, aligned_zeros
from combopt.selection.columns import Columns
from combopt.selection.constraints import Indices, Model
from combopt.selection.families import link_of_mean
from combopt.selection.glm.fitter import fit_for_report
from combopt.selection.glm.judge import NO_TEST, Judge, minus_two_log_likelihood
from combopt.selection.glm.likelihood import FAMILIES, Likelihood
from combopt.selection.glm.links import LINKS
from combopt.selection.glm.newton import Regressors, new_newton
from combopt.selection.linear.basis import orthonormalise
from combopt.selection.linear.compression import compress
from combopt.selection.response import Response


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


def _padded(values: Floats, padding: float = 0.0) -> Floats:
    row = aligned_zeros(len(values))
    row[: len(values)], row[len(values) :] = values, padding
    return row


def _log_factorial(counts: Floats) -> Floats:
    from scipy.special import gammaln

    return np.asarray(gammaln(counts + 1))


class Sample:
    def __init__(self, columns: Columns, response: Response) -> None:
        design, family = columns.design, response.family
        self._columns, self.response, self._order = columns, response, None
        self.has_intercept = columns.centred and family != "cox"
        self._rows = columns.compressed
        if family == "gaussian":  # least squares is the same on the compressed rows
            y = self._rows.vectors[-1]
            self.data = self._likelihood(y, np.ones(len(y)), np.zeros(len(y)))
            self.judge = self._judge(design.n_rows, 0.0, floor=1e-22)
            return
        if self._rows.is_triangular:
            self._rows = compress(
                design, columns.blocks, response.y, weighted=False, keep_rows=True
            )
        weights = response.row_weights(design)
        offset = np.zeros(design.n_rows) if design.offset is None else design.offset
        if response.events is not None:
            self._survival(response.y, response.events, weights, offset)
        elif family == "binomial":
            self._trials(response.y, weights, offset)
        else:
            self._amounts(response.y, weights, offset)

    def _likelihood(self, y: Floats, weights: Floats, offset: Floats) -> Likelihood:
        log_y = np.log(np.where(y > 0, y, 1.0))
        return Likelihood(
            FAMILIES.index(self.response.family),
            LINKS.index(self.response.link),
            _padded(y),
            _padded(log_y),
            _padded(weights),
            _padded(offset, 1.0),  # a predictor that every link accepts
            counts=np.zeros((0, 2)),
            tie_ends=np.zeros(0, np.int64),
            first_nuisance=0.0,
            separated_below=-math.inf,
            noise=1e-14 * float(weights.sum()),
        )

    def _judge(
        self, n: float, constant: float, *, saturated: float = 0.0, floor: float = 0.0
    ) -> Judge:
        total_weight, floor = float(self.data.weights.sum()), floor or 10 * self.data.noise
        settings = 0.0, int(self.has_intercept), 0.0, 0.0
        return Judge(
            self.data.family,
            NO_TEST,
            float(n),
            total_weight,
            float(constant),
            float(saturated),
            floor,
            *settings,
        )

    def _trials(self, y: Floats, weights: Floats, offset: Floats) -> None:
        trials, constant = self.response.trials, 0.0
        if trials is not None:
            successes = np.rint(y * trials)
            ways = (
                _log_factorial(trials)
                - _log_factorial(successes)
                - _log_factorial(trials - successes)
            )
            constant = -2 * (weights / trials) @ ways
        mixed = (y > 0) & (y < 1)
        share = y[mixed]
        saturated = -weights[mixed] @ (share * np.log(share) + (1 - share) * np.log1p(-share))
        # A row on the wrong side of eta = 0 costs over 0.45 of its weight, under any of the links.
        separated = -math.inf if mixed.any() else (1e-7 if offset.any() else 0.45) * weights.min()
        self.data = self._likelihood(y, weights, offset)._replace(separated_below=float(separated))
        self.judge = self._judge(len(y), constant, saturated=saturated)

    def _amounts(self, y: Floats, weights: Floats, offset: Floats) -> None:
        data, family = self._likelihood(y, weights, offset), self.response.family
        log_y = data.log_y[: len(y)]
        if family == "gamma":
            constant = 2 * weights @ log_y
        else:
            data = data._replace(noise=data.noise + 1e-15 * float(weights @ (y * (1 + log_y))))
            constant = 2 * weights @ (_log_factorial(y) - y * log_y + y * (family == "poisson"))
        if family == "negative_binomial":
            counts, which = np.unique(y, return_inverse=True)
            data = data._replace(counts=np.column_stack([counts, np.bincount(which, weights)]))
        elif self.response.link == "identity":
            data = data._replace(first_nuisance=0.01)
        # No negative binomial fits better than the saturated Poisson model.
        self.data, saturated = data, weights @ y * (family == "negative_binomial")
        self.judge = self._judge(len(y), constant, saturated=saturated)

    def _survival(self, times: Floats, events: Floats, weights: Floats, offset: Floats) -> None:
        self._order = order = np.argsort(-times, kind="stable")
        tie_ends = np.append(np.flatnonzero(np.diff(times[order])) + 1, len(order))
        data = self._likelihood(events[order], weights[order], offset[order])
        self.data = data._replace(
            tie_ends=tie_ends.astype(np.int64), separated_below=1e-7, noise=20 * data.noise
        )
        self.judge = self._judge(events.sum(), 0.0)

    def standardised(self, wanted: Sequence[int]) -> tuple[Floats, Floats, Floats]:
        """Some columns as they are fitted, and the lengths and means that were taken out."""
        centred = self._columns.centred
        rows, lengths = self._rows.rows(wanted, centred=centred, shared=self._order is None)
        if self._order is not None:
            rows[:, : len(self._order)] = rows[:, self._order]
        return rows, lengths, self._rows.means[wanted] * centred

    def regressors(self, kept: list[int], units: Sequence[list[int]] = ()) -> Regressors:
        """Of the `kept` columns, those that add no rank are left out."""
        compressed, centred = self._columns.compressed, self._columns.centred
        kept = self.independent(kept)
        wanted = [*kept, *(column for unit in units for column in unit)]
        rows, lengths, _ = self.standardised(wanted)
        skeleton = np.zeros((0, 0))
        if self._columns.nullity and units:
            skeleton = (
                compressed.rows(wanted, centred=centred, shared=True)[0]
                if compressed.is_triangular
                else rows
            )
        starts = np.cumsum([len(kept), *map(len, units)]).astype(np.int64)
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
