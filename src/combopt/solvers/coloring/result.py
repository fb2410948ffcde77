"""A colouring, as the user gets it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.graphs import Graph
from combopt.formats.output import PathName, write_csv
from combopt.report.document import Picture
from combopt.report.page import Grid, Part
from combopt.report.wording import counted
from combopt.solvers.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES, _MOST_MEMBERS = 20, 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Colors(Solution):
    """The outcome of `color`. `Solution` describes the attributes that all solvers share.

    Attributes:
        colors: Each vertex's colour, from 0, in the order of `vertices`.
        count: How many colours are used.
        conflicts: How many edges join two vertices of one colour.
        bound: No colouring has fewer colours, or fewer conflicts if `allowed` is set.
        allowed: The number of colours that was asked for, if any.
        clique: The largest set found of vertices that are all joined to each other.
        vertices: The vertices' names or numbers.
    """

    colors: NDArray[np.int64]
    count: int
    conflicts: int
    bound: int
    allowed: int | None
    clique: tuple[Any, ...]
    vertices: Sequence[Any]
    _graph: Graph
    _source: str | None

    _title = "Colouring"

    def _columns(self) -> dict[str, Any]:
        present = self._graph.mentioned()
        names = [self.vertices[at] for at in present.tolist()]
        return {"vertex": names, "color": self.colors[present]}

    def by_vertex(self) -> dict[Any, int]:
        """Each vertex's colour, under its name or number."""
        columns = self._columns()
        return dict(zip(columns["vertex"], columns["color"].tolist(), strict=True))

    def write(self, path: PathName) -> None:
        """Write the columns `vertex` and `color` as CSV. The input file is never overwritten."""
        write_csv(path, self._columns(), source=self._source)

    def to_dict(self) -> dict[str, Any]:
        """`vertices` and `colors` leave out the numbers that no edge mentions."""
        names, colors = self._columns().values()
        return Solution.to_dict(replace(self, vertices=names, colors=colors))

    def _headline(self) -> str:
        colors = counted(self.count, "colour")
        if self.allowed is None:
            standing = "proven the fewest" if self.proven else f"and at least {self.bound} needed"
            return f"{colors}, {standing}"
        if not self.conflicts:
            return f"No conflict with {colors}"
        standing = "proven the fewest" if self.proven else "not proven the fewest"
        return f"{counted(self.conflicts, 'conflict')} with {colors}, {standing}"

    def _findings(self) -> Iterator[Part]:
        present = self._graph.mentioned()
        vertices = "1 vertex" if len(present) == 1 else f"{len(present):,} vertices"
        yield (
            f"{self._headline()}. The graph has {vertices}, "
            f"{counted(len(self._graph.edges), 'edge')} and a clique of {len(self.clique)}."
        )
        rows, colors = [], self.colors[present]
        for color in range(min(self.count, _MOST_CLASSES)):
            members = present[colors == color]
            names = [str(self.vertices[at]) for at in members[:_MOST_MEMBERS]]
            more = ["..."] * (len(members) > _MOST_MEMBERS)
            rows.append([str(color), f"{len(members):,}", ", ".join(names + more)])
        if self.count > _MOST_CLASSES:
            rows.append(["...", "", ""])
        if rows:
            yield Grid(["colour", "size", "vertices"], rows, ">><")

    def _pictures(self) -> Iterator[Picture]:
        yield "The vertices by colour.", self.plot()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the graph with any conflicts in red, or if it is large the classes' sizes."""
        from combopt.solvers.coloring.plots import plot_colors

        return plot_colors(ax, self._graph, self.colors, self._graph.mentioned(), self._headline())
