"""Racing candidates: more and more runs for those that may still be the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from combopt.engine.method import Method
from combopt.runlength.experiment import Experiment, RunOutcome
from combopt.runlength.lengths import RunLengths
from combopt.runlength.measures import Measure
from combopt.runlength.runs import Batch, RunMaker

_FIRST_RUNS = 16
# A candidate is out when its range, of so many standard errors, lies wholly behind another's.
_MARGIN = 1.75


@dataclass
class Candidate:
    """One setting with one budget, and its outcomes on each problem."""

    settings: dict[str, Any]
    method: Method
    experiments: list[Experiment]
    free: bool  # whether its runs show what any shorter cut-off would do
    repeats: int  # short runs are cheap, and get this many times as many
    outcomes: list[list[RunOutcome]] = field(default_factory=list)
    dropped: bool = False


class Race:
    def __init__(self, candidates: list[Candidate], measure: Measure, maker: RunMaker) -> None:
        self.candidates, self.measure, self._maker = candidates, measure, maker
        self.best_values = [math.inf] * len(candidates[0].experiments)
        self.evaluations = 0
        for candidate in candidates:
            candidate.outcomes = [[] for _ in self.best_values]

    def outcomes_of(self, batches: Sequence[Batch], stage: str) -> list[list[RunOutcome]]:
        columns = self._maker.make(batches, stage)
        if self._maker.budget.stop_reason:
            raise KeyboardInterrupt
        self.evaluations += sum(outcome.evaluations for column in columns for outcome in column)
        return columns

    def lengths(self, candidate: Candidate) -> list[RunLengths]:
        """The candidate's runs on each problem, at the cut-off that it would be given."""
        found = []
        for experiment, outcomes, best in zip(
            candidate.experiments, candidate.outcomes, self.best_values, strict=True
        ):
            runs = experiment.run_lengths(outcomes, best)
            if candidate.free and len(runs.successes):
                runs = runs.restarted_at(runs.best_cutoff(self.measure.name))
            found.append(runs)
        return found

    def _range(self, candidate: Candidate) -> tuple[float, float]:
        """The least and the most that the candidate's badness, averaged over problems, may be.

        Near its best cut-off a restarted search's cost has a deviation as large as its mean, so the
        log of a cost that rests on k successes has a standard error of about 1/√k.
        """
        badness, variance, unsolved = [], 0.0, False
        for runs in self.lengths(candidate):
            if not len(runs.successes):  # at best, it was one evaluation short of a success
                early = runs.early_failures[:-1]
                runs = RunLengths([runs.cutoff], runs.runs, runs.cutoff, early_failures=early)
                unsolved = True
            badness.append(float(self.measure.badness(runs.measure(self.measure.name))))
            variance += 1 / len(runs.successes)
        middle, margin = float(np.mean(badness)), _MARGIN * math.sqrt(variance) / len(badness)
        return middle - margin, math.inf if unsolved else middle + margin

    def _extend(self, runs: int) -> None:
        batches, homes = [], []
        for place, candidate in enumerate(self.candidates):
            for problem, outcomes in enumerate([] if candidate.dropped else candidate.outcomes):
                label, experiment = f"{place} on {problem}", candidate.experiments[problem]
                batches.append(Batch(label, experiment, runs * candidate.repeats, len(outcomes)))
                homes.append((problem, outcomes))
        columns = self.outcomes_of(batches, f"{len(batches):,} still in the race, to {runs:,} runs")
        for (problem, outcomes), column in zip(homes, columns, strict=True):
            outcomes += column
            self.best_values[problem] = min(self.best_values[problem], min(column).value)

    def winner(self, runs: int, drop: bool) -> Candidate | None:
        """Double the runs up to `runs`, and return the candidate that is best at its worst."""
        alive, done = self.candidates, 0
        while True:
            done = min(runs, max(2 * done, _FIRST_RUNS) if drop else runs)
            self._extend(done)
            ranges = [self._range(candidate) for candidate in alive]
            bar, leader = min((high, place) for place, (_, high) in enumerate(ranges))
            if done == runs:
                return alive[leader] if bar < math.inf else None
            for candidate, (low, _) in zip(alive, ranges, strict=True):
                candidate.dropped = low > bar
            alive = [candidate for candidate in alive if not candidate.dropped]
