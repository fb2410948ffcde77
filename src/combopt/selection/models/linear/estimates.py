"""The coefficients and inference of one linear model."""

import math

import numpy as np

from combopt.compiled.gram_schmidt import orthonormalise
from combopt.report.wording import listed
from combopt.selection.design.columns import Columns
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.models.estimates import Estimates, collect_estimates


def estimate_linear(columns: Columns, terms: list[int]) -> Estimates:
    from scipy.special import stdtr

    compressed, centred, n = columns.compressed, INTERCEPT in terms, columns.design.n_rows
    blocks, wanted, names = columns.of_model(terms)
    rows, lengths = compressed.rows([*wanted, -1], centred=centred)
    axes, triangle, live = orthonormalise(rows[:-1])
    along, spare = axes @ rows[-1], n - len(live)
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
    errors = deviation * np.hypot.reduce(effects, axis=1, initial=0.0)

    notes, tails = [], np.full(len(live), np.nan)
    if residual_norm <= compressed.noise:
        parts = listed(block.term.name for block in blocks) or "the intercept"
        notes.append(f"The fit is exact: the response is a function of {parts}.")
    else:
        tails = 2 * stdtr(spare, -abs(values / errors))
    unexplained = (residual_norm / lengths[-1]) ** 2
    statistics = {
        "r_squared": float(1 - unexplained),
        "adjusted_r_squared": float(1 - unexplained * (n - centred) / spare),
        "residual_sd": deviation,
        "residual_df": spare,
        "rss": residual_norm * residual_norm,
    }
    baseline = values[0] if centred else 0.0
    return collect_estimates(
        blocks, names, live.tolist(), (values, errors, tails), baseline, statistics, notes
    )
