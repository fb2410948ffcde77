"""Time per evaluation on a trivial objective of 100 bits, beside the peers that are installed.

Each library counts the ones of a point in the quickest plain way for its own kind of point. The
overhead is the whole run's time less that of those calls, for each evaluation. Set RSCRIPT to
choose the R that has the package GA.
"""

import array
import os
import random
import subprocess
import time
import timeit

import numba
import numpy as np

import combopt

BITS, POPULATION, REPEATS = 100, 50, 5


def overhead(run, objective, example):
    """The least, over repeats, of the microseconds spent outside `objective` per call of it."""
    calls = 0

    def counted(*arguments):
        nonlocal calls
        calls += 1
        return objective(*arguments)

    timer = timeit.Timer("f(*example)", globals={"f": counted, "example": example})
    own = min(timer.repeat(7, 20_000)) / 20_000
    best = np.inf
    for _ in range(REPEATS):
        calls, began = 0, time.perf_counter()
        run(counted)
        best = min(best, (time.perf_counter() - began) / calls - own)
    return 1e6 * best


def ours(method):
    def run(objective):
        combopt.maximize(objective, combopt.Bits(BITS), method=method, max_evals=200_000, rng=0)

    return overhead(run, np.count_nonzero, [np.ones(BITS, np.int64)])


def simanneal():
    from simanneal import Annealer

    def run(objective):
        class Flips(Annealer):
            copy_strategy, steps, updates, Tmax, Tmin = "slice", 100_000, 0, 1.0, 0.05

            def move(self):
                self.state[random.randrange(BITS)] ^= 1

            def energy(self):
                return objective(self.state)

        Flips([random.getrandbits(1) for _ in range(BITS)]).anneal()

    return overhead(run, sum, [[0, 1] * (BITS // 2)])


def deap():
    """Arrays, two-point crossover and rare mutation are DEAP's quickest usual settings."""
    from deap import algorithms, base, creator, tools

    creator.create("Fitness", base.Fitness, weights=(1.0,))
    creator.create("Individual", array.array, typecode="b", fitness=creator.Fitness)

    def run(objective):
        toolbox = base.Toolbox()
        toolbox.register("evaluate", objective)
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=1 / BITS)
        toolbox.register("select", tools.selTournament, tournsize=3)
        members = [creator.Individual(random.choices((0, 1), k=BITS)) for _ in range(POPULATION)]
        algorithms.eaSimple(members, toolbox, cxpb=0.8, mutpb=0.2, ngen=100, verbose=False)

    return overhead(run, lambda x: (sum(x),), [array.array("b", [0, 1] * (BITS // 2))])


def pygad():
    from pygad import GA

    def run(objective):
        GA(
            num_generations=40,
            num_parents_mating=POPULATION // 2,
            sol_per_pop=POPULATION,
            num_genes=BITS,
            gene_type=int,
            gene_space=[0, 1],
            fitness_func=lambda ga, x, index: objective(x),
            parent_selection_type="tournament",
            crossover_type="uniform",
            mutation_num_genes=1,
            suppress_warnings=True,
        ).run()

    return overhead(run, np.count_nonzero, [np.ones(BITS, np.int64)])


def pymoo():
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.operators.crossover.ux import UniformCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling
    from pymoo.optimize import minimize

    def run(objective):
        class Ones(ElementwiseProblem):
            def _evaluate(self, x, out):
                out["F"] = objective(x)

        method = GA(
            pop_size=POPULATION,
            sampling=BinaryRandomSampling(),
            crossover=UniformCrossover(),
            mutation=BitflipMutation(),
            eliminate_duplicates=False,
        )
        minimize(Ones(n_var=BITS, xl=0, xu=1, vtype=bool), method, ("n_gen", 100), seed=0)

    return overhead(run, np.count_nonzero, [np.ones(BITS, bool)])


R_PROGRAM = f"""
suppressMessages(library(GA))
calls <- 0
ones <- function(x) {{ calls <<- calls + 1; sum(x) }}
x <- rep(1, {BITS})
own <- system.time(for (i in 1:1e6) ones(x))[["elapsed"]] / 1e6
cat(1e6 * min(replicate({REPEATS}, {{
  calls <<- 0
  took <- system.time(ga("binary", ones, nBits = {BITS}, popSize = {POPULATION}, maxiter = 500,
                         monitor = FALSE))[["elapsed"]]
  took / calls - own
}})))
"""


def r_ga():
    command = [os.environ.get("RSCRIPT", "Rscript"), "-e", R_PROGRAM]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def compare(method, peers):
    mine = ours(method)
    print(f"{method}: {mine:.2f} µs")
    for peer in peers:
        try:
            theirs = peer()
        except (ImportError, OSError, subprocess.CalledProcessError):
            print(f"  {peer.__name__}: not installed")
        else:
            print(f"  {peer.__name__}: {theirs:.2f} µs, {theirs / mine:.1f} times ours")


@numba.njit
def ones(x):
    return x.sum()


def main():
    compare("annealing", [simanneal])
    compare("genetic", [deap, pygad, pymoo, r_ga])
    for method in ("annealing", "local_search"):
        options = {"method": method, "max_evals": 10_000_000, "rng": 0}
        runs = [combopt.maximize(ones, combopt.Bits(BITS), **options) for _ in range(REPEATS)]
        rate = max(run.evaluations / run.seconds for run in runs)
        print(f"{method}, compiled objective: {rate / 1e6:.1f} million evaluations a second")


if __name__ == "__main__":
    main()
