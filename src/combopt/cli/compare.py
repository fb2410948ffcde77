"""combopt compare"""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import combopt
from combopt.cli.calls import read_call
from combopt.cli.output import Flag, Report, show
from combopt.cli.restarts import measure_of
from combopt.cli.scheduler import client_of

_USUAL_METHODS = ("local_search", "iterated_local_search", "annealing", "genetic")


def _problem(text: str) -> Any:
    from combopt import problems
    from combopt.runtime.checks import one_of

    makers: dict[str, Any] = {
        "zebra3": problems.Zebra3,
        "airship": problems.AirShip,
        "sum": problems.Sum,
        "sumsin": problems.SumSin,
        "dejong1": problems.DeJong1,
        "hilbert": problems.Hilbert,
        "gridtour": problems.GridTour,
        "coloring": problems.Coloring,
        "kings": problems.Coloring.kings,
        "queens": problems.Coloring.queens,
    }
    name, arguments, keywords = read_call("problem", text)
    return makers[one_of("the problem", name.replace("_", ""), makers)](*arguments, **keywords)


def _method(text: str) -> Any:
    from combopt.methods.names import resolve_method

    name, arguments, keywords = read_call("method", text)
    if not (arguments or keywords):
        return name
    return type(resolve_method(name))(*arguments, **keywords)


def compare(
    problem: str,
    /,
    *,
    method: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    runs: int = 100,
    max_evals: int | None = None,
    target: float | None = None,
    measure: str = "mean",
    save: Path | None = None,
    checkpoint: Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    json: Flag = False,
    report: Report = None,
) -> str:
    """Run search methods many times on a test problem, and compare how soon they solve it.

    Args:
        problem: zebra3, airship, sum, sumsin, dejong1, hilbert, gridtour, kings or queens, with
            any arguments after a colon, as in zebra3:30 or gridtour:4,5.
        method: Methods by name, with any settings after a colon, as in tabu rmfif:population=5.
            By default local_search, iterated_local_search, annealing and genetic.
        runs: How many runs to make of each.
        max_evals: The cut-off of each run. By default 500 for each entry of a point, and at
            least 10,000.
        target: The value to reach. By default the problem's optimum.
        measure: What ranks the methods: mean, median, mean_log, mean_rate, feoktistov,
            reliability, or a quantile's level such as 0.9.
        save: Write the study to this file, for `combopt restarts` to read. Only another study is
            overwritten.
        checkpoint: Keep the complete runs in this file. The same command again resumes the study.
        seed: The seed of the random numbers.
        workers: How many threads to use. By default one for each core.
        scheduler: Share the runs among the workers of the Dask scheduler at this address.
        progress: Show progress on standard error. By default only on a terminal.
        json: Print the result as JSON.
    """
    from combopt.compiled.notice import announcing_compilation
    from combopt.runlength.storage import check_destination

    if save is not None:
        check_destination(save)
        if checkpoint is not None and checkpoint.resolve() == save.resolve():
            raise ValueError("--save and --checkpoint must name different files")
    try:
        with client_of(scheduler, workers) as client, announcing_compilation():
            study = combopt.compare(
                _problem(problem),
                {text: _method(text) for text in method or _USUAL_METHODS},
                runs=runs,
                max_evals=max_evals,
                target=target,
                measure=measure_of(measure),
                checkpoint=checkpoint,
                rng=seed,
                workers=workers,
                executor=client,
                progress=progress,
            )
    except KeyboardInterrupt as interruption:
        if "result" not in vars(interruption):
            raise
        study = vars(interruption)["result"]
    try:
        if save is not None:
            study.save(save)
    finally:  # a failure to save must not cost the figures too
        show(study, json, report)
    return study.stop_reason
