"""Which parts of an expression decide where it is missing."""

from collections.abc import Iterator

from combopt.selection.formula.factors import FACTOR_FUNCTIONS, GROUPING_FUNCTIONS
from combopt.selection.formula.functions import SUMMARIES
from combopt.selection.formula.syntax import Call, Chain, Expression, Name, names_in, parts_of


def fills_gaps(expression: Expression) -> bool:
    match expression:
        case Chain(_, rest):
            return any(operator in ("%in%", "&", "|") for operator, _ in rest)
        case Call("pmin" | "pmax", _, options):
            return bool(options)
        case Call("is.na" | "ifelse"):
            return True
    return False


def gap_sources(expression: Expression) -> Iterator[Expression]:
    """Columns, and computed parts, such that the whole is missing just where one of these is.

    A column that is read as a factor, and so may mix text and numbers, comes as `C(column)`.
    """
    match expression:
        case Name():
            yield expression
        case Call(function) if function in (*SUMMARIES, "quantile"):
            return
        case _ if fills_gaps(expression) and names_in(expression):
            yield expression
        case Call(function) if function in (*FACTOR_FUNCTIONS, *GROUPING_FUNCTIONS, "relevel"):
            for part in parts_of(expression):
                yield from [Call("C", (part,))] if isinstance(part, Name) else gap_sources(part)
            if function in FACTOR_FUNCTIONS and len(parts_of(expression)) > 1:
                yield expression
        case _:
            for part in parts_of(expression):
                yield from gap_sources(part)
            if isinstance(expression, Call) and expression.function == "cut":
                yield expression
