"""The settings of the genetic algorithm."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from combopt.compiled.records import record
from combopt.engine.driver import NEVER
from combopt.engine.hook import new_hook
from combopt.engine.method import Method, Plan, Setting
from combopt.engine.spaces.box import CORRECTIONS, require_box
from combopt.engine.spaces.space import CROSSOVERS, Space
from combopt.methods.breeding import MUTATIONS, RULES, USERS, Breeding
from combopt.methods.cauchy import Cauchy, new_cauchy
from combopt.methods.parents import SELECTIONS, new_selector
from combopt.methods.population import MAX_POPULATION, new_population
from combopt.runtime.checks import number, one_of, positive, whole


@dataclass(frozen=True, kw_only=True, repr=False)
class Genetic(Method):
    """Breed a population by selection, crossover and mutation.

    Args:
        population: The number of members, P.
        selection: `"tournament"` in disjoint groups; `"rank"`, weights P, P − 1, …, 1;
            `"geometric"`, rank min(⌈−T·ln u⌉, P); `"proportional"` to fitness, for both parents, or
            with `"proportional_random"` for one; or `"scaled"`, proportional to a fitness scaled
            so that the best has at most twice the mean.
        tournament_size: The size of a group.
        selection_temperature: The T of geometric selection.
        crossover: One of the space's `crossovers`, by default its first; or
            `crossover(a, b, rng)`, which returns one child.
        crossover_rate: The probability that a pair is crossed and not just copied.
        cuts: `"blocks"` crossover alternates between the parents this many times.
        twins: Whether a pair has two complementary children, or one.
        mutation: `"change"`, the space's own random change; `"redraw"` a gene uniformly;
            `"cauchy"`, a step in every gene; or `mutation(x, rng)`, which returns a point.
        gene_mutation_rate: The probability that each gene mutates. With neither rate given it is
            1/length, and a child that would equal a parent gets one mutation.
        individual_mutation_rate: The probability that a child gets one mutation. For Cauchy
            mutation or a function, the default is 1.
        width: The scale of Cauchy mutation, as in `FastAnnealing`.
        correction: What becomes of a Cauchy step beyond a bound.
        generation_gap: The share of the population, the worst, that each generation replaces.
            0 gives a steady state: one member at a time.
        elitism: How many of the best members always survive. By default 5%, and at least one.
        offspring: Breed this many children, and keep only as many as there are places.
        survivor_temperature: Those are drawn by geometric selection at this T; 0 keeps the best.
        generations: Stop after this many generations of children.
        idle_generations: Stop after this many in a row without a better member.
    """

    population: int = 50
    selection: str = "tournament"
    tournament_size: int = 3
    selection_temperature: float = 5.0
    crossover: str | Callable[..., Any] | None = None
    crossover_rate: float = 0.8
    cuts: int = 2
    twins: bool = True
    mutation: str | Callable[..., Any] = "change"
    gene_mutation_rate: float | None = None
    individual_mutation_rate: float | None = None
    width: float | None = None
    correction: str = "mirror"
    generation_gap: float = 1.0
    elitism: int | None = None
    offspring: int | None = None
    survivor_temperature: float = 0.0
    generations: int | None = None
    idle_generations: int | None = None

    paced = False

    def __post_init__(self) -> None:
        whole("population", self.population, 2, MAX_POPULATION)
        one_of("selection", self.selection, SELECTIONS)
        whole("tournament_size", self.tournament_size)
        positive("selection_temperature", self.selection_temperature)
        if self.crossover is not None and not callable(self.crossover):
            one_of("crossover", self.crossover, CROSSOVERS)
        if not callable(self.mutation):
            one_of("mutation", self.mutation, MUTATIONS)
        whole("cuts", self.cuts, most=10**9)
        one_of("correction", self.correction, CORRECTIONS)
        number("survivor_temperature", self.survivor_temperature, 0, 1e300)
        number("crossover_rate", self.crossover_rate, 0, 1)
        number("generation_gap", self.generation_gap, 0, 1)
        for name in ("gene_mutation_rate", "individual_mutation_rate"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), 0, 1)
        for name in ("generations", "idle_generations"):
            if getattr(self, name) is not None:
                whole(name, getattr(self, name))
        if self.elitism is not None:
            whole("elitism", self.elitism, 0, int(self.population) - 1)
        if self.offspring is not None:
            whole("offspring", self.offspring, self._replaced, MAX_POPULATION)
        if self.width is not None:
            positive("width", self.width)
            if self.mutation != "cauchy":
                raise ValueError('width is the scale of mutation="cauchy"; set that too')
        if self._mutates_whole and self.gene_mutation_rate is not None:
            raise ValueError("this mutation acts on a whole child; use individual_mutation_rate")

    @classmethod
    def reference(cls, *, population: int = 10, offspring: int | None = None, **rest: Any) -> Self:
        """The reference algorithm of Mojzeš's course, in which only children survive."""
        settings: dict[str, Any] = {
            "selection": "geometric",
            "selection_temperature": 1.0,
            "survivor_temperature": 0.5,
            "crossover": "uniform",
            "crossover_rate": 1.0,
            "twins": False,
            "mutation": "cauchy",
            "elitism": 0,
        }
        return cls(population=population, offspring=offspring or 3 * population, **settings | rest)

    @property
    def ends_by_itself(self) -> bool:
        return self.generations is not None or self.idle_generations is not None

    @property
    def _mutates_whole(self) -> bool:
        return callable(self.mutation) or self.mutation == "cauchy"

    @property
    def _replaced(self) -> int:
        elite = max(1, round(0.05 * self.population)) if self.elitism is None else self.elitism
        return int(
            max(1, min(round(self.generation_gap * self.population), self.population - elite))
        )

    def _crossover_kind(self, space: Space) -> int:
        name = self.crossover if isinstance(self.crossover, str) else space.crossovers[0]
        return CROSSOVERS.index(one_of(f"Genetic's crossover on {space}", name, space.crossovers))

    def _steps(self, space: Space) -> Cauchy:
        if self.mutation not in ("cauchy", "redraw"):
            return Cauchy(np.zeros(0), 0.0, 0)
        box = require_box(space, f"Genetic(mutation={self.mutation!r}) adds steps to coordinates")
        if self.mutation == "redraw":
            return Cauchy(box.spans + (box.dtype is np.int64), 1.0, 0)
        return new_cauchy(box, self.width, self.correction)

    def prepare(self, setting: Setting) -> Plan:
        space, size = setting.space, int(self.population)
        offspring = int(self.offspring or self._replaced)
        automatic = self.gene_mutation_rate is None and self.individual_mutation_rate is None
        gene_rate = 1 / max(space.length, 2) if automatic else self.gene_mutation_rate or 0
        rules = record(
            RULES,
            crossover=self._crossover_kind(space),
            crossover_rate=self.crossover_rate,
            cuts=self.cuts,
            twins=bool(self.twins),
            mutation=USERS if callable(self.mutation) else MUTATIONS.index(self.mutation),
            log_gene_spared=math.log1p(-gene_rate) if gene_rate < 1 else -math.inf,
            individual_rate=self.individual_mutation_rate or (automatic and self._mutates_whole),
            no_clones=automatic,
            offspring=offspring,
            replaced=self._replaced,
            survivor_temperature=self.survivor_temperature,
            generations=self.generations or NEVER,
            idle_generations=self.idle_generations or NEVER,
        )
        crossover, mutation = (
            new_hook(role, given if callable(given) else None, space, arity, setting.seed)
            for role, given, arity in (
                ("crossover", self.crossover, 2),
                ("mutation", self.mutation, 1),
            )
        )
        state = Breeding(
            rules,
            new_population(setting, size, offspring),
            new_selector(self.selection, size, self.tournament_size, self.selection_temperature),
            self._steps(space),
            crossover[0],
            mutation[0],
            np.arange(offspring),
        )
        points = max(size, offspring)
        return Plan(state, points=points, population=True, keep_alive=(crossover, mutation))
