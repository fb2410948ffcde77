"""What a run of any method may use, and how it ended."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from combopt.runtime.budget import Budget
from combopt.runtime.checkpoint import Checkpoint


class Resources(NamedTuple):
    budget: Budget
    seed: int
    workers: int | None = 1
    executor: Any = None
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True)
class SizeErrors:
    """A cross-validation's error for each number of terms."""

    sizes: list[int]
    errors: list[float]
    standard_errors: list[float]
    chosen_size: int


@dataclass(frozen=True)
class Step:
    """One step of a stepwise method. The first, "start", lists the terms it began with."""

    action: str
    terms: tuple[str, ...]
    score: float


@dataclass
class Outcome:
    stop_reason: str
    evaluations: int
    bound: float | None = None
    """No model but the first scores below this. Infinite when the whole ranking is proven."""
    path: list[Step] = field(default_factory=list)
    size_errors: SizeErrors | None = None
