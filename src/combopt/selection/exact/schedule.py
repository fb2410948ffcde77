"""How `auto` and `exact` divide their time between searching and proving."""

import math
from typing import Protocol

from combopt.runtime.budget import Budget
from combopt.runtime.scheduler import Scheduler
from combopt.selection.exact.checkpoint import ProofCheckpoint
from combopt.selection.exact.proof import MILLISECOND, Proof
from combopt.selection.problem import Problem
from combopt.selection.scores.ranking import Ranking, merge
from combopt.selection.search.outcome import Outcome

_FIRST_ESTIMATE = 0.15
"""The seconds that a proof runs before its length is first estimated, if a quick sample will do."""
_QUICK_SAMPLE = 40 * MILLISECOND
_BOUND_SHARE, _BOUND_ROUNDS = 0.08, 6


class Finder(Protocol):
    """A source of good models, which it records in the ranking."""

    @property
    def evaluations(self) -> int: ...

    def search_briefly(self) -> None:
        """Search about as long as an easy proof takes."""

    def search_longer(self) -> None:
        """Search long enough that a hard proof should start from the optimum."""

    def search_fully(self, seconds: float = math.inf) -> None:
        """Search as the last word, or until about this long has been spent searching in all."""


class Prover:
    """Runs a proof from a good incumbent, falling back to less when time is short.

    The ladder is: the whole ranking, then only its first place, then a lower bound on that.
    """

    def __init__(
        self,
        problem: Problem,
        ranking: Ranking,
        budget: Budget,
        finder: Finder,
        workers: int,
        *,
        gives_up: bool,
        scheduler: Scheduler | None = None,
        checkpoint: ProofCheckpoint | None = None,
    ) -> None:
        self._problem, self._ranking, self._budget, self._finder = problem, ranking, budget, finder
        self._workers, self._gives_up = workers, gives_up
        self._reserve = _BOUND_SHARE * budget.limit if budget.limit < math.inf else 0.0
        self._scheduler, self._checkpoint = scheduler, checkpoint
        self._proofs: list[Proof] = []
        self._estimates: dict[Proof, tuple[float, float]] = {}

    def run(self) -> Outcome:
        if self._checkpoint is None:
            return self._run()
        earlier = self._checkpoint.earlier_evaluations
        if self._checkpoint.is_complete:
            return Outcome("proven", earlier, math.inf)
        outcome = self._run()
        self._checkpoint.save(outcome.evaluations)
        outcome.evaluations += earlier
        return outcome

    @property
    def _evaluations(self) -> int:
        return self._finder.evaluations + sum(proof.models for proof in self._proofs)

    @property
    def _remote_width(self) -> int:
        return 1 if self._scheduler is None else self._scheduler.width

    def _run(self) -> Outcome:
        budget, finder, reason = self._budget, self._finder, "proven"
        finder.search_briefly()
        is_tried = not (self._is_out_of_time() or (self._gives_up and self._is_beyond_reach()))
        bound = self._prove() if is_tried else None
        if bound != math.inf:
            reason = "time_limit" if self._is_out_of_time() else "too_large"
            bound = self._raise_bound(_BOUND_ROUNDS * is_tried) if bound is None else bound
            finder.search_fully()
            reason = "interrupted" if budget.interrupt.requested else reason
        return Outcome(reason, self._evaluations, bound)

    def _prove(self) -> float | None:
        """The bound reached: infinite if the whole ranking is proven, None if no place is."""
        ranking, whole = self._ranking, self._proof(self._ranking, "whole")
        if whole.run(1, lambda: whole.work >= 2 * MILLISECOND or self._is_out_of_time()):
            return math.inf
        # Where steps are dear, a longer search can cost more than the whole proof.
        head_start = min(
            50 * self._problem.regression.step_cost(self._problem.rules), 50 * MILLISECOND
        )
        if head_start > 10 * MILLISECOND and whole.run(
            self._workers, lambda: whole.work >= head_start or self._is_out_of_time()
        ):
            return math.inf
        self._finder.search_longer()
        if self._begin(whole):
            return math.inf
        can_settle_for_first = len(ranking.scores) == 1 < ranking.scores.size and self._reserve
        hope = 2.0 if self._gives_up else math.inf
        if self._pursue(whole, 0.2 if can_settle_for_first else hope):
            return math.inf
        if self._is_out_of_time() or not can_settle_for_first:
            return None
        first = self._proof(self._first_place(), "first")
        first_is_proven = self._begin(first) or self._pursue(first, hope)
        merge(ranking, first.ranking)
        if not first_is_proven:
            return None
        return math.inf if self._pursue(whole, hope / 4) else self._best

    def _is_beyond_reach(self) -> bool:
        """With more columns than rows no fit bounds anything, so count the models to list."""
        problem, scoring = self._problem, self._problem.regression.yardstick.scoring
        if not problem.columns.is_wide:
            return False
        sizes = min(problem.rules.max_size + 1, len(scoring.slope))
        could_win = problem.regression.least_scores()[:sizes] + scoring.by_size[:sizes] < self._best
        unbounded, size = max(problem.n_groups - problem.design.n_rows, 0), int(could_win.sum()) - 1
        models = math.comb(unbounded, max(min(size, unbounded // 2, 20), 0))
        seconds = models * problem.regression.listing_cost * 1e-9 / self._workers
        return seconds > self._budget.limit and seconds > self._budget.limit * self._remote_width

    @property
    def _best(self) -> float:
        return float(self._ranking.scores.min())

    def _proof(self, ranking: Ranking, name: str | None = None) -> Proof:
        """A proof with a name is kept in the checkpoint."""
        self._proofs.append(proof := Proof(self._problem, ranking, self._budget))
        if name and self._checkpoint:
            self._checkpoint.track(name, proof)
        return proof

    def _first_place(self, ceiling: float = math.inf) -> Ranking:
        ranking = self._problem.ranking(1)
        merge(ranking, self._ranking)
        return ranking._replace(ceiling=ceiling)

    def _is_out_of_time(self) -> bool:
        return self._budget.interrupt.requested or self._budget.remaining <= self._reserve

    def _begin(self, proof: Proof) -> bool:
        """An easy proof ends here, sooner than its data could reach an executor's workers."""
        finished = self._run_for(proof, _FIRST_ESTIMATE * self._least_sample / _QUICK_SAMPLE)
        if self._scheduler is not None and not (finished or self._is_out_of_time()):
            proof.move_to(self._scheduler)
        return finished

    def _run_for(self, proof: Proof, seconds: float, total_work: float = math.inf) -> bool:
        budget = self._budget
        began, rate = budget.elapsed, proof.work / max(proof.seconds, 1e-9)

        def should_pause() -> bool:
            if budget.progress.due:
                title = self._problem.criterion.title
                text = f"Proving: best {title} {proof.ranking.scores.min():.6g}"
                if proof.work < total_work < math.inf:
                    left = _duration((total_work - proof.work) / rate)
                    share = (proof.earlier_work + proof.work) / (proof.earlier_work + total_work)
                    text += f", {share:.0%} done, about {left} left"
                budget.progress.show(text)
            overdue = proof.work > total_work and budget.elapsed - began > seconds / 3
            return overdue or budget.elapsed - began >= seconds or self._is_out_of_time()

        if (checkpoint := self._checkpoint) is None:
            return proof.run(self._workers, should_pause)
        while (
            not proof.run(self._workers, lambda: should_pause() or checkpoint.due)
            and checkpoint.due
        ):
            checkpoint.save(self._evaluations)
        return proof.finished

    @property
    def _least_sample(self) -> float:
        """The least work from which a tree's size is estimated."""
        fits = 50 * self._problem.regression.fit_cost(self._problem.rules)
        return max(_QUICK_SAMPLE, min(fits, 1e9 * self._budget.limit / 30))

    def _seconds_left(self, proof: Proof) -> float:
        work, made_at, total = proof.work, *self._estimates.get(proof, (-1.0, 0.0))
        if work > made_at:
            share = 0.05 * work / self._remote_width  # the workers wait meanwhile
            total = proof.estimate_work(max(share, self._least_sample)) - proof.earlier_work
            self._estimates[proof] = work, total
        return max(total - work, work / 3) * proof.seconds / max(work, 1.0)

    def _pursue(self, proof: Proof, hope: float) -> bool:
        """Run a proof to its end, checking at ever longer intervals that it can get there.

        It stops when the estimate exceeds `hope` times the time that remains.
        """
        while not self._is_out_of_time():
            total_work = math.inf
            if self._gives_up:  # estimates can be far too low, so the search keeps up its share
                self._finder.search_fully(2 * proof.seconds)
                merge(proof.ranking, self._ranking)
            if hope < math.inf or self._budget.progress.enabled:
                left = self._seconds_left(proof)
                if left > hope * self._budget.remaining:
                    return False
                total_work = proof.work * (1 + left / max(proof.seconds, 1e-9))
            if self._run_for(proof, max(2 * proof.seconds, 0.4), total_work):
                return True
        return False

    def _raise_bound(self, rounds: int) -> float:
        """Bisect for a score that a short proof can show no model to be below.

        The tree shrinks exponentially as that score falls, so this gives a far better bound than
        the unexplored nodes of the unfinished proof would.
        """
        budget = self._budget
        low, high = float(self._problem.regression.least_scores().min()), self._best
        share = max(_BOUND_SHARE * budget.elapsed, 0.06) / _BOUND_ROUNDS
        allowance = min(share, 0.03) if budget.interrupt.requested else share
        for _ in range(rounds if high - low < math.inf else 0):
            if budget.remaining <= 0:
                break
            middle, until = (low + high) / 2, min(budget.elapsed + allowance, budget.limit)
            proof = self._proof(self._first_place(middle))
            if proof.run(self._workers, lambda until=until: budget.elapsed >= until):  # type: ignore[misc]
                low = middle
            else:
                high = middle
            merge(self._ranking, proof.ranking)
        return low


def _duration(seconds: float) -> str:
    for unit, length in [("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("min", 60)]:
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
