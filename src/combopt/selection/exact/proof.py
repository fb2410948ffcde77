"""Running a search tree to exhaustion on threads or an executor, and estimating its size."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from combopt.report.wording import duration
from combopt.runtime.budget import Budget
from combopt.runtime.scheduler import Scheduler
from combopt.selection.exact.distribution import DistributedFrontier
from combopt.selection.models.space import Tree
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import FREE, Model
from combopt.selection.scores.ranking import Ranking, assign, copy_of, merge

MILLISECOND = 1e6
"""In units of work."""
_SHORTEST_SLICE, _LONGEST_SLICE = 0.5 * MILLISECOND, 10 * MILLISECOND


class _Thread:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.busy = False
        self._seen = b""

    def share(self, ranking: Ranking) -> None:
        """Pool this thread's best models with everyone's."""
        own = self.tree.scorer.ranking
        if own.models.tobytes() + own.scores.tobytes() != self._seen:
            merge(ranking, own)
        assign(own, ranking)
        self._seen = own.models.tobytes() + own.scores.tobytes()


class Proof:
    """Shows that no model outside `ranking` deserves a place in it, adding any that does.

    Threads work in short slices. Between slices they pool their rankings, and keep a few subtrees
    in a queue for whichever of them finishes first. A proof can be paused and run again.
    """

    def __init__(self, problem: Problem, ranking: Ranking, budget: Budget) -> None:
        self._problem, self.ranking, self._budget = problem, ranking, budget
        self._root = np.full(problem.n_groups, FREE, np.uint8)
        self._queue: deque[Model] = deque([self._root])
        self._workers: list[_Thread] = []
        self._turn = threading.Condition()
        self._halted = False
        self._distributed: DistributedFrontier | None = None
        self._remote_work, self._remote_models = 0.0, 0
        self.seconds = 0.0
        """How long the work so far takes with all the workers in use."""
        self.earlier_work = 0.0
        """What a checkpoint has spared, which is no part of `work`."""
        self.expected_work = math.inf
        """What `work` will be at the end, as of the last `estimate`."""
        self._estimated_at, self._pace = -1.0, 0.0

    @property
    def finished(self) -> bool:
        if self._distributed is not None:
            return self._distributed.finished
        return not self._queue and not any(worker.busy for worker in self._workers)

    @property
    def work(self) -> float:
        return self._remote_work + float(
            sum(worker.tree.effort["spent"] for worker in self._workers)
        )

    @property
    def models(self) -> int:
        return self._remote_models + int(
            sum(worker.tree.effort["models"] for worker in self._workers)
        )

    def _new_tree(self) -> Tree:
        return self._problem.bounded_space.tree(self._problem.scorer(copy_of(self.ranking)))

    def frontier(self) -> list[Model]:
        """The subtrees that a paused proof has yet to search."""
        if self._distributed is not None:
            return self._distributed.subtrees()
        busy = (worker.tree for worker in self._workers if worker.busy)
        return [*self._queue, *(subtree for tree in busy for subtree in tree.frontier())]

    def resume(self, frontier: list[Model], work: float) -> None:
        """Start where another proof stopped, whose ranking was no better than this one's."""
        self._queue, self.earlier_work = deque(frontier), work

    def rank(self, models: Iterable[Model]) -> None:
        """Rank models found elsewhere. They are scored here, so that all round alike."""
        self._workers = self._workers or [_Thread(self._new_tree())]
        worker = self._workers[0]
        for model in models:
            worker.tree.begin(model)
            worker.tree.advance(math.inf)
        worker.share(self.ranking)

    def move_to(self, scheduler: Scheduler) -> None:
        """From now on, `run` uses these workers. Their tasks go on during a pause."""
        self._distributed = DistributedFrontier(scheduler, self.frontier())
        self.seconds *= len(self._workers) / scheduler.width

    def _run_remotely(
        self, distributed: DistributedFrontier, should_pause: Callable[[], bool]
    ) -> bool:
        while not (self.finished or should_pause()):
            for result in distributed.step(self.ranking):
                self.rank(result.models)
                self._remote_work += result.work
                self._remote_models += result.evaluations
                self.seconds += result.seconds / distributed.scheduler.width
                self._problem.model_space.failures[0] += result.failures
        return self.finished

    def run(self, threads: int, should_pause: Callable[[], bool]) -> bool:
        """Work until finished, and then return True, or until `should_pause`.

        Only the calling thread asks `should_pause`. Never lower `threads` between runs.
        """
        if self._distributed is not None:
            return self._run_remotely(self._distributed, should_pause)
        began, self._halted = self._budget.elapsed, False
        while len(self._workers) < threads:
            self._workers.append(_Thread(self._new_tree()))
        if threads == 1:
            self._work(self._workers[0], should_pause)
        else:
            with Scheduler(self._work, self._budget, threads - 1) as scheduler:
                others = scheduler.submit(self._workers[1:])
                self._work(self._workers[0], should_pause)
                for other in others:
                    other.result()
        self.seconds += self._budget.elapsed - began
        return self.finished

    def _work(self, worker: _Thread, should_pause: Callable[[], bool] = bool) -> None:
        tree, spare = worker.tree, 2 * (len(self._workers) - 1)
        try:
            while not self._halted and not should_pause():
                with self._turn:
                    if not worker.busy:
                        if self.finished:
                            return
                        if not self._queue:
                            self._turn.wait(0.02)
                            continue
                        tree.begin(self._queue.popleft())
                        worker.busy = True
                    worker.share(self.ranking)
                    others_need_work = len(self._queue) < spare
                slice_ = 0.0 if others_need_work else min(tree.effort["spent"] / 20, _LONGEST_SLICE)
                done = tree.advance(max(slice_, _SHORTEST_SLICE))
                with self._turn:
                    worker.busy = not done
                    worker.share(self.ranking)
                    if not done and len(self._queue) < spare and (part := tree.split()) is not None:
                        self._queue.append(part)
                    self._turn.notify_all()
        finally:
            with self._turn:
                self._halted = True
                self._turn.notify_all()

    def estimate(self, allowance: float) -> None:
        """Spend this much work on judging `expected_work`: at least a tenth more than is done."""
        if (work := self.work) > self._estimated_at:
            self.expected_work = max(self._sampled_work(allowance) - self.earlier_work, work * 1.1)
            self._estimated_at, self._pace = work, self.seconds / max(work, 1.0)

    @property
    def seconds_left(self) -> float:
        return (self.expected_work - self.work) * self._pace

    def progress_text(self) -> str:
        text = f"Proving: best {self._problem.criterion.title} {self.ranking.scores.min():.6g}"
        if not self.work < self.expected_work < math.inf:
            return text
        share = (self.earlier_work + self.work) / (self.earlier_work + self.expected_work)
        return f"{text}, {share:.0%} done, about {duration(self.seconds_left)} left"

    def _sampled_work(self, allowance: float) -> float:
        """The work in the whole tree, judged from ever larger random samples of it.

        Each is without bias, and they are averaged in proportion to their cost.
        """
        tree, odds, weighted, weights = self._new_tree(), 0.1, 0.0, 0.0
        effort, cheapest = tree.effort, math.inf
        while effort["spent"] < allowance and odds < 1000 and not self._budget.stop_reason:
            before, effort["projected"], done = effort["spent"], 0.0, False
            tree.begin(self._root, odds / (1 + odds))
            while not done and effort["spent"] < allowance and not self._budget.stop_reason:
                done = tree.advance(min(_LONGEST_SLICE, allowance / 8))
            cost = effort["spent"] - before
            if done or effort["projected"] * weights > weighted:  # a part can show it to be larger
                weighted, weights = weighted + cost * effort["projected"], weights + cost
            cheapest = min(cheapest, cost)  # what the root costs, however small the sample
            odds *= min(max(math.sqrt(allowance / 4 / (cost - cheapest + 1)), 1.05), 2.5)
        return float(weighted / weights) if weights else math.inf
