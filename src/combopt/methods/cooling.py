"""Temperature schedules for annealing: the textbook ones, and a thermostat.

The thermostat needs no scale. It lowers the temperature a notch at each uphill move accepted and
raises it a little at each one refused, so that a chosen share of them is accepted.
"""

import math
from typing import Any

from combopt.compiled import inline, routine
from combopt.compiled.records import Record, layout
from combopt.engine.driver import NEVER

THERMOSTAT, GEOMETRIC, RECIPROCAL, LOGARITHMIC, LISTED = range(5)
COOLINGS = {"geometric": GEOMETRIC, "reciprocal": RECIPROCAL, "logarithmic": LOGARITHMIC}

SCHEDULE = layout(
    integers="kind relative_rate warm_up regulating stage stage_end horizon first_horizon",
    floats="given start rate first_length length growth share decay least_share warming",
)

_NOTCH = 0.1
_COOLING = math.exp(-_NOTCH)
_STAGES = 100
_WARM_UP_SHARE, _FIRST_SHARE = 0.5, 0.2


@inline
def regulate(schedule: Record, state: Record, accepted: bool) -> None:
    """Tell the thermostat the fate of an uphill move."""
    if schedule.regulating:
        state.temperature *= _COOLING if accepted else schedule.warming


@inline
def _aim_at(schedule: Record, share: float) -> None:
    schedule.share = share
    schedule.warming = math.exp(_NOTCH * share / (1 - share))


@routine
def begin_cooling(schedule: Record, state: Record) -> None:
    """Start with a warm-up, empty unless the thermostat has to find the first temperature."""
    state.temperature = schedule.given  # NaN until an uphill move gives the scale
    schedule.regulating = math.isnan(schedule.given)
    schedule.stage, schedule.stage_end = -1, state.steps + schedule.warm_up
    schedule.horizon = schedule.first_horizon
    _aim_at(schedule, _WARM_UP_SHARE)


@routine
def next_stage(schedule: Record, stages: Any, state: Record) -> None:
    """Set the temperature and the end of the next stage."""
    schedule.stage += 1
    j = state.stage = schedule.stage
    if schedule.kind == THERMOSTAT:
        if j % _STAGES == 0:
            _begin_cycle(schedule, state)
        else:
            _aim_at(schedule, schedule.share * schedule.decay)
    elif schedule.kind == LISTED:
        state.temperature, schedule.length = stages[j, 0], stages[j, 1]
    elif j == 0:
        if math.isnan(state.temperature):  # flat so far, so the warm-up goes on
            schedule.stage = -1
        else:
            schedule.regulating = False
        schedule.start, schedule.length = state.temperature, schedule.first_length
    else:
        schedule.length = min(schedule.length * schedule.growth, 1e18)
        if schedule.kind == GEOMETRIC:
            state.temperature *= schedule.rate
        elif schedule.kind == LOGARITHMIC:
            state.temperature = schedule.start / math.log(j * schedule.first_length + math.e)
        else:  # τ ← τ/(1 + aτ), j times over
            slope = schedule.rate if schedule.relative_rate else schedule.rate * schedule.start
            state.temperature = schedule.start / (1 + j * slope)
    schedule.stage_end = state.steps + max(1, int(schedule.length + 0.5))


@inline
def _begin_cycle(schedule: Record, state: Record) -> None:
    """Plan one cooling over the rest of the budget; with none, each is twice the last's length."""
    left = min(state.max_evals - state.evaluations, state.restart_at - state.steps)
    if left > NEVER // 4:
        left = schedule.horizon
        schedule.horizon *= 2
    schedule.length = left / _STAGES
    last_share = min(max(schedule.least_share, 2 / max(left, 1)), 0.01)
    schedule.decay = (last_share / _FIRST_SHARE) ** (1 / _STAGES)
    _aim_at(schedule, _FIRST_SHARE)
