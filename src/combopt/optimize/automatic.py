"""The method and the budget of a caller who names none."""

from combopt.engine.method import Method
from combopt.engine.spaces.space import Space
from combopt.methods.exhaustive import Exhaustive
from combopt.methods.genetic import Genetic
from combopt.methods.portfolio.portfolio import Portfolio


def default_budget(space: Space) -> int:
    return min(max(10_000, 500 * space.length), 1_000_000)


def choose_method(space: Space, budget: int, hybrid: bool) -> Method:
    """Enumerate if `budget` allows; else take the method that does best across problems."""
    if hybrid:
        return Genetic(population=20)
    return Exhaustive() if space.has_at_most(budget) else Portfolio()
