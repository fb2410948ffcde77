"""Which models are admissible, in the form that compiled code checks.

A search decides on *units*. A unit is one term, or several that must enter together; terms that
are in every model, or in none, are not units. A model is one byte for each unit, `OUT` or `IN`.
While a model is being decided, a unit may also be `FREE`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine

OUT, IN, FREE = 0, 1, 2
NEEDS, NEEDED_BY, CLASHES = 0, 1, 2

Model = NDArray[np.uint8]
Indices = NDArray[np.int64]


class Constraints(NamedTuple):
    sizes: Indices
    """The number of terms in each unit. An optional intercept counts as none."""
    max_size: int
    starts: Indices
    """Unit u has relation r to links[starts[r, u] : starts[r, u + 1]], directly or by a chain."""
    links: Indices


@inline
def _any_linked(rules: Constraints, relation: int, unit: int, status: Model, state: int) -> bool:
    for link in range(rules.starts[relation, unit], rules.starts[relation, unit + 1]):
        if status[rules.links[link]] == state:
            return True
    return False


@routine
def may_enter(rules: Constraints, unit: int, status: Model) -> bool:
    """Whether the decisions so far leave `unit` free to be in, the cap on size aside."""
    return not (
        _any_linked(rules, NEEDS, unit, status, OUT)
        or _any_linked(rules, CLASHES, unit, status, IN)
    )


@routine
def may_leave(rules: Constraints, unit: int, status: Model) -> bool:
    """Whether the decisions so far leave `unit` free to be out."""
    return not _any_linked(rules, NEEDED_BY, unit, status, IN)


@inline
def may_flip(rules: Constraints, unit: int, model: Model, size: int) -> bool:
    """Whether an admissible model of this size stays admissible when `unit` enters or leaves."""
    if model[unit]:
        return len(rules.links) == 0 or may_leave(rules, unit, model)
    if size + rules.sizes[unit] > rules.max_size:
        return False
    return len(rules.links) == 0 or may_enter(rules, unit, model)


@routine
def admissible_size(rules: Constraints, model: Model) -> int:
    """The model's number of terms, or -1 if it breaks a rule or the cap."""
    size = 0
    for unit in range(len(model)):
        if model[unit]:
            size += rules.sizes[unit]
            if not may_enter(rules, unit, model):
                return -1
    return size if size <= rules.max_size else -1
