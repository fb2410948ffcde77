"""Coefficients and term tests as a summary shows them."""

import math
from collections.abc import Collection

from combopt.report.page import Grid, figure
from combopt.selection.models.coefficients import Coefficients
from combopt.selection.models.estimates import Estimates, TermTest

_MOST_KEPT, _MOST_CHOSEN = 20, 100
"""A term with more coefficients than this is folded into one line."""
_TESTS = {"likelihood_ratio": "likelihood ratio χ²", "wald": "Wald χ²", "wald_F": "Wald F"}


def folded_terms(estimates: Estimates, kept: Collection[str]) -> dict[str, list[int]]:
    return {
        term: places
        for term, places in estimates.places_of_terms.items()
        if len(places) > (_MOST_KEPT if term in kept else _MOST_CHOSEN)
    }


def coefficient_grid(
    table: Coefficients,
    estimates: Estimates,
    kept: Collection[str],
    level: float,
    ratio_name: str | None,
    p_heading: str = "p-value",
) -> Grid:
    """With `ratio_name`, the interval is that of the ratio, which an intercept does not have."""
    shown = table.exponentiated() if ratio_name else table
    of_terms = {place for places in estimates.places_of_terms.values() for place in places}
    rows = {}
    for at, name in enumerate(table.names):
        ratio = [figure(shown.estimate[at])] if ratio_name else []
        ends = f"{figure(shown.low[at])} to {figure(shown.high[at])}"
        cells = [*ratio, "" if math.isnan(shown.low[at]) else ends]
        if ratio_name and at not in of_terms:
            cells = ["", ""]
        estimate, error = figure(table.estimate[at]), figure(table.std_error[at])
        rows[at] = [name, estimate, error, *cells, p_text(table.p_value[at])]
    header = ["", "estimate", "std. error", *filter(None, [ratio_name])]
    header += [f"{100 * level:g}% interval", p_heading]
    for term, (first, *others) in folded_terms(estimates, kept).items():
        rows[first] = [f"{term} ({len(others) + 1:,} coefficients)", *[""] * (len(header) - 1)]
        for place in others:
            del rows[place]
    return Grid(header, list(rows.values()), "<" + ">" * (len(header) - 1))


def tests_grid(tests: dict[str, TermTest], p_heading: str) -> Grid:
    rows = [
        [term, _TESTS.get(test, test), str(df), figure(statistic), p_text(p_value)]
        for term, (test, df, statistic, p_value) in tests.items()
    ]
    return Grid(["term", "test", "df", "statistic", p_heading], rows, "<<>>>")


def p_text(p_value: float) -> str:
    return "<1e-300" if p_value < 1e-300 else figure(p_value, 2)
