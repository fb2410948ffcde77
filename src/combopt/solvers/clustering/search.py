"""The search over k-means optima, in rounds of three kinds of turn.

A run of *swaps* moves centres far, which mends a wrong share-out of centres among groups. *Label
annealing* lets all centres drift together where the data have no clear groups. A *fresh start*
merges the rows into a few weighted ones and searches on those, where a transfer moves a whole
group, as k-means on single rows cannot.
"""

import itertools
import math

import numpy as np

from combopt.array_types import Floats
from combopt.compiled.packed import packed
from combopt.solvers.budget import SolverBudget
from combopt.solvers.clustering.grouping import Grouping, new_grouping
from combopt.solvers.clustering.kmeans import anneal_labels, polish, recentre
from combopt.solvers.clustering.seeding import seed
from combopt.solvers.clustering.swaps import Trials, appraise, try_swaps

# Work is counted in about nanoseconds. Less than this is not worth handing to threads.
_BRIEF_WORK = 300_000
_BATCH_WORK, _FEWEST_IN_BATCH, _MOST_IN_BATCH = 20_000_000, 8, 256

# The shortest run of swaps has so many trials, or more very cheap ones. Its work is limited too.
_TRIALS, _TRIALS_PER_CLUSTER, _CHEAP_WORK, _MOST_CHEAP_TRIALS = 40, 10, 1_000_000, 200
_SWAP_SWEEPS, _SWAP_WORK = 20, 20_000_000
# The temperature of swaps starts at this share of a cluster's mean sum of squares.
_SWAP_HEAT = 0.08
# Labels are annealed twice, side by side. Each run has a first temperature, as a multiple of the
# variance within clusters, and a momentum; above 0.5 that would make the centres swing.
_LABEL_SCHEDULES, _LABEL_SWEEPS = ((1.5, 0.25), (0.6, 0.35)), 50
_MERGED, _MERGED_PER_CLUSTER, _MOST_MERGED, _FRESH_STARTS = 100, 8, 4100, 3

# A kind of turn grows when it gains this share of the sum of squares.
_GAIN, _GROWTH, _LONGEST = 2e-5, 3, 3**8
# Without a limit, the search ends after a round without such a gain, or at these bounds.
_ROUNDS, _LEAST_WORK, _MOST_WORK = 3, 4_000_000, 30_000_000_000


class SwapSearch:
    """`labels` is the best clustering. In the user's terms its value is unit × (total + base)."""

    def __init__(
        self,
        rows: Floats,
        weights: Floats,
        k: int,
        budget: SolverBudget,
        unit: float,
        base: float = 0.0,
    ) -> None:
        self._rows, self._weights, self._k = rows, weights, k
        self._budget, self._unit, self._base = budget, unit, base
        self._rng = np.random.default_rng(budget.seed)
        self._current = new_grouping(rows, weights, k)
        self._spares: list[Grouping] = []
        winner, works = np.zeros(1, np.int64), np.zeros(_MOST_IN_BATCH, np.int64)
        cumulative, uses = np.zeros(len(rows)), np.zeros(k)
        self._trials = packed(Trials(cumulative, uses, winner, works, budget.halt))
        self._sweep_work = self._trial_work = len(rows) * (20 + self._current.centres.size // 20)
        self._trials_per_success, self._work = 0.0, 0
        self.labels, self.total = self._current.labels, math.inf

    def run(self) -> None:
        """Turns that gain grow longer. Label annealing always does, as only a long one may gain."""
        self._start(0.0, max(_SWAP_SWEEPS * self._sweep_work // 2, _SWAP_WORK // 8))
        lengths = {self._anneal_labels: 1, self._start_afresh: 1, self._swap_turn: 1}
        for rounds in itertools.count(1):
            began, gainful = self._work, []
            for turn, length in lengths.items():
                if self._is_over():
                    return
                before = self.total
                turn(length)
                gainful += [turn] * (self.total < before * (1 - _GAIN))
            is_idle = not gainful and self._work > _LEAST_WORK
            is_costly = self._work + _GROWTH * (self._work - began) > _MOST_WORK
            if not self._budget.open_ended and (is_idle or is_costly or rounds == _ROUNDS):
                return
            for turn in {*gainful, self._anneal_labels} if gainful else lengths:
                lengths[turn] = min(lengths[turn] * _GROWTH, _LONGEST)

    def _start(self, heat: float, work: int) -> None:
        seed(self._current, self._rng)
        self._descend()
        self._anneal_by_swaps(1, work, heat)

    def _start_afresh(self, length: int) -> None:
        count = min(_MERGED + _MERGED_PER_CLUSTER * self._k, len(self._rows) // 3)
        if not 2 * self._k <= count <= _MOST_MERGED:
            return
        merged = new_grouping(self._rows, self._weights, count)
        work, began = max(_SWAP_SWEEPS * self._sweep_work // 4, _CHEAP_WORK), self._work

        def merge(grouping: Grouping) -> None:
            seed(grouping, self._rng, self._budget.halt, greedy=False)
            recentre(grouping)

        for _ in range(_FRESH_STARTS * length):
            if self._is_over() or self._work - began > 10 * length * work:
                break
            self._budget.map(merge, [merged], brief=self._sweep_work < _BRIEF_WORK)
            rows, base = merged.centres[:, :count].T.copy(), float(merged.tally["total"])
            search = SwapSearch(rows, merged.masses, self._k, self._budget, self._unit, base)
            search._rng = self._rng
            search._start(_SWAP_HEAT, work)
            self._current.labels[:] = search.labels[merged.labels]
            self._work += search._work + len(self._rows) * merged.centres.size // 20
            self._descend(self.total)
        self._current.labels[:] = self.labels
        self._descend()

    def _swap_turn(self, length: int) -> None:
        self._anneal_by_swaps(
            length, length * max(_SWAP_SWEEPS * self._sweep_work, _SWAP_WORK), _SWAP_HEAT
        )

    def _is_over(self) -> bool:
        return self._k == 1 or self.total == 0 or self._budget.poll() is not None

    def _enough(self) -> float:
        """The total that meets the target, with a margin for rounding on the way back."""
        target = self._budget.target * (1 - 1e-14) / self._unit
        return math.inf if self._k == 1 else max(target - self._base, 0.0)

    def _take_spares(self, count: int) -> list[Grouping]:
        while len(self._spares) < count:
            self._spares.append(new_grouping(self._rows, self._weights, self._k))
        return self._spares[:count]

    def _descend(self, goal: float = math.inf) -> None:
        """Take the current labels to a local optimum, and get ready to swap from there."""
        current, budget = self._current, self._budget
        current.tally["work"] = 0

        def descend(enough: float) -> None:
            polish(current, goal, enough, budget.halt)
            appraise(current, self._trials)

        budget.map(descend, [self._enough()], brief=self._sweep_work < _BRIEF_WORK)
        self._work += int(current.tally["work"])
        if current.tally["total"] < self.total:
            self.labels, self.total = current.labels.copy(), float(current.tally["total"])
        budget.record((self.total + self._base) * self._unit, budget.evaluations == 0)

    def _anneal_labels(self, length: int) -> None:
        """Anneal the labels of the best clustering, and make the best one current."""
        budget, copies = self._budget, self._take_spares(len(_LABEL_SCHEDULES))
        sweeps = min(_LABEL_SWEEPS * length, budget.evaluations_left // len(copies))
        variance = self.total / self._weights.sum() / self._rows.shape[1]
        for grouping in copies:
            grouping.labels[:], grouping.travelled[:], grouping.tally["work"] = self.labels, 0, 0
            grouping.stream["position"] = self._rng.integers(2**62)

        def anneal(at: int) -> None:
            recentre(copies[at])
            (heat, momentum), past = _LABEL_SCHEDULES[at], np.zeros((2, *copies[at].centres.shape))
            anneal_labels(copies[at], heat * variance, momentum, sweeps, past, budget.halt)
            polish(copies[at], self.total, self._enough(), budget.halt)

        budget.map(anneal, range(len(copies)), brief=sweeps * self._sweep_work < _BRIEF_WORK)
        budget.record(math.inf, sweeps * len(copies))
        self._work += sum(int(grouping.tally["work"]) for grouping in copies)
        best = min(copies, key=lambda grouping: float(grouping.tally["total"]))
        self._current.labels[:] = best.labels if best.tally["total"] < self.total else self.labels
        self._descend()

    def _anneal_by_swaps(self, length: int, work: int, heat: float) -> None:
        """Anneal by swaps, cooling to zero shortly before the trials or the work run out."""
        cheap = min(_CHEAP_WORK // self._sweep_work, _MOST_CHEAP_TRIALS)
        trials = length * (_TRIALS + _TRIALS_PER_CLUSTER * self._k + cheap)
        made, began, spent = 0, self._work, 0.0
        while spent < 1 and not self._is_over():
            temperature = heat * max(1 - 1.25 * spent, 0) * self.total / self._k
            made += self._swap(temperature, trials // 8)
            spent = max(made / trials, (self._work - began) / work)

    def _swap(self, temperature: float, most: int) -> int:
        """Make trials until one succeeds, and return their number."""
        budget, trials = self._budget, self._trials
        batch = min(max(_BATCH_WORK // self._trial_work, _FEWEST_IN_BATCH), _MOST_IN_BATCH)
        batch = min(batch, most, budget.evaluations_left)
        brief = max(self._trials_per_success, 1) * self._trial_work < _BRIEF_WORK
        spares = self._take_spares(1 if brief else min(budget.workers, batch))
        trials.winner[0], batch_seed = batch, int(self._rng.integers(2**62))

        def attempt(at: int) -> None:
            try_swaps(self._current, spares[at], trials, batch_seed, at, len(spares), temperature)

        budget.map(attempt, range(len(spares)), brief=brief)
        winner = int(trials.winner[0])
        made = min(winner + 1, batch)
        work = int(trials.works[:made].sum())
        self._work, self._trial_work = self._work + work, 1 + work // made
        self._trials_per_success += (made - self._trials_per_success) / 4
        budget.record(math.inf, made)
        if winner < batch:
            at = winner % len(spares)
            self._current, self._spares[at] = spares[at], self._current
            self._descend()
        return made
