"""The same public calls under this source and under an earlier release, in turns.

    python benchmarks/against_release.py SOURCE [WORD...] [--first | --compile] [--seconds S]

SOURCE is the folder that holds the release's `combopt`. With words, only the cases whose names hold
one of them are run. A ratio is our time over the release's, so below 1 is faster.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from release_cases import CASES, FIRST_RUNS
from timing import header, row

HERE = Path(__file__).resolve().parent
LEAST_TURNS = 6


class Side:
    """A process that runs cases under one source."""

    def __init__(self, source, cache=None):
        environment = os.environ | {"PYTHONPATH": str(source)}
        environment |= {"NUMBA_CACHE_DIR": str(cache)} if cache else {}
        command = [sys.executable, HERE / "release_cases.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, env=environment, **pipes)

    def run(self, name):
        """The seconds of a call, and a number that stands for its answer."""
        print(name, file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            raise SystemExit(f"{name} failed")
        return json.loads(reply)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()


def take_turns(sides, name, seconds):
    """Each side's median time, and the logarithm of the ratio in each turn."""
    times, end = ([], []), time.perf_counter() + seconds
    while len(times[0]) < LEAST_TURNS or time.perf_counter() < end:
        for side in (0, 1) if len(times[0]) % 2 else (1, 0):
            times[side].append(sides[side].run(name)[0])
    logs = [math.log(new / old) for old, new in zip(*times, strict=True)]
    return *map(statistics.median, times), logs


def margin(logs):
    """Half the width of a 95% interval for the median, by McGill's rule for notched box plots."""
    lower, _, upper = statistics.quantiles(logs)
    return 1.58 * (upper - lower) / math.sqrt(len(logs))


def warm(sides, names, seconds):
    header("Case", "Release (s)", "Now (s)", "Ratio", "±", "Answer")
    medians = []
    for name in names:
        old, new = (side.run(name)[1] for side in sides)  # compiles or loads the kernels
        *times, logs = take_turns(sides, name, seconds)
        medians.append(statistics.median(logs))
        answer = "same" if math.isclose(old, new, rel_tol=1e-6) else f"{old:.7g}, now {new:.7g}"
        row(name, *times, f"{math.exp(medians[-1]):.3f}", f"{margin(logs):.3f}", answer)
    row("Geometric mean", "", "", f"{math.exp(statistics.fmean(medians)):.3f}", "", "")


def first_run(source, name):
    """The seconds of a process that starts with an empty cache and makes one call."""
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as cache, Side(source, cache) as side:
        side.run(name)
        return time.perf_counter() - began


def first(sources, names):
    header("First run", "Release (s)", "Now (s)", "Ratio")
    ratios = []
    for name in names:
        old, new = (first_run(source, name) for source in sources)
        ratios.append(new / old)
        row(name, old, new, f"{new / old:.3f}")
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seconds", type=float, default=3, help="to spend on each case")
    parser.add_argument("--first", action="store_true", help="also time runs from an empty cache")
    parser.add_argument("--compile", action="store_true", help="only fill both sides' caches")
    given = parser.parse_args()
    if not (given.source / "combopt" / "__init__.py").is_file():
        parser.error(f"{given.source} does not hold combopt")
    names = [name for name in CASES if any(word in name for word in given.words or [""])]
    if not names:
        parser.error(f"no such case among: {'; '.join(CASES)}")
    sources = given.source.resolve(), HERE.parent / "src"
    cache = Path(tempfile.gettempdir(), "combopt-release-kernels")  # its folder may be read-only
    with Side(sources[0], cache) as old, Side(sources[1]) as new:
        if given.compile:
            for name in names:
                old.run(name), new.run(name)
            return
        warm((old, new), names, given.seconds)
    if given.first:
        first(sources, names if given.words else FIRST_RUNS)


if __name__ == "__main__":
    main()
