"""combopt tsp"""

import json as json_module
from pathlib import Path

import combopt
from combopt.cli.select import Flag


def tsp(
    file: Path,
    /,
    *,
    matrix: Flag = False,
    columns: list[str] | None = None,
    metric: str = "auto",
    open: Flag = False,
    start: str | None = None,
    end: str | None = None,
    output: Path | None = None,
    plot: Path | None = None,
    method: str = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    json: Flag = False,
) -> str:
    pass
