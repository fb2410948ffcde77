"""Terms and their columns: the one encoder behind fitting, reporting and prediction."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Labels
from combopt.selection.formula.syntax import Call, Expression, label, written
from combopt.selection.formula.values import Values


class Variable(NamedTuple):
    expression: Expression
    levels: tuple[str, ...] | None = None
    """A factor's levels among the fitted rows."""
    degree: int = 0
    """The number of columns of a poly() or a spline; zero for a plain number or a factor."""


Cell = tuple[int, ...]
"""One column of a term: a level, or a column, of each of its variables."""


class Term(NamedTuple):
    variables: tuple[Variable, ...]

    @property
    def name(self) -> str:
        return ":".join([label(variable.expression) for variable in self.variables])

    @property
    def in_r(self) -> str:
        return ":".join(written(variable.expression, for_r=True) for variable in self.variables)

    @property
    def key(self) -> frozenset[Expression]:
        return frozenset([variable.expression for variable in self.variables])

    @property
    def is_plain(self) -> bool:
        """Whether it is one numeric column, for which no coding is needed."""
        first = self.variables[0]
        return len(self.variables) == 1 and first.levels is None and not first.degree

    @property
    def line(self) -> frozenset[Expression] | None:
        """For a natural spline, the key of the straight term that it spans with an intercept."""
        match self.variables:
            case (Variable(Call("ns", (x, *further), options), _, degree),) if degree > 1:
                is_usual = len(further) <= 1 and "intercept" not in dict(options)
                return frozenset([x]) if is_usual else None
        return None

    @property
    def factors(self) -> frozenset[Expression]:
        return frozenset([v.expression for v in self.variables if v.levels is not None])


class Block(NamedTuple):
    """A term with a coding.

    A factor is *contrasted*, losing its first level, when the model spans the term without it.
    Either way the model spans the indicators of all cells, so the coding never changes the fit.
    Likewise a natural spline loses its last column, as in R, when the model has its straight line.
    """

    term: Term
    contrasted: frozenset[Expression] = frozenset()
    is_absorbed: bool = False
    """If so it has no columns."""

    def _ranges(self) -> list[range]:
        if self.is_absorbed:
            return [range(0)]
        return [
            range((variable.degree or 1) - (variable.expression in self.contrasted))
            if variable.levels is None
            else range(variable.expression in self.contrasted, len(variable.levels))
            for variable in self.term.variables
        ]

    @property
    def width(self) -> int:
        return 1 if self.term.is_plain else math.prod(map(len, self._ranges()))

    def cells(self) -> list[Cell]:
        """The columns, with the first variable changing fastest."""
        return [cell[::-1] for cell in itertools.product(*self._ranges()[::-1])]

    def column_names(self) -> list[str]:
        return [":".join(map(self._part_name, self.term.variables, cell)) for cell in self.cells()]

    def _part_name(self, variable: Variable, index: int) -> str:
        name = label(variable.expression)
        if variable.levels is None:
            return f"{name}[{index + 1}]" if variable.degree else name
        return f"{name}[{'T.' * (variable.expression in self.contrasted)}{variable.levels[index]}]"


def blocks_of_model(terms: Iterable[Term], intercept: bool) -> list[Block]:
    """Treatment coding for one model, whose terms come with the lower orders first."""
    spanned: dict[frozenset[Expression], list[frozenset[Expression]]] = {}  # by numeric part
    if intercept:
        spanned[frozenset()] = [frozenset()]
    blocks = []
    for term in terms:
        factors = term.factors
        earlier = spanned.setdefault(term.key - factors, [])
        contrasted = [one for one in factors if any(factors - {one} <= other for other in earlier)]
        if intercept and (line := term.line) and frozenset() in spanned.get(line, ()):
            contrasted = list(term.key)
        blocks.append(Block(term, frozenset(contrasted)))
        earlier.append(factors)
    return blocks


def coefficient_names(blocks: Iterable[Block]) -> list[str]:
    """The blocks' column names. One that is taken, as `Intercept` always is, gets backquotes."""
    names = {"Intercept": None}
    for block in blocks:
        for name in block.column_names():
            while name in names:
                name = f"`{name}`"
            names[name] = None
    return list(names)[1:]


def as_r_needs(terms: Iterable[Term]) -> list[Term]:
    """The terms, and any margins without which R would give them too few columns.

    R contrasts a factor when the rest of its term lies within any earlier term, though that spans
    it only if it adds nothing but factors. A margin adds nothing to the span of its own term.
    """
    terms = list(terms)
    while margin := next(_missing_margins(terms), None):
        terms = sorted([margin, *terms], key=lambda term: len(term.variables))
    return terms


def _missing_margins(terms: Sequence[Term]) -> Iterator[Term]:
    for place, (term, contrasted, _) in enumerate(blocks_of_model(terms, True)):
        for factor in term.variables:
            if factor.expression in term.factors - contrasted:
                margin = Term(tuple(other for other in term.variables if other != factor))
                if any(margin.key <= earlier.key for earlier in terms[:place]):
                    yield margin


def encode(
    blocks: Sequence[Block],
    values: Mapping[Expression, Values],
    rows: slice,
    out: NDArray[np.float64],
) -> None:
    """Write the blocks' columns for some rows into `out`, one column to a row of it."""
    position = 0
    for block in blocks:
        if block.term.is_plain:
            out[position] = values[block.term.variables[0].expression][rows]  # type: ignore[index]
            position += 1
            continue
        sources = [values[variable.expression] for variable in block.term.variables]
        for cell in block.cells():
            out[position] = 1.0
            for source, index in zip(sources, cell, strict=True):
                if isinstance(source, Labels):
                    out[position] *= source.codes[rows] == index
                else:
                    out[position] *= source[rows] if source.ndim == 1 else source[index, rows]
            position += 1
