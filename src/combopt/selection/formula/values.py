"""Computing the values of a formula's variables on chosen rows of a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats import Column, Labels, Numbers, Table, number_labels
from combopt.selection.formula.syntax import (
    PARENTHESES,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Prefix,
    label,
)

Values = NDArray[np.float64] | Labels
"""A factor, a vector, or for poly() one row for each degree."""

FACTOR_FUNCTIONS = ("C", "factor", "as.factor")
GROUPING_FUNCTIONS = ("strata", "cluster", "random")
MAX_DEGREE = 30

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        "log",
        "log2",
        "log10",
        "log1p",
        "exp",
        "sqrt",
        "abs",
        "sin",
        "cos",
        "tan",
        "floor",
    )
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_TRUTH = ("False", "True")


class Evaluator:
    """Evaluates expressions. What poly() and scale() learn from the rows goes in `memory`."""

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
            result = self._compute(expression)
        if isinstance(result, Labels) or np.ndim(result):
            return result  # type: ignore[no-any-return]
        raise ValueError(f"{label(expression)} uses no column of the table")

    def numbers(self, expression: Expression) -> NDArray[np.float64]:
        return self._as_numbers(self.values(expression), expression)  # type: ignore[no-any-return]

    def labels(self, expression: Expression, like: tuple[str, ...] = ()) -> Labels:
        """Any expression as a factor. Levels that look like numbers are spelt as in `like`."""
        if isinstance(expression, Call) and expression.function in FACTOR_FUNCTIONS:
            if len(expression.arguments) != 1 or expression.options:
                raise ValueError(
                    f"{expression.function}() takes one argument in {label(expression)}"
                )
            return self.labels(expression.arguments[0], like)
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
        return column if self.rows is None else Labels(column.codes[self.rows], column.levels)

    def _as_numbers(self, values: Any, expression: Expression) -> Any:
        if isinstance(values, Labels) and set(values.levels) <= set(_TRUTH):
            return np.array([level == "True" for level in values.levels] + [np.nan])[values.codes]
        if isinstance(values, Labels | str):
            raise ValueError(f"{label(expression)} needs numbers, but has text or a factor")
        if np.ndim(values) > 1:
            raise ValueError(f"{label(expression)} needs one column, but poly() gives several")
        return values

    def _compute(self, expression: Expression) -> Any:
        match expression:
            case Name():
                return self.values(expression)
            case Literal(value, _):
                return value if isinstance(value, str) else np.float64(value)
            case Prefix(operator, operand):
                value = self._as_numbers(self._compute(operand), expression)
                return (
                    _truth(value == 0, value) if operator == "!" else float(operator + "1") * value
                )
            case Chain(first, rest):
                result = self._compute(first)
                for operator, operand in rest:
                    result = self._apply(operator, result, self._compute(operand), expression)
                return result
            case Call():
                return self._call(expression)

    def _apply(self, operator: str, left: Any, right: Any, whole: Expression) -> Any:
        if operator in ("==", "!=") and isinstance(left, Labels) and isinstance(right, str):
            left = np.array([level == right for level in left.levels] + [np.nan])[left.codes]
            right = 1.0
        left, right = self._as_numbers(left, whole), self._as_numbers(right, whole)
        if operator in _ARITHMETIC:
            return _ARITHMETIC[operator](left, right)
        if operator in _LOGIC:
            return _truth(_LOGIC[operator](left, right), left + right)
        raise ValueError(f"{operator} has no meaning inside {label(whole)}")

    def _call(self, call: Call) -> Any:
        if call.function in FACTOR_FUNCTIONS:
            return self.labels(call)
        if call.function in GROUPING_FUNCTIONS:
            return self.groups(call.arguments)
        match call:
            case Call(function, (inside,), ()) if function in (PARENTHESES, "I"):
                return self._compute(inside)
            case Call("as.numeric", (inside,), ()):
                return self._as_numbers(self._compute(inside), call)
            case Call(function, (inside,), ()) if function in _ELEMENTWISE:
                return _ELEMENTWISE[function](self._as_numbers(self._compute(inside), call))
            case Call("log", (inside, base), ()) | Call("log", (inside,), (("base", base),)):
                return np.log(self.numbers(inside)) / np.log(
                    self._as_numbers(self._compute(base), call)
                )
            case Call("scale", (inside,), ()):
                x = self.numbers(inside)
                mean, spread = self.memory.setdefault(call, (x.mean(), x.std(ddof=len(x) > 1)))
                return (x - mean) / (spread or 1.0)
            case Call("poly", (inside, *_)):
                return self._polynomial(call, self.numbers(inside))
        known = ", ".join([*_ELEMENTWISE, "I", "C", "factor", "poly", "scale", "offset"])
        raise ValueError(f"cannot compute {label(call)}; a term may use {known}")

    def _polynomial(self, call: Call, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """Powers of x, or by default R's orthonormal polynomials, by their recurrence."""
        settings = dict(zip(["degree"], call.arguments[1:], strict=False)) | dict(call.options)
        degree, raw = settings.pop("degree", Literal(1.0, "1")), settings.pop("raw", None)
        is_count = isinstance(degree, Literal) and degree.value in range(1, MAX_DEGREE + 1)
        if settings or len(call.arguments) > 2 or not (isinstance(degree, Literal) and is_count):
            raise ValueError(
                f"write {label(call)} as poly(x, degree) or poly(x, degree, raw = TRUE), "
                f"with a degree from 1 to {MAX_DEGREE}"
            )
        count = int(degree.value)
        if raw == Name("T") or (isinstance(raw, Literal) and raw.value):
            return np.array([x**power for power in range(1, count + 1)])
        learning = call not in self.memory
        if learning and len(np.unique(x)) <= count:
            raise ValueError(f"{label(call)} needs more than {count} distinct values")
        mean, centres, norms = self.memory.setdefault(call, (x.mean(), [], [np.sqrt(len(x))]))
        x = x - mean
        rows = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
        for order in range(count):
            if learning:
                centres.append(x @ rows[-1] ** 2)
            following = (x - centres[order]) * rows[-1] - norms[order] * rows[-2]
            if learning:
                norms.append(np.linalg.norm(following))
            rows.append(following / norms[order + 1])
        return np.array(rows[2:])


def _truth(holds: Any, source: Any) -> Any:
    """A logical result, missing wherever `source` is."""
    if not np.ndim(holds):
        return np.float64(holds)
    return Labels(np.where(np.isnan(source), -1, holds).astype(np.int32), _TRUTH)
