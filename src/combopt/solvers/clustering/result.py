"""A clustering, as the user gets it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats.output import PathName, write_csv
from combopt.report.document import Picture
from combopt.report.page import Grid, Part, figure
from combopt.report.wording import counted, jsonable, listed
from combopt.solvers.clustering.kmeans import nearest_centres
from combopt.solvers.clustering.points import Points
from combopt.solvers.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLUSTERS, _MOST_COLUMNS = 20, 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clusters(Solution):
    """The outcome of `cluster`. `Solution` describes the attributes that all solvers share.

    Attributes:
        labels: Each row's cluster. Clusters are numbered from 0 in order of first appearance.
        centers: The clusters' means, one to a row, in the data's own units.
        sum_of_squares: The weighted sum of squared distances from rows to their centres, after
            any scaling. `within` has each cluster's part, and `total_sum_of_squares` is the value
            for one cluster.
        sizes: How many rows each cluster has.
        columns: The names of the columns that were clustered.
        scales: What each column was divided by.
        by_k: If several k were tried, the result for each.
    """

    labels: NDArray[np.int64]
    centers: Floats
    sum_of_squares: float
    k: int
    sizes: NDArray[np.int64]
    within: Floats
    total_sum_of_squares: float
    columns: tuple[str, ...]
    scales: Floats
    by_k: Mapping[int, "Clusters"] = field(default_factory=dict)
    _points: Points
    _centres: Floats  # in the terms of `_points`
    _source: str | None

    _title = "Clusters"

    @property
    def explained(self) -> float:
        """The share of the total sum of squares that lies between clusters."""
        total = self.total_sum_of_squares
        return max(1 - self.sum_of_squares / total, 0.0) if total else 0.0

    @property
    def calinski_harabasz(self) -> float:
        """The variance between clusters over that within them; NaN if either has no meaning."""
        spare = self._points.observations - self.k
        if self.k == 1 or spare == 0 or self.total_sum_of_squares == 0:
            return math.nan
        between = (self.total_sum_of_squares - self.sum_of_squares) / (self.k - 1)
        return between / (self.sum_of_squares / spare) if self.sum_of_squares else math.inf

    def predict(self, table: Any) -> NDArray[np.int64]:
        """The cluster whose centre is nearest to each row of another table."""
        return nearest_centres(self._points.scaling.rows_of(table), self._centres)

    def _columns(self) -> dict[str, Any]:
        return {"row": np.arange(len(self.labels)), "cluster": self.labels}

    def write(self, path: PathName) -> None:
        """Write `row`, `cluster` and the input's columns as CSV, but never over the input."""
        own = self._columns()
        write_csv(path, self._points.carried.beside(own, own["row"]), source=self._source)

    def _measures(self) -> dict[str, Any]:
        names = ("sum_of_squares", "explained", "calinski_harabasz")
        return {name: jsonable(getattr(self, name)) for name in names}

    def to_dict(self) -> dict[str, Any]:
        by_k = {str(k): result._measures() for k, result in self.by_k.items()}
        return super().to_dict() | self._measures() | {"by_k": by_k}

    def _headline(self) -> str:
        return f"{counted(self.k, 'cluster')} with sum of squares {self.sum_of_squares:.8g}"

    def _findings(self) -> Iterator[Part]:
        scaled = "scaled " if (self.scales != 1).any() else ""
        yield (
            f"{self._headline()}, {'' if self.proven else 'not '}proven the least. That explains "
            f"{self.explained:.1%} of the variation among {counted(len(self.labels), 'row')} in "
            f"{scaled}{listed(self.columns)}."
        )
        header = ["cluster", "rows", "sum of squares", *self.columns[:_MOST_COLUMNS]]
        rows = [
            [str(at), f"{self.sizes[at]:,}", figure(self.within[at])]
            + [figure(value) for value in self.centers[at, :_MOST_COLUMNS]]
            for at in range(min(self.k, _MOST_CLUSTERS))
        ]
        rows += [["...", *[""] * (len(header) - 1)]] * (self.k > _MOST_CLUSTERS)
        yield Grid(header, rows, ">" * len(header))
        if self.by_k:
            yield f"Of those tried, k = {self.k} has the highest Calinski-Harabasz index."
            rows = [
                [
                    str(k),
                    f"{r.sum_of_squares:.8g}",
                    f"{r.explained:.1%}",
                    figure(r.calinski_harabasz),
                ]
                for k, r in self.by_k.items()
            ]
            yield Grid(["k", "sum of squares", "explained", "index"], rows, ">>>>")

    def _pictures(self) -> Iterator[Picture]:
        yield "The clusters and their centres.", self.plot()
        if self.by_k:
            yield "The least sum of squares found for each number of clusters.", self.plot_by_k()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows by cluster; with over two columns, on their first principal components."""
        from combopt.solvers.clustering.plots import plot_clusters

        return plot_clusters(ax, self._points, self.labels, self._centres, self._headline())

    def plot_by_k(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the sum of squares against the number of clusters."""
        from combopt.solvers.clustering.plots import plot_elbow

        if not self.by_k:
            raise ValueError("only one k was tried; give several, such as k=range(2, 11)")
        return plot_elbow(ax, {k: r.sum_of_squares for k, r in self.by_k.items()}, self.k)
