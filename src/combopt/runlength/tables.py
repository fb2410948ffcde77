"""Run lengths of any solver, from a table with one row for each run."""

import dataclasses
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Numbers, Table, as_table
from combopt.report.wording import counted
from combopt.runlength.lengths import MAX_CUTOFF, RunLengths
from combopt.runlength.measures import resolve_measure
from combopt.runlength.storage import is_study
from combopt.runlength.study import Study
from combopt.runtime.checks import whole

_USUAL_NAMES = {
    "evaluations": ("evaluations", "evals", "neval", "n_evals", "nfev", "run_length"),
    "success": ("success", "solved", "succeeded", "reached_target"),
    "method": ("method", "algorithm", "solver", "heuristic"),
}
_YES = {"1", "true", "t", "yes", "y", "success", "solved"}
_NO = {"0", "false", "f", "no", "n", "failure", "failed", "fail", "unsolved"}
_MOST_METHODS = 1000


def read_runs(
    data: Any,
    *,
    cutoff: int | None = None,
    evaluations: str | None = None,
    success: str | None = None,
    method: str | None = None,
    measure: str | float | None = None,
) -> Study:
    """Make a study of a table with one row for each run, or load a saved study.

    Args:
        data: A path, a pandas or Polars frame, a dict of columns or a 2-D array.
        cutoff: Count a run as failed unless it succeeded within this many evaluations. By default,
            the length of each method's longest run.
        evaluations: The column of run lengths, if it has another name.
        success: The column of true and false, yes and no, or 1 and 0, if it has another name.
        method: The column of methods' names, if it has another name. Without one, all the runs
            are filed under `"runs"`.
        measure: What ranks the methods; by default the mean cost.
    """
    if cutoff is not None:
        cutoff = whole("cutoff", cutoff, most=MAX_CUTOFF)
    if measure is not None:
        resolve_measure(measure)
    if isinstance(data, str | os.PathLike) and is_study(data):
        if evaluations or success or method:
            raise ValueError("a saved study has no columns; leave out the options that name them")
        return _revised(Study.load(data), cutoff, measure)
    table = as_table(data)
    lengths_name = _required(table, "evaluations", evaluations)
    solved = _verdicts(table, _required(table, "success", success))
    lengths = _lengths(table, lengths_name, solved)
    methods, notes = {}, list(table.notes)
    for name, rows in _rows_by_method(table, _column_for(table, "method", method)).items():
        limit = _cutoff_of(table, rows, lengths[rows], solved[rows], cutoff)
        wins, losses = lengths[rows[solved[rows]]], lengths[rows[~solved[rows]]]
        if late := int(np.sum(wins > limit)):
            notes.append(
                f"{counted(late, 'run')} of {name!r} succeeded only after the cut-off of "
                f"{limit:,}, which counts as failing."
            )
        early = losses[losses < limit]
        methods[name] = RunLengths(wins[wins <= limit], len(rows), limit, early_failures=early)
    return Study(methods, measure=measure or "mean", notes=notes)


def _revised(study: Study, cutoff: int | None, measure: str | float | None) -> Study:
    methods = {name: runs.restarted_at(cutoff or runs.cutoff) for name, runs in study.items()}
    return dataclasses.replace(study, methods=methods, measure=measure or study.measure)


def _column_for(table: Table, role: str, given: str | None) -> str | None:
    if given is not None:
        return table.require(given, f"{role} column")
    for usual in _USUAL_NAMES[role]:
        found = [n for n in table.names if re.sub(r"[\s.-]+", "_", n.strip().casefold()) == usual]
        if len(found) > 1:
            raise ValueError(f"both {found[0]!r} and {found[1]!r} could be {role}; name one")
        if found:
            return found[0]
    return None


def _required(table: Table, role: str, given: str | None) -> str:
    if (name := _column_for(table, role, given)) is None:
        raise ValueError(
            f"the table has no column {role!r}, only {', '.join(map(repr, table.names[:12]))}; "
            f"add one, or name it with the option {role}"
        )
    return name


def _refuse(table: Table, column: str, faulty: NDArray[np.bool_], complaint: str) -> None:
    if faulty.any():
        row, labels = int(faulty.argmax()), table.labels(column)
        cell = (
            repr(labels.levels[labels.codes[row]]) if labels.codes[row] >= 0 else "a missing value"
        )
        raise ValueError(f"column {column!r}, {table.locate(row)}: {cell} {complaint}")


def _verdicts(table: Table, column: str) -> NDArray[np.bool_]:
    labels = table.labels(column)
    words = [level.casefold() for level in labels.levels]
    yes, no = (np.array([*(w in side for w in words), False])[labels.codes] for side in (_YES, _NO))
    _refuse(table, column, ~(yes | no), "is not true or false, yes or no, 1 or 0")
    return np.asarray(yes)


def _lengths(table: Table, column: str, solved: NDArray[np.bool_]) -> Floats:
    """The lengths, with NaN for a failed run whose length is empty or infinite."""
    cells = table.column(column)
    if isinstance(cells, Numbers):
        values = cells.values
    else:
        digits = [float(level) if level.isdecimal() else -1 for level in cells.levels]
        values = np.array([*digits, np.nan])[cells.codes]
    unknown = ~solved & (np.isnan(values) | np.isposinf(values))
    sound = (values >= solved) & (values <= MAX_CUTOFF) & (values == np.floor(values))
    _refuse(table, column, ~(sound | unknown), "is not a whole number of evaluations, from 1 up")
    return np.where(unknown, np.nan, values)


def _spaced(name: str) -> str:
    return " ".join(name.split())


def _rows_by_method(table: Table, column: str | None) -> dict[str, NDArray[np.intp]]:
    if column is None:
        return {"runs": np.arange(table.n_rows)}
    labels = table.labels(column)
    _refuse(table, column, labels.codes < 0, "names no method")
    codes = list(dict.fromkeys(labels.codes.tolist()))
    if len(codes) > _MOST_METHODS:
        raise ValueError(f"column {column!r} names over {_MOST_METHODS:,} methods; is it a label?")
    spellings: dict[str, str] = {}
    for name in (labels.levels[code] for code in codes):
        if (twin := spellings.setdefault(_spaced(name).casefold(), name)) != name:
            raise ValueError(
                f"column {column!r} has both {twin!r} and {name!r}; spell one method one way, "
                "and give two methods names that differ by more than case or spacing"
            )
    return {_spaced(labels.levels[code]): np.flatnonzero(labels.codes == code) for code in codes}


def _cutoff_of(
    table: Table, rows: Any, lengths: Floats, solved: NDArray[np.bool_], given: int | None
) -> int:
    """The cut-off of one method's runs, which must not lie beyond what they show."""
    failures = lengths[~solved]
    known = failures[~np.isnan(failures)]
    if len(failures) and not len(known):
        if given is None:
            raise ValueError(
                f"{table.locate(rows[~solved][0])}: no failed run has a length; "
                "give cutoff, the evaluations after which runs were stopped"
            )
        return given
    longest = max(int(np.nanmax(lengths)), 1)
    if given is not None:
        if given > longest and len(known):
            raise ValueError(
                f"cutoff is {given:,}, but {table.locate(rows[~solved][0])} and the other runs of "
                f"its method were followed for at most {longest:,} evaluations; lower it"
            )
        return given
    if len(known) and known.min() == known.max() < longest:
        raise ValueError(
            f"{table.locate(rows[np.nanargmax(lengths)])}: a success after {longest:,} "
            f"evaluations, beyond the cut-off of {int(known[0]):,} at which the failed runs stop; "
            f"give cutoff as {int(known[0])} to count it as a failure, or as {longest} if those "
            "runs ended by themselves"
        )
    return longest
