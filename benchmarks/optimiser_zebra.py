"""RMFIF on Zebra-3 with 15 bits. Mojzeš reports 96% success in a mean of 728 evaluations."""

import time

import numpy as np

import combopt

problem = combopt.problems.Zebra3(15)
options = {"method": combopt.RMFIF(population=15, rank_temperature=10), "max_evals": 10_000}
combopt.minimize(problem, **options)
for count in (200, 2000):
    began = time.perf_counter()
    runs = [combopt.minimize(problem, rng=seed, **options) for seed in range(count)]
    lengths = [run.evaluations for run in runs if run.reached_target]
    print(
        f"{count} runs in {time.perf_counter() - began:.2f} s: {len(lengths) / count:.1%} succeed, "
        f"in a mean of {np.mean(lengths):.0f} evaluations"
    )
