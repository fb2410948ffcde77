"""The method and the budget of a caller who names none."""

from combopt.engine.method import Method
from combopt.engine.spaces.integers import Choices, Integers
from combopt.engine.spaces.reals import Reals
from combopt.engine.spaces.space import Space
from combopt.methods.annealing import Annealing
from combopt.methods.exhaustive import Exhaustive
from combopt.methods.genetic import Genetic
from combopt.methods.local_search import IteratedLocalSearch


def default_budget(space: Space) -> int:
    return min(max(10_000, 500 * space.length), 1_000_000)


def choose_method(space: Space, budget: int, hybrid: bool) -> Method:
    """Enumerate if `budget` allows; else take the method that does best across problems."""
    if hybrid:
        return Genetic(population=20)
    if space.has_at_most(budget):
        return Exhaustive()
    # Annealing's steps come in all sizes, and it drifts across the plateaus common in choices.
    return Annealing() if isinstance(space, Integers | Choices | Reals) else IteratedLocalSearch()
