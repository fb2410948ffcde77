"""The graph of a table that says who belongs to what: students to exams, say."""

from typing import Any

import numpy as np

from combopt.formats.graphs.graph import Graph, distinct_edges, whole_number
from combopt.formats.options import option
from combopt.formats.sources import as_table

MAX_SHARED_PAIRS = 100_000_000


def membership_graph(data: Any, columns: Any) -> Graph:
    """A vertex for each group, and an edge between two groups that share a member."""
    from scipy.sparse import csr_array, triu

    table = as_table(data)
    is_pair = isinstance(columns, list | tuple) and len(columns) == 2
    names = [table.require(str(name)) for name in columns] if is_pair else []
    if len(set(names)) != 2:
        raise ValueError(
            f"memberships must name two columns, as ('student', 'exam'), not {columns!r}"
        )
    members, groups = map(table.labels, names)
    if groups.codes.min() < 0:
        raise ValueError(
            f"{table.locate(int(groups.codes.argmin()))} has no value of {names[1]!r}; fill it in, "
            f"or if NA is a name, give {option('missing_values')}"
        )
    used, firsts, columns = np.unique(groups.codes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    vertices: list[Any] = [groups.levels[code] for code in used[order]]
    numbers = list(map(whole_number, vertices))
    if None not in numbers and len(set(numbers)) == len(numbers):
        vertices = numbers

    is_known = members.codes >= 0
    places = members.codes[is_known], np.argsort(order)[columns[is_known]]
    belongs = csr_array((np.ones(is_known.sum(), bool), places), (len(members.levels), len(used)))
    sizes = np.diff(belongs.indptr).astype(float)
    if min(sizes @ sizes, len(used) ** 2) > 2 * MAX_SHARED_PAIRS:
        raise ValueError(
            f"over {MAX_SHARED_PAIRS:,} pairs of {names[1]!r} may share a {names[0]!r}; "
            "memberships names the member first, and then the group"
        )
    pairs = np.column_stack(triu(belongs.T @ belongs, 1).nonzero()).astype(np.int64)
    notes = [
        *table.notes,
        f"Two values of {names[1]!r} are joined if they share one of {names[0]!r}.",
    ]
    if not is_known.all():
        first = table.locate(int(is_known.argmin()))
        notes.append(f"Rows without {names[0]!r}, such as {first}, join nothing.")
    return Graph(distinct_edges(pairs, vertices, table.locate), tuple(vertices), tuple(notes))
