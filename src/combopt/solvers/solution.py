"""What the results of all ready solvers have in common."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from combopt.engine.history import History
from combopt.engine.result import STOPS
from combopt.report.page import Bullets, Part
from combopt.report.printed import Printed
from combopt.report.wording import counted, public_fields

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Printed):
    """A solver adds its own fields, `_findings` and `plot(ax=None)`.

    Attributes:
        proven: Whether no solution is better.
        stop_reason: `"finished"`, `"target"`, `"time_limit"`, `"max_evals"` or `"interrupted"`.
        method: The method that ran, as text.
        evaluations: The work done, in steps of that method.
        seconds: The time taken, without compilation.
        seed: Pass it as `rng` to repeat the run.
        history: The evaluation and value of each new best solution.
        notes: What you should know about how the input was read.
    """

    proven: bool
    reached_target: bool
    stop_reason: str
    method: str
    evaluations: int
    seconds: float
    seed: int
    history: History
    notes: tuple[str, ...] = ()

    def _findings(self) -> Iterable[Part]:
        """A headline, and any tables."""
        raise NotImplementedError

    def _parts(self) -> list[Part]:
        course = (
            f"{self.method}: {counted(self.evaluations, 'evaluation')} in {self.seconds:.3g} s, "
            f"seed {self.seed}. Stopped: {STOPS[self.stop_reason]}."
        )
        return [*self._findings(), course, *([Bullets(self.notes)] if self.notes else [])]

    def _columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """A pandas table with a row for each city as visited, each clustered row or each vertex."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as values that JSON can hold."""
        return public_fields(self)
