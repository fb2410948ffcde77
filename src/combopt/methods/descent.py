"""Descent from the current point to a local minimum, as a part of other methods."""

from typing import Any, NamedTuple

from combopt.compiled import implements, inline
from combopt.compiled.records import Record, layout, record
from combopt.engine.driver import NEVER
from combopt.engine.method import SCAN_BATCH, Setting, propose
from combopt.engine.run import Run, hold, step_along_held
from combopt.engine.spaces.space import count_neighbours
from combopt.methods.scan import SCAN, open_scan, post_neighbours

_PROGRESS = layout(integers="steps next_changes", floats="to_beat")


class Descent(NamedTuple):
    scan: Record
    progress: Record
    steepest: bool
    radius: int
    max_steps: int
    width: int
    batch: int


def new_descent(
    setting: Setting, steepest: bool = False, radius: int = 1, max_steps: int | None = None
) -> Descent:
    if setting.space.most_neighbours**radius >= NEVER:
        raise ValueError(f"radius={radius} gives {setting.space} too many neighbours; lower it")
    return Descent(
        record(SCAN),
        record(_PROGRESS),
        steepest,
        int(radius),
        NEVER if max_steps is None else int(max_steps),
        setting.space.change_width,
        max(SCAN_BATCH, setting.batch) if steepest else setting.batch,
    )


@inline
def begin_descent(descent: Descent, state: Record) -> None:
    descent.progress.steps = 0
    descent.progress.next_changes = 1
    descent.progress.to_beat = state.current_value - state.tolerance
    state.held_length = 0


@implements(propose, Descent)
def _propose(descent: Descent, space: Any, run: Run) -> None:
    scan, changes = descent.scan, descent.progress.next_changes
    if changes:
        base, shuffled = count_neighbours(space), not descent.steepest
        if shuffled and descent.progress.steps and (scan.base, scan.changes) == (base, changes):
            scan.remaining = scan.total  # carry on round, so the moves that just failed come last
        else:
            open_scan(scan, run.stream, base, changes, shuffled)
        descent.progress.next_changes = 0
    post_neighbours(scan, space, run, descent.width, descent.batch)


@inline
def observe_descent(descent: Descent, run: Run) -> bool:
    """Step if the batch calls for it, and return whether the descent is over."""
    state, scan, progress = run.state, descent.scan, descent.progress
    for row in range(state.batch_size):
        if run.prices[row] < progress.to_beat:
            progress.to_beat = run.prices[row]
            hold(run, row)
    found = state.held_length > 0 and state.held_value < state.current_value
    scanned = scan.remaining == 0
    if found and (not descent.steepest or (scanned and scan.changes == descent.radius)):
        step_along_held(state)
        progress.to_beat = state.current_value - state.tolerance
        progress.steps += 1
        progress.next_changes = 1
        return bool(progress.steps >= descent.max_steps)
    if scanned:
        progress.next_changes = scan.changes + 1
    return bool(progress.next_changes > descent.radius)
