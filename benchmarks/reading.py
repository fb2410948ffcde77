"""Time and peak memory of reading a CSV file, beside pandas.read_csv.

    python benchmarks/reading.py [--rows 1000000]

Each reader runs in a fresh process, and every column is converted. "First" includes importing
the reader, though not NumPy; "warm" is the best of the following reads.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def with_combopt(data: object) -> object:
    from combopt.formats import as_table

    table = as_table(data)
    return [table.column(name) for name in table.names]


def with_pandas(path: object) -> object:
    import pandas as pd

    return pd.read_csv(str(path))


READERS: dict[str, Callable[[object], object]] = {"combopt": with_combopt, "pandas": with_pandas}


def measure(reader: str, path: str) -> None:
    start = time.perf_counter()
    READERS[reader](path)
    first = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    warm = min(timeit.repeat(lambda: READERS[reader](path), number=1, repeat=1 if first > 2 else 5))
    print(json.dumps([first, warm, megabytes]))


def write_csv(path: Path, n_rows: int, n_numbers: int, n_factors: int) -> None:
    rng = np.random.default_rng(0)
    levels = np.array(["north", "south", "east", "west", "Other_or_unknown"])
    with path.open("w") as file:
        print(*(f"v{position}" for position in range(n_numbers + n_factors)), sep=",", file=file)
        for start in range(0, n_rows, 1000):
            size = min(1000, n_rows - start)
            numbers = rng.normal(size=(size, n_numbers)).round(6).tolist()
            words = rng.choice(levels, size=(size, n_factors)).tolist()
            for left, right in zip(numbers, words, strict=True):
                file.write(",".join([*map(str, left), *right]) + "\n")


def compare_files(most_rows: int) -> None:
    print(f"{'file':>16} {'first, s':>22} {'warm, s':>24} {'peak, MB':>20}  (combopt / pandas)")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows, n_numbers, n_factors in [
            (337, 28, 0),
            (3000, 35, 40),
            (71, 4089, 0),
            (most_rows // 2, 10, 5),
            (most_rows, 50, 0),
        ]:
            write_csv(path, n_rows, n_numbers, n_factors)
            ours, theirs = (
                json.loads(subprocess.check_output([sys.executable, __file__, "--one", name, path]))
                for name in READERS
            )
            cells = [
                f"{mine:.{digits}f} / {other:.{digits}f} = {mine / other:.2f}"
                for mine, other, digits in zip(ours, theirs, (3, 4, 0), strict=True)
            ]
            shape = f"{n_rows} x {n_numbers + n_factors}"
            print(f"{shape:>16} {cells[0]:>22} {cells[1]:>24} {cells[2]:>20}", flush=True)


def time_memory_sources() -> None:
    import pandas as pd

    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(337, 28))).astype(dict.fromkeys(range(14), int))
    matrix = rng.normal(size=(1000, 20_000))
    for name, data in ("337 x 28 frame", frame), ("1000 x 20000 array", matrix):
        seconds = min(timeit.repeat(lambda data=data: with_combopt(data), number=1, repeat=20))
        print(f"{name}: {seconds * 1e3:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the longest file")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        measure(*arguments.one)
    else:
        compare_files(arguments.rows)
        time_memory_sources()
