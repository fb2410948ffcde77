"""Seconds for a process that makes one short run: with nothing compiled, and then again.

Name methods to time only those.
"""

import os
import subprocess
import sys
import tempfile
import time

CASES = [
    ("auto", "Bits(20)"),
    ("auto", "Integers(0, [9] * 20)"),
    ("auto", "Permutations(20)"),
    ("exhaustive", "Partitions(20)"),
    ("local_search", "Permutations(20)"),
    ("tabu", "Subsets(40, 9)"),
    ("annealing", "Bits(20)"),
    ("fast_annealing", "Reals(0, [1] * 20)"),
    ("rmfif", "Integers(0, [9] * 20)"),
    ("genetic", "Integers(0, [9] * 20)"),
    ("genetic", "Partitions(20, 4)"),
    ("genetic", "Partitions(20, 4), improve='local_search'"),
]


def seconds(program, cache):
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
    )
    return time.perf_counter() - began


for method, space in CASES:
    if sys.argv[1:] and method not in sys.argv[1:]:
        continue
    program = (
        f"import combopt; combopt.minimize(sum, combopt.{space}, method={method!r}, max_evals=99)"
    )
    with tempfile.TemporaryDirectory() as cache:
        first, second = seconds(program, cache), seconds(program, cache)
    print(f"{method} on {space}: {first:.1f} s, then {second:.2f} s")
