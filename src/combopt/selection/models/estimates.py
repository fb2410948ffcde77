"""The fitted coefficients of one model."""

from collections.abc import Sequence
from dataclasses import dataclass

from combopt.array_types import Floats
from combopt.report.wording import listed
from combopt.selection.design.terms import Block


@dataclass(frozen=True)
class Estimates:
    blocks: list[Block]
    coefficients: dict[str, float]
    """By column name. Aliased columns have no entry, and predict as zero."""
    standard_errors: dict[str, float]
    p_values: dict[str, float]
    baseline: float
    """What the linear predictor has beyond the blocks' columns: usually the intercept."""
    statistics: dict[str, float]
    """Measures of fit, such as R²."""
    notes: list[str]
    infinite: tuple[str, ...]
    """The coefficients that separation makes infinite."""
    is_quasi: bool = False
    """Whether the errors allow for overdispersion."""


def collect_estimates(
    blocks: list[Block],
    names: list[str],
    live: Sequence[int],
    columns: tuple[Floats, Floats, Floats],
    baseline: float,
    statistics: dict[str, float],
    notes: list[str],
    infinite: Sequence[str] = (),
    is_quasi: bool = False,
) -> Estimates:
    """`columns` are the estimates, errors and p-values for the `names` at the places `live`."""
    if aliased := sorted(set(range(len(names))) - set(live)):
        lost = listed(names[place] for place in aliased)
        notes = [*notes, f"Aliased in this model, so without a coefficient: {lost}."]
    values, errors, tails = (
        dict(zip([names[place] for place in live], column.tolist(), strict=True))
        for column in columns
    )
    return Estimates(
        blocks, values, errors, tails, float(baseline), statistics, notes, tuple(infinite), is_quasi
    )
