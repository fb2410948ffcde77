"""combopt cluster"""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import combopt
from combopt.cli.calls import columns_in
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading


def _read_k(text: str) -> int | range | list[int]:
    if span := re.fullmatch(r"(\d+)(?:-|:|\.\.)(\d+)", text):
        return range(int(span[1]), int(span[2]) + 1)
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise ValueError(
            f"k must be a number, a range as in 2-10 or a list as in 3,5, not {text!r}"
        )
    return list(map(int, text.split(","))) if "," in text else int(text)


def cluster(
    file: Path,
    /,
    *,
    k: Annotated[str, Parameter(name=["-k", "--k"])],
    columns: list[str] | None = None,
    exclude: list[str] | None = None,
    scale: Flag = False,
    scale_by_range: Flag = False,
    weights: str | None = None,
    method: str = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
    output: Path | None = None,
    json: Flag = False,
    report: Report = None,
    reading: Reading = GUESSED,
) -> str:
    """Split a table's rows into clusters with the least sum of squares.

    Args:
        file: A table as text such as CSV, a workbook, Parquet, or a statistics package's file.
        k: The number of clusters, or several to try, as in 2-10 or 3,5,8.
        columns: Columns to cluster on, with commas or repeated. By default all that hold numbers.
        exclude: Columns to leave out, with commas or repeated.
        scale: Divide each column by its standard deviation.
        scale_by_range: Divide each column by its range.
        weights: The column that says how many times each row counts.
        method: auto, or a general method such as annealing.
        time_limit: Search for this many seconds. By default until it stops improving.
        max_evals: Search for this many steps.
        target: Stop at this sum of squares.
        seed: The seed of the random numbers.
        workers: How many threads to use. By default one for each core.
        progress: Show progress on standard error. By default only on a terminal.
        output: Write each row's cluster to this CSV file.
        json: Print the result as JSON.
    """
    from combopt.compiled.notice import announcing_compilation

    check_outputs(file, output, report)
    with announcing_compilation():
        result = combopt.cluster(
            reading.of(file),
            _read_k(k),
            columns=columns_in(columns),
            exclude=columns_in(exclude),
            scale="range" if scale_by_range else scale,
            weights=weights,
            method=method,
            time_limit=time_limit,
            max_evals=max_evals,
            target=target,
            rng=seed,
            workers=workers,
            progress=progress,
        )
    if output is not None:
        result.write(output)
    show(result, json, report)
    return result.stop_reason
