"""How a run of any method ended."""

from dataclasses import dataclass, field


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
