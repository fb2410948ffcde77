"""The data sets, the clock and the R peers that the selection benchmarks share."""

import importlib.util
import math
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared"

# R times only the call. A short one is repeated, and the median counts.
_R_SCRIPT = """
suppressMessages(library({package}))
d <- read.csv(commandArgs(TRUE)[1])
seconds <- c()
while (sum(seconds) < 1 && length(seconds) < 100) {{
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
    (path,) = (SHARED / "data").glob(f"*/{name}.*")
    frame = pd.read_csv(path, sep=" " if path.suffix == ".dat" else ",", keep_default_na=False)
    return frame.rename(columns={response: "y"})


def latent(n, p, seed):
    """Columns that are noisy mixtures of four hidden ones, and many small effects."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 4)) @ rng.standard_normal((4, p)) + rng.standard_normal((n, p))
    effects = rng.standard_normal(p) / np.arange(2, p + 2)
    return pd.DataFrame(x).add_prefix("x").assign(y=x @ effects + rng.standard_normal(n))


def timed(call: Callable[[], object]):
    """The result of a call and its seconds, repeated by the same rule as in R."""
    seconds = []
    while sum(seconds) < 1 and len(seconds) < 100:
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return result, statistics.median(seconds)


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
        script.write_text(_R_SCRIPT.format(package=package, call=call, answer=answer))
        try:
            output = subprocess.check_output(["Rscript", script, data], timeout=limit + 1)
        except subprocess.TimeoutExpired:
            return math.nan, math.inf
    seconds, value = map(float, output.splitlines()[-1].split())
    return value, seconds


def row(*cells) -> None:
    def shown(cell):
        if not isinstance(cell, float):
            return str(cell)
        if not math.isfinite(cell):
            return "unfinished" if cell == math.inf else ""
        return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"

    print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def summarise(title: str, ratios: Iterable[float]) -> None:
    if ratios := list(ratios):
        mean = statistics.geometric_mean(ratios)
        print(f"\n{title}: geometric mean {mean:.1f}, least {min(ratios):.1f}, {len(ratios)} cases")
