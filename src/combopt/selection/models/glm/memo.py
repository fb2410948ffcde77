"""Remembering fitted models in a table of fixed size, where a newcomer displaces what it meets."""

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.random import scramble
from combopt.compiled.records import Record, layout
from combopt.selection.scores.constraints import Model

Memo = NDArray[np.void]
_ENTRY = layout(integers="key rank", floats="value")


def new_memo(groups: int) -> Memo:
    return np.zeros(2 ** min(groups + 2, 17), _ENTRY)


@inline
def group_key(group: int) -> int:
    return scramble(group + 2)  # type: ignore[no-any-return]


@routine
def model_key(model: Model) -> int:
    """A 64-bit hash that a flip changes by exclusive or with the group's key."""
    key = group_key(-1)
    for group in range(len(model)):
        if model[group]:
            key ^= group_key(group)
    return key


@inline
def entry_for(memo: Memo, key: int) -> Record:
    """The place for a model, which holds it only if the entry's `key` is the same."""
    return memo[key & (len(memo) - 1)]
