"""What a space is: a frozen description, and compiled operations on its points.

Methods know a space only through the generic functions here, whose first argument is the named
tuple that `Space.compiled` returns. A neighbour is one *change* away; a change is `change_width`
integers, and a move is one or more changes end to end.
"""

import abc
from typing import Any, ClassVar

import numpy as np

from combopt.compiled import generic, implements
from combopt.compiled.random import below
from combopt.compiled.records import Record
from combopt.engine.objective import Move, Point

MAX_LENGTH = 10_000_000


class Space(abc.ABC):
    """A set of points, each a 1-D array."""

    dtype: ClassVar[type] = np.int64
    change_width: ClassVar[int]

    @property
    @abc.abstractmethod
    def length(self) -> int:
        """The number of entries in a point."""

    @property
    @abc.abstractmethod
    def size(self) -> int | float:
        """The number of points."""

    @property
    @abc.abstractmethod
    def most_neighbours(self) -> int:
        """An upper bound on `count_neighbours`."""

    @property
    def parts(self) -> int:
        """An upper bound on the numbers that `touched` returns."""
        return self.length

    @abc.abstractmethod
    def compiled(self) -> Any:
        """Make the named tuple that stands for this space in one run, with its scratch arrays."""

    @abc.abstractmethod
    def _holds(self, x: Point) -> bool:
        """Whether an array of the right length and type is a point of the space."""

    def has_at_most(self, count: int) -> bool:
        """Whether `size <= count`, answered quickly even where `size` is slow to work out."""
        return self.size <= count

    def point(self, values: Any, name: str = "x") -> Point:
        """Return `values` as a new point of this space, or raise an error that blames `name`."""
        given = np.asarray(values)
        if given.dtype.kind not in "biuf" or given.shape != (self.length,):
            raise ValueError(f"{name} must be {self.length} numbers for {self}, not {values!r}")
        with np.errstate(invalid="ignore"):
            x: Point = given.astype(self.dtype)
        if not ((x == given).all() and self._holds(x)):
            raise ValueError(f"{name} must be a point of {self}, not {given}")
        return x


@generic
def sample(space: Any, stream: Record, x: Point) -> None:
    """Fill `x` with a random point."""
    raise NotImplementedError


@generic
def survey(space: Any, x: Point) -> None:
    """Note whatever the three functions below need to know about `x`. Most spaces need nothing."""
    raise NotImplementedError


@generic
def count_neighbours(space: Any) -> int:
    """Return how many indices `neighbour` takes at the surveyed point."""
    raise NotImplementedError


@generic
def neighbour(space: Any, x: Point, index: int, change: Move) -> bool:
    """Write the change with this index, or return false if there is none from `x`."""
    raise NotImplementedError


@generic
def random_change(space: Any, stream: Record, x: Point, change: Move) -> None:
    """Write a random change from `x`. The space has at least two points."""
    raise NotImplementedError


@generic
def apply_move(space: Any, x: Point, move: Move) -> None:
    """Make the changes of `move` to `x`."""
    raise NotImplementedError


@generic
def compatible(space: Any, x: Point, move: Move) -> bool:
    """Whether changes that are each possible from `x` are possible together."""
    raise NotImplementedError


@generic
def touched(space: Any, x: Point, change: Move) -> tuple[int, int]:
    """Return the two parts (or one, twice) of `x` that a change moves, for tabu search to fix."""
    raise NotImplementedError


@generic
def kick(space: Any, stream: Record, x: Point, strength: int, change: Move) -> None:
    """Disturb `x` by about `strength` changes. `change` is scratch."""
    raise NotImplementedError


@implements(survey, tuple)
def _survey_nothing(space: Any, x: Point) -> None:
    pass


@implements(random_change, tuple)
def _uniform_neighbour(space: Any, stream: Record, x: Point, change: Move) -> None:
    while not neighbour(space, x, below(stream, count_neighbours(space)), change):
        pass


@implements(compatible, tuple)
def _always_compatible(space: Any, x: Point, move: Move) -> bool:
    return True


@implements(touched, tuple)
def _position_changed(space: Any, x: Point, change: Move) -> tuple[int, int]:
    return change[0], change[0]


@implements(kick, tuple)
def _random_walk(space: Any, stream: Record, x: Point, strength: int, change: Move) -> None:
    for _ in range(strength):
        survey(space, x)
        random_change(space, stream, x, change)
        apply_move(space, x, change)
