"""The fitted coefficients of one model."""

from dataclasses import dataclass, field

from combopt.selection.terms import Block


@dataclass(frozen=True)
class Estimates:
    blocks: list[Block]
    coefficients: dict[str, float]
    """By column name. Aliased columns have no entry, and predict as zero."""
    standard_errors: dict[str, float]
    p_values: dict[str, float]
    statistics: dict[str, float]
    """Measures of fit, such as R²."""
    notes: list[str] = field(default_factory=list)
