"""The genetic algorithm's generation: breeding, mutation and replacement."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.compiled import implements, inline, routine
from combopt.compiled.memory import copy_into
from combopt.compiled.random import below, failures_before_success, random_bits, uniform
from combopt.compiled.records import Record, layout
from combopt.engine.hook import Hook, apply_hook
from combopt.engine.method import observe, propose, reset
from combopt.engine.objective import Move, Point
from combopt.engine.run import POINTS, Run, post, post_starts
from combopt.engine.spaces.box import WRAP, displaced
from combopt.engine.spaces.space import apply_move, change_gene, cross
from combopt.methods.cauchy import Cauchy, mutate_cauchy
from combopt.methods.parents import Selector, choose, weigh
from combopt.methods.population import Population, admit, sort_by_value

MUTATIONS = ("change", "redraw", "cauchy")
CHANGE, REDRAW, CAUCHY, USERS = range(4)

RULES = layout(
    integers="""
        crossover cuts twins mutation no_clones offspring replaced generations idle_generations
        idle
    """,
    floats="crossover_rate log_gene_spared individual_rate survivor_temperature best",
)


class Breeding(NamedTuple):
    rules: Record
    population: Population
    selector: Selector
    cauchy: Cauchy  # for REDRAW its widths are the numbers of values, or the spans
    crossover: Hook
    mutation: Hook
    children: NDArray[np.int64]  # scratch: the rows of the batch, best first


@implements(reset, Breeding)
def _reset(method: Breeding, space: Any, run: Run) -> None:
    method.rules.idle, method.rules.best = 0, math.inf


@routine
def _mutate_gene(
    kind: int, widths: Any, space: Any, stream: Record, x: Point, i: int, change: Move
) -> None:
    if kind == REDRAW:
        x[i] = displaced(space, x, i, uniform(stream) * widths[i], WRAP)
    else:
        change_gene(space, stream, x, i, change)
        apply_move(space, x, change)


@routine
def _equal(x: Point, y: Point) -> bool:
    differences = 0
    for i in range(len(x)):
        differences += x[i] != y[i]
    return differences == 0


@inline
def _mutate(method: Breeding, space: Any, run: Run, child: Point, one: Point, other: Point) -> None:
    rules, stream, widths = method.rules, run.stream, method.cauchy.widths
    chosen = uniform(stream) < rules.individual_rate
    if rules.mutation == CAUCHY and chosen:
        mutate_cauchy(method.cauchy, space, stream, child)
    if rules.mutation == USERS and chosen:
        apply_hook(run.state, method.mutation, child)
    if rules.mutation >= CAUCHY:
        return
    i, hits = -1, 0
    while rules.log_gene_spared < 0:
        i += 1 + failures_before_success(stream, rules.log_gene_spared)
        if i >= len(child):
            break
        _mutate_gene(rules.mutation, widths, space, stream, child, i, run.moves[0])
        hits += 1
    if chosen or (rules.no_clones and hits == 0 and (_equal(child, one) or _equal(child, other))):
        i = below(stream, len(child))
        _mutate_gene(rules.mutation, widths, space, stream, child, i, run.moves[0])


@implements(propose, Breeding)
def _propose(method: Breeding, space: Any, run: Run) -> None:
    rules, population, stream = method.rules, method.population, run.stream
    if run.state.stage == 0:
        post_starts(space, run, len(population.values))
        return
    weigh(method.selector, population)
    one = other = run.points[0]
    crossing, dice = False, 0
    for row in range(rules.offspring):
        if rules.twins and row & 1:
            one, other = other, one
        else:
            one = population.members[choose(method.selector, population, stream, False)]
            other = population.members[choose(method.selector, population, stream, True)]
            crossing, dice = uniform(stream) < rules.crossover_rate, random_bits(stream)
        child = run.points[row]
        if crossing and not method.crossover.callee.kind:
            # Twins are crossed with the same random numbers, so each gets what the other does not.
            resume, stream.position = stream.position, dice
            cross(space, stream, rules.crossover, rules.cuts, one, other, child)
            stream.position = resume
        else:
            copy_into(child, one)
            if crossing:
                copy_into(method.crossover.points[1], other)
                apply_hook(run.state, method.crossover, child)
        _mutate(method, space, run, child, one, other)
    post(run.state, POINTS, rules.offspring)


@inline
def _draw_survivors(rules: Record, children: Any, values: Any, stream: Record) -> None:
    """Bring to the front children drawn by rank, without replacement."""
    sort_by_value(children, values, len(children))
    for place in range(rules.replaced):
        skipped = -rules.survivor_temperature * math.log(uniform(stream))
        rank = place + int(min(skipped, len(children) - 1 - place))
        survivor = children[rank]
        copy_into(children[place + 1 :], children[place:rank])
        children[place] = survivor


@implements(observe, Breeding)
def _observe(method: Breeding, space: Any, run: Run) -> None:
    rules, population, state = method.rules, method.population, run.state
    size = len(population.values)
    replaced = rules.replaced if state.stage else size
    culled = state.stage > 0 and rules.offspring > replaced
    if culled:
        _draw_survivors(rules, method.children, run.values, run.stream)
    for place in range(replaced):
        row = method.children[place] if culled else place
        admit(population, population.order[size - 1 - place], run, row)
    sort_by_value(population.order, population.values, replaced)

    best = population.values[population.order[0]]
    rules.idle += state.stage > 0
    if best < rules.best - state.tolerance:
        rules.best, rules.idle = best, 0
    state.finished = state.stage >= rules.generations or rules.idle >= rules.idle_generations
    state.stage += 1
