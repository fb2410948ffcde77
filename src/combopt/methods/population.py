"""A population with its members' order of merit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.memory import copy_into
from combopt.engine.method import Setting
from combopt.engine.objective import Point
from combopt.engine.run import Run

MAX_POPULATION = 1_000_000
_MOST_ENTRIES = 500_000_000


class Population(NamedTuple):
    members: Point
    values: NDArray[np.float64]
    order: NDArray[np.int64]  # the members, best first


def new_population(setting: Setting, size: int, offspring: int = 0) -> Population:
    space = setting.space
    if setting.starts > size:
        raise ValueError(f"x0 has {setting.starts} points, too many for a population of {size}")
    if max(size, offspring) * space.length > _MOST_ENTRIES:
        raise ValueError(f"a population may hold {_MOST_ENTRIES:,} entries in all; make it smaller")
    members: Point = np.zeros((size, space.length), space.dtype)
    return Population(members, np.zeros(size), np.arange(size))


@inline
def admit(population: Population, member: int, run: Run, row: int) -> None:
    """Overwrite a member with an evaluated point of the batch."""
    copy_into(population.members[member], run.points[row])
    population.values[member] = run.values[row]


@routine
def sort_by_value(order: NDArray[np.int64], values: NDArray[np.float64], unsorted: int) -> None:
    """Shell sort. With few `unsorted` entries it is a plain insertion sort, in linear time."""
    gap = 1
    while gap < unsorted // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for last in range(gap, len(order)):
            entry, at = order[last], last
            while at >= gap and values[np.uint64(order[at - gap])] > values[entry]:
                order[at] = order[at - gap]
                at -= gap
            order[at] = entry
        gap //= 3
