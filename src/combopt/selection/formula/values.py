"""Computing the values of a formula's variables on chosen rows of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Column, Labels, Numbers, Table, number_labels
from combopt.selection.formula import bases, factors, functions, splines
from combopt.selection.formula.factors import FACTOR_FUNCTIONS
from combopt.selection.formula.operators import Constants, apply, as_numbers, negate
from combopt.selection.formula.syntax import Call, Chain, Expression, Literal, Name, Prefix, label

Values = NDArray[np.float64] | Labels
"""A factor, a vector, or for a basis such as poly() one row for each of its columns."""

_FUNCTIONS: dict[str, Callable[["Evaluator", Call], Any]] = {
    **functions.FUNCTIONS,
    **factors.FUNCTIONS,
    **bases.FUNCTIONS,
    **splines.FUNCTIONS,
}
FUNCTION_NAMES = frozenset(_FUNCTIONS)
_SUBSTITUTES = {
    **dict.fromkeys(["s", "te", "ti", "lo", "pspline", "nsk", "cr", "fp"], "ns(x, df)"),
    **dict.fromkeys(["frailty", "Error"], "cluster(id) or (1 | id)"),
    **dict.fromkeys(["if_else", "case_when", "where"], "ifelse(test, yes, no)"),
    "pol": "poly(x, degree, raw = TRUE)",
    "lsp": "bs(x, knots = c(...), degree = 1)",
    "strat": "strata(g)",
    "ln": "log(x)",
}


class Evaluator:
    """Evaluates expressions.

    What a function learns from the data, such as a spline's knots, goes in `memory` as plain
    numbers, texts and lists, and is used again for any other rows.
    """

    def __init__(
        self,
        table: Table,
        given: Mapping[str, Column],
        rows: NDArray[np.intp] | None,
        memory: dict[Expression, Any],
    ) -> None:
        self.table, self._given, self.rows, self.memory = table, given, rows, memory
        self.n_rows = table.n_rows if rows is None else len(rows)

    def locate(self, row: int | np.integer[Any]) -> str:
        return self.table.locate(int(row if self.rows is None else self.rows[row]))

    def values(self, expression: Expression) -> Values:
        if isinstance(expression, Name):
            name = expression.text
            return self._chosen(
                self._given[name] if name in self._given else self.table.column(name)
            )
        with np.errstate(all="ignore"):  # the caller checks the result, and knows what to say
            result = self.compute(expression)
        if isinstance(result, Labels) or (isinstance(result, np.ndarray) and result.ndim):
            return result
        raise ValueError(f"{label(expression)} uses no column of the table, or only its summary")

    def numbers(self, expression: Expression) -> NDArray[np.float64]:
        return as_numbers(self.values(expression), expression)  # type: ignore[no-any-return]

    @property
    def whole_table(self) -> "Evaluator":
        return Evaluator(self.table, self._given, None, self.memory)

    def sample(self, expression: Expression) -> NDArray[np.float64]:
        """The finite values in the whole table, from which R too learns before dropping rows."""
        values = self.whole_table.numbers(expression)
        if not np.isfinite(values).any():
            raise ValueError(f"{label(expression)} has no finite value")
        return values[np.isfinite(values)]

    def learnt(self, call: Call, learn: Callable[[], Any]) -> Any:
        if call not in self.memory:
            self.memory.setdefault(call, learn())  # which a fitted model's memory refuses
        return self.memory[call]

    def constants(self, expression: Expression) -> list[Any]:
        """The numbers or texts of an argument such as `3` or `c("a", "b")`."""
        value = self.compute(expression)
        if not isinstance(value, Constants | str | float):
            raise ValueError(f"{label(expression)} must be constants here, not a column")
        values = value if isinstance(value, Constants) else [value]
        return [one if isinstance(one, str) else float(one) for one in values]

    def labels(self, expression: Expression, like: tuple[str, ...] = ()) -> Labels:
        """Any expression as a factor. Levels that look like numbers are spelt as in `like`."""
        if isinstance(expression, Call) and expression.function in (*FACTOR_FUNCTIONS, "relevel"):
            return factors.FUNCTIONS[expression.function](self, expression, like)  # type: ignore[no-any-return]
        if isinstance(expression, Name) and expression.text not in self._given:
            values = self._chosen(self.table.labels(expression.text, like=like))
        else:
            values = self.values(expression)
        if isinstance(values, Labels):
            return values
        if values.ndim > 1:
            raise ValueError(f"{label(expression)} is several columns, so it cannot be a factor")
        return number_labels(values)

    def groups(self, expressions: Sequence[Expression]) -> Labels:
        """A level for each combination of some factors that occurs, named as in `a:b`."""
        codes, levels = np.zeros(self.n_rows, np.int64), [""]
        for factor in map(self.labels, expressions):
            count, is_known = len(factor.levels), (codes >= 0) & (factor.codes >= 0)
            cells, which = np.unique((codes * count + factor.codes)[is_known], return_inverse=True)
            levels = [f"{levels[at // count]}:{factor.levels[at % count]}" for at in cells.tolist()]
            codes[:], codes[is_known] = -1, which
        return Labels(codes.astype(np.int32), tuple(level[1:] for level in levels))

    def _chosen(self, column: Column) -> Values:
        if isinstance(column, Numbers):
            return column.values if self.rows is None else column.values[self.rows]
        return (
            column
            if self.rows is None
            else replace(column, codes=column.codes[self.rows], written=None)
        )

    def compute(self, expression: Expression) -> Any:
        """`Values`, or else one number or text, or `Constants`."""
        match expression:
            case Name():
                return self.values(expression)
            case Literal(value, _):
                return value if isinstance(value, str) else np.float64(value)
            case Prefix(operator, operand):
                value = self.compute(operand)
                if operator == "!":
                    return negate(value, expression)
                return apply("*", np.float64(operator + "1"), value, expression)
            case Chain(first, rest):
                result = self.compute(first)
                for operator, operand in rest:
                    result = apply(operator, result, self.compute(operand), expression)
                return result
            case Call(function) if function in _FUNCTIONS:
                return _FUNCTIONS[function](self, expression)
        raise ValueError(_unsupported(expression))


def _unsupported(call: Call) -> str:
    from difflib import get_close_matches

    name = call.function
    if name in _SUBSTITUTES:
        remedy = f"use {_SUBSTITUTES[name]}"
    elif name in ("offset", "Surv", "cbind"):
        remedy = "it must stand by itself, on its own side of the formula"
    elif close := get_close_matches(name, _FUNCTIONS, 1, 0.75):
        remedy = f"did you mean {close[0]}()?"
    else:
        remedy = "add what it gives to the table as a column"
    return f"cannot compute {label(call)}: {name}() is not supported here; {remedy}"
