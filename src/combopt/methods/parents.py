"""The rules by which the genetic algorithm chooses parents."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import inline, routine
from combopt.compiled.random import below, weighted_index
from combopt.compiled.records import Record, layout, record
from combopt.engine.run import PENALTY
from combopt.methods.population import Population

SELECTIONS = ("tournament", "rank", "geometric", "proportional", "proportional_random", "scaled")
TOURNAMENT, RANK, GEOMETRIC, PROPORTIONAL, PROPORTIONAL_RANDOM, SCALED = range(6)

_RULE = layout(integers="kind group dealt")


class Selector(NamedTuple):
    rule: Record
    by_rank: NDArray[np.float64]  # the weights of the rules that depend on rank alone
    cumulative: NDArray[np.float64]  # the running sums of this generation's weights, by rank
    deck: NDArray[np.int64]  # the members; the first `dealt` have been in a tournament


def new_selector(selection: str, size: int, group: int, temperature: float) -> Selector:
    ranks = np.arange(size)
    by_rank = (size - ranks).astype(float)
    if selection == "geometric":  # the law of min(⌈−T·ln u⌉, size)
        by_rank = np.exp(-ranks / temperature)
        by_rank[:-1] *= -math.expm1(-1 / temperature)
    rule = record(_RULE, kind=SELECTIONS.index(selection), group=min(group, size))
    return Selector(rule, by_rank, np.zeros(size), ranks)


@inline
def _weigh_by_rank(selector: Selector, population: Population) -> None:
    """Members with equal values share their ranks' weights equally."""
    values, order, weights = population.values, population.order, selector.cumulative
    first, total = 0, 0.0
    for rank in range(len(order)):
        total += selector.by_rank[rank]
        if rank + 1 == len(order) or values[order[rank + 1]] != values[order[rank]]:
            for tied in range(first, rank + 1):
                weights[tied] = total / (rank + 1 - first)
            first, total = rank + 1, 0.0


@inline
def _weigh_by_value(selector: Selector, population: Population) -> None:
    """Measure fitness within the population's range, so that signs and offsets do not matter.

    Members that failed or are infeasible get no weight, unless all are.
    """
    values, order, weights = population.values, population.order, selector.cumulative
    count, mean = 0, 0.0
    for rank in range(len(order)):
        if rank > 0 and values[order[rank]] >= PENALTY and values[order[0]] < PENALTY:
            break
        weights[rank] = min(max(values[order[rank]], -1e300), 1e300)
        count += 1
        mean += (weights[rank] - mean) / count
    best, worst = weights[0], weights[count - 1]
    for rank in range(len(order)):
        if rank >= count or best == worst:
            weights[rank] = rank < count
        elif selector.rule.kind == SCALED:
            weights[rank] = 1 + (mean - weights[rank]) / max(mean - best, worst - mean)
        else:
            weights[rank] = (worst - weights[rank]) / (worst - best) + 1 / count


@routine
def weigh(selector: Selector, population: Population) -> None:
    """Get ready to choose from a sorted population."""
    selector.rule.dealt = 0
    if selector.rule.kind == TOURNAMENT:
        return
    if selector.rule.kind <= GEOMETRIC:
        _weigh_by_rank(selector, population)
    else:
        _weigh_by_value(selector, population)
    for rank in range(1, len(selector.cumulative)):
        selector.cumulative[rank] += selector.cumulative[rank - 1]


@routine
def choose(selector: Selector, population: Population, stream: Record, second: bool) -> int:
    """Return a member to be the first or second parent."""
    rule, deck = selector.rule, selector.deck
    if rule.kind == PROPORTIONAL_RANDOM and second:
        return int(below(stream, len(deck)))
    if rule.kind != TOURNAMENT:
        return int(population.order[weighted_index(stream, selector.cumulative)])
    if rule.dealt + rule.group > len(deck):
        rule.dealt = 0
    winner = -1
    for top in range(rule.dealt, rule.dealt + rule.group):
        drawn = top + below(stream, len(deck) - top)
        deck[top], deck[drawn] = deck[drawn], deck[top]
        if winner < 0 or population.values[deck[top]] < population.values[winner]:
            winner = deck[top]
    rule.dealt += rule.group
    return winner
