"""Independent random points: the baseline that any other method should beat."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from combopt.compiled import implements
from combopt.engine.method import POINT_BATCH, Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import Run, post_starts


class RandomSearchState(NamedTuple):
    batch: int


@dataclass(frozen=True, repr=False)
class RandomSearch(Method):
    """Evaluate independent uniform points."""

    paced = False

    def prepare(self, setting: Setting) -> Plan:
        batch = max(POINT_BATCH, setting.batch)
        return Plan(RandomSearchState(batch), points=batch, population=True)


@implements(propose, RandomSearchState)
def _propose(method: RandomSearchState, space: Any, run: Run) -> None:
    post_starts(space, run, method.batch)


@implements(reset, RandomSearchState)
@implements(observe, RandomSearchState)
def _remember_nothing(method: RandomSearchState, space: Any, run: Run) -> None:
    pass
