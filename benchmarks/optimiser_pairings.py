"""Nanoseconds per evaluation of every method on every space, with a cheap compiled objective."""

import sys

import numba
import numpy as np

import combopt
from combopt.methods.names import METHOD_NAMES

SPACES = {
    "Bits": combopt.Bits,
    "Integers": lambda n: combopt.Integers(0, [99] * n),
    "Choices": lambda n: combopt.Choices([5] * n),
    "Subsets": lambda n: combopt.Subsets(4 * n, n),
    "Permutations": combopt.Permutations,
    "Partitions": combopt.Partitions,
    "Partitions, 10 groups": lambda n: combopt.Partitions(n, 10),
    "Reals": lambda n: combopt.Reals(0, [9] * n),
}
SIZES = (20, 200, 2000)


@numba.njit(fastmath=True)
def weighted_sum(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * np.float64((i & 7) - 3)
    return total


def nanoseconds(method, space):
    try:
        run = combopt.minimize(weighted_sum, space, method=method, time_limit=0.1, rng=0)
    except ValueError:
        return "–"
    return f"{1e9 * run.seconds / run.evaluations:,.0f}"


def main(methods):
    print("| Space | n | " + " | ".join(methods) + " |")
    print("| --- " * (2 + len(methods)) + "|")
    for name, make in SPACES.items():
        for n in SIZES:
            cells = [nanoseconds(method, make(n)) for method in methods]
            print(f"| {name} | {n:,} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or METHOD_NAMES)
