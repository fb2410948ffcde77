"""Which models are admissible, in the form that compiled code checks.

A search decides on *groups*. A group is one term, or several that must enter together; terms that
are in every model, or in none, are not groups. A model is one byte for each group, `OUT` or `IN`.
While a model is being decided, a group may also be `FREE`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Indices
from combopt.compiled import inline, kernel, routine
from combopt.compiled.memory import copy_into

OUT, IN, FREE = 0, 1, 2
NEEDS, NEEDED_BY, CLASHES, NEEDS_ONE_OF, SUPPORTS = range(5)
"""The last two serve weak heredity. A group's `NEEDS_ONE_OF` are lists of alternatives, each closed
by `END`, and it `SUPPORTS` the groups that list it."""
END = -1

Model = NDArray[np.uint8]
"""OUT or IN for each group. A subtree may also leave groups FREE."""


class Constraints(NamedTuple):
    sizes: Indices
    """The number of terms in each group. An optional intercept counts as none."""
    max_size: int
    starts: Indices
    """Group u has relation r to links[starts[r, u] : starts[r, u + 1]].

    The first two relations include what follows by a chain.
    """
    links: Indices


@inline
def _any_linked(rules: Constraints, relation: int, group: int, status: Model, state: int) -> bool:
    for link in range(rules.starts[relation, group], rules.starts[relation, group + 1]):
        if status[rules.links[link]] == state:
            return True
    return False


@inline
def _lacks_support(rules: Constraints, group: int, status: Model, leaving: int) -> bool:
    """Whether some list of the group's alternatives would be all out, once `leaving` is too."""
    is_supported = False
    for link in range(rules.starts[NEEDS_ONE_OF, group], rules.starts[NEEDS_ONE_OF, group + 1]):
        other = rules.links[link]
        if other == END and not is_supported:
            return True
        is_supported = other != END and (
            is_supported or (other != leaving and status[other] != OUT)
        )
    return False


def alternatives_of(rules: Constraints, group: int) -> list[Indices]:
    """The sets of groups from each of which `group` needs one."""
    links = rules.links[rules.starts[NEEDS_ONE_OF, group] : rules.starts[NEEDS_ONE_OF, group + 1]]
    return [part[:-1] for part in np.split(links, np.flatnonzero(links == END) + 1)[:-1]]


@routine
def may_enter(rules: Constraints, group: int, status: Model) -> bool:
    """Whether the decisions so far leave `group` free to be in, the cap on size aside."""
    return not (
        _any_linked(rules, NEEDS, group, status, OUT)
        or _any_linked(rules, CLASHES, group, status, IN)
        or _lacks_support(rules, group, status, END)
    )


@routine
def may_leave(rules: Constraints, group: int, status: Model) -> bool:
    """Whether the decisions so far leave `group` free to be out."""
    for link in range(rules.starts[SUPPORTS, group], rules.starts[SUPPORTS, group + 1]):
        other = rules.links[link]
        if status[other] == IN and _lacks_support(rules, other, status, group):
            return False
    return not _any_linked(rules, NEEDED_BY, group, status, IN)


@inline
def may_flip(rules: Constraints, group: int, model: Model, size: int) -> bool:
    """Whether an admissible model of this size stays admissible when `group` enters or leaves."""
    if model[group]:
        return len(rules.links) == 0 or may_leave(rules, group, model)
    if size + rules.sizes[group] > rules.max_size:
        return False
    return len(rules.links) == 0 or may_enter(rules, group, model)


@routine
def admissible_size(rules: Constraints, model: Model) -> int:
    """The model's number of terms, or -1 if it breaks a rule or the cap."""
    size = 0
    for group in range(len(model)):
        if model[group]:
            size += rules.sizes[group]
            if not may_enter(rules, group, model):
                return -1
    return size if size <= rules.max_size else -1


@kernel
def find_flips(rules: Constraints, model: Model, allowed: NDArray[np.bool_]) -> bool:
    """Mark the groups that may enter or leave. False if the model itself is inadmissible."""
    size = admissible_size(rules, model)
    for group in range(len(model)):
        allowed[group] = may_flip(rules, group, model, size)
    return size >= 0


def flipped(model: Model, groups: Any) -> Model:
    """A row for each of `groups`: the model with that one flipped."""
    models = np.tile(model, (len(groups), 1))
    models[np.arange(len(groups)), groups] ^= 1
    return models


@kernel
def _list_models(rules: Constraints, most: int, status: Model, models: Model) -> int:
    """Count the admissible models, up to one more than `most`, and write as many as fit.

    They come in the order of binary counting, with the last group changing fastest.
    """
    group = size = count = 0
    while group >= 0 and count <= most:
        if group == len(status):
            if count < len(models):
                copy_into(models[count], status)
            count, group = count + 1, group - 1
        elif status[group] == FREE and may_leave(rules, group, status):
            status[group], group = OUT, group + 1
        elif (
            status[group] != IN
            and size + rules.sizes[group] <= rules.max_size
            and may_enter(rules, group, status)
        ):
            status[group], size, group = IN, size + rules.sizes[group], group + 1
        else:
            size -= rules.sizes[group] if status[group] == IN else 0
            status[group], group = FREE, group - 1
    return count


def admissible_models(rules: Constraints, most: int) -> Model | None:
    """All of them, one to a row, or None if they are more than `most`."""
    groups, most = len(rules.sizes), min(most, 5 * 10**8 // (len(rules.sizes) + 1))
    lone = groups - np.count_nonzero(np.diff(rules.starts).any(axis=0))
    if sum(math.comb(int(lone), size) for size in range(min(rules.max_size, 22) + 1)) > most:
        return None

    def listed(models: Model) -> int:
        return _list_models(rules, most, np.full(groups, FREE, np.uint8), models)

    if (count := listed(np.zeros((0, groups), np.uint8))) > most:
        return None
    listed(models := np.zeros((count, groups), np.uint8))
    return models
