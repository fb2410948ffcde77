import subprocess
import sys

JOBS_THAT_MUST_NOT_COMPILE = """
import numpy as np, combopt
from combopt.compiled.notice import announcing_compilation

rng = np.random.default_rng(5)
x = rng.normal(size=(90, 9))
with announcing_compilation():
    print(combopt.select(x, x[:, 0] + rng.normal(size=90), criterion="aicc"))
    print(combopt.select(x, x[:, 1] > rng.normal(size=90)))
    combopt.minimize(np.sum, combopt.Bits(70), max_evals=300)
    combopt.cluster(x, 3)
"""


def test_after_compile_other_jobs_compile_nothing(run):
    status, _, errors = run("compile")
    assert status == 0, errors
    command = [sys.executable, "-c", JOBS_THAT_MUST_NOT_COMPILE]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
