"""Reading cities from whatever a user gives: a TSPLIB file, coordinates or distances."""

import contextlib
import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from combopt.array_types import Floats
from combopt.formats import Labels, Numbers, Table, as_table, tsplib
from combopt.formats.carried import Carried
from combopt.formats.files import read_with, table_in
from combopt.formats.options import Options
from combopt.formats.source import Source
from combopt.formats.sources import is_instance
from combopt.formats.spelling import is_number
from combopt.formats.usability import why_not_numbers
from combopt.problems import distances as kinds
from combopt.problems.distances import Metric, from_matrix, from_points
from combopt.runtime.checks import one_of, whole

_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NORMS = {"euclidean": kinds.EUCLIDEAN, "manhattan": kinds.MANHATTAN, "maximum": kinds.MAXIMUM}
_TSPLIB_KINDS = {
    "EUC": (kinds.EUCLIDEAN, kinds.NEAREST),
    "CEIL": (kinds.EUCLIDEAN, kinds.UPWARDS),
    "MAN": (kinds.MANHATTAN, kinds.NEAREST),
    "MAX": (kinds.MAXIMUM, kinds.NEAREST),
    "ATT": (kinds.TSPLIB_ATT, kinds.UPWARDS),
}
_LATITUDES, _LONGITUDES = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}


@dataclass(frozen=True)
class Cities:
    metric: Metric
    description: str
    """How distances are measured, in words."""
    positions: Floats | None = None
    """Coordinates to draw: longitude and latitude if `on_globe`."""
    axis_names: tuple[str, ...] = ("x", "y")
    on_globe: bool = False
    names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    forbidden: float = np.inf
    """The finite length that stands for an infinite leg."""
    carried: Carried = field(default_factory=Carried)

    def index(self, role: str, city: int | str | None) -> int | None:
        """The row of a city, given as a row or by its name."""
        if isinstance(city, str):
            rows = [row for row, name in enumerate(self.names or ()) if name == city]
            if len(rows) == 1:
                return rows[0]
            if rows or not city.isdecimal():
                count = f"{len(rows)} cities are" if rows else "no city is"
                raise ValueError(f"{role}: {count} named {city!r}; give its row, counted from 0")
            city = int(city)
        return None if city is None else whole(role, city, 0, len(self.metric.table) - 1)


def read_cities(points: Any, distances: Any, columns: Any, metric: str) -> Cities:
    one_of("metric", metric, ("auto", *_NORMS, "great_circle"))
    if (points is None) == (distances is None):
        raise ValueError("give either the cities, as a file or coordinates, or distances=")
    data = distances if points is None else points
    if isinstance(data, str | os.PathLike):
        data = read_with(_read_file, data)
    is_tsplib = isinstance(data, tsplib.Instance)
    if (is_tsplib or points is None) and (columns is not None or metric != "auto"):
        given = "a TSPLIB file" if is_tsplib else "distances"
        raise ValueError(f"columns and metric are for a table of coordinates, not for {given}")
    if is_tsplib:
        return _from_tsplib(data)
    if points is None and is_instance(data, "pandas", "DataFrame"):
        data = _in_order_of_index(data)
    table = as_table(data)
    cities = _from_distances(table) if points is None else _from_table(table, columns, metric)
    carried = Carried() if points is None else Carried.of(table)
    return replace(cities, notes=table.notes + cities.notes, carried=carried)


def _in_order_of_index(frame: Any) -> Any:
    """A frame whose rows and columns have the same labels, with the columns in the rows' order."""
    rows, columns = ([str(label) for label in axis] for axis in frame.axes)
    places = {name: place for place, name in enumerate(columns)}
    if sorted(rows) != sorted(places) or len(rows) != len(columns):
        return frame
    return frame.iloc[:, [places[name] for name in rows]]


def _read_file(source: Source, options: Options) -> tsplib.Instance | Table:
    if not tsplib.is_tsplib(source):
        return table_in(source, options)
    options.allow("a TSPLIB file", "encoding")
    return tsplib.instance_in(source)


def _from_tsplib(instance: tsplib.Instance) -> Cities:
    table, description = instance.table, f"TSPLIB's {instance.weight_type}"
    if instance.weight_type == "EXPLICIT":
        return Cities(from_matrix(table), "as given", instance.display)
    if instance.weight_type == "GEO":
        axes = ("longitude", "latitude")
        return Cities(kinds.tsplib_geo(table), description, table[:, ::-1], axes, on_globe=True)
    kind, rounding = _TSPLIB_KINDS[instance.weight_type.partition("_")[0]]
    return Cities(from_points(table, kind, rounding), description, table)


def _numbers(table: Table, names: list[str]) -> Floats:
    """A copy of the columns, with NaN where a cell is empty."""
    if table.matrix is not None and tuple(names) == table.names:
        return np.array(table.matrix, float)
    values = []
    for name in names:
        if not isinstance(column := table.column(name), Numbers):
            cells = _labels(table, name)
            row = next((k for k, cell in enumerate(cells) if cell and not is_number(cell)), 0)
            place = f"column {name!r}, {table.locate(row)}"
            raise ValueError(f"{place}: expected a number, but found the text {cells[row][:40]!r}")
        values.append(column.values)
    return np.column_stack(values)


def _check(table: Table, names: list[str], is_right: Any, wanted: str, values: Floats) -> None:
    if not is_right.all():
        row, column = np.argwhere(~is_right)[0]
        found = "missing or NaN" if np.isnan(values[row, column]) else f"{values[row, column]:g}"
        place = f"column {names[column]!r}, {table.locate(int(row))}"
        raise ValueError(f"{place}: expected {wanted}, but the value is {found}")


def _labels(table: Table, name: str) -> tuple[str, ...]:
    labels = table.labels(name)
    return tuple(map((*labels.levels, "").__getitem__, labels.codes.tolist()))


def _is_unnamed(table: Table) -> bool:
    return table.names == tuple(f"x{k}" for k in range(len(table.names)))


def _is_framed_by_numbers(matrix: Floats) -> bool:
    """Whether an empty corner is followed, across and down, by the same distinct city numbers."""
    across, down = np.unique(matrix[0, 1:]), np.sort(matrix[1:, 0])
    is_only_corner = np.isnan(matrix[0, 0]) and np.isfinite(matrix.diagonal()).any()
    return bool(is_only_corner and np.array_equal(across, down))


def _with_header_as_row(table: Table) -> Table:
    """A first row such as 0, 10, 20, 30, 40 passes for a header, but completes a matrix."""
    is_short = len(table.names) == table.n_rows + 1 and all(map(str.isdecimal, table.names))
    if not is_short or why_not_numbers(table, table.names[0]):
        return table
    matrix = np.vstack([np.array(table.names, float), _numbers(table, list(table.names))])
    return table if matrix.diagonal().any() else as_table(matrix)


def _from_distances(table: Table) -> Cities:
    table = _with_header_as_row(table)
    columns, names = list(table.names), None
    if len(columns) == table.n_rows + 1 and table.matrix is None:
        names = _labels(table, columns.pop(0))
        if sorted(names) == sorted(columns):
            columns = list(names)
    elif not _is_unnamed(table):
        names = tuple(columns)
    if len(columns) != table.n_rows:
        raise ValueError(f"distances must be square, not {table.n_rows} by {len(columns)}")
    matrix, notes, forbidden = _numbers(table, columns), [], np.inf
    if names is None and _is_framed_by_numbers(matrix):
        names = _labels(table, columns[0])[1:]
        order = [matrix[0, 1:].tolist().index(number) + 1 for number in matrix[1:, 0]]
        matrix = np.ascontiguousarray(matrix[1:, order])
        table, columns = as_table(matrix), list(names)
        notes.append("the first row and column number the cities")
    np.fill_diagonal(matrix, 0)
    if not np.isfinite(matrix).all():
        empty, above = np.isnan(matrix), ~np.tri(len(matrix), dtype=bool)
        if empty[above].all() or empty.T[above].all():
            matrix = np.where(empty, matrix.T, matrix)
            notes.append("half of the matrix is empty, so distances are the same both ways")
        _check(table, columns, matrix > -np.inf, "a distance, or inf to forbid the leg", matrix)
        forbidden = _prohibitive_cost(matrix[np.isfinite(matrix)], len(matrix))
        matrix = np.minimum(matrix, forbidden)
    return Cities(
        from_matrix(matrix), "as given", names=names, notes=tuple(notes), forbidden=forbidden
    )


def _prohibitive_cost(legs: Floats, cities: int) -> float:
    """One leg of this length makes a route longer than any that has only `legs`."""
    return float(2 * cities * (np.ptp(legs) or 1.0))


def _named(table: Table, words: set[str]) -> list[str]:
    """The columns with one of these words in their names, as in `stop_lat` or `decimalLatitude`."""
    return [name for name in table.names if words & set(map(str.lower, _WORD.findall(name)))]


def _coordinate_columns(table: Table) -> list[str]:
    latitudes, longitudes = _named(table, _LATITUDES), _named(table, _LONGITUDES)
    if len(latitudes) == len(longitudes) == 1 and latitudes != longitudes:
        return latitudes + longitudes
    if table.find("x") and table.find("y"):
        return [name for axis in "xyz" if (name := table.find(axis))]
    names = [name for name in table.names if not why_not_numbers(table, name)]
    is_array = _is_unnamed(table) and not table.notes  # a file without a header has a note
    if len(names) > 2 and not is_array:
        first = np.sort(_numbers(table, names[:1])[:, 0])
        if (np.diff(first) == 1).all():  # the cities' numbers
            del names[0]
    if len(names) == table.n_rows > 3 and not _numbers(table, names).diagonal().any():
        raise ValueError("this looks like a matrix of distances; pass it as distances= (--matrix)")
    is_whole_table = len(names) == len(table.names) and (is_array or len(names) == 1)
    if len(names) != 2 and not is_whole_table:
        listed = ", ".join(map(repr, names[:12])) or "none"
        raise ValueError(
            f"name the coordinates in columns= (--columns); those with numbers are: {listed}"
        )
    return names


def _from_table(table: Table, columns: Any, metric: str) -> Cities:
    if columns is None:
        names = _coordinate_columns(table)
    else:
        given = [columns] if isinstance(columns, str) else list(columns)
        names = [table.require(str(name)) for name in given]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"columns must name each coordinate once, not {given!r}")
    latitudes, longitudes = _named(table, _LATITUDES), _named(table, _LONGITUDES)
    is_x_and_y = metric == "great_circle" and [name.lower() for name in names] == ["x", "y"]
    if is_x_and_y or (len(names) == 2 and names[0] in longitudes and names[1] in latitudes):
        names.reverse()
    if metric == "auto":
        is_globe = len(names) == 2 and names[0] in latitudes and names[1] in longitudes
        metric = "great_circle" if is_globe else "euclidean"
    points = _numbers(table, names)
    _check(table, names, np.isfinite(points), "a finite coordinate", points)
    others = [name for name in table.names if name not in names]
    notes = (f"the coordinates are the columns {', '.join(names)}",) if others else ()
    labels = _city_names(table, others)
    if metric != "great_circle":
        measure = from_points(points, _NORMS[metric])
        return Cities(measure, metric, points, tuple(names), names=labels, notes=notes)
    if len(names) != 2:
        raise ValueError(f"great_circle needs a latitude and a longitude, not {len(names)} columns")
    wanted = "degrees of latitude up to 90, then of longitude up to 360"
    _check(table, names, np.abs(points) <= [90, 360], wanted, points)
    measure, axes = kinds.great_circle(points), (names[1], names[0])
    return Cities(measure, "great circles, in km", points[:, ::-1], axes, True, labels, notes)


def _city_names(table: Table, columns: list[str]) -> tuple[str, ...] | None:
    """The column of text that best tells the cities apart."""
    counts = {}
    for name in columns:
        with contextlib.suppress(ValueError, TypeError):  # a spoilt column that is not needed
            if isinstance(column := table.column(name), Labels):
                counts[name] = len(column.levels)
    best = max(counts, key=counts.__getitem__, default=None)
    return _labels(table, best) if best is not None and 2 * counts[best] > table.n_rows else None
