"""Which models are admissible, in the form that compiled code checks.

A search decides on *groups*. A group is one term, or several that must enter together; terms that
are in every model, or in none, are not groups. A model is one byte for each group, `OUT` or `IN`.
While a model is being decided, a group may also be `FREE`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Indices
from combopt.compiled import inline, routine

OUT, IN, FREE = 0, 1, 2
NEEDS, NEEDED_BY, CLASHES = 0, 1, 2

Model = NDArray[np.uint8]


class Constraints(NamedTuple):
    sizes: Indices
    """The number of terms in each group. An optional intercept counts as none."""
    max_size: int
    starts: Indices
    """Group u has relation r to links[starts[r, u] : starts[r, u + 1]], directly or by a chain."""
    links: Indices


@inline
def _any_linked(rules: Constraints, relation: int, group: int, status: Model, state: int) -> bool:
    for link in range(rules.starts[relation, group], rules.starts[relation, group + 1]):
        if status[rules.links[link]] == state:
            return True
    return False


@routine
def may_enter(rules: Constraints, group: int, status: Model) -> bool:
    """Whether the decisions so far leave `group` free to be in, the cap on size aside."""
    return not (
        _any_linked(rules, NEEDS, group, status, OUT)
        or _any_linked(rules, CLASHES, group, status, IN)
    )


@routine
def may_leave(rules: Constraints, group: int, status: Model) -> bool:
    """Whether the decisions so far leave `group` free to be out."""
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
