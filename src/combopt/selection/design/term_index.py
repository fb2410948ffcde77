"""Looking up the terms that options name."""

from collections.abc import Sequence

from combopt.formats import Table
from combopt.report.wording import listed
from combopt.selection.formula.algebra import Product, RightSide
from combopt.selection.formula.factors import FACTOR_FUNCTIONS
from combopt.selection.formula.syntax import Call, Expression, label, parse


class TermIndex:
    """Finds terms by the names that users give them: `b:a` is `a:b`, and C(x) is factor(x)."""

    def __init__(self, products: Sequence[Product], table: Table) -> None:
        self._products, self._table = products, table
        self._positions: dict[object, int] = {}

    def find(self, name: str, option: str) -> int:
        if not self._positions:
            for position, product in enumerate(self._products):
                self._positions[":".join(map(label, product))] = position
                self._positions.setdefault(frozenset(map(label, product)), position)
                self._positions[_key(product)] = position
        for key in (name, frozenset(name.split(":")), self._table.find(name) or self._parsed(name)):
            if key in self._positions:
                return self._positions[key]
        from difflib import get_close_matches

        names = [key for key in self._positions if isinstance(key, str)]
        close = get_close_matches(name, names)
        hint = f"did you mean {' or '.join(close)}?" if close else f"they are {listed(names, 12)}"
        raise ValueError(f"{option} names {name!r}, which is not among the terms; {hint}")

    def _parsed(self, name: str) -> frozenset[Expression]:
        try:
            (product,) = RightSide(self._table, []).products(parse(name))
        except ValueError:
            return frozenset()
        return _key(product)


def _key(product: Product) -> frozenset[Expression]:
    return frozenset(
        part._replace(function="C")
        if isinstance(part, Call) and part.function in FACTOR_FUNCTIONS
        else part
        for part in product
    )
