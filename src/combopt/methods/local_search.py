"""Descents from many starts: independent ones, or kicks of the best point so far."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from combopt.compiled import implements
from combopt.compiled.records import Record, layout, record
from combopt.engine.driver import NEVER
from combopt.engine.method import Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import Run, jump_to
from combopt.methods.descent import Descent, begin_descent, new_descent, observe_descent
from combopt.methods.kicks import Incumbent, clear_incumbent, new_incumbent, offer, post_kick
from combopt.runtime.checks import one_of, whole

_PROGRESS = layout(integers="descending")
_MAX_RADIUS = 6
_STRATA = 32
_MOST_STRATIFIED_ENTRIES = 20_000_000


class Descents(NamedTuple):
    descent: Descent
    incumbent: Incumbent
    progress: Record
    kicks: bool
    starts: int


@dataclass(frozen=True, kw_only=True, repr=False)
class _Descending(Method):
    strategy: str = "first"
    radius: int = 1

    paced = False

    def __post_init__(self) -> None:
        one_of("strategy", self.strategy, ("first", "steepest"))
        whole("radius", self.radius, most=_MAX_RADIUS)

    def _plan(
        self,
        setting: Setting,
        incumbent: Incumbent,
        kicks: bool,
        starts: int,
        max_steps: int | None,
    ) -> Plan:
        descent = new_descent(setting, self.strategy == "steepest", self.radius, max_steps)
        state = Descents(descent, incumbent, record(_PROGRESS), kicks, starts)
        return Plan(state, moves=descent.batch, radius=descent.radius)


@dataclass(frozen=True, kw_only=True, repr=False)
class LocalSearch(_Descending):
    """Descend from one start after another.

    Args:
        strategy: `"first"` takes the first better neighbour in a shuffled order, `"steepest"` the
            best of them all.
        radius: Neighbours are up to this many changes away.
        starts: How many descents to make; by default, as many as the limits allow.
        sampling: `"random"` starts, or `"stratified"` ones that cover the space evenly: all of
            `starts`, or else the first 32.
        max_steps: Abandon a descent after this many steps, as Shoot & Go does.
    """

    starts: int | None = None
    sampling: str = "random"
    max_steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("sampling", self.sampling, ("random", "stratified"))
        if self.starts is not None:
            whole("starts", self.starts)
        if self.max_steps is not None:
            whole("max_steps", self.max_steps, least=0)

    @property
    def ends_by_itself(self) -> bool:
        return self.starts is not None

    def prepare(self, setting: Setting) -> Plan:
        incumbent = new_incumbent(setting.space, None)
        starts = max(int(self.starts or NEVER), setting.starts)
        plan = self._plan(setting, incumbent, False, starts, self.max_steps)
        if self.sampling == "random":
            return plan
        most = max(_STRATA, _MOST_STRATIFIED_ENTRIES // max(setting.space.length, 1))
        count = whole("starts, when stratified,", self.starts or _STRATA, most=most)
        rng = np.random.default_rng(setting.seed)
        return plan._replace(starts=setting.space.stratified(count, rng))


@dataclass(frozen=True, kw_only=True, repr=False)
class IteratedLocalSearch(_Descending):
    """Descend, kick the best local minimum so far, and descend again.

    Args:
        strategy: As for `LocalSearch`.
        radius: As for `LocalSearch`.
        kick: The random changes in a kick. By default 2 or 3, and more while kicks keep failing.
    """

    kick: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kick is not None:
            whole("kick", self.kick, most=1_000_000)

    def prepare(self, setting: Setting) -> Plan:
        incumbent = new_incumbent(setting.space, self.kick and int(self.kick))
        return self._plan(setting, incumbent, True, NEVER, None)


@implements(reset, Descents)
def _reset(method: Descents, space: Any, run: Run) -> None:
    method.progress.descending = False
    clear_incumbent(method.incumbent)


@implements(propose, Descents)
def _propose(method: Descents, space: Any, run: Run) -> None:
    if method.progress.descending:
        propose(method.descent, space, run)
        return
    if method.kicks and run.state.stage > 0:
        offer(method.incumbent, run)
    run.state.stage += 1
    post_kick(method.incumbent, space, run)


@implements(observe, Descents)
def _observe(method: Descents, space: Any, run: Run) -> None:
    if method.progress.descending:
        method.progress.descending = not observe_descent(method.descent, run)
    else:
        jump_to(run, 0)
        begin_descent(method.descent, run.state)
        method.progress.descending = method.descent.max_steps > 0
    run.state.finished = not method.progress.descending and run.state.stage >= method.starts
