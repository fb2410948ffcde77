"""combopt tsp"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import combopt
from combopt.cli.calls import columns_in
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading


def tsp(
    file: Path,
    /,
    *,
    matrix: Flag = False,
    columns: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    metric: str = "auto",
    open: Flag = False,
    start: str | None = None,
    end: str | None = None,
    method: str = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
    output: Path | None = None,
    report: Report = None,
    json: Flag = False,
    reading: Reading = GUESSED,
) -> str:
    """Find a shortest tour or path through cities.

    Args:
        file: A TSPLIB file, or a table with a row of coordinates for each city.
        matrix: The table holds the distance from each row's city to each column's.
        columns: The columns of coordinates, if their names do not show it.
        metric: euclidean, manhattan, maximum, or great_circle for latitude and longitude.
        open: Do not return to the first city.
        start: The first city, by its name or its row counted from 0.
        end: The last city of an open path.
        method: auto, or a general method such as annealing.
        time_limit: Search for this many seconds, in place of the default effort.
        max_evals: Stop after this many descents, kicks and crossings of two tours.
        target: Stop at a tour this short.
        seed: The seed of the search.
        workers: The most threads to use. By default one for each core.
        progress: Show progress on standard error. By default only on a terminal.
        output: Write the tour here: as a table if the name ends in .csv, else for TSPLIB.
        json: Print the result as JSON.
    """
    from combopt.compiled.notice import announcing_compilation

    check_outputs(file, output, report)
    with announcing_compilation():
        route = combopt.solve_tsp(
            None if matrix else reading.of(file),
            distances=reading.of(file) if matrix else None,
            columns=columns_in(columns),
            metric=metric,
            closed=False if open else None,
            start=start,
            end=end,
            method=method,
            time_limit=time_limit,
            max_evals=max_evals,
            target=target,
            rng=seed,
            workers=workers,
            progress=progress,
        )
    if output is not None:
        route.write(output)
    show(route, json, report)
    return route.stop_reason
