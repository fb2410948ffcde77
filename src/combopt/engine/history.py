"""The course of a run, in a size that does not grow with its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from combopt.engine.run import PENALTY
from combopt.engine.runner import Runner
from combopt.report.wording import jsonable

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Iterating gives a pair of an evaluation's number and its value for each new best point.

    Attributes:
        evaluations: When each new best point was found, counting from 1.
        values: Their values. Beyond 4,096 improvements, every other one so far is dropped.
        trace: Up to 4,096 evenly spaced evaluations, as a structured array. Each has its number
            `evaluation`; its `value`; the `current` value of the search just before; the `best`
            so far; the `temperature`; the `stage` of cooling, generation or descent; and the
            number of the `restart`. What a method lacks is NaN.
    """

    evaluations: NDArray[np.int64]
    values: NDArray[np.float64]
    trace: NDArray[np.void]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> tuple[int, float]:
        return int(self.evaluations[index]), float(self.values[index])

    def __iter__(self) -> Iterator[tuple[int, float]]:
        return zip(self.evaluations.tolist(), self.values.tolist(), strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"History({len(self)} improvements, {len(self.trace)} rows of trace)"

    def to_frame(self) -> "pd.DataFrame":
        """Return the trace as a pandas table."""
        import pandas as pd

        return pd.DataFrame(self.trace)

    def to_dict(self) -> dict[str, Any]:
        return {
            "evaluations": self.evaluations.tolist(),
            "values": jsonable(self.values),
            "trace": {name: jsonable(self.trace[name]) for name in self.trace.dtype.names or ()},
        }


def history_of(runner: Runner, sign: float = 1.0) -> History:
    """Copy a run's log, with its values multiplied by `sign`."""
    improvements = runner.log.improvements[: runner.state["improvement_rows"]]
    trace = runner.log.trace[: runner.state["trace_rows"]].copy()
    trace["current"][trace["current"] >= PENALTY] = np.nan
    for name in ("value", "current", "best"):
        trace[name] *= sign
    return History(improvements["evaluation"].copy(), sign * improvements["value"], trace)
