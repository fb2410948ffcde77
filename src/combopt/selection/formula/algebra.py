"""Expanding the right side of a formula into terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from combopt.formats import Table
from combopt.selection.formula.syntax import (
    DOT,
    PARENTHESES,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Prefix,
    written,
)

MAX_TERMS = 200_000

Product = tuple[Expression, ...]
"""A term as its variables, in the order in which the formula first mentions them."""

_Terms = dict[frozenset[int], None]  # an ordered set of terms, each a set of variables' numbers


def resolved(expression: Expression, table: Table) -> Expression:
    """The expression with each name spelt as the table spells it."""
    match expression:
        case Name(text):
            return Name(table.require(text))
        case Prefix(operator, operand):
            return Prefix(operator, resolved(operand, table))
        case Chain(first, rest):
            operands = tuple((operator, resolved(part, table)) for operator, part in rest)
            return Chain(resolved(first, table), operands)
        case Call(function, arguments, options):
            return Call(function, tuple(resolved(part, table) for part in arguments), options)
    return expression


@dataclass
class RightSide:
    """Reads the right side of a formula, collecting what is not a term on the way."""

    table: Table
    dot: Sequence[str]
    """The columns that `.` stands for."""
    intercept: bool | None = None
    """What the formula says about the intercept, if anything."""
    offsets: list[Expression] = field(default_factory=list)
    named: set[Expression] = field(default_factory=set)
    """The variables that the formula adds by name and not only through `.`."""
    removed: set[Expression] = field(default_factory=set)
    _numbers: dict[Expression, int] = field(default_factory=dict)

    def products(self, expression: Expression) -> list[Product]:
        """The terms, those of lower order first."""
        if expression == DOT:  # the usual case, and with thousands of columns worth a short cut
            return [(Name(name),) for name in self.dot]
        terms = sorted(self._expand(expression, True), key=len)
        variables = list(self._numbers)
        return [tuple(variables[number] for number in sorted(term)) for term in terms]

    def _variable(self, variable: Expression) -> frozenset[int]:
        return frozenset([self._numbers.setdefault(variable, len(self._numbers))])

    def _expand(self, expression: Expression, adding: bool) -> _Terms:
        match expression:
            case Name() if expression == DOT:
                return {self._variable(Name(name)): None for name in self.dot}
            case Literal(0.0 | 1.0 as number, _):
                self.intercept = bool(number) == adding
                return {}
            case Literal(_, text):
                raise ValueError(
                    f"{text} is not a term; to use a column of that name, write `{text}`"
                )
            case Prefix("+" | "-" as sign, operand):
                terms = self._expand(operand, adding == (sign == "+"))
                return terms if sign == "+" else {}
            case Call("offset", (amount,), ()):
                if not adding:
                    raise ValueError("an offset cannot be subtracted; write offset(-x)")
                self.offsets.append(resolved(amount, self.table))
                return {}
            case Call(function, (inside,), ()) if function == PARENTHESES:
                return self._expand(inside, adding)
            case Chain(first, (("^", power),)):
                return _power(self._expand(first, adding), power)
            case Chain(first, rest):
                terms = self._expand(first, adding)
                for operator, operand in rest:
                    right = self._expand(operand, adding != (operator == "-"))
                    terms = _combine(terms, operator, right)
                return terms
        variable = resolved(expression, self.table)
        (self.named if adding else self.removed).add(variable)
        return {self._variable(variable): None}


def _combine(left: _Terms, operator: str, right: _Terms) -> _Terms:
    match operator:
        case "+":
            left.update(right)
        case "-":
            for term in right:
                left.pop(term, None)
        case ":":
            return _cross(left, right)
        case "*":
            return left | right | _cross(left, right)
        case "/":
            return left | _cross([frozenset[int]().union(*left)], right)
        case "%in%":
            return _cross(left, [frozenset[int]().union(*right)])
        case _:
            raise ValueError(
                f"{operator} cannot join terms; for arithmetic, write I(a {operator} b)"
            )
    return left


def _cross(left: Iterable[frozenset[int]], right: Iterable[frozenset[int]]) -> _Terms:
    terms: _Terms = {}
    for one in left:
        terms.update((one | other, None) for other in right)
        if len(terms) > MAX_TERMS:
            raise ValueError(f"the formula has more than {MAX_TERMS:,} terms")
    return terms


def _power(base: _Terms, power: Expression) -> _Terms:
    order = power.value if isinstance(power, Literal) else None
    if not (isinstance(order, float) and order.is_integer() and order >= 1):
        raise ValueError(
            f"^{written(power)} must be a whole order of interaction; for a power, write I(x^2)"
        )
    terms = base
    for _ in range(int(order) - 1):
        count, terms = len(terms), terms | _cross(base, terms)
        if len(terms) == count:
            break
    return terms
