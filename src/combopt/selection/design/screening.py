"""Setting interactions aside when preparing them all would use up the time limit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from combopt.formats import Labels, Table
from combopt.selection.design.candidates import Candidates
from combopt.selection.formula.syntax import Expression, Name, names_in
from combopt.selection.formula.values import Evaluator

_LEAST_SECONDS = 0.25
_ALWAYS_AFFORDABLE = 1.0
"""Seconds of preparation that are spent whatever the limit."""
_SAMPLE_ROWS = 20_000


def _seconds(terms: int, rows: int) -> float:
    """Roughly, to prepare terms and take a few steps. By count, so that runs agree."""
    return 1e-9 * terms * (30_000 + rows * (40 + (terms / 10 if terms < rows else 0)))


def within_time(
    table: Table, candidates: Candidates, named: Sequence[str], time_limit: float
) -> Candidates:
    """Lower orders stay first, and then the interactions of the most promising columns.

    So a term stays only with all that it contains. The terms that options have `named` all stay.
    """
    products, allowed = candidates.products, max(time_limit / 2, _LEAST_SECONDS)
    if _seconds(len(products), table.n_rows) <= max(allowed, _ALWAYS_AFFORDABLE):
        return candidates
    count = len(products)
    while _seconds(count, table.n_rows) > allowed:
        count = int(0.9 * count)
    variables = list(dict.fromkeys(part for product in products for part in product))
    is_named = {
        one for one in variables if all(any(n in text for text in named) for n in names_in(one))
    }
    order = np.argsort(-_promise(table, candidates, variables), kind="stable")
    ranks = {variables[at]: rank for rank, at in enumerate(order.tolist(), 1)}
    orders = np.array([1 if is_named.issuperset(one) else len(one) for one in products])
    weakness = np.array([float(math.prod([ranks[part] for part in one])) for one in products])
    staying = np.sort(np.lexsort((weakness, orders))[: max(count, int(np.sum(orders == 1)))])
    if len(staying) == len(products):
        return candidates
    note = (
        f"The time limit allowed only {len(staying):,} of the {len(products):,} candidate terms: "
        "those of lowest order, and then the interactions of the columns most correlated with the "
        "response. A longer limit brings in more."
    )
    return replace(
        candidates,
        products=tuple(products[at] for at in staying.tolist()),
        notes=(*candidates.notes, note),
        is_partial=True,
    )


def _promise(table: Table, candidates: Candidates, variables: list[Expression]) -> np.ndarray:
    """The size of each numeric column's correlation with the response; for anything else, 1."""
    sample = np.arange(0, table.n_rows, table.n_rows // _SAMPLE_ROWS + 1)
    rows = Evaluator(table, candidates.given, sample, {})
    response = rows.values(candidates.roles["response"])
    y = response.codes.astype(float) if isinstance(response, Labels) else response
    promise = np.ones(len(variables))
    for place, variable in enumerate(variables):
        if isinstance(variable, Name) and not isinstance(x := rows.values(variable), Labels):
            known = np.isfinite(x) & np.isfinite(y)
            with np.errstate(all="ignore"):
                promise[place] = np.corrcoef(x[known], y[known])[0, 1] if known.sum() > 2 else 0.0
    return np.nan_to_num(np.abs(promise))
