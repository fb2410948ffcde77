"""The coefficients and inference of one linear model."""

import math

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.gram_schmidt import orthonormalise
from combopt.report.wording import listed
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.design.terms import encode
from combopt.selection.models.estimates import Estimates, collect_estimates
from combopt.selection.models.fixed_effects import with_fixed_effects
from combopt.selection.models.predictor import Predictor


def estimate_linear(columns: Columns, terms: list[int]) -> Estimates:
    compressed, centred, n = columns.compressed, INTERCEPT in terms, columns.design.n_rows
    blocks, wanted, names = columns.of_model(terms)
    rows, lengths = compressed.unit_vectors([*wanted, -1], centred=centred)
    axes, triangle, live = orthonormalise(rows[:-1])
    along, spare = axes @ rows[-1], n - len(live) - columns.absorbed_rank
    residual_norm = float(np.linalg.norm(rows[-1] - along @ axes) * lengths[-1])
    deviation = residual_norm / math.sqrt(spare)

    # The coefficients are linear in `along`, whose errors are independent: `effects` is that map.
    # With nothing to pivot on, this is back-substitution; SciPy's own would wake BLAS threads.
    solved = np.linalg.solve(triangle.T, np.column_stack([along, np.eye(len(live))]))
    solved /= lengths[live, None]
    if centred:
        solved[0] -= compressed.means[wanted][live] @ solved
    values, effects = solved[:, 0] * lengths[-1], solved[:, 1:]
    values[: int(centred)] += compressed.means[-1]

    notes, is_exact = [], residual_norm <= compressed.noise
    if is_exact:
        parts = listed(block.term.name for block in blocks) or "the intercept"
        notes.append(f"The fit is exact: the response is a function of {parts}.")
    absorbed = columns.absorbed
    between_levels = 0.0 if absorbed is None else absorbed.lengths[-1]
    unexplained = (residual_norm / math.hypot(lengths[-1], between_levels)) ** 2
    statistics = {
        "r_squared": float(1 - unexplained),
        "adjusted_r_squared": float(1 - unexplained * (n - centred) / spare),
        "residual_sd": deviation,
        "residual_df": spare,
        "rss": residual_norm * residual_norm,
    }
    estimates = collect_estimates(
        names,
        live.tolist(),
        values,
        blocks=blocks,
        covariance_root=deviation * effects,
        degrees_of_freedom=math.nan if is_exact else spare,
        predictor=Predictor(link="identity"),
        statistics=statistics,
        notes=notes,
    )
    if absorbed is None:
        return estimates
    level_means = compressed.means[-1] + absorbed.deviations[-1]
    return with_fixed_effects(estimates, columns, wanted[1:], level_means)


def linear_influences(columns: Columns, estimates: Estimates) -> Floats:
    """(X'WX)⁻¹ x w e for each row, where (X'WX)⁻¹ is the covariance over the residual variance."""
    design, deviation = columns.design, estimates.statistics["residual_sd"]
    matrix = np.ones((estimates.places.shape[1], design.n_rows))
    encode(estimates.blocks, design.values, slice(None), matrix[1:])
    residuals = columns.response - estimates.linear(matrix[1:])[0]
    if columns.absorbed is not None:
        for row in (*matrix, residuals):
            row -= columns.absorbed.means_of(row, design.weights)[columns.absorbed.codes]
    root = estimates.covariance_root / (deviation or 1.0)
    pulls = residuals if design.weights is None else residuals * design.weights
    return np.asarray(root @ (root.T @ matrix[estimates.places[0] >= 0] * pulls))
