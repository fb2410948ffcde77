"""The terms of a plain array, made only when asked for.

With thousands of columns, building an object for each would take longer than the search.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from combopt.array_types import Floats
from combopt.selection.design.terms import Term, Variable
from combopt.selection.formula.syntax import Expression, Name


class MatrixTerms(Sequence[Term]):
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: Any) -> Any:
        return Term((Variable(Name(self._names[position])),))


class MatrixValues(Mapping[Expression, Floats]):
    def __init__(self, names: Sequence[str], matrix: Floats) -> None:
        self.names, self.matrix = names, matrix

    @cached_property
    def _positions(self) -> dict[Expression, int]:
        return {Name(name): position for position, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Expression]:
        return iter(self._positions)

    def __getitem__(self, expression: Expression) -> Floats:
        return self.matrix[:, self._positions[expression]]
