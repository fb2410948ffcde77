"""The method and the budget of a caller who names none."""

from combopt.engine.method import Method
from combopt.engine.spaces.space import Space
from combopt.methods.exhaustive import Exhaustive
from combopt.methods.genetic import Genetic
from combopt.methods.portfolio.lead_in import PortfolioThenExhaustive
from combopt.methods.portfolio.portfolio import Portfolio

_TOO_FEW_TO_SEARCH = 32


def default_budget(space: Space) -> int:
    return min(max(10_000, 500 * space.length), 1_000_000)


def choose_method(space: Space, budget: int, *, hybrid: bool, leads_in: bool) -> Method:
    """Enumerate if `budget` allows; else take the method that does best across problems.

    `leads_in` says that an enumeration may be cut short, and can afford a search before it.
    """
    if hybrid:
        return Genetic(population=20)
    if not space.has_at_most(budget):
        return Portfolio()
    if leads_in and not space.has_at_most(_TOO_FEW_TO_SEARCH):
        return PortfolioThenExhaustive()
    return Exhaustive()
