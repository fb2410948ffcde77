"""Remembering fitted models in a table of fixed size, where a newcomer displaces what it meets."""

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.random import scramble
from combopt.compiled.records import Record, layout
from combopt.selection.scores.constraints import Model

Memo = NDArray[np.void]
_ENTRY = layout(integers="key rank", floats="value")


def new_memo(units: int) -> Memo:
    return np.zeros(2 ** min(units + 2, 17), _ENTRY)


@inline
def unit_key(unit: int) -> int:
    return scramble(unit + 2)  # type: ignore[no-any-return]


@routine
def model_key(model: Model) -> int:
    """A 64-bit hash that a flip changes by exclusive or with the unit's key."""
    key = unit_key(-1)
    for unit in range(len(model)):
        if model[unit]:
            key ^= unit_key(unit)
    return key


@inline
def entry_for(memo: Memo, key: int) -> Record:
    """The place for a model, which holds it only if the entry's `key` is the same."""
    return memo[key & (len(memo) - 1)]
