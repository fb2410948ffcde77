"""Generated problems on every space, known to a search only through their values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

import combopt


class Case(NamedTuple):
    function: Callable[..., float]
    space: Any
    constraint: Callable[..., float] | None = None


def assignment(rng, n):
    """Sparse flows between facilities, at random places in the plane."""
    places = rng.random((n, 2))
    distances = np.round(100 * np.linalg.norm(places[:, None] - places, axis=2))
    flows = np.triu(rng.integers(1, 10, (n, n)) * (rng.random((n, n)) < 0.5), 1)

    @numba.njit
    def cost(x):
        total = 0.0
        for i in range(n):
            for j in range(i):
                total += flows[j, i] * distances[x[i], x[j]]
        return total

    return Case(cost, combopt.Permutations(n))


def flow_shop(rng, jobs, machines):
    times = rng.integers(1, 100, (jobs, machines))

    @numba.njit
    def makespan(x):
        ends = np.zeros(machines + 1)
        for job in x:
            for machine in range(machines):
                ends[machine + 1] = max(ends[machine], ends[machine + 1]) + times[job, machine]
        return ends[-1]

    return Case(makespan, combopt.Permutations(jobs))


def genetic_map(path):
    """Minus the profile log-likelihood of an order of loci."""
    alleles = np.loadtxt(path, skiprows=1)
    share = np.clip((alleles[:, :, None] != alleles[:, None]).mean(axis=0), 1e-12, 1 - 1e-12)
    costs = -len(alleles) * (share * np.log(share) + (1 - share) * np.log1p(-share))

    @numba.njit
    def cost(x):
        total = 0.0
        for i in range(1, len(x)):
            total += costs[x[i - 1], x[i]]
        return round(total, 6)

    return Case(cost, combopt.Permutations(len(costs)))


def knapsack(rng, n):
    """Prices correlate with weights, and two fifths of the weight fits."""
    weights = rng.integers(10, 100, n)
    prices, room = weights + rng.integers(0, 30, n), 0.4 * weights.sum()
    loss = numba.njit(lambda x: -1.0 * (x * prices).sum())
    return Case(loss, combopt.Bits(n), numba.njit(lambda x: (x * weights).sum() - room))


def design(rng, n, k, columns):
    """D-optimality: minus the log-determinant of the information in `k` of `n` runs."""
    runs = rng.uniform(-1, 1, (n, columns))

    @numba.njit
    def loss(x):
        return -np.linalg.slogdet(runs[x].T @ runs[x])[1]

    return Case(loss, combopt.Subsets(n, k))


def colouring(rng, n, density, colours):
    edges = np.argwhere(np.triu(rng.random((n, n)) < density, 1))

    @numba.njit
    def conflicts(x):
        total = 0.0
        for edge in range(len(edges)):
            total += x[edges[edge, 0]] == x[edges[edge, 1]]
        return total

    return Case(conflicts, combopt.Choices([colours] * n))


def clustering(rng, n, k):
    points = (
        rng.normal(size=(n, 3)) + 1.5 * rng.normal(size=(2 * k, 3))[rng.integers(2 * k, size=n)]
    )
    squares = (points**2).sum()

    @numba.njit
    def scatter(x):
        sums, sizes = np.zeros((k, 3)), np.zeros(k)
        for i in range(n):
            sizes[x[i]] += 1
            for axis in range(3):
                sums[x[i], axis] += points[i, axis]
        return round(squares - ((sums**2).sum(axis=1) / np.maximum(sizes, 1)).sum(), 8)

    return Case(scatter, combopt.Partitions(n, k))


def rastrigin(rng, d):
    """On a grid of tenths, with the optimum at a random place."""
    optimum = rng.integers(-40, 41, d)

    @numba.njit
    def height(x):
        z = (x - optimum) / 10
        return (z * z + 10 - 10 * np.cos(2 * np.pi * z)).sum()

    return Case(height, combopt.Integers(-51, [51] * d))


def hilbert(d):
    problem = combopt.problems.Hilbert(d)
    return Case(problem.function, problem.space)


def cases(part, data):
    """The held-out instances have other sizes and seeds."""
    held = int(part == "held-out")
    rng = np.random.default_rng(held)
    made = {
        "assignment": assignment(rng, (20, 26)[held]),
        "flow shop": flow_shop(rng, *((20, 10), (30, 8))[held]),
        "knapsack": knapsack(rng, (60, 100)[held]),
        "design": design(rng, *((100, 15, 10), (160, 20, 12))[held]),
        "colouring": colouring(rng, *((60, 0.25, 5), (80, 0.3, 7))[held]),
        "clustering": clustering(rng, *((60, 6), (100, 8))[held]),
        "Rastrigin": rastrigin(rng, (10, 24)[held]),
        "Hilbert": hilbert((9, 16)[held]),
    }
    if data is None:
        print("--data is not given, so genetic mapping is left out")
        return made
    name = ("geneticmapping2.dat", "geneticmapping.dat")[held]
    return made | {"genetic map": genetic_map(data / name)}
