"""Several completions of one table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from combopt.formats import Table, as_table
from combopt.report.wording import listed
from combopt.selection.design.design import Design


class Imputed(Table):
    """The same table with its missing values filled in several ways, by multiple imputation.

    As the data of `select`, it gives one model for all the tables, by their mean score, with
    estimates pooled by Rubin's rules. Anywhere else it stands for the first table.

    Args:
        tables: Two or more of anything that `select` takes as data, with the same rows and columns.
    """

    def __init__(self, tables: Iterable[Any]) -> None:
        is_one = isinstance(tables, str | Mapping) or hasattr(tables, "columns")
        if is_one or not isinstance(tables, Iterable):
            raise TypeError("tables must be a list of completed tables, not one table")
        self.tables = tuple(map(as_table, tables))
        if len(self.tables) < 2:
            raise ValueError(f"Rubin's rules need at least 2 tables, not {len(self.tables)}")
        first = self.tables[0]
        for number, table in enumerate(self.tables[1:], 2):
            if table.n_rows != first.n_rows:
                raise ValueError(
                    f"table {number} has {table.n_rows:,} rows, but the first has {first.n_rows:,}"
                )
            if odd := sorted(set(table.names) ^ set(first.names)):
                raise ValueError(f"only one of tables 1 and {number} has {listed(odd)}")
        vars(self).update(vars(first) | {"tables": self.tables, "matrix": None})

    def __repr__(self) -> str:
        return f"{len(self.tables)} imputations of a {super().__repr__()}"


def require_same_terms(first: Design, other: Design, number: int) -> None:
    """Scores can be averaged only on the same rows, and estimates only of the same columns."""
    if not np.array_equal(first.rows, other.rows):  # type: ignore[arg-type]
        raise ValueError(
            f"tables 1 and {number} have different usable rows: {first.n_rows:,} and "
            f"{other.n_rows:,}; they must have the same gaps left, if any"
        )
    if odd := sorted({term.name for term in set(first.terms) ^ set(other.terms)}):
        raise ValueError(
            f"{listed(odd)} must have the same levels, in the same order, in tables 1 and {number}"
        )
