"""Reading graphs: DIMACS files, edge lists, tables, NetworkX graphs and sparse matrices."""

from combopt.formats.graphs.graph import Graph
from combopt.formats.graphs.sources import as_graph

__all__ = ["Graph", "as_graph"]
