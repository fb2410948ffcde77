"""Fast simulated annealing: Cauchy steps, and a Cauchy rule of acceptance."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from combopt.compiled import implements, inline
from combopt.compiled.memory import copy_into
from combopt.compiled.random import uniform
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import Method, Plan, Setting, observe, propose, reset
from combopt.engine.run import PENALTY, POINTS, Run, jump_to, jump_to_best, post, post_starts
from combopt.engine.spaces.box import CORRECTIONS, require_box
from combopt.methods.cauchy import Cauchy, mutate_cauchy, new_cauchy
from combopt.runtime.checks import number, one_of, positive

_PROGRESS = layout(floats="start")


class FastAnnealingState(NamedTuple):
    cauchy: Cauchy
    progress: Record
    temperature: float  # NaN to take it from the first difference of values
    timescale: float
    exponent: float
    batch: int


@dataclass(frozen=True, kw_only=True, repr=False)
class FastAnnealing(Method):
    """Step in every coordinate, and accept a rise of Δ with probability ½ − arctan(Δ/T)/π.

    At step k, T = T₀/(1 + (k/n₀)^α), or for α ≤ 0, T = T₀·exp(−(k/n₀)^−α).

    Args:
        temperature: T₀. By default the first difference of values seen.
        timescale: n₀. By default a hundredth of the budget.
        exponent: α.
        width: The scale of the Cauchy steps. By default one or two coordinates move appreciably.
        correction: What becomes of a step beyond a bound: `"mirror"`, `"wrap"` or `"clip"`.
    """

    temperature: float | None = None
    timescale: float | None = None
    exponent: float = 2.0
    width: float | None = None
    correction: str = "mirror"

    def __post_init__(self) -> None:
        if self.temperature is not None:
            number("temperature", self.temperature, 0, 1e300)
        for name in ("timescale", "width"):
            if getattr(self, name) is not None:
                positive(name, getattr(self, name))
        number("exponent", self.exponent, -100, 100)
        one_of("correction", self.correction, CORRECTIONS)

    @property
    def paced(self) -> bool:
        return self.timescale is None

    def prepare(self, setting: Setting) -> Plan:
        space = require_box(setting.space, "FastAnnealing adds steps to coordinates")
        state = FastAnnealingState(
            new_cauchy(space, self.width, self.correction),
            record(_PROGRESS),
            math.nan if self.temperature is None else float(self.temperature),
            float(self.timescale or (setting.budget or 1000 * space.length) / 100),
            float(self.exponent),
            setting.batch,
        )
        return Plan(state, points=max(setting.starts, setting.batch))


@implements(reset, FastAnnealingState)
def _reset(method: FastAnnealingState, space: Any, run: Run) -> None:
    method.progress.start = method.temperature


@implements(propose, FastAnnealingState)
def _propose(method: FastAnnealingState, space: Any, run: Run) -> None:
    if not run.state.current_value < math.inf:  # no start yet, or only failed ones
        post_starts(space, run, max(1, len(run.starts) - run.state.starts_used))
        return
    for row in range(method.batch):
        copy_into(run.points[row], run.current)
        mutate_cauchy(method.cauchy, space, run.stream, run.points[row])
    post(run.state, POINTS, method.batch)


@inline
def _accepts(method: FastAnnealingState, state: Record, stream: Record, value: float) -> bool:
    rise = value - state.current_value
    if value == state.current_value:
        return bool(uniform(stream) < 0.5)
    if max(abs(value), abs(state.current_value)) >= PENALTY:
        return bool(rise < 0)
    if math.isnan(method.progress.start):
        method.progress.start = abs(rise)
    age = (state.stage / method.timescale) ** abs(method.exponent)
    fraction = 1 / (1 + age) if method.exponent > 0 else math.exp(-age)
    state.temperature = method.progress.start * fraction
    return bool(uniform(stream) < 0.5 - math.atan(rise / state.temperature) / math.pi)


@implements(observe, FastAnnealingState)
def _observe(method: FastAnnealingState, space: Any, run: Run) -> None:
    state = run.state
    if not state.current_value < math.inf:
        jump_to_best(run)
        return
    for row in range(state.batch_size):
        if _accepts(method, state, run.stream, run.values[row]):
            jump_to(run, row)
            break
    state.stage += state.batch_size
