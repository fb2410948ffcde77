"""Optimal mixing in a pyramid of populations, after Goldman and Punch's P3."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import Method, Plan, Setting, observe, propose, reset
from combopt.engine.objective import Point
from combopt.engine.run import POINTS, Run, jump_to, jump_to_best, post, post_starts
from combopt.engine.spaces.bits import Bits
from combopt.engine.spaces.box import require_box
from combopt.methods.descent import Descent, begin_descent, new_descent, observe_descent
from combopt.methods.linkage import Linkage, build_tree, new_linkage
from combopt.methods.population import sort_by_value

MOST_ENTRIES = 2000
_LEVELS, _MEMBERS = 12, 512
_STARTING, _DESCENDING, _MIXING = range(3)
_PROGRESS = layout(integers="phase level cluster clusters", floats="entered_at")


class Pyramid(NamedTuple):
    members: Point  # by level
    arrivals: NDArray[np.int64]  # by level; a full one replaces its oldest member
    tree: Linkage
    order: NDArray[np.int64]  # the clusters, smallest first
    keys: NDArray[np.float64]
    descent: Descent
    progress: Record


@dataclass(frozen=True, repr=False)
class OptimalMixing(Method):
    """Learn which entries belong together, and copy them as groups from one point to another.

    Each new point descends to a local minimum and joins the lowest of a pyramid of populations.
    At each level it tries other members' values for every cluster of a linkage tree, and keeps
    those that are no worse. If it has improved, it joins the next level too. There are no settings.
    """

    paced = False

    def prepare(self, setting: Setting) -> Plan:
        space = require_box(setting.space, "OptimalMixing copies entries between points")
        if space.length > MOST_ENTRIES:
            raise ValueError(
                f"OptimalMixing relates every pair of entries, so takes at most {MOST_ENTRIES:,}, "
                f'not {space.length:,}; use method="auto"'
            )
        return Plan(new_pyramid(setting), points=setting.batch, moves=setting.batch)


def new_pyramid(setting: Setting) -> Pyramid:
    n = setting.space.length
    dtype = np.int8 if isinstance(setting.space, Bits) else setting.space.dtype
    return Pyramid(
        np.zeros((_LEVELS, _MEMBERS, n), dtype),
        np.zeros(_LEVELS, np.int64),
        new_linkage(n, _MEMBERS),
        np.zeros(n, np.int64),
        np.zeros(n),
        new_descent(setting),
        record(_PROGRESS),
    )


@implements(reset, Pyramid)
def _reset(pyramid: Pyramid, space: Any, run: Run) -> None:
    pyramid.progress.phase = _STARTING
    for level in range(_LEVELS):
        pyramid.arrivals[level] = 0


@inline
def _count_members(pyramid: Pyramid) -> int:
    return int(min(pyramid.arrivals[pyramid.progress.level], _MEMBERS))


@inline
def _join(pyramid: Pyramid, x: Point) -> None:
    level = pyramid.progress.level
    for member in pyramid.members[level, : _count_members(pyramid)]:
        i = 0
        while i < len(x) and member[i] == x[i]:
            i += 1
        if i == len(x):
            return
    newcomer = pyramid.members[level, pyramid.arrivals[level] % _MEMBERS]
    for i in range(len(x)):
        newcomer[i] = x[i]
    pyramid.arrivals[level] += 1


@inline
def _go_up(pyramid: Pyramid, run: Run) -> None:
    """Take the current point to the next level, or begin on a new one if there is none."""
    progress, value = pyramid.progress, run.state.current_value
    progress.level += 1
    progress.cluster = progress.clusters = 0
    if progress.level < _LEVELS and value < progress.entered_at - run.state.tolerance:
        _join(pyramid, run.current)
    if progress.level == _LEVELS or pyramid.arrivals[progress.level] == 0:
        progress.phase = _STARTING
        return
    progress.entered_at = value
    members = pyramid.members[progress.level, : _count_members(pyramid)]
    progress.clusters = build_tree(pyramid.tree, members, run.current, run.stream)
    for at in range(progress.clusters):
        pyramid.order[at], pyramid.keys[at] = at, pyramid.tree.clusters[at].size
    sort_by_value(pyramid.order[: progress.clusters], pyramid.keys, progress.clusters)


@inline
def _borrow(pyramid: Pyramid, stream: Record, x: Point) -> bool:
    """Copy the next cluster into `x` from a random member that differs there, if one does."""
    tree, members = pyramid.tree, pyramid.members[pyramid.progress.level, : _count_members(pyramid)]
    cluster = tree.clusters[pyramid.order[pyramid.progress.cluster]]
    pyramid.progress.cluster += 1
    first = below(stream, len(members))
    for turn in range(len(members)):
        donor, i, changed = members[first - turn], cluster.first, False
        for _ in range(cluster.size):
            changed |= x[i] != donor[i]
            x[i], i = donor[i], tree.following[i]
        if changed:
            return True
    return False


@implements(propose, Pyramid)
def _propose(pyramid: Pyramid, space: Any, run: Run) -> None:
    progress, row = pyramid.progress, 0
    if progress.phase == _MIXING and progress.cluster == progress.clusters:
        _go_up(pyramid, run)
    if progress.phase == _STARTING:
        post_starts(space, run, pyramid.descent.batch)
    elif progress.phase == _DESCENDING:
        propose(pyramid.descent, space, run)
    else:
        while row < pyramid.descent.batch and progress.cluster < progress.clusters:
            copy_into(run.points[row], run.current)
            row += _borrow(pyramid, run.stream, run.points[row])
        post(run.state, POINTS, row)


@implements(observe, Pyramid)
def _observe(pyramid: Pyramid, space: Any, run: Run) -> None:
    progress, state = pyramid.progress, run.state
    if progress.phase == _STARTING:
        jump_to_best(run)
        begin_descent(pyramid.descent, state)
        progress.phase = _DESCENDING
    elif progress.phase == _DESCENDING:
        if observe_descent(pyramid.descent, run):
            progress.phase, progress.level, progress.entered_at = _MIXING, -1, math.inf
            progress.cluster = progress.clusters = 0
    else:
        for row in range(state.batch_size):
            if run.values[row] <= state.current_value and run.values[row] < math.inf:
                jump_to(run, row)
