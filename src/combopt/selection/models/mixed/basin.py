"""A region about a linear mixed model's fit in which no covariance gives a lower deviance.

It spares the many small boxes that would close in on the fit. Let V = V₀^½ (I + E) V₀^½, with the
eigenvalues of E within ±ε. From ln(1 + e) ≥ e - c e² / 2 and 1 / (1 + e) ≥ 1 - e + e² / (1 + ε),

    ln |V| - ln |V₀| ≥ tr E - c tr E² / 2 = -n w    and    RSS / RSS₀ ≥ 1 - t + s / (1 + ε),

where t is linear in the change of Γ and s is quadratic. The deviance has not fallen if the second
is at least e^w, which is at most 1 + w + e^ω w² / 2 for w ≤ ω. The linear terms make up the
gradient, which is nil; so it is enough that one quadratic form be positive.
"""

from typing import NamedTuple

import numpy as np

from combopt.array_types import Floats
from combopt.selection.models.mixed.likelihood import MixedFit
from combopt.selection.models.mixed.linear import LinearLikelihood, inverse_root

_RADII = np.array([0.6, 0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02])
_LOG_CURVATURES = 2 * (-_RADII - np.log1p(-_RADII)) / _RADII**2
_STEP, _MARGIN = 3e-4, 1.02
"""tr E and tr E² come from differences of ln |V|, and the second is good to far less than this."""


class Basin(NamedTuple):
    """The Γ for which whitening (Γ - centre) whitening' has no eigenvalue beyond ±1."""

    centre: Floats
    whitening: Floats


def basin_of(
    likelihood: LinearLikelihood, fit: MixedFit, least_noise: Floats, tolerance: float
) -> Basin | None:
    """Nowhere in it is the deviance more than `tolerance` below the fit's."""
    structure, n = likelihood.structure, likelihood.n
    root = structure.root(fit.point)
    centre = root @ root.T
    # The blocks share out the residuals' part of V. A change of basis E basis' then moves V by
    # no more than the norm of E.
    variances, axes = centre.diagonal(), np.eye(structure.width)
    if structure.n_parameters > structure.width:
        variances, axes = np.linalg.eigh(centre)
    reach = variances + least_noise / len(structure.blocks)
    basis, (rows, columns) = axes * np.sqrt(reach), structure.entries
    directions = basis.T[rows, :, None] * basis.T[columns, None, :]
    directions += directions.transpose(0, 2, 1) * (rows != columns)[:, None, None]

    if (residual := _residual_terms(likelihood, fit, root, directions)) is None:
        return None
    traces, trace_squares = _traces(likelihood, centre, basis @ basis.T, directions)
    gradient = traces - n * residual[0]
    # A variance at zero can only rise, and there its slope adds to the curvature.
    shares = np.maximum(variances / reach, 0.0)[rows]
    pushes = np.where(structure.is_variance & (shares < 1e-4), np.maximum(gradient, 0.0), 0.0)
    gradient -= pushes

    radius, c = _RADII[:, None, None], _LOG_CURVATURES[:, None, None]
    most_trace = min(structure.count / n, 1.0) * radius
    most_w = most_trace * (1 + c * radius / 2)
    growth = np.exp(most_w) / 2
    forms = (n * residual[1]) / (1 + radius) + np.diag(pushes) / radius
    forms -= _MARGIN * c / 2 * (1 + growth * (most_w + most_trace)) * trace_squares
    forms -= growth / n * np.outer(traces, traces)
    if not np.isfinite(forms).all():
        return None
    curvatures, principal = np.linalg.eigh(forms)
    dips = ((gradient @ principal) ** 2 / np.maximum(curvatures, 1e-100)).sum(axis=1) / 4
    holds = (curvatures[:, 0] > 0) & (3 * (dips + 2 * pushes @ shares) < tolerance)
    if not holds.any():
        return None
    return Basin(centre, (axes / np.sqrt(reach * _RADII[holds.argmax()])).T)


def _residual_terms(
    likelihood: LinearLikelihood, fit: MixedFit, root: Floats, directions: Floats
) -> tuple[Floats, Floats] | None:
    """The coefficients of t and of s, for changes of Γ along `directions`."""
    structure, sums = likelihood.structure, likelihood.axes(fit.columns)[0]
    gram, modes, factor = likelihood.whiten(sums, root)
    if (whitening := inverse_root(gram)) is None:
        return None
    pull = structure.pulls(root, modes @ whitening[-1:].T)  # Z'V⁻¹r
    changes = np.concatenate([structure.multiply(one, pull) for one in directions], axis=1)
    images = structure.times_products(likelihood.products, changes)
    sides = structure.multiply(root.T, images)
    explained = whitening[:-1] @ (sums.T @ changes - modes.T @ sides)
    squares = changes.T @ images - sides.T @ factor.solve(sides) - explained.T @ explained
    return pull[:, 0] @ changes, squares


def _traces(
    likelihood: LinearLikelihood, centre: Floats, reach: Floats, directions: Floats
) -> tuple[Floats, Floats]:
    """The coefficients of tr E and of tr E². They are found a little way in from any boundary."""
    structure, count = likelihood.structure, len(directions)
    earlier, later = np.array([(k, m) for m in range(count) for k in range(m + 1)]).T
    moves = np.concatenate(
        [directions[:1] * 0, directions, directions[earlier] + directions[later]]
    )
    roots = np.linalg.cholesky(centre + _STEP * (2.5 * reach + moves))
    values = np.array([structure.factor(likelihood.products, one).log_determinant for one in roots])
    once, twice = values[1 : count + 1] - values[0], values[count + 1 :] - values[0]
    squares = np.zeros((count, count))
    squares[earlier, later] = squares[later, earlier] = once[earlier] + once[later] - twice
    traces = once + squares.diagonal() / 2 + 2.5 * squares @ structure.is_variance
    return traces / _STEP, squares / _STEP**2
