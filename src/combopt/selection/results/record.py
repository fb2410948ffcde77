"""What a reader needs to repeat a selection."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from combopt.report.page import Grid, Part
from combopt.report.wording import listed
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.formula.syntax import written
from combopt.selection.options import Options
from combopt.selection.problem import Problem
from combopt.selection.results.origin import Origin

if TYPE_CHECKING:
    from combopt.selection.results.result import Selection

_MOST_DROPPED = 200


def settings_of(options: Options) -> tuple[str, ...]:
    """The rules on which models compete, other than kept terms and the cap."""
    settings = [repr(rule) for rule in options.rule_list]
    settings += [f"hierarchy={options.hierarchy!r}"] * (options.hierarchy is not True)
    settings += ["intercept='optional'"] * (options.intercept == "optional")
    for name in ("expand", "start", "missing"):
        settings += [f"{name}={value!r}" for value in [getattr(options, name)] if value]
    return tuple(settings)


def candidate_formula(problem: Problem) -> str:
    intercept = [INTERCEPT] * problem.columns.has_intercept
    return problem.family.formula(problem.design, [*intercept, *range(len(problem.design.terms))])


def dropped_rows(problem: Problem) -> list[int]:
    design = problem.design
    if design.rows is None:
        return []
    dropped = np.setdiff1d(np.arange(design.n_rows + design.n_dropped), design.rows)
    return list(dropped.tolist())


def record_of(result: "Selection", problem: Problem, origin: Origin) -> list[Part]:
    from importlib.metadata import version

    dropped, roles = dropped_rows(problem), problem.design.roles
    rows = f"all {result.n_rows:,}"
    if dropped:
        places = [origin.locate(row) for row in dropped[:_MOST_DROPPED]]
        places += [f"{len(dropped) - _MOST_DROPPED:,} more"] * (len(dropped) > _MOST_DROPPED)
        rows = f"{result.n_rows:,} of {result.n_rows + len(dropped):,}: all but "
        rows += listed(places, len(places))
    facts: dict[str, Any] = {
        "Table": origin.file and Path(origin.file).name,
        "Rows used": rows,
        "Candidate formula": result.candidate_formula,
        "Kept terms": ", ".join(result.kept) or "none",
        "Family": result.family and f"{result.family}, with the {result.link} link",
        "Weights": "weights" in roles and written(roles["weights"]),
        "Most terms": result.max_terms,
        "Other settings": ", ".join(origin.settings),
        "Criterion": problem.criterion.title,
        "Method": f"{result.method}, with the seed {result.seed}",
        "Software": f"combopt {version('combopt')}",
    }
    lines = [[name, str(fact)] for name, fact in facts.items() if fact]
    return ["To repeat this selection:", Grid(["", ""], lines, "<<")]
