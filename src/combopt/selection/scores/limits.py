"""Translating a ranking's last score into the loss that a model of each rank must get below.

Working with these limits in place of scores lets one tree serve every criterion, and spares each
of its nodes a logarithm.
"""

import numpy as np

from combopt.array_types import Floats, Indices
from combopt.compiled import routine
from combopt.selection.scores.constraints import Constraints
from combopt.selection.scores.ranking import Ranking, cutoff
from combopt.selection.scores.scoring import Scoring, loss_to_beat


def widest_model(widths: Indices, rules: Constraints) -> int:
    """The most columns that a model within the cap can have."""
    groups = rules.max_size + np.count_nonzero(rules.sizes == 0)
    return int(np.sort(widths)[::-1][:groups].sum())


def sizes_by_rank(widths: Indices, rules: Constraints, max_rank: int, nullity: int) -> Indices:
    """For each rank, the fewest and the most terms that a model of that rank can have."""
    ranks, widths, sizes = np.arange(max_rank + 1), np.sort(widths), np.sort(rules.sizes)
    fewest_groups = np.searchsorted(np.cumsum(widths[::-1]), ranks) + (ranks > 0)
    most_groups = np.searchsorted(np.cumsum(widths), ranks + nullity, side="right")
    fewest = np.concatenate([[0], np.cumsum(sizes)])[fewest_groups]
    most = np.concatenate([[0], np.cumsum(sizes[::-1])])[most_groups]
    return np.column_stack([fewest, np.minimum(most, rules.max_size)])


def split_by_surplus(size_range: Indices, most_cells: int = 10_000) -> Indices:
    """Stack `size_range` and, as row 1 + s, its part with s more columns than terms.

    That pays where the limits differ much by size, and a rank does not tell the size.
    """
    ranks, (fewest, most) = np.arange(len(size_range)), size_range.T
    surpluses = np.arange(np.max(ranks - fewest) + 1)
    if not (fewest < most).any() or len(surpluses) * len(ranks) > most_cells:
        return size_range[None]
    sizes = ranks - surpluses[:, None]
    parts = np.stack([np.maximum(sizes, fewest), np.minimum(sizes, most)], axis=-1)
    return np.concatenate([size_range[None], parts])


@routine
def set_limits(limits: Floats, scoring: Scoring, ranking: Ranking, size_range: Indices) -> None:
    """Fill in limits that never rise with the rank, so that each also covers all larger models."""
    limit = -np.inf
    for rank in range(len(size_range) - 1, -1, -1):
        for size in range(size_range[rank, 0], size_range[rank, 1] + 1):
            limit = max(limit, loss_to_beat(scoring, cutoff(ranking, size), rank, size))
        limits[rank] = limit
