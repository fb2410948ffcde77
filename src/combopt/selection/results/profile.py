"""The lowest score of every size, for a picture."""

import math

import numpy as np

from combopt.compiled.vector import Floats
from combopt.engine.clock import Clock
from combopt.engine.interrupt import Interrupt
from combopt.engine.workers import resolve_workers
from combopt.report.progress import ProgressLine
from combopt.selection.scores.constraints import Model
from combopt.selection.searches.running import Procedure
from combopt.selection.searches.stepwise import record_model
from combopt.selection.task import Task

_SECONDS = 2.0


def size_profile(task: Task, best: Model, seed: int) -> tuple[list[int], Floats, bool]:
    """Sizes, their lowest scores as far as a short selection finds them, and whether proven."""
    ranking = task.ranking(1, by_size=True)
    clock = Clock(_SECONDS, Interrupt(), ProgressLine(False))
    with clock.counting():
        record_model(task, ranking, clock, best, adds=True, drops=True)
        outcome = Procedure("auto", None).run(task, ranking, clock, seed, resolve_workers(None))
    filled = np.isfinite(ranking.scores)
    sizes = [len(task.names(task.units.terms_of(model))) for model in ranking.models[filled]]
    return sizes, ranking.scores[filled], outcome.bound == math.inf
