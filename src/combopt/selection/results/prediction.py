"""The design matrix of a fitted model on new rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Labels, Numbers, as_column, as_table
from combopt.report.wording import listed
from combopt.runtime.checks import one_of
from combopt.selection.design.alignment import check_alignment
from combopt.selection.design.candidates import columns_of
from combopt.selection.design.design import Design
from combopt.selection.design.terms import Block, Variable, encode
from combopt.selection.formula.syntax import Expression, Name, label, parse, written
from combopt.selection.formula.values import Evaluator, Values
from combopt.selection.models.estimates import Estimates
from combopt.selection.models.predictor import MISSING, UNSEEN

_CHUNK_CELLS = 2**20


class NewRows:
    """A table to predict. `offset` gives its offsets, if the fitted ones did not come by name."""

    def __init__(self, design: Design, new: Any, offset: Any, unseen: str) -> None:
        self._averages = one_of("unseen", unseen, ("raise", "average")) == "average"
        check_alignment(new, {"offset": offset})
        self._design, table = design, as_table(new)
        is_array = isinstance(new, np.ndarray | list | tuple) and table.names[0] == "x0"
        if is_array and len(table.names) != design.table_width:
            raise ValueError(
                f"the new array has {len(table.names):,} columns, but the model was chosen from a "
                f"table of {design.table_width:,}; give the same columns, or name them"
            )
        given = columns_of(design.offsets) & design.given
        if given and offset is None:
            raise ValueError("the fitted offset came as values, so give the new rows' as offset=")
        if offset is not None and not given:
            given = {_offset_column(design)}
        supplied = {name: as_column(offset, "offset") for name in given}
        for column in supplied.values():
            if not isinstance(column, Numbers) or len(column.values) != table.n_rows:
                raise ValueError(f"offset must be {table.n_rows:,} numbers, one for each new row")
        self._rows, self.count = Evaluator(table, supplied, None, design.memory), table.n_rows

    @property
    def offset(self) -> Floats:
        return sum(map(self._rows.numbers, self._design.offsets), np.zeros(self.count))

    def numbers(self, variable: str) -> Floats:
        return self._rows.numbers(parse(variable))

    def codes(
        self, variable: str, levels: Sequence[str], *, allow_unseen: bool = False
    ) -> NDArray[np.int32]:
        return self._codes(parse(variable), tuple(levels), allow_unseen)

    def linear(self, estimates: Estimates) -> Floats:
        """A row for each of the model's linear predictors."""
        linear = np.hstack([estimates.linear(matrix) for matrix in self.matrices(estimates.blocks)])
        linear[0] += sum((one.of(self) for one in estimates.predictor.level_effects), self.offset)
        return linear

    def matrices(self, blocks: Sequence[Block]) -> Iterator[Floats]:
        """The blocks' columns, one to a row, in chunks. NaN where a needed value is missing."""
        variables = {variable for block in blocks for variable in block.term.variables}
        values = {variable.expression: self._values_like(variable) for variable in variables}
        factors = {key: column for key, column in values.items() if isinstance(column, Labels)}
        width = sum(block.width for block in blocks)
        for first in range(0, self.count, step := _CHUNK_CELLS // (width + 1) + 1):
            part = slice(first, min(first + step, self.count))
            chunk: dict[Expression, Values] = {
                key: _indicators(column, part) if isinstance(column, Labels) else column[..., part]
                for key, column in values.items()
            }
            matrix = np.empty((width, part.stop - first))
            with np.errstate(invalid="ignore"):
                encode(blocks, chunk, slice(None), matrix)
            for factor in factors.values():
                matrix[:, factor.codes[part] == MISSING] = np.nan
            yield matrix

    def _values_like(self, variable: Variable) -> Values:
        expression, rows = variable.expression, self._rows
        if variable.levels is None:
            return rows.values(expression) if variable.degree else rows.numbers(expression)
        return Labels(self._codes(expression, variable.levels, False), variable.levels)

    def _codes(
        self, expression: Expression, levels: tuple[str, ...], allow_unseen: bool
    ) -> NDArray[np.int32]:
        rows = self._rows
        found = rows.labels(expression, like=levels)
        places = {level: place for place, level in enumerate(levels)}
        recoding = [places.get(level, UNSEEN) for level in found.levels] + [MISSING]
        codes = np.array(recoding, np.int32)[found.codes]
        if not (self._averages or allow_unseen) and (codes == UNSEEN).any():
            row = int(np.argmax(codes == UNSEEN))
            raise ValueError(
                f"{label(expression)} has the level {found.levels[found.codes[row]]!r} on "
                f"{rows.locate(row)}, but was fitted with only {listed(map(repr, levels))}"
                "; unseen='average' gives it their average effect"
            )
        return codes


def _indicators(factor: Labels, part: slice) -> Values:
    """A row with an unseen level has an equal share of each known one."""
    codes, levels = factor.codes[part], len(factor.levels)
    if not (codes == UNSEEN).any():
        return Labels(codes, factor.levels)
    return np.where(codes == UNSEEN, 1 / levels, codes == np.arange(levels)[:, None])


def _offset_column(design: Design) -> str:
    """The column for which new values can stand."""
    match design.offsets:
        case [Name(column)]:
            return column
        case []:
            raise ValueError("this model has no offset; leave offset out")
        case parts:
            sum_ = " + ".join(map(written, parts))
            raise ValueError(f"the offset {sum_} is read from the new rows; leave offset out")
