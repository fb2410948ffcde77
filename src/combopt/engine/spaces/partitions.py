"""Groupings of n items, as labels. A change is an item and the label that it takes.

Inside a search a group keeps its label while other groups come and go, which is what an incremental
objective needs. Users see the standard form, in which labels first appear in rising order.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, routine
from combopt.compiled.random import below, shuffle, uniform, weighted_index
from combopt.compiled.records import Record, layout, record
from combopt.engine.objective import Move, Point
from combopt.engine.spaces import counting
from combopt.engine.spaces import space as operations
from combopt.engine.spaces.space import MAX_LENGTH, Space
from combopt.runtime.checks import whole

# `follows` says that nothing has written to `sizes` or `targets` since the last step.
_SURVEYED = layout(integers="targets follows")
_UNSEEN = -1


class CompiledPartitions(NamedTuple):
    n: int
    groups: int  # 0 for any number
    weights: NDArray[np.float64]  # see `counting`; the second row has their running sums
    surveyed: Record
    sizes: NDArray[np.int64]  # by label
    targets: NDArray[np.int64]  # the labels in use, and one that is not if a group may be added
    renamed: NDArray[np.int64]  # scratch, by label; all _UNSEEN between uses


@dataclass(frozen=True, repr=False)
class Partitions(Space):
    """Ways to split `n` items into non-empty groups: exactly `groups` of them, or any number.

    A point gives each item's group. Groups are numbered from 0 in order of first appearance.
    """

    n: int
    groups: int | None = None

    change_width: ClassVar[int] = 2
    crossovers: ClassVar[tuple[str, ...]] = ("groups",)

    def __post_init__(self) -> None:
        n = whole("n", self.n, most=MAX_LENGTH)
        groups = None if self.groups is None else whole("groups", self.groups, most=n)
        vars(self).update(n=n, groups=groups)

    @property
    def length(self) -> int:
        return self.n

    @property
    def size(self) -> int:
        return counting.stirling(self.n, self.groups) if self.groups else counting.bell(self.n)

    def has_at_most(self, count: int) -> bool:
        if self.groups in (1, self.n):
            return count >= 1
        return self.n - (self.groups or 1) < count.bit_length() and self.size <= count

    @property
    def most_neighbours(self) -> int:
        return self.n * (self.groups or self.n)

    def compiled(self) -> CompiledPartitions:
        n, groups = self.n, self.groups or 0
        weights = counting.size_weights(n, groups) if groups else counting.urn_weights(n)
        return CompiledPartitions(
            n,
            groups,
            np.array([weights, np.cumsum(weights)]),
            record(_SURVEYED),
            sizes=np.zeros(groups or n, np.int64),
            targets=np.zeros(groups or n, np.int64),
            renamed=np.full(groups or len(weights), _UNSEEN, np.int64),
        )

    def standard_form(self, x: Point) -> Point:
        _, firsts, labels = np.unique(x, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[labels]

    def _holds(self, x: Point) -> bool:
        return self.groups in (None, x.max() + 1)


@routine
def _rename_in_order(renamed: NDArray[np.int64], x: Point) -> None:
    seen = highest = 0
    for i in range(len(x)):
        label = np.uint64(x[i])
        if renamed[label] == _UNSEEN:
            renamed[label] = seen
            seen, highest = seen + 1, max(highest, x[i])
        x[i] = renamed[label]
    for old in range(highest + 1):
        renamed[old] = _UNSEEN


@implements(operations.standardise, CompiledPartitions)
def _standardise(space: CompiledPartitions, x: Point) -> None:
    _rename_in_order(space.renamed, x)


@implements(operations.sample, CompiledPartitions)
def _sample(space: CompiledPartitions, stream: Record, x: Point) -> None:
    weights, cumulative, sizes = space.weights[0], space.weights[1], space.sizes
    if space.groups == 0:
        urns = 1 + weighted_index(stream, cumulative)
        for i in range(space.n):
            x[i] = below(stream, urns)
        _rename_in_order(space.renamed, x)
        return
    space.surveyed.follows = 0
    while True:  # the last group gets what is left, with the probability of that size
        sizes[0] = space.n
        for label in range(1, space.groups):
            sizes[label] = 1 + weighted_index(stream, cumulative)
            sizes[0] -= sizes[label]
        if sizes[0] > 0 and uniform(stream) < weights[sizes[0] - 1]:
            break
    label = 0
    for i in range(space.n):
        label += sizes[label] == 0
        x[i] = label
        sizes[label] -= 1
    shuffle(stream, x)


@routine
def _count_members(sizes: NDArray[np.int64], x: Point) -> None:
    for label in range(len(sizes)):
        sizes[label] = 0
    for i in range(len(x)):
        sizes[np.uint64(x[i])] += 1


@routine
def _list_targets(space: CompiledPartitions) -> None:
    count, spare = 0, True
    for label in range(len(space.sizes)):
        if space.sizes[label] > 0 or spare:
            spare &= space.sizes[label] > 0
            space.targets[count] = label
            count += 1
    space.surveyed.targets = count


@implements(operations.survey, CompiledPartitions)
def _survey(space: CompiledPartitions, x: Point) -> None:
    _count_members(space.sizes, x)
    _list_targets(space)
    space.surveyed.follows = 0


@implements(operations.step, CompiledPartitions)
def _step(space: CompiledPartitions, x: Point, move: Move) -> None:
    sizes, groups_differ = space.sizes, not space.surveyed.follows
    if not space.surveyed.follows:
        _count_members(sizes, x)
    for at in range(0, len(move), 2):
        old, new = x[move[at]], move[at + 1]
        x[move[at]] = new
        sizes[old] -= 1
        sizes[new] += 1
        groups_differ |= sizes[old] == 0 or sizes[new] == 1
    if groups_differ:
        _list_targets(space)
    space.surveyed.follows = 1


@implements(operations.kick, CompiledPartitions)
def _kick(space: CompiledPartitions, stream: Record, x: Point, strength: int, change: Move) -> None:
    operations.survey(space, x)
    space.surveyed.follows = 1
    for _ in range(strength):
        operations.random_change(space, stream, x, change)
        operations.step(space, x, change)
    space.surveyed.follows = 0  # the next step may be of another array


@implements(operations.count_neighbours, CompiledPartitions)
def _count_neighbours(space: CompiledPartitions) -> int:
    return int(space.n * space.surveyed.targets)


@implements(operations.neighbour, CompiledPartitions)
def _neighbour(space: CompiledPartitions, x: Point, index: int, change: Move) -> bool:
    item, target = divmod(index, space.surveyed.targets)
    label = space.targets[target]
    change[0], change[1] = item, label
    may_vanish = space.groups == 0 and space.sizes[label] > 0
    return bool(label != x[item] and (space.sizes[x[item]] > 1 or may_vanish))


@implements(operations.apply_move, CompiledPartitions)
def _apply_move(space: CompiledPartitions, x: Point, move: Move) -> None:
    for at in range(0, len(move), 2):
        x[move[at]] = move[at + 1]


@implements(operations.compatible, CompiledPartitions)
def _compatible(space: CompiledPartitions, x: Point, move: Move) -> bool:
    for at in range(0, len(move) if space.groups else 0, 2):
        label = x[move[at]]
        size = space.sizes[label]
        for other in range(0, len(move), 2):
            size += int(move[other + 1] == label) - int(x[move[other]] == label)
        if size == 0:
            return False
    return operations.rises(move, 0, 2)


@implements(operations.cross, CompiledPartitions)
def _cross(
    space: CompiledPartitions,
    stream: Record,
    kind: int,
    cuts: int,
    one: Point,
    other: Point,
    child: Point,
) -> None:
    """Inherit a random half of the first parent's groups, and group the rest as the second does."""
    inherited, vacant, claimed, unused = 0, 1, 2, 3
    status, renamed = space.targets, space.renamed
    space.surveyed.follows = 0
    _count_members(space.sizes, one)
    for label in range(len(status)):
        status[label] = below(stream, 2) if space.sizes[label] else unused
    spare = 0
    for i in range(space.n):
        child[i] = one[i]
        if status[one[i]] == inherited:
            continue
        if renamed[other[i]] == _UNSEEN:
            while spare < len(status) and status[spare] != unused:
                spare += 1
            label = one[i] if status[one[i]] == vacant else spare
            if label == len(status):  # no label is left for this group
                continue
            renamed[other[i]], status[label] = label, claimed
        child[i] = renamed[other[i]]
    for label in range(len(status)):
        renamed[label] = _UNSEEN

    _count_members(space.sizes, child)
    for label in range(space.groups):
        while space.sizes[label] == 0:
            i = below(stream, space.n)
            if space.sizes[child[i]] > 1:
                space.sizes[child[i]] -= 1
                child[i], space.sizes[label] = label, 1


@implements(operations.first_point, CompiledPartitions)
def _first_point(space: CompiledPartitions, x: Point) -> None:
    for i in range(space.n):
        x[i] = max(0, i - space.n + space.groups)


@implements(operations.next_point, CompiledPartitions)
def _next_point(space: CompiledPartitions, x: Point) -> bool:
    """Step to the next standard form in dictionary order."""
    position = highest_before = highest = 0
    for i in range(1, space.n):
        if x[i] <= highest and x[i] + 1 < len(space.sizes):
            position, highest_before = i, highest
        highest = max(highest, x[i])
    if position == 0:
        return False
    x[position] += 1
    highest = max(highest_before, x[position])
    for i in range(position + 1, space.n):
        needed = i - space.n + space.groups  # the last items open the groups still missing
        x[i] = needed if needed > highest else 0
    return True
