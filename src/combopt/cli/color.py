"""combopt color"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import combopt
from combopt.cli.calls import columns_in
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading


def color(
    file: Path,
    /,
    *,
    colors: int | None = None,
    memberships: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    method: str = "auto",
    time_limit: float | None = None,
    max_evals: int | None = None,
    target: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
    output: Path | None = None,
    json: Flag = False,
    report: Report = None,
    reading: Reading = GUESSED,
) -> str:
    """Colour a graph with the fewest colours, so that no edge joins two vertices of one colour.

    Args:
        file: A DIMACS file, or a list of edges with the two ends of one on each line.
        colors: Use at most this many colours, and leave the fewest conflicting edges.
        memberships: Two columns of a table, as in student,exam. Exams are then the vertices,
            joined where they share a student.
        method: auto, or a general method such as annealing.
        time_limit: Search for this many seconds. By default until it stops improving.
        max_evals: Search for this many steps.
        target: Stop at this many colours, or with --colors at this many conflicts.
        seed: The seed of the random numbers.
        workers: How many threads to use. By default one for each core.
        progress: Show progress on standard error. By default only on a terminal.
        output: Write each vertex's colour to this CSV file.
        json: Print the result as JSON.
    """
    from combopt.compiled.notice import announcing_compilation

    check_outputs(file, output, report)
    with announcing_compilation():
        result = combopt.color(
            reading.of(file),
            colors,
            memberships=columns_in(memberships),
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
