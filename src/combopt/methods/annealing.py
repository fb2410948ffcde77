"""Simulated annealing in stages, with the Metropolis rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline
from combopt.compiled.memory import copy_into
from combopt.compiled.random import uniform
from combopt.compiled.records import Record, record
from combopt.engine.hook import Hook, apply_hook, new_hook
from combopt.engine.method import Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import (
    MOVES,
    PENALTY,
    POINTS,
    Run,
    hold,
    jump_to,
    jump_to_best,
    post,
    post_starts,
    step_along_held,
)
from combopt.engine.spaces.space import random_change
from combopt.methods import cooling
from combopt.methods.cooling import COOLINGS, SCHEDULE, begin_cooling, next_stage, regulate
from combopt.runtime.checks import function, number, one_of, positive, whole

_FITTED_STAGES = 100
_FITTED_FALL = 1000.0
_HOPELESS = 37.0  # e⁻³⁷ is below the least uniform number


class Chain(NamedTuple):
    schedule: Record
    stages: NDArray[np.float64]
    proposal: Hook
    batch: int
    width: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Annealing(Method):
    """Propose a random neighbour, and accept a rise of Δ with probability exp(−Δ/τ).

    By default a thermostat sets τ so that the share of uphill moves accepted falls from a fifth to
    almost none over the budget. Any setting but `proposal` selects a textbook schedule instead.

    Args:
        temperature: The first τ; 0 gives a descent. By default a short warm-up finds the τ that
            accepts half the uphill moves.
        cooling: `"geometric"`, τ ← `rate`·τ; `"reciprocal"`, τ ← τ/(1 + `rate`·τ); or
            `"logarithmic"`, τ₀/ln(j·`stage_length` + e) in stage j, as in R's SANN.
        rate: By default, what divides τ by 1,000 over the budget.
        stage_length: Proposals in the first stage. By default a hundredth of the budget for
            geometric cooling, 1 for reciprocal and 10 for logarithmic.
        growth: Each stage is this many times as long as the one before.
        stages: The whole schedule, as pairs of a temperature and a length. The run ends with it.
        proposal: `proposal(x, rng)` returns the candidate, in place of a random neighbour.
    """

    temperature: float | None = None
    cooling: str | None = None
    rate: float | None = None
    stage_length: int | None = None
    growth: float = 1.0
    stages: Sequence[tuple[float, int]] | None = None
    proposal: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None:
            number("temperature", self.temperature, 0, 1e300)
        if self.cooling is not None:
            one_of("cooling", self.cooling, COOLINGS)
        if self.rate is not None:
            if self.cooling == "logarithmic":
                raise ValueError("logarithmic cooling has no rate; leave it out")
            number("rate", positive("rate", self.rate), 0, math.inf if self._reciprocal else 1)
        if self.stage_length is not None:
            whole("stage_length", self.stage_length, most=10**15)
        number("growth", self.growth, 1, 1e6)
        function("proposal", self.proposal)
        if self.stages is not None:
            if self._by_formula:
                raise ValueError("stages is a whole schedule; leave out the other cooling settings")
            vars(self).update(stages=_checked_stages(self.stages))

    @property
    def _reciprocal(self) -> bool:
        return self.cooling == "reciprocal"

    @property
    def _by_formula(self) -> bool:
        settings = (self.temperature, self.cooling, self.rate, self.stage_length)
        return self.growth != 1 or any(setting is not None for setting in settings)

    @property
    def ends_by_itself(self) -> bool:
        return self.stages is not None

    @property
    def paced(self) -> bool:
        has_rate = self.rate is not None or self.cooling == "logarithmic"
        has_length = self.stage_length or self.cooling in ("reciprocal", "logarithmic")
        return not (self.stages or (self.temperature is not None and has_rate and has_length))

    def prepare(self, setting: Setting) -> Plan:
        space = setting.space
        schedule = record(
            SCHEDULE,
            kind=cooling.THERMOSTAT if self.stages is None else cooling.LISTED,
            given=math.nan if self.stages is None else 0.0,
            first_horizon=max(1000, 100 * space.length),
            least_share=0.05 / max(space.most_neighbours, 1),
        )
        if self._by_formula:
            self._fit_formula(schedule, setting.budget or 10 * int(schedule["first_horizon"]))
        hook, callee = new_hook("proposal", self.proposal, space, 1, setting.seed)
        stages = np.array(self.stages or (), float).reshape(-1, 2)
        state = Chain(schedule, stages, hook, setting.batch, space.change_width)
        points = max(setting.starts, setting.batch)
        return Plan(state, points=points, moves=setting.batch, keep_alive=callee)

    def _fit_formula(self, schedule: Record, budget: int) -> None:
        kind = COOLINGS[self.cooling or "geometric"]
        growth = float(self.growth)
        usual = {cooling.RECIPROCAL: 1, cooling.LOGARITHMIC: 10}
        length = self.stage_length or usual.get(kind, max(1, budget // _FITTED_STAGES))
        stages = budget / length
        if growth > 1:
            stages = math.log1p(stages * (growth - 1)) / math.log(growth)
        stages = max(stages, 1)
        fitted = _FITTED_FALL / stages if self._reciprocal else _FITTED_FALL ** (-1 / stages)
        schedule["kind"], schedule["first_length"], schedule["growth"] = kind, length, growth
        schedule["rate"], schedule["relative_rate"] = self.rate or fitted, self.rate is None
        if self.temperature is None:
            schedule["warm_up"] = min(200, budget // 10)
        else:
            schedule["given"] = self.temperature


def _checked_stages(stages: Any) -> tuple[tuple[float, int], ...]:
    if np.ndim(stages) != 2 or np.shape(stages)[1] != 2 or not len(stages):
        raise ValueError(f"stages must be pairs of a temperature and a length, not {stages!r}")
    return tuple(
        (number("a stage's temperature", heat, 0), whole("a stage's length", length, most=10**15))
        for heat, length in stages
    )


@implements(reset, Chain)
def _reset(method: Chain, space: Any, run: Run) -> None:
    begin_cooling(method.schedule, run.state)


@implements(propose, Chain)
def _propose(method: Chain, space: Any, run: Run) -> None:
    state = run.state
    if not state.current_value < math.inf:  # no start yet, or only failed ones
        post_starts(space, run, max(1, len(run.starts) - state.starts_used))
        return
    if state.steps >= method.schedule.stage_end:
        next_stage(method.schedule, method.stages, state)
    count = min(method.batch, method.schedule.stage_end - state.steps)
    if method.proposal.callee.kind:
        for row in range(count):
            copy_into(run.points[row], run.current)
            apply_hook(state, method.proposal, run.points[row])
        post(state, POINTS, count)
    else:
        for row in range(count):
            random_change(space, run.stream, run.current, run.moves[row])
        state.move_length = method.width
        post(state, MOVES, count)


@inline
def _accepts(schedule: Record, state: Record, stream: Record, value: float) -> bool:
    if value <= state.current_value:
        return True
    rise = value - state.current_value
    if value >= PENALTY or rise == math.inf:
        return False
    if math.isnan(state.temperature):
        state.temperature = rise
    heat = state.temperature
    accepted = bool(rise < _HOPELESS * heat and rise < -heat * math.log(uniform(stream)))
    regulate(schedule, state, accepted)
    return accepted


@inline
def _total_length(stages: NDArray[np.float64]) -> float:
    total = 0.0
    for stage in range(len(stages)):
        total += stages[stage, 1]
    return total


@implements(observe, Chain)
def _observe(method: Chain, space: Any, run: Run) -> None:
    state, schedule = run.state, method.schedule
    if not state.current_value < math.inf:
        jump_to_best(run)
        if schedule.kind == cooling.LISTED and not state.current_value < math.inf:
            state.finished = state.steps - schedule.stage_end >= _total_length(method.stages)
        return
    values = run.prices if state.batch_kind == MOVES else run.values
    for row in range(state.batch_size):
        if _accepts(schedule, state, run.stream, values[row]):
            if state.batch_kind == MOVES:
                hold(run, row)
                step_along_held(state)
            else:
                jump_to(run, row)
            break  # the rest were proposed from the point now left
    if schedule.kind == cooling.LISTED and schedule.stage == len(method.stages) - 1:
        state.finished = state.steps >= schedule.stage_end
