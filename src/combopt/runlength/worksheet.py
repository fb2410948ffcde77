"""The runs that have been ordered: which are still to do, and how the others turned out."""

from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from combopt.runlength.experiment import Experiment, Outcome
from combopt.runlength.ledger import Ledger

# This many experiments take turns, so that an interrupted study has some runs of each.
IN_TURN = 16
_TURNS = 256


class Order(NamedTuple):
    """One run of `experiment` for each seed."""

    label: str
    experiment: Experiment
    seeds: Sequence[int]
    cutoff: int | None = None  # in place of the experiment's own


class Worksheet:
    """Orders are known by their index, and runs by their place among its seeds."""

    def __init__(self, orders: Sequence[Order], ledger: Ledger | None) -> None:
        self.orders, self.ledger = orders, ledger
        self.experiments = [order.experiment.cut_off_at(order.cutoff) for order in orders]
        self._outcomes: list[list[Outcome | None]] = [[None] * len(o.seeds) for o in orders]
        self._series: list[int] = []
        for index, order in enumerate(orders if ledger else ()):
            assert ledger is not None
            self._series.append(ledger.series(order.label, self.experiments[index]))
            self._outcomes[index] = ledger.outcomes(self._series[index], order.seeds)
        self._total = sum(map(len, self._outcomes))
        self._done = self._total - sum(column.count(None) for column in self._outcomes)

    def missing(self, index: int) -> list[int]:
        return [place for place, outcome in enumerate(self._outcomes[index]) if outcome is None]

    def turns(self) -> deque[tuple[int, list[int]]]:
        """The missing runs, a few of one order at a time."""
        turns = [
            (index // IN_TURN, first / len(places), index, places[first : first + size])
            for index, places in enumerate(map(self.missing, range(len(self.orders))))
            for size in [1 + len(places) // _TURNS]
            for first in range(0, len(places), size)
        ]
        return deque(turn[2:] for turn in sorted(turns))

    def enter(self, index: int, place: int, outcome: Outcome) -> None:
        self._outcomes[index][place] = outcome
        self._done += 1
        if self.ledger is not None:
            self.ledger.add(self._series[index], self.orders[index].seeds[place], outcome)

    def save_if_due(self, *_: object) -> None:
        if self.ledger is not None:
            self.ledger.save(if_due=True)

    @property
    def share_done(self) -> float:
        return self._done / max(self._total, 1)

    def complete(self) -> list[list[Outcome]]:
        """Each order's outcomes up to the first that is missing: the rest favour short runs."""
        return [list(filter(None, takewhile(bool, column))) for column in self._outcomes]
