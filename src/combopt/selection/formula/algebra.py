"""Expanding the right side of a formula into terms."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from combopt.formats import Table
from combopt.selection.formula.syntax import (
    CONSTANTS,
    DOT,
    PARENTHESES,
    SHORT_BOOLEANS,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Prefix,
    label,
    names_in,
    parse,
    written,
)

MAX_TERMS = 200_000

Product = tuple[Expression, ...]
"""A term as its variables, in the order in which the formula first mentions them."""

_Terms = dict[frozenset[int], None]  # an ordered set of terms, each a set of variables' numbers


class RandomTerm(NamedTuple):
    """One of lme4's terms. `(1 | a/b)` is two of them, grouped by a and by a and b."""

    grouping: Product
    slopes: tuple[Product, ...]
    intercept: bool
    correlated: bool

    @property
    def name(self) -> str:
        return ":".join(map(label, self.grouping))

    @property
    def in_r(self) -> str:
        *slopes, grouping = (
            ":".join(written(part, for_r=True) for part in product)
            for product in (*self.slopes, self.grouping)
        )
        effects = " + ".join([str(int(self.intercept)), *slopes])
        return f"({effects} {'|' if self.correlated else '||'} {grouping})"


def resolved(expression: Expression, table: Table) -> Expression:
    """The expression with each name spelt as the table spells it. Columns hide R's constants."""
    match expression:
        case Name(text):
            return Name(table.require(text))
        case Literal(_, text) if _is_column(text, table):
            return Name(table.require(text))
        case Prefix(operator, operand):
            return Prefix(operator, resolved(operand, table))
        case Chain(first, rest):
            operands = tuple((operator, _operand(part, table)) for operator, part in rest)
            return Chain(resolved(first, table), operands)
        case Call(function, arguments, options):
            return Call(
                function,
                tuple(_operand(part, table) for part in arguments),
                tuple((name, resolved(part, table)) for name, part in options),
            )
    return expression


def _is_column(constant: str, table: Table) -> bool:
    return constant in CONSTANTS and constant in table.names


def _operand(expression: Expression, table: Table) -> Expression:
    if expression in SHORT_BOOLEANS and table.find(label(expression)) is None:
        return parse("TRUE" if label(expression) == "T" else "FALSE")
    return resolved(expression, table)


@dataclass
class RightSide:
    """Reads the right side of a formula, collecting what is not a term on the way."""

    table: Table
    dot: Sequence[str]
    """The columns that `.` stands for."""
    intercept: bool | None = None
    """What the formula says about the intercept, if anything."""
    offsets: list[Expression] = field(default_factory=list)
    strata: list[Expression] = field(default_factory=list)
    clusters: list[Expression] = field(default_factory=list)
    random: list[RandomTerm] = field(default_factory=list)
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
        return [tuple([variables[number] for number in sorted(term)]) for term in terms]

    @property
    def roles(self) -> dict[str, Expression]:
        """Strata and clusters as calls that evaluate to factors, and the random terms' groups."""
        groups = [part for term in self.random for part in term.grouping]
        if len(set(self.clusters)) > 1:
            raise ValueError("a formula can have only one cluster()")
        parts = {"strata": self.strata, "cluster": self.clusters, "random": groups}
        return {role: Call(role, tuple(dict.fromkeys(of))) for role, of in parts.items() if of}

    def _random_terms(self, effects: Expression, bar: str, groups: Expression) -> list[RandomTerm]:
        left, right = RightSide(self.table, []), RightSide(self.table, [])
        slopes, groupings = tuple(left.products(effects)), right.products(groups)
        intercept = left.intercept is not False
        is_nested = any(side.roles or side.offsets for side in (left, right))
        if is_nested or DOT.text in names_in(effects) or not (groupings and (intercept or slopes)):
            raise ValueError(
                f"the random term ({written(effects)} {bar} {written(groups)}) is not supported; "
                "write (1 | g), (1 | a/b), (1 + x | g) or (1 + x || g)"
            )
        return [RandomTerm(grouping, slopes, intercept, bar == "|") for grouping in groupings]

    def _set_aside(self, part: Expression, adding: bool) -> bool:
        """Collect a part that is in every model, if it is one."""
        match part:
            case Call("strata", (_, *_) as columns, ()):
                self.strata += [resolved(column, self.table) for column in columns]
            case Call("cluster", (column,), ()):
                self.clusters.append(resolved(column, self.table))
            case Call("strata" | "cluster"):
                raise ValueError(f"{label(part)} is not supported; write strata(a, b), cluster(id)")
            case Call("(", (Chain(effects, (("|" | "||" as bar, groups),)),)):
                self.random += self._random_terms(effects, bar, groups)
            case _:
                return False
        if not adding:
            raise ValueError(f"{label(part)} cannot be subtracted; leave it out")
        return True

    def _expand_crossed(self, expression: Expression, adding: bool) -> _Terms:
        """Expand an operand of an interaction, which must hold only terms."""
        before = len(self.strata), len(self.clusters), len(self.random)
        terms = self._expand(expression, adding)
        if before != (len(self.strata), len(self.clusters), len(self.random)):
            raise ValueError(
                f"an interaction with {written(expression)} is not supported; add it with +"
                + ", and interact with its column instead" * (len(self.strata) > before[0])
            )
        return terms

    def _variable(self, variable: Expression) -> frozenset[int]:
        return frozenset([self._numbers.setdefault(variable, len(self._numbers))])

    def _expand(self, expression: Expression, adding: bool) -> _Terms:
        if self._set_aside(expression, adding):
            return {}
        match expression:
            case Name() if expression == DOT:
                return {self._variable(Name(name)): None for name in self.dot}
            case Literal(0.0 | 1.0 as number, _):
                self.intercept = bool(number) == adding
                return {}
            case Literal(_, text) if not _is_column(text, self.table):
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
            case Call(function, (inside,), ()) if function == PARENTHESES and _is_test(inside):
                return self._expand(Call("I", (inside,)), adding)
            case Chain(_, (("%in%", _),)) | Prefix("!") if _is_test(expression):
                return self._expand(Call("I", (expression,)), adding)
            case Call(function, (inside,), ()) if function == PARENTHESES:
                return self._expand(inside, adding)
            case Chain(first, (("^", power),)):
                return _power(self._expand(first, adding), power)
            case Chain(first, rest):
                expand = self._expand if rest[0][0] in "+-" else self._expand_crossed
                terms = expand(first, adding)
                for operator, operand in rest:
                    right = expand(operand, adding != (operator == "-"))
                    terms = _combine(terms, operator, right)
                return terms
        variable = resolved(expression, self.table)
        (self.named if adding else self.removed).add(variable)
        return {self._variable(variable): None}


def _is_test(expression: Expression) -> bool:
    """Whether it can only be a true-or-false variable, as `x > 3` and `g %in% c(1, 2)` are."""
    match expression:
        case Chain(_, (("%in%", wanted),)):
            return not names_in(wanted)
        case Chain(_, ((operator, _), *_)):
            return operator in ("==", "!=", "<", "<=", ">", ">=", "&")
        case Prefix("!", operand):
            return not isinstance(operand, Chain)  # R would read !a + b as !(a + b)
    return False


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
        case "|" | "||":
            raise ValueError(
                f"{operator} cannot join terms; put a random term in parentheses, as in (1 | g)"
            )
        case _:
            raise ValueError(
                f"{operator} cannot join terms; for arithmetic, write I(a {operator} b)"
            )
    return left


def _cross(left: Iterable[frozenset[int]], right: Iterable[frozenset[int]]) -> _Terms:
    terms: _Terms = {}
    for one in left:
        terms.update((one | other, None) for other in right)
        _require_few(len(terms))
    return terms


def _require_few(count: int) -> None:
    if count > MAX_TERMS:
        raise ValueError(f"the formula has more than {MAX_TERMS:,} terms")


def _power(base: _Terms, power: Expression) -> _Terms:
    order = power.value if isinstance(power, Literal) else None
    if not (isinstance(order, float) and order.is_integer() and order >= 1):
        raise ValueError(
            f"^{written(power)} must be a whole order of interaction; for a power, write I(x^2)"
        )
    if all(len(term) == 1 for term in base):  # the usual case, which has a short cut
        variables, orders = [min(term) for term in base], range(1, min(int(order), len(base)) + 1)
        _require_few(sum(math.comb(len(base), size) for size in orders[:20]))
        sets = (map(frozenset, itertools.combinations(variables, size)) for size in orders)
        return dict.fromkeys(itertools.chain.from_iterable(sets))
    terms = base
    for _ in range(int(order) - 1):
        count, terms = len(terms), terms | _cross(base, terms)
        if len(terms) == count:
            break
    return terms
