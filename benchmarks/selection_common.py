"""The data sets, the timed calls and the R peers that the selection benchmarks share."""

import argparse
import importlib.util
import math
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import timed

SHARED = Path(__file__).resolve().parents[2] / "shared"
AT_LEAST = 0.25  # seconds for which either side repeats a short call

# R times only the call. A short one is repeated, and the median counts.
_R_SCRIPT = """
suppressMessages(library({package}))
d <- read.csv(commandArgs(TRUE)[1])
cat("ready\\n")
flush(stdout())
seconds <- c()
while (sum(seconds) < {at_least} && length(seconds) < 100) {{
    began <- Sys.time()
    fit <- {call}
    seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}}
cat("\\n", median(seconds), format({answer}, digits = 15))
"""


def simulated(n, p, **options):
    spec = importlib.util.spec_from_file_location("simulate", SHARED / "reference" / "simulate.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    x, y = module.simulate(n, p, **options)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def public(name, response="y"):
    """A public data set with its response named y."""
    (path,) = (path for kind in ("csv", "dat") for path in SHARED.glob(f"data/*/{name}.{kind}"))
    frame = pd.read_csv(path, sep=" " if path.suffix == ".dat" else ",", keep_default_na=False)
    return frame.rename(columns={response: "y"})


def latent(n, p, seed):
    """Columns that are noisy mixtures of four hidden ones, and many small effects."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 4)) @ rng.standard_normal((4, p)) + rng.standard_normal((n, p))
    effects = rng.standard_normal(p) / np.arange(2, p + 2)
    return pd.DataFrame(x).add_prefix("x").assign(y=x @ effects + rng.standard_normal(n))


@cache
def has_r_package(package: str) -> bool:
    command = ["Rscript", "-e", f"library({package})"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    if not found:
        print(f"The R package {package} is not installed, so it is left out.")
    return bool(found)


def timed_in_r(package: str, call: str, answer: str, frame: pd.DataFrame, limit: float):
    """The value of `answer` and the seconds that `call` takes on the frame `d`.

    The seconds are infinite past the limit, and NaN if the package is missing.
    """
    if not has_r_package(package):
        return math.nan, math.nan
    with TemporaryDirectory() as folder:
        data, script = Path(folder, "data.csv"), Path(folder, "peer.R")
        frame.to_csv(data, index=False)
        script.write_text(
            _R_SCRIPT.format(package=package, call=call, answer=answer, at_least=AT_LEAST)
        )
        # A threaded BLAS would compete with the peer's own threads.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(
            ["Rscript", script, data], stdout=subprocess.PIPE, text=True, env=environment
        ) as peer:
            peer.stdout.readline()  # the limit leaves out starting R and reading the file
            try:
                output = peer.communicate(timeout=limit + AT_LEAST)[0]
            except subprocess.TimeoutExpired:
                peer.kill()
                return math.nan, math.inf
    if peer.returncode:
        raise SystemExit(f"{package} failed")
    seconds, value = map(float, output.splitlines()[-1].split())
    return value, seconds if seconds <= limit else math.inf


def timed_proof(function, frame, limit, threads, **options):
    """The result and its seconds, which are infinite unless every place is proven in the limit."""
    with threadpool_limits(threads):
        result, seconds = timed(
            lambda: function(frame, "y", time_limit=limit, workers=threads, **options), AT_LEAST
        )
    finished = result.proven_places == len(result.models) and seconds <= limit
    return result, seconds if finished else math.inf


def proof_parser(description, names, limit):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=names, default=list(names))
    parser.add_argument("--limit", type=float, default=limit, help="seconds, for each side")
    parser.add_argument("--top", type=int, default=10, help="models to rank, on each side")
    return parser
