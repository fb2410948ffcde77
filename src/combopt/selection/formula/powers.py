"""Terms as products of powers, so that hierarchy can see that I(t^2) contains t."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from combopt.selection.formula.syntax import PARENTHESES, Call, Chain, Expression, Literal

_HIGHEST_POWER = 100


def _base(expression: Expression) -> Expression:
    """Without brackets or a shift, which changes no model that has the lower powers."""
    match expression:
        case Call(function, (inside,), ()) if function in (PARENTHESES, "I"):
            return _base(inside)
        case Chain(first, (("+" | "-", Literal()),)):
            return _base(first)
    return expression


def _as_power(variable: Expression) -> tuple[Expression, int]:
    match _base(variable):
        case Chain(base, (("^", Literal(float(power), _)),)):
            if power.is_integer() and 1 <= power <= _HIGHEST_POWER:
                return _base(base), int(power)
        case Chain(base, rest) if all(part == ("*", base) for part in rest):
            return _base(base), 1 + len(rest)
    return _base(variable), 1


def _powers(term: Iterable[Expression]) -> Counter[Expression]:
    powers = Counter[Expression]()
    for base, power in map(_as_power, term):
        powers[base] += power
    return powers


def contains(term: Iterable[Expression], part: Iterable[Expression]) -> bool:
    return _powers(part) <= _powers(term)


def lower_powers(
    terms: Sequence[Collection[Expression]], exempt: Collection[Expression]
) -> Iterator[tuple[int, int]]:
    """The position of each term that has a power, with that of each term which it contains."""
    calls = {part for term in terms for part in term if isinstance(part, Call)}.difference(exempt)
    raised = {part for part in calls if _as_power(part)[1] > 1}
    if not raised:
        return
    positions: dict[frozenset[tuple[Expression, int]], int] = {}
    for position, term in enumerate(terms):
        positions.setdefault(frozenset(_powers(term).items()), position)
    for position, term in enumerate(terms):
        if not raised.isdisjoint(term):
            powers = _powers(term)
            choices = itertools.product(*(range(power + 1) for power in powers.values()))
            for lower in itertools.islice(choices, 100_000):
                key = frozenset(pair for pair in zip(powers, lower, strict=True) if pair[1])
                if key in positions and lower != tuple(powers.values()):
                    yield position, positions[key]
