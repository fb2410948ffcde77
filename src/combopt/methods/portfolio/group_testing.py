"""Crossing plateaus by group testing: flip many bits at once, of those that seem not to matter.

Each bit has a *risk*, the probability that flipping it changes the value, which Bayes' rule
updates after each trial. Where every bit matters, this is one sweep of single flips.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below, uniform
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import Setting, observe, propose, reset
from combopt.engine.objective import Point
from combopt.engine.run import POINTS, Run, jump_to, post

# `tried` is 0 while `risk` stands in for the prior; `fallback` is the value that a change gave.
_ENTRY = layout(integers="tried", floats="risk fallback")
_PROGRESS = layout(integers="failures", floats="hits exposure value")
_LEAST_RISK, _CERTAIN = 0.002, 0.85
_GROUP_RISK = 0.6  # the sum for a group, which gives about an even chance of a tie
_PATIENCE = 50  # after this many failures, entries that matter begin to join the groups


class GroupTesting(NamedTuple):
    entries: NDArray[np.void]
    progress: Record
    batch: int


def new_group_testing(setting: Setting) -> GroupTesting:
    return GroupTesting(np.zeros(setting.space.length, _ENTRY), record(_PROGRESS), setting.batch)


@implements(reset, GroupTesting)
def _reset(search: GroupTesting, space: Any, run: Run) -> None:
    for entry in search.entries:
        entry.tried, entry.fallback = False, math.inf
    search.progress.hits, search.progress.exposure, search.progress.failures = 1, 1.5, 0
    search.progress.value = -math.inf


@inline
def _least_harmful(entries: NDArray[np.void], stream: Record) -> int:
    """Choose an entry that matters, favouring those that did least harm, at any strictness."""
    chosen = below(stream, len(entries))
    for _ in range(int(len(entries) ** math.sqrt(uniform(stream)))):
        rival = below(stream, len(entries))
        if entries[rival].fallback < entries[chosen].fallback:
            chosen = rival
    return int(chosen)


@implements(propose, GroupTesting)
def _propose(search: GroupTesting, space: Any, run: Run) -> None:
    entries, progress, stream = search.entries, search.progress, run.stream
    if run.state.current_value < progress.value - run.state.tolerance:
        _doubt_ties(search)
    progress.value = run.state.current_value
    prior, total = min(progress.hits / progress.exposure, 0.9), 0.0
    for entry in entries:
        entry.risk = entry.risk if entry.tried else prior
        total += entry.risk * (entry.risk < 1)  # a bit known to matter counts for nothing
    run.state.finished = total == 0 and progress.failures > 3
    for row in range(search.batch):
        x = run.points[row]
        copy_into(x, run.current)
        level, suspect = uniform(stream) * total, -1
        while level > 0 and suspect < len(x) - 1:
            suspect += 1
            level -= entries[suspect].risk * (entries[suspect].risk < 1)
        chance = min((_GROUP_RISK - entries[suspect].risk) / total, 0.5)
        for i in range(len(x) if chance > 0 else 0):
            if entries[i].risk < 1 and uniform(stream) < chance:
                x[i] ^= 1
        stuck = suspect < 0 or uniform(stream) < min(progress.failures / _PATIENCE - 1, 0.9)
        for _ in range(min(int(uniform(stream) ** -0.8), 6) if stuck else 1):
            i = _least_harmful(entries, stream) if stuck else suspect
            x[i] = 1 - run.current[i]
    post(run.state, POINTS, search.batch)


@inline
def _revise_risks(
    search: GroupTesting, before: Point, after: Point, value: float, tie: bool
) -> None:
    entries, progress = search.entries, search.progress
    safe = 1.0
    for i in range(len(entries)):
        safe *= 1 - entries[i].risk if before[i] != after[i] else 1.0
    for i in range(len(entries)):
        if before[i] != after[i]:
            entry = entries[i]
            risk = _LEAST_RISK if tie else min(entry.risk / (1 - safe), 1.0)
            if not entry.tried:
                progress.hits += risk
                progress.exposure += 1
            if risk > _CERTAIN and entry.risk < 1:
                risk, entry.fallback = 1.0, value
            elif tie:
                entry.fallback = math.inf
            entry.risk, entry.tried = risk, True


@inline
def _doubt_ties(search: GroupTesting) -> None:
    """At a better point, one or two more of the entries that did not matter may have begun to."""
    harmless = 1.0
    for entry in search.entries:
        harmless += 1 - entry.risk
    for entry in search.entries:
        entry.risk += (1 - entry.risk) * min(1.5 / harmless, 0.5)
    search.progress.failures = 0


@implements(observe, GroupTesting)
def _observe(search: GroupTesting, space: Any, run: Run) -> None:
    state, here = run.state, run.state.current_value
    chosen, least = -1, here
    for row in range(state.batch_size):
        value = run.values[row]
        _revise_risks(search, run.current, run.points[row], max(value, here), value == here)
        search.progress.failures += 1
        if value <= least:
            chosen, least = row, value
    if chosen >= 0:
        jump_to(run, chosen)
