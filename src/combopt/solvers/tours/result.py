"""What `solve_tsp` returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from combopt.formats.carried import Carried
from combopt.formats.output import PathName, write_csv, write_text
from combopt.formats.tsplib import tour_text
from combopt.report.document import Picture
from combopt.report.page import Grid, Part
from combopt.solvers.solution import Solution
from combopt.solvers.tours.drawing import Sketch, draw_route

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LISTED = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Route(Solution):
    """A tour or path through cities.

    Attributes:
        tour: The cities in the order visited, as rows of the input counted from 0.
        length: The sum of `legs`.
        legs: The distance from each city of `tour` to the next, and back to the first if `closed`.
        distance: How distances were measured, in words.
        names: The cities' names in the input's order, if it has any.
        source: The input file, if there was one.
    """

    tour: NDArray[np.int64]
    length: float
    legs: NDArray[np.float64]
    closed: bool
    distance: str
    names: tuple[str, ...] | None
    source: str | None
    _carried: Carried
    _sketch: Sketch
    _title = "Shortest route"

    @property
    def _headline(self) -> str:
        cities = f"{len(self.tour):,} {'city' if len(self.tour) == 1 else 'cities'}"
        length = f"{self.length:,.{15 if self.length.is_integer() else 9}g}"
        return f"{'Tour' if self.closed else 'Path'} of length {length} through {cities}"

    def _findings(self) -> Iterable[Part]:
        proof = "proven shortest" if self.proven else "not proven shortest"
        yield f"{self._headline}, {proof}. Distances: {self.distance}."
        listed, unlisted = self.tour[:_MOST_LISTED], max(len(self.tour) - _MOST_LISTED, 0)
        cities = [str(city) if self.names is None else self.names[city] for city in listed]
        rest = f" and {unlisted:,} more" if unlisted else ""
        if self.names is None:
            yield f"Order, with cities counted from 0: {', '.join(cities)}{rest}."
        elif unlisted:
            yield f"Order: {', '.join(cities)}{rest}."
        else:
            legs = [*(f"{leg:,.6g}" for leg in self.legs), ""]
            rows = list(zip(map(str, self.tour), cities, legs, strict=False))
            yield Grid(["city", "name", "to next"], rows, "><>")

    def _pictures(self) -> Iterable[Picture]:
        yield "The cities in the order visited.", self.plot()

    def _columns(self) -> dict[str, Any]:
        names = {} if self.names is None else {"name": [self.names[city] for city in self.tour]}
        to_next = self.legs if self.closed else np.append(self.legs, 0.0)
        return {"city": self.tour, **names, "to_next": to_next}

    def write(self, path: PathName) -> None:
        """Write `to_frame()` and the input's columns to a `.csv` file, or else a TSPLIB tour."""
        file = Path(os.fsdecode(path))
        if file.suffix.lower() == ".csv":
            write_csv(path, self._carried.beside(self._columns(), self.tour), source=self.source)
        else:
            write_text(path, tour_text(self.tour, file.name, self._headline), source=self.source)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tour on `ax`, or on a new figure."""
        return draw_route(ax, self._sketch, self.tour, self.closed, self.names, self._headline)
