"""What the chosen model would show on rows that only other candidates' gaps kept out."""

import math

from combopt.report.page import figure
from combopt.report.wording import listed
from combopt.selection.design.groups import INTERCEPT
from combopt.selection.options import Options
from combopt.selection.problem import Problem, assemble
from combopt.selection.scores.constraints import Model
from combopt.selection.specification import specify_one_model


def notes_on_further_rows(options: Options, problem: Problem, model: Model) -> list[str]:
    """An estimate differs much if it moves by more than its standard error."""
    design, terms = problem.design, problem.groups.terms_of(model)
    chosen = [design.terms[term] for term in terms if term != INTERCEPT]
    products = [tuple(variable.expression for variable in term.variables) for term in chosen]
    try:
        alone = specify_one_model(options, products, problem.family, INTERCEPT in terms)
        if alone.design.n_rows <= design.n_rows:
            return []
        note = (
            f"The best model's own columns are complete on {alone.design.n_rows:,} rows, of which "
            f"the search could use {design.n_rows:,}"
        )
        before, after = problem.estimate(model), assemble(alone).estimate(model[:0])
    except ValueError:  # such as a further row with a value that the family forbids
        return []
    moved = [
        f"{name} from {figure(value)} to {figure(after.coefficients[name])}"
        for name, value in before.coefficients.items()
        if abs(after.coefficients.get(name, math.nan) - value) > before.standard_errors[name]
    ]
    return [
        f"{note}. On all of them, its estimates move: {listed(moved)}." if moved else f"{note}."
    ]
