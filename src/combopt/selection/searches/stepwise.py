"""Forward, backward, stepwise and Efroymson selection: one term at a time, by a fixed rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from combopt.compiled import kernel
from combopt.compiled.vector import Floats
from combopt.engine.checks import number, positive
from combopt.engine.clock import Clock
from combopt.selection.scores.constraints import CLASHES, Indices, Model, admissible_size, may_flip
from combopt.selection.scores.ranking import Ranking, cutoff
from combopt.selection.scores.scorer import Scorer, consider
from combopt.selection.scores.scoring import fit_flip, fit_model, move_to, score_of
from combopt.selection.searches.outcome import Outcome, Step
from combopt.selection.task import Task

DIRECTIONS = {"forward": (True, False), "backward": (False, True), "stepwise": (True, True)}
"""Whether each method adds, and whether it drops."""


@dataclass(frozen=True, kw_only=True)
class Efroymson:
    """Add the term with the largest partial F while that is at least `f_in`, and after each
    addition drop the term with the smallest while that is below `f_out`."""

    f_in: float = 4.0
    f_out: float = 4.0

    def __post_init__(self) -> None:
        if number("f_out", self.f_out, 0) > positive("f_in", self.f_in):
            raise ValueError("f_out must not exceed f_in, or a term could enter and leave for ever")


@kernel
def _survey(
    scorer: Scorer,
    walker: Any,
    model: Model,
    adds: bool,
    drops: bool,
    losses: Floats,
    ranks: Indices,
    scores: Floats,
) -> bool:
    """Fit each allowed flip of `model`, and last the model itself. False if it is inadmissible."""
    rules, size = scorer.rules, admissible_size(scorer.rules, model)
    if size < 0:
        return False
    move_to(walker, model)
    for unit in range(len(model) + 1):
        is_flip, loss, rank, new_size = unit < len(model), np.nan, 0, size
        losses[unit], ranks[unit], scores[unit] = np.nan, -1, np.nan
        if is_flip:
            if not ((drops if model[unit] else adds) and may_flip(rules, unit, model, size)):
                continue
            loss, rank = fit_flip(walker, unit)
            new_size += -rules.sizes[unit] if model[unit] else rules.sizes[unit]
            model[unit] ^= 1
        if np.isnan(loss):
            loss, rank = fit_model(scorer.fitter, model)
        score = score_of(scorer.scoring, loss, rank, new_size)
        if score <= cutoff(scorer.ranking, new_size):
            score = consider(scorer, model)[0]
        losses[unit], ranks[unit], scores[unit] = loss, rank, score
        if is_flip:
            model[unit] ^= 1
    return True


class Walk:
    """A model that changes a unit at a time. Every model that it surveys goes to `ranking`."""

    def __init__(self, task: Task, ranking: Ranking, clock: Clock, *, capped: bool = True) -> None:
        self._task, self._clock = task, clock
        rules = task.rules if capped else task.units.constraints
        self._scorer, self._walker = (
            task.scorer(ranking, rules),
            task.regression.walker(rules, confirmed=60),
        )
        self._tie = ranking.resolution
        self.model = np.zeros(task.n_units, np.uint8)
        self.losses, self.scores = np.zeros((2, task.n_units + 1))
        self.ranks = np.zeros(task.n_units + 1, np.int64)
        self.evaluations = 0
        self.path: list[Step] = []
        self._last_step: tuple[str, tuple[str, ...]] | None = None

    @property
    def size(self) -> int:
        return int(self._task.rules.sizes @ self.model)

    def begin(self, model: Model) -> None:
        self.model = model.copy()
        self._last_step = "start", self._task.names(self._task.units.terms_of(model))

    def continue_from(self, other: "Walk") -> None:
        self.model, self.path, self.evaluations = other.model, other.path, other.evaluations
        self._last_step = other._last_step

    def flip(self, unit: int) -> None:
        self.model[unit] ^= 1
        terms = self._task.names(self._task.units.members[unit]) or ("Intercept",)
        self._last_step = "add" if self.model[unit] else "drop", terms

    def survey(self, adds: bool, drops: bool) -> None:
        results = self.losses, self.ranks, self.scores
        if not _survey(self._scorer, self._walker, self.model, adds, drops, *results):
            raise ValueError("start must be a model that hierarchy, rules and max_terms allow")
        self.evaluations += int(np.count_nonzero(self.ranks >= 0))
        if self._last_step:
            self.path.append(Step(*self._last_step, float(self.scores[-1])))
            self._last_step = None

    def step(self, adds: bool, drops: bool, *, uphill: bool = False) -> bool:
        """Take the best step, if it helps or `uphill` allows, and say whether there was one."""
        self.survey(adds, drops)
        scores, current = self.scores[:-1], self.scores[-1]
        allowed = scores < np.inf if current < np.inf else ~np.isnan(scores) & (self.model > 0)
        if self._clock.stop_reason or not allowed.any():
            return False
        # A term that adds no rank goes first, as in R; so does one that an exact fit can spare.
        makes_no_odds = (self.ranks[:-1] == self.ranks[-1]) | (scores >= current - self._tie)
        idle = (
            (self.model > 0) & makes_no_odds & (scores <= current + self._tie) & (scores < np.inf)
        )
        if idle.any():
            self.flip(int(np.flatnonzero(idle)[-1]))
            return True
        lowest = scores[allowed].min()
        if lowest == np.inf:  # only on the way down from a model too large to score, or separated
            units, promise = np.flatnonzero(allowed), self._task.regression.promise
            self.flip(int(units[np.lexsort((promise[units], self.losses[units]))[0]]))
        elif uphill or lowest < current - self._tie:
            self.flip(int(np.argmax(allowed & (scores <= lowest + self._tie))))
        else:
            return False
        return True


def has_full_model(task: Task) -> bool:
    """Whether one model can hold every unit, the cap aside, and still be fitted."""
    starts = task.rules.starts[CLASHES]
    return starts[0] == starts[-1] and not task.columns.is_saturated


def _largest_model(task: Task, clock: Clock) -> Walk:
    """A walk to where deletion starts: the full model, cut down to the cap if there is one.

    Where there is no full model, it is the end of a forward path that takes every step it can.
    """
    walk = Walk(task, task.ranking(1), clock, capped=not has_full_model(task))
    if has_full_model(task):
        walk.begin(np.ones(task.n_units, np.uint8))
        while walk.size > task.rules.max_size:
            if not walk.step(False, True, uphill=True):
                walk.begin(np.zeros(task.n_units, np.uint8))  # out of time
    else:
        walk.begin(walk.model)
        while walk.step(True, False, uphill=True):
            pass
    return walk


def run_stepwise(task: Task, ranking: Ranking, clock: Clock, method: str) -> Outcome:
    """The last model is ranked with the neighbours that it beat.

    With a ranking by size, forward and backward go on to the end of their path.
    """
    adds, drops = DIRECTIONS[method]
    by_size = len(ranking.scores) > 1
    walk = Walk(task, ranking if by_size else task.ranking(1), clock)
    if task.start is not None or not drops:
        walk.begin(walk.model if task.start is None else task.start)
    else:
        walk.continue_from(_largest_model(task, clock))
    while walk.step(adds, drops, uphill=by_size and adds != drops):
        pass
    record_model(task, ranking, clock, walk.model, adds, drops)
    return Outcome(clock.stop_reason or "converged", walk.evaluations, path=walk.path)


def run_efroymson(task: Task, ranking: Ranking, clock: Clock, method: Efroymson) -> Outcome:
    """The rule ignores the criterion, so only the model where it ends is ranked."""
    if not task.criterion.has_plain_loss:
        raise ValueError(f"Efroymson's F tests cannot be combined with {task.criterion.title}")
    walk, partial_f = Walk(task, task.ranking(1), clock), task.regression.partial_f
    walk.begin(walk.model if task.start is None else task.start)
    visited = set()
    while not clock.stop_reason:
        walk.survey(True, True)
        if (seen := walk.model.tobytes()) in visited:  # possible only with terms of unequal width
            break
        visited.add(seen)
        current, flipped = (walk.losses[-1], walk.ranks[-1]), (walk.losses[:-1], walk.ranks[:-1])
        allowed, inside = walk.scores[:-1] < np.inf, walk.model > 0
        to_drop = np.where(allowed & inside, partial_f(flipped, current), np.inf)
        to_add = np.where(allowed & ~inside, partial_f(current, flipped), -np.inf)
        if to_drop.min(initial=np.inf) < method.f_out:
            walk.flip(int(to_drop.argmin()))
        elif to_add.max(initial=-np.inf) >= method.f_in:
            walk.flip(int(to_add.argmax()))
        else:
            break
    walk.survey(False, False)
    record_model(task, ranking, clock, walk.model)
    return Outcome(clock.stop_reason or "converged", walk.evaluations, path=walk.path)


def record_model(
    task: Task,
    ranking: Ranking,
    clock: Clock,
    model: Model,
    adds: bool = False,
    drops: bool = False,
) -> None:
    """Offer a model to the ranking, and optionally its neighbours."""
    walk = Walk(task, ranking, clock)
    walk.begin(model)
    walk.survey(adds, drops)
