"""Selection as an objective over bits, so that any method of the engine can search it.

Every point stands for an admissible model: its groups enter by marginal score, each with those
it needs, as long as the rules and the cap allow. Each bit that this overrules adds a small penalty,
which leads a search towards points that say what they mean.
"""

from typing import Any, NamedTuple

import numpy as np

from combopt.array_types import Indices
from combopt.compiled import implements, inline, routine
from combopt.compiled.packed import packed
from combopt.compiled.records import Record, layout, record
from combopt.engine.objective import Move, Point, evaluate, jump, price, take
from combopt.selection.problem import Problem
from combopt.selection.scores.constraints import (
    END,
    NEEDS,
    NEEDS_ONE_OF,
    Constraints,
    Model,
    may_enter,
    may_flip,
)
from combopt.selection.scores.ranking import Ranking, cutoff
from combopt.selection.scores.scorer import Scorer, consider
from combopt.selection.scores.scoring import fit_flip, move_to, score_of

_CURRENT = layout(integers="size overruled surpassed", floats="score")


class SubmodelObjective(NamedTuple):
    scorer: Scorer
    neighbours: Any
    order: Indices
    penalty: float
    model: Model
    """The model that the current point stands for."""
    current: Record
    wanted: Model
    trial: Model
    """The model that was last evaluated in full."""
    added: Indices
    """Room for a group and those that enter with it."""


def new_objective(problem: Problem, ranking: Ranking) -> SubmodelObjective:
    space = problem.model_space
    model, wanted, trial = np.zeros((3, problem.n_groups), np.uint8)
    objective = SubmodelObjective(
        problem.scorer(ranking),
        space.neighbours(problem.rules, confirmed=2),
        np.argsort(-space.marginal_scores, kind="stable"),
        0.02 * problem.scale.step,
        model,
        record(_CURRENT),
        wanted,
        trial,
        np.zeros(problem.n_groups, np.int64),
    )
    return packed(objective)


@inline
def _lacking(rules: Constraints, group: int, wanted: Model, model: Model) -> int:
    """A group that `group` needs and the model lacks, or `END`. Of alternatives, a wanted one."""
    for link in range(rules.starts[NEEDS, group], rules.starts[NEEDS, group + 1]):
        if not model[rules.links[link]]:
            return rules.links[link]  # type: ignore[no-any-return]
    choice, is_supported = END, False
    for link in range(rules.starts[NEEDS_ONE_OF, group], rules.starts[NEEDS_ONE_OF, group + 1]):
        other = rules.links[link]
        if other != END:
            is_supported |= model[other] != 0
            choice = other if choice == END or wanted[other] > wanted[choice] else choice
        elif not is_supported:
            return choice
        else:
            choice, is_supported = END, False
    return END


@routine
def _decode(objective: SubmodelObjective, model: Model) -> tuple[int, int]:
    """Fill in the admissible model for `wanted`; return its size and the bits overruled."""
    rules, wanted, added = objective.scorer.rules, objective.wanted, objective.added
    size = overruled = 0
    for group in range(len(model)):
        model[group] = 0
    for group in objective.order:
        if not wanted[group] or model[group]:
            continue
        added[0], model[group], count, place, grown = group, 1, 1, 0, size + rules.sizes[group]
        while place < count:
            other = _lacking(rules, added[place], wanted, model)
            if other == END:
                place += 1
            else:
                added[count], model[other], count = other, 1, count + 1
                grown += rules.sizes[other]
        is_allowed = grown <= rules.max_size
        for place in range(count if len(rules.links) else 0):
            is_allowed = is_allowed and may_enter(rules, added[place], model)
        for place in range(count):
            model[added[place]] = is_allowed
        size = grown if is_allowed else size
    for group in range(len(model)):
        overruled += model[group] != wanted[group]
    return size, overruled


@inline
def _want(wanted: Model, x: Point, move: Move) -> None:
    for group in range(len(wanted)):
        wanted[group] = x[group]
    for group in move:
        wanted[group] ^= 1


@routine
def _value(objective: SubmodelObjective, x: Point, move: Move) -> float:
    _want(objective.wanted, x, move)
    _, overruled = _decode(objective, objective.trial)
    return consider(objective.scorer, objective.trial)[0] + objective.penalty * overruled


@routine
def _settle(objective: SubmodelObjective, x: Point, move: Move) -> None:
    current, scorer = objective.current, objective.scorer
    _want(objective.wanted, x, move)
    current.size, current.overruled = _decode(objective, objective.model)
    current.surpassed = False
    if current.overruled:
        current.score = consider(scorer, objective.model)[0]
    else:
        move_to(objective.neighbours, objective.model)


@implements(evaluate, SubmodelObjective)
def _evaluate(objective: SubmodelObjective, x: Point) -> float:
    return _value(objective, x, objective.order[:0])


@implements(jump, SubmodelObjective)
def _jump(objective: SubmodelObjective, x: Point) -> None:
    _settle(objective, x, objective.order[:0])


@implements(take, SubmodelObjective)
def _take(objective: SubmodelObjective, x: Point, move: Move) -> None:
    _settle(objective, x, move)


@implements(price, SubmodelObjective)
def _price(objective: SubmodelObjective, x: Point, move: Move) -> float:
    """A single flip is priced from the current fit, and refitted only if it may win a place."""
    scorer, current, group = objective.scorer, objective.current, move[0]
    leading = scorer.ranking.scores[0, 0] if len(scorer.ranking.scores) == 1 else np.inf
    if len(move) == 1:
        if current.overruled:  # first let the point catch up with its model
            mends = x[group] != objective.model[group]
            return current.score + objective.penalty * (current.overruled - 1) if mends else np.inf
        size = current.size + scorer.rules.sizes[group] * (1 - 2 * x[group])
        if may_flip(scorer.rules, group, objective.model, current.size):
            loss, rank = fit_flip(objective.neighbours, group)
            score = score_of(scorer.scoring, loss, rank, size)
            # Once one neighbour has set a record, the lesser ones would only be pushed out again.
            wanted = leading if current.surpassed else cutoff(scorer.ranking, size)
            if not np.isnan(loss) and score > wanted:
                return score
        elif x[group] or size > scorer.rules.max_size:
            return np.inf
    value = _value(objective, x, move)
    current.surpassed |= value < leading < np.inf
    return value
