"""Running a search tree to exhaustion on several threads, and estimating how long that takes."""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from combopt.engine.clock import Clock
from combopt.selection.regression import Tree
from combopt.selection.scores.constraints import FREE, Model
from combopt.selection.scores.ranking import Ranking, copy_of, merge
from combopt.selection.task import Task

MILLISECOND = 1e6
"""In units of work."""
_SHORTEST_SLICE, _LONGEST_SLICE = 0.5 * MILLISECOND, 10 * MILLISECOND


class _Worker:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.busy = False
        self._seen = b""

    def share(self, ranking: Ranking) -> None:
        """Pool this worker's finds with everyone's."""
        own = self.tree.scorer.ranking
        if own.models.tobytes() + own.scores.tobytes() != self._seen:
            merge(ranking, own)
        own.scores[:], own.sizes[:], own.models[:] = ranking.scores, ranking.sizes, ranking.models
        self._seen = own.models.tobytes() + own.scores.tobytes()


class Proof:
    """Shows that no model outside `ranking` deserves a place in it, adding any that does.

    Threads work in short slices. Between slices they pool their rankings, and keep a few subtrees
    in a queue for whichever of them finishes first. A proof can be paused and run again.
    """

    def __init__(self, task: Task, ranking: Ranking, clock: Clock) -> None:
        self._task, self.ranking, self._clock = task, ranking, clock
        self._root = np.full(task.n_units, FREE, np.uint8)
        self._queue: deque[Model] = deque([self._root])
        self._workers: list[_Worker] = []
        self._turn = threading.Condition()
        self._halted = False
        self.seconds = 0.0

    @property
    def finished(self) -> bool:
        return not self._queue and not any(worker.busy for worker in self._workers)

    @property
    def work(self) -> float:
        return float(sum(worker.tree.effort["spent"] for worker in self._workers))

    @property
    def models(self) -> int:
        return int(sum(worker.tree.effort["models"] for worker in self._workers))

    def _new_tree(self) -> Tree:
        return self._task.regression.tree(self._task.scorer(copy_of(self.ranking)))

    def run(self, threads: int, should_pause: Callable[[], bool]) -> bool:
        """Work until finished, and then return True, or until `should_pause`.

        Only the calling thread asks `should_pause`. Never lower `threads` between runs.
        """
        began, self._halted = self._clock.elapsed, False
        while len(self._workers) < threads:
            self._workers.append(_Worker(self._new_tree()))
        if threads == 1:
            self._work(self._workers[0], should_pause)
        else:
            with ThreadPoolExecutor(threads - 1, "combopt") as pool:
                others = [pool.submit(self._work, other, bool) for other in self._workers[1:]]
                self._work(self._workers[0], should_pause)
                for other in others:
                    other.result()
        self.seconds += self._clock.elapsed - began
        return self.finished

    def _work(self, worker: _Worker, should_pause: Callable[[], bool]) -> None:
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
                    hungry = len(self._queue) < spare
                slice_ = 0.0 if hungry else min(tree.effort["spent"] / 20, _LONGEST_SLICE)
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

    def estimate_work(self, budget: float) -> float:
        """The work in the whole tree, judged from ever larger random samples of it.

        A sample misses rare deep branches more often than it overweights them, so the estimate
        tends to be low, and a proof is seldom given up wrongly.
        """
        tree, survival, weighted, weights = self._new_tree(), 0.05, 0.0, 0.0
        effort = tree.effort
        while effort["spent"] < budget and survival < 1 and not self._clock.stop_reason:
            before, effort["projected"], done = effort["spent"], 0.0, False
            tree.begin(self._root, survival)
            while not done and effort["spent"] < budget and not self._clock.stop_reason:
                done = tree.advance(min(_LONGEST_SLICE, budget / 8))
            cost = effort["spent"] - before
            if done or effort["projected"] * weights > weighted:  # a part can show it to be larger
                weighted, weights = weighted + cost * effort["projected"], weights + cost
            survival *= 1.2 if cost < budget / 200 else 1.05
        return float(weighted / weights) if weights else math.inf
