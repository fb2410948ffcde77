"""The default method in use: Zebra-3, its overhead, and eight workers. Name parts to run those."""

import sys
import time

import numba
import numpy as np

import combopt
from combopt.problems import Zebra3


def zebra():
    for d, runs, budget in [(15, 1000, 10**4), (30, 100, 10**6), (90, 20, 10**6), (300, 5, 10**6)]:
        for cache in (False, True):
            options = {"max_evals": budget, "cache": cache}
            results = [combopt.minimize(Zebra3(d), rng=seed, **options) for seed in range(runs)]
            solved = np.mean([result.reached_target for result in results])
            mean = np.mean([result.evaluations for result in results])
            print(f"Zebra3({d}), {cache=}: {solved:.1%} of {runs} runs, mean {mean:,.0f}")


def overhead():
    """Microseconds for each evaluation, with the cache and a compiled function that is cheap."""
    weights = np.random.default_rng(0).normal(size=100)
    functions = {
        "ones": numba.njit(lambda x: x.sum()),
        "walls": numba.njit(lambda x: (x[1:] != x[:-1]).sum()),
        "chaos": numba.njit(lambda x: np.sin(1000 * (x * weights).sum())),
    }
    spaces = [combopt.Bits(100), combopt.Permutations(100), combopt.Choices([5] * 100)]
    for space in spaces:
        for name, function in functions.items():
            result = combopt.minimize(function, space, max_evals=20_000, cache=True, rng=0)
            print(f"{name} on {space}: {1e6 * result.seconds / result.evaluations:.1f} µs")


def workers():
    couplings = np.random.default_rng(0).normal(size=(40, 40))

    def slow(x):
        time.sleep(0.02)
        return x @ couplings @ x

    one, eight = (
        combopt.minimize(slow, combopt.Bits(40), max_evals=400, batch=8, workers=count, rng=0)
        for count in (1, 8)
    )
    assert one.history == eight.history
    print(f"Eight workers are {one.seconds / eight.seconds:.1f} times as fast as one")


PARTS = {part.__name__: part for part in (zebra, overhead, workers)}
for name in sys.argv[1:] or PARTS:
    PARTS[name]()
