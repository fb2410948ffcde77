"""Calls from several threads at once, and after a fork, give what a lone call gives."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import combopt


def job(seed):
    homes = combopt.example_homes(200 + seed)
    linear = combopt.select(homes, "log(price) ~ . + area:district", criterion="aic", rng=seed)
    logistic = combopt.select(homes, "garden ~ area + lot + age + season + heating", rng=seed)
    search = combopt.minimize(
        lambda x: x @ homes["noise_db"][:30] % 17,
        combopt.Bits(30),
        method="annealing",
        max_evals=2000,
        rng=seed,
    )
    models = [(model.terms, model.score) for model in linear.models + logistic.models]
    return models, search.x.tolist()


def test_threads():
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(job, range(12)))
    assert together == [job(seed) for seed in range(12)]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    before = [job(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(job, range(2)).get(timeout=120) == before


PARALLEL_OBJECTIVE = """
import combopt, numba

@numba.njit(parallel=True)
def count(x):
    total = 0
    for i in numba.prange(len(x)):
        total += x[i]
    return total

call = {"space": combopt.Bits(40), "max_evals": 100, "rng": 0}
for objective in count, numba.njit(lambda x: count(x)):
    studies = [combopt.compare(objective, "genetic", runs=8, workers=n, **call) for n in (1, 4)]
    assert studies[0] == studies[1]
assert combopt.minimize(count, method="genetic", workers=4, **call).evaluations == 100
"""


def test_an_objective_with_threads_of_its_own_does_not_abort_python():
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue", "NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", PARALLEL_OBJECTIVE], env=environment, check=True)
