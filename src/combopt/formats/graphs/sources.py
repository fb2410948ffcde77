"""Turning whatever a user passes as a graph into one."""

import numbers
import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from combopt.formats.files import is_text, read_with, table_in
from combopt.formats.graphs import dimacs
from combopt.formats.graphs.edge_lists import read_edge_list, table_graph
from combopt.formats.graphs.graph import (
    MAX_VERTICES,
    Graph,
    Locate,
    Lone,
    distinct_edges,
    named_graph,
    numbered_graph,
    with_isolated,
)
from combopt.formats.graphs.memberships import membership_graph
from combopt.formats.options import Options, option
from combopt.formats.source import Source
from combopt.formats.sources import as_table, is_instance
from combopt.formats.table import Table


def as_graph(data: Any, memberships: Any = None) -> Graph:
    """A graph from a path, a NetworkX graph, a sparse matrix, a table or pairs of vertices."""
    if memberships is not None:
        return membership_graph(data, memberships)
    if isinstance(data, Table):
        return table_graph(data)
    if isinstance(data, str | os.PathLike):
        return read_with(_read, data)
    if is_instance(data, "networkx", "Graph"):
        return _from_networkx(data)
    if hasattr(data, "tocoo"):
        return _from_sparse(data)
    if hasattr(data, "columns") or (isinstance(data, Mapping) and not isinstance(data, Set)):
        return _from_table(data)
    if isinstance(data, np.ndarray) and data.dtype.kind in "iuf":
        if data.size and data.shape[1:] != (2,):
            raise ValueError(
                f"an array of edges must have two columns, not shape {data.shape}; "
                "pass an adjacency matrix as scipy.sparse.csr_array(matrix)"
            )
        pairs = data.astype(float).filled(np.nan) if np.ma.is_masked(data) else np.asarray(data)  # type: ignore[attr-defined]
        return numbered_graph(pairs.reshape(-1, 2), _edge)
    if isinstance(data, Iterable):
        return _from_pairs(data.tolist() if isinstance(data, np.ndarray) else list(data))
    raise TypeError(
        "a graph must be a path, pairs of vertices, a table of them, a NetworkX graph or a sparse "
        f"matrix, not {type(data).__name__}"
    )


def _edge(index: int) -> str:
    return f"edge {index}"


def _read(source: Source, options: Options) -> Graph:
    if not is_text(source):
        return table_graph(table_in(source, options))
    with source.open_text() as file:
        text = file.read()
    if "\0" in text:
        raise ValueError(f"it holds NUL bytes; if it is text, give its {option('encoding')}")
    if text.startswith("%%MatrixMarket"):
        raise ValueError("it is a Matrix Market file; pass scipy.io.mmread(path) instead")
    if source.suffix in dimacs.SUFFIXES or dimacs.is_dimacs(text):
        options.allow("a DIMACS file", "encoding")
        return dimacs.read_dimacs(text)
    if replace(options, encoding=None, separator=None, header=None) != Options():
        return table_graph(table_in(source, options))
    return read_edge_list(text, options)


def _from_table(data: Any) -> Graph:
    # Lists of neighbours by vertex could pass for columns.
    if isinstance(data, Mapping) and (
        len(data) != 2 or any(name in data for ends in data.values() for name in list(ends)[:1])
    ):
        raise ValueError(
            "a dict of edges must have two columns, one for each end; "
            "pass lists of neighbours as networkx.Graph(neighbours)"
        )
    return table_graph(as_table(data))


def _from_networkx(graph: Any) -> Graph:
    nodes = list(graph)
    is_numbered = set(nodes) == set(range(len(nodes)))
    ends = list(chain.from_iterable(graph.edges()))
    made = named_graph(ends, _edge, vertices=sorted(nodes) if is_numbered else nodes)
    return replace(made, vertices=range(len(nodes))) if is_numbered else made


def _from_sparse(matrix: Any) -> Graph:
    count = matrix.shape[0]
    if matrix.shape != (count, count) or count > MAX_VERTICES:
        raise ValueError(
            f"an adjacency matrix must be square, with at most {MAX_VERTICES:,} rows, "
            f"not of shape {matrix.shape}"
        )
    pairs = np.column_stack(matrix.nonzero()).astype(np.int64)
    edges = distinct_edges(pairs, range(count), lambda at: f"entry {pairs[at].tolist()}")
    return Graph(edges, range(count))


def _from_pairs(rows: list[Any]) -> Graph:
    """Pairs of vertices, among which a tuple or list of one is a vertex without edges."""
    is_lone = [isinstance(row, tuple | list) and len(row) == 1 for row in rows]
    lone = [Lone(rows[at][0], at) for at, alone in enumerate(is_lone) if alone]
    places = [at for at, alone in enumerate(is_lone) if not alone]
    graph = _from_edges([rows[at] for at in places], lambda edge: _edge(places[edge]))
    return with_isolated(graph, lone, _edge)


def _from_edges(pairs: list[Any], locate: Locate) -> Graph:
    if all(isinstance(edge, tuple) and len(edge) == 3 for edge in pairs) and any(
        isinstance(edge[2], float | dict) for edge in pairs
    ):
        pairs = [edge[:2] for edge in pairs]  # with weights or attributes, as NetworkX lists them
    for at, pair in enumerate(pairs):
        if isinstance(pair, str | bytes) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"{locate(at)} must be a pair of vertices, not {pair!r:.60}")
    ends = list(chain.from_iterable(pairs))
    if all(issubclass(kind, numbers.Real) for kind in set(map(type, ends))):
        values = np.array(ends)
        if values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values > 2**53).any()):
            return numbered_graph(values.reshape(-1, 2), locate)
    for at, end in enumerate(ends):
        if end is None or (isinstance(end, float) and np.isnan(end)):
            raise ValueError(f"{locate(at // 2)} lacks an end")
    try:
        return named_graph(ends, locate)
    except TypeError as error:
        raise TypeError(f"a vertex must be a number, a name or a tuple: {error}") from None
