"""combopt restarts"""

import contextlib
from pathlib import Path

import combopt
from combopt.cli.output import Flag, Report, check_outputs, show
from combopt.cli.reading import GUESSED, Reading


def measure_of(text: str) -> str | float:
    with contextlib.suppress(ValueError):
        return float(text)
    return text.replace("-", "_")


def restarts(
    file: Path,
    /,
    *,
    cutoff: int | None = None,
    measure: str | None = None,
    evaluations: str | None = None,
    success: str | None = None,
    method: str | None = None,
    json: Flag = False,
    report: Report = None,
    reading: Reading = GUESSED,
) -> None:
    """Work out from the run lengths of any solver when to restart it, and what that gains.

    Args:
        file: A table with a row for each run and the columns evaluations, success and optionally
            method; or a study saved by `combopt compare`.
        cutoff: Count a run as failed unless it succeeded within this many evaluations. By default
            the length of each method's longest run.
        measure: What matters: mean (the default), median, mean_log, mean_rate, feoktistov,
            reliability, or a quantile's level such as 0.9.
        evaluations: The column of run lengths, if it has another name.
        success: The column of true and false, yes and no, or 1 and 0, if it has another name.
        method: The column of methods' names, if it has another name.
        json: Print the result as JSON.
    """
    check_outputs(file, report)
    study = combopt.read_runs(
        reading.of(file),
        cutoff=cutoff,
        evaluations=evaluations,
        success=success,
        method=method,
        measure=None if measure is None else measure_of(measure),
    )
    show(study, json, report)
