"""Searching before enumerating, so that a proof which is cut short still leaves a good point."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from combopt.compiled import implements
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import POINT_BATCH, Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import Run
from combopt.methods.exhaustive import Enumeration, Exhaustive
from combopt.methods.portfolio.portfolio import Portfolio
from combopt.methods.portfolio.turns import Turns, effort

_MOST_LEAD = 10_000
_PROGRESS = layout(integers="lead listing")


class Phases(NamedTuple):
    search: Turns
    enumeration: Enumeration
    progress: Record


@dataclass(frozen=True, repr=False)
class PortfolioThenExhaustive(Method):
    """`Portfolio` for as many evaluations as a quarter of the points, and then `Exhaustive`."""

    complete: ClassVar[bool] = True
    paced = False

    def prepare(self, setting: Setting) -> Plan:
        plan, enumeration = Portfolio().prepare(setting), Exhaustive().prepare(setting).state
        progress = record(_PROGRESS, lead=min(setting.space.size // 4, _MOST_LEAD))
        state = Phases(plan.state, enumeration, progress)
        return plan._replace(state=state, points=max(plan.points, POINT_BATCH))


@implements(reset, Phases)
def _reset(method: Phases, space: Any, run: Run) -> None:
    reset(method.search, space, run)
    reset(method.enumeration, space, run)


@implements(propose, Phases)
def _propose(method: Phases, space: Any, run: Run) -> None:
    method.progress.listing = effort(run.state) >= method.progress.lead
    if method.progress.listing:
        propose(method.enumeration, space, run)
    else:
        propose(method.search, space, run)


@implements(observe, Phases)
def _observe(method: Phases, space: Any, run: Run) -> None:
    if method.progress.listing:
        observe(method.enumeration, space, run)
    else:
        observe(method.search, space, run)
