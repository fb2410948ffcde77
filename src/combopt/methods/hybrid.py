"""Hybridisation: each point of a population method is replaced by the end of a descent from it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from combopt.compiled import implements
from combopt.compiled.memory import copy_into
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import MOVES, POINTS, STEPPED, Run, jump_to
from combopt.methods.descent import Descent, begin_descent, new_descent, observe_descent
from combopt.methods.local_search import LocalSearch

_PROGRESS = layout(integers="row rows descending")


class HybridState(NamedTuple):
    inner: Any
    descent: Descent
    progress: Record


def require_population(method: Method, plan: Plan) -> None:
    if not plan.population:
        raise ValueError(f"improve works with Genetic, RMFIF and RandomSearch, not with {method}")


@dataclass(frozen=True, repr=False)
class Hybrid(Method):
    """What `improve=LocalSearch(...)` makes of `method`."""

    method: Method
    improve: LocalSearch

    @property
    def ends_by_itself(self) -> bool:
        return self.method.ends_by_itself

    @property
    def paced(self) -> bool:
        return self.method.paced

    def prepare(self, setting: Setting) -> Plan:
        plan, local = self.method.prepare(setting), self.improve
        require_population(self.method, plan)
        descent = new_descent(setting, local.strategy == "steepest", local.radius, local.max_steps)
        state = HybridState(plan.state, descent, record(_PROGRESS))
        return plan._replace(state=state, moves=descent.batch, radius=descent.radius)


@implements(reset, HybridState)
def _reset(method: HybridState, space: Any, run: Run) -> None:
    reset(method.inner, space, run)
    method.progress.rows = method.progress.descending = 0


@implements(propose, HybridState)
def _propose(method: HybridState, space: Any, run: Run) -> None:
    if method.progress.descending:
        propose(method.descent, space, run)
    elif method.progress.rows:
        run.state.batch_kind = MOVES  # empty, so that `observe` sees where the descent ended
    else:
        propose(method.inner, space, run)


@implements(observe, HybridState)
def _observe(method: HybridState, space: Any, run: Run) -> None:
    state, progress = run.state, method.progress
    if state.batch_kind == POINTS:
        progress.row, progress.rows = 0, state.batch_size
    else:
        if progress.descending:
            progress.descending = not observe_descent(method.descent, run)
        if progress.descending or state.motion == STEPPED:
            return
        copy_into(run.points[progress.row], run.current)
        run.values[progress.row] = state.current_value
        progress.row += 1

    if progress.row < progress.rows:
        jump_to(run, progress.row)
        begin_descent(method.descent, state)
        progress.descending = method.descent.max_steps > 0
    else:
        state.batch_kind, state.batch_size, progress.rows = POINTS, progress.rows, 0
        observe(method.inner, space, run)
