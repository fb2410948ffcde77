"""Sharing a run among searches. Those that have lately improved the best point get more turns.

Each search is written as a method of its own, and finds its current point as it left it. All can
read the best point so far. One that has nothing to try sets `finished`, which ends its turn.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.records import Record, layout, record
from combopt.engine.method import observe, propose, reset
from combopt.engine.objective import Point
from combopt.engine.run import JUMPED, MOVES, PENALTY, STAYED, Run, jump_to_best, post, post_starts
from combopt.engine.spaces.space import Space
from combopt.methods.kicks import Anchor, drop_anchor, offer
from combopt.methods.portfolio.filling import Filling, fill, harvest, restore

# `gained_at` is the last candidate that was evaluated or gave a better point.
_PROGRESS = layout(
    integers="player starting changing constrained barred sleeps evaluations gained_at",
    floats="began ends best_before usual_gain",
)
# A search is `due` at a time that each of its turns puts off. `value` is that of its current point.
_ACCOUNT = layout(integers="follows", floats="share delay due credit value best_seen")
_FREE_CANDIDATE = 1 / 64  # the effort of one that is cached or infeasible
# A search's share of the effort grows by this times the square of its credit, which is below 1.
_REWARD = 60.0
# How far a turn moves credits: up after a gain, and down after none or after another's gain.
_RISING, _FADING = 0.3, 0.1
_TURN_GROWTH = 0.02  # a late turn is this share of the run so far
# Under a constraint, a turn ends after so many candidates in a row that needed no evaluation.
_MOST_BARRED = 128
_EVALUATIONS_PER_SLEEP = 32


class Player(NamedTuple):
    state: Any
    share: float  # of the effort, relative to the others', while none gains
    delay: float  # the effort that a share of 1 gets before this one first plays; see `_is_barred`
    follows: bool = False  # whether it moves to a best point that another has found


class Lineup(NamedTuple):
    """The searches as a linked list: being of different classes, they cannot be indexed."""

    first: Any
    rest: Any  # a `Lineup`, or the last search
    place: int  # of `first`
    progress: Record  # its `player` is the place of the search whose turn it is


def new_lineup(states: list[Any], progress: Record) -> Any:
    """One state that stands for whichever of `states` has the turn."""
    lineup = states[-1]
    for place in reversed(range(len(states) - 1)):
        lineup = Lineup(states[place], lineup, place, progress)
    return lineup


@implements(reset, Lineup)
def _reset_all(lineup: Lineup, space: Any, run: Run) -> None:
    reset(lineup.first, space, run)
    reset(lineup.rest, space, run)


@implements(propose, Lineup)
def _let_propose(lineup: Lineup, space: Any, run: Run) -> None:
    if lineup.progress.player == lineup.place:
        propose(lineup.first, space, run)
    else:
        propose(lineup.rest, space, run)


@implements(observe, Lineup)
def _let_observe(lineup: Lineup, space: Any, run: Run) -> None:
    if lineup.progress.player == lineup.place:
        observe(lineup.first, space, run)
    else:
        observe(lineup.rest, space, run)


class Turns(NamedTuple):
    lineup: Any
    best: Anchor
    progress: Record
    accounts: NDArray[np.void]
    currents: Point  # where each search stands while it waits
    filling: Filling
    shortest: float  # of the turns


def new_turns(space: Space, players: list[Player], best: Anchor, filling: Filling) -> Turns:
    progress = record(_PROGRESS)
    lineup = new_lineup([player.state for player in players], progress)
    accounts = np.zeros(len(players), _ACCOUNT)
    for name in ("share", "delay", "follows"):
        accounts[name] = [getattr(player, name) for player in players]
    currents: Point = np.zeros((len(players), space.length), space.dtype)
    shortest = max(0.3 * space.length, 20.0, 3.0 * filling.batch)
    return Turns(lineup, best, progress, accounts, currents, filling, shortest)


@inline
def effort(state: Record) -> float:
    """The evaluations so far, and a little for other candidates so that they too pass the time."""
    return float(state.evaluations + _FREE_CANDIDATE * (state.steps - state.evaluations))


@routine
def _stand_at(run: Run, x: Point, value: float) -> None:
    copy_into(run.current, x)
    run.state.motion, run.state.current_value = JUMPED, value


@inline
def return_to(best: Anchor, run: Run) -> None:
    """Make the best point the current one. Only `observe` may."""
    _stand_at(run, best.x, best.progress.value)


@implements(reset, Turns)
def _reset(turns: Turns, space: Any, run: Run) -> None:
    reset(turns.lineup, space, run)
    drop_anchor(turns.best)
    for account in turns.accounts:
        account.due, account.credit, account.value = account.delay, 0, math.inf
    progress = turns.progress
    progress.player = progress.changing = progress.ends = progress.usual_gain = 0
    progress.constrained = progress.barred = progress.sleeps = 0


@inline
def _is_barred(turns: Turns, run: Run) -> bool:
    """Whether a constraint keeps this search from evaluating, and another is likely to do better.

    That other is the last, if its delay is infinite. It is woken here, and sleeps again when it
    sets `finished`.
    """
    state, progress = run.state, turns.progress
    if state.evaluations > progress.evaluations or state.current_value < turns.best.progress.value:
        progress.evaluations, progress.gained_at = state.evaluations, state.steps
    if not progress.constrained or state.steps < progress.gained_at + _MOST_BARRED:
        return False
    spare = turns.accounts[-1]
    is_useful = _EVALUATIONS_PER_SLEEP * (progress.sleeps - 2) <= state.evaluations
    if spare.delay < math.inf or not is_useful:
        return False
    if turns.best.progress.value < PENALTY:
        spare.due = min(spare.due, turns.accounts[progress.player].due)
    progress.gained_at = state.steps
    return True


@implements(propose, Turns)
def _propose(turns: Turns, space: Any, run: Run) -> None:
    state, progress, best = run.state, turns.progress, turns.best
    if _is_barred(turns, run):
        progress.barred, progress.ends = True, 0
    if state.motion != STAYED:
        offer(best, run)
    progress.starting = best.progress.value == math.inf
    if progress.starting:
        post_starts(space, run, max(turns.filling.batch, len(run.starts) - state.starts_used))
        progress.began = math.nan  # no turn is open
    elif len(turns.accounts) > 1 and effort(state) >= progress.ends:
        progress.changing = True
        post(state, MOVES, 0)  # the current point can change only after a batch
    else:
        propose(turns.lineup, space, run)
        if turns.filling.batch > 1:
            fill(turns.filling, space, run)


@inline
def _close_turn(turns: Turns, run: Run) -> None:
    """Score the turn's gain from 0 to 1 against other recent ones, and put off the next turn."""
    progress, account, best = turns.progress, turns.accounts[turns.progress.player], turns.best
    gain, score = min(progress.best_before - best.progress.value, 1e300), 0.0
    if gain > run.state.tolerance:
        usual = progress.usual_gain if progress.usual_gain else gain
        score, progress.usual_gain = gain / (gain + usual), math.sqrt(gain) * math.sqrt(usual)
        for other in turns.accounts:
            other.credit *= 1 - _FADING
    account.credit += (_RISING if score else _FADING) * (score - account.credit)
    spent = max(effort(run.state) - progress.began, 0.0 if progress.barred else turns.shortest)
    account.due += spent / (account.share + _REWARD * account.credit**2)
    account.value, account.best_seen = run.state.current_value, best.progress.value
    copy_into(turns.currents[progress.player], run.current)


@inline
def _open_turn(turns: Turns, run: Run) -> None:
    progress, accounts, record_value = turns.progress, turns.accounts, turns.best.progress.value
    for player in range(len(accounts)):
        if accounts[player].due < accounts[progress.player].due:
            progress.player = player
    account = accounts[progress.player]
    if account.value == math.inf or (account.follows and record_value < account.best_seen):
        return_to(turns.best, run)
    else:
        _stand_at(run, turns.currents[progress.player], account.value)
    run.state.held_length = 0  # the move that is held is another search's
    # The opening turn has time to try every entry.
    least = 1.1 * len(run.current) if math.isnan(progress.began) else turns.shortest
    progress.began, progress.best_before = effort(run.state), record_value
    progress.ends = progress.began + max(least, _TURN_GROWTH * progress.began)
    progress.changing = progress.barred = False


@implements(observe, Turns)
def _observe(turns: Turns, space: Any, run: Run) -> None:
    progress, filling = turns.progress, turns.filling
    if progress.starting:
        jump_to_best(run)
        copy_into(filling.merged, run.current)
    elif progress.changing:
        if not math.isnan(progress.began):
            _close_turn(turns, run)
        _open_turn(turns, run)
        copy_into(filling.merged, run.current)
    else:
        if filling.batch > 1:
            restore(filling, run)
        first = run.prices[0] if run.state.batch_kind == MOVES else run.values[0]
        progress.constrained |= PENALTY <= first < math.inf
        observe(turns.lineup, space, run)
        if filling.batch > 1:
            harvest(filling, space, run)
        if run.state.finished:
            run.state.finished = progress.ends = 0
            if turns.accounts[progress.player].delay == math.inf:
                turns.accounts[progress.player].due = math.inf
                progress.sleeps += 1
