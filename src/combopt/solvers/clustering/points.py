"""From a table to the numbers that are clustered."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from combopt.array_types import Floats
from combopt.formats import Numbers, Table, as_column, as_table
from combopt.formats.carried import Carried
from combopt.formats.usability import by_reason, counts_rows, why_a_code, why_not_numbers
from combopt.problems.clustering import lossless_origin
from combopt.report.wording import listed
from combopt.runtime import checks

_WIDEST_WEIGHTS = 1e12


@dataclass(frozen=True)
class Scaling:
    """How a table's values become a row: (value − origin) / spread / reach.

    `spread` is the scaling that the user asked for. `reach` is a power of two that brings every
    row within 1 of the origin, so that no square overflows or vanishes.
    """

    columns: tuple[str, ...]
    origin: Floats
    spread: Floats
    reach: float

    def rows_of(self, data: Any) -> Floats:
        """The rows of new data. An array may hold just the columns that were clustered."""
        table = _table_of(data)
        is_bare = table.names == tuple(f"x{at}" for at in range(len(self.columns)))
        has_all = all(map(table.find, self.columns))
        names = table.names if is_bare and not has_all else tuple(map(table.require, self.columns))
        rows: Floats = (_values(table, names) - self.origin) / (self.spread * self.reach)
        return rows


@dataclass(frozen=True)
class Points:
    scaling: Scaling
    rows: Floats
    weights: Floats  # divided by `heaviest`
    heaviest: float
    observations: int
    notes: tuple[str, ...]
    carried: Carried

    @property
    def unit(self) -> float:
        """What a sum of squares of these rows and weights is worth in the user's terms."""
        return self.scaling.reach * self.heaviest * self.scaling.reach


def _table_of(data: Any) -> Table:
    is_flat_list = isinstance(data, list | tuple) and len(data) > 0 and np.isscalar(data[0])
    if is_flat_list or (len(getattr(data, "shape", ())) == 1 and not _has_fields(data)):
        name = getattr(data, "name", None)
        data = {name if name and isinstance(name, str) else "x0": data}
    return as_table(data)


def _has_fields(data: Any) -> bool:
    return bool(getattr(data.dtype, "names", None))


def _numbers(table: Table, name: str) -> Floats:
    column = table.column(name)
    if not isinstance(column, Numbers):
        raise ValueError(
            f"column {name!r} holds {'dates' if column.is_date else 'text'}, not numbers"
        )
    return column.values


def _values(table: Table, names: tuple[str, ...]) -> NDArray[Any]:
    if table.matrix is not None and names == table.names:
        return table.matrix
    columns = [_numbers(table, name) for name in names]
    faults = []
    for name, values in zip(names, columns, strict=True):
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            kind = "missing" if np.isnan(values[bad[0]]) else "infinite"
            more = f" and {len(bad) - 1:,} more" if len(bad) > 1 else ""
            faults.append(f"column {name!r} is {kind} at {table.locate(int(bad[0]))}{more}")
    if faults:
        raise ValueError(f"{listed(faults)}; fill in or drop those rows, or leave such columns out")
    return np.array(columns).T


def _names(table: Table, option: str, given: Any) -> list[str]:
    return list(dict.fromkeys(map(table.require, checks.names(option, given))))


def _choose(table: Table, columns: Any, exclude: list[str], notes: list[str]) -> tuple[str, ...]:
    names = table.names if columns is None else _names(table, "columns", columns)
    names = [name for name in names if name not in exclude]
    if columns is None and table.matrix is None:
        reasons = {name: why_not_numbers(table, name) or why_a_code(table, name) for name in names}
        names = [name for name in names if not reasons[name]]
        notes += [f"Left out {listed(group)} ({why})." for why, group in by_reason(reasons).items()]
        counters = [name for name in names if counts_rows(_numbers(table, name))]
        if counters and len(counters) < len(names) and table.n_rows > 9:
            notes.append(f"{listed(counters)} only counts the rows; you may want to exclude it.")
    if not names:
        raise ValueError(" ".join(["there is no column of numbers to cluster.", *notes]))
    return tuple(names)


def _weights(table: Table, given: Any) -> Floats:
    column = table.column(given) if isinstance(given, str) else as_column(given, "weights")
    if not isinstance(column, Numbers) or len(column.values) != table.n_rows:
        raise ValueError(f"weights must be {table.n_rows:,} numbers, one for each row")
    weights = column.values
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise ValueError(
            f"weights must be finite and not negative, but {table.locate(int(bad[0]))} has "
            f"{'none' if np.isnan(weights[bad[0]]) else weights[bad[0]]}"
        )
    if not weights.any():
        raise ValueError("weights must not all be zero")
    if weights[weights > 0].min() < weights.max() / _WIDEST_WEIGHTS:
        raise ValueError(
            f"weights must be within a factor of {_WIDEST_WEIGHTS:g} of each other; "
            "set the negligible ones to zero"
        )
    return weights


def _observations(weights: Floats) -> int:
    """Whole weights repeat rows. Others say only how much each row matters."""
    are_repeats = np.allclose(weights, np.rint(weights), rtol=1e-12, atol=0)
    return int(np.rint(weights).sum() if are_repeats else np.count_nonzero(weights))


def _spread(values: Floats, weights: Floats, count: int, scale: bool | str) -> float:
    """Of one column, which is first brought within 1 so that its squares cannot overflow."""
    values, weights = values[weights > 0], weights[weights > 0]
    spread = float(np.ptp(values))
    if spread and scale != "range":
        values /= spread
        values -= np.average(values, 0, weights)
        spread *= math.sqrt(np.average(values**2, 0, weights) * (count / (count - 1)))
    return spread or 1.0


def read_points(data: Any, columns: Any, exclude: Any, scale: bool | str, weights: Any) -> Points:
    if not isinstance(scale, bool | np.bool_):
        checks.one_of("scale", scale, ("sd", "range"))
    table = _table_of(data)
    notes = [f"{note[0].upper()}{note[1:]}." for note in table.notes]
    unused = _names(table, "exclude", exclude)
    if isinstance(weights, str):
        weights = table.require(weights, "column of weights")
        unused += [weights] * (columns is None)
    names = _choose(table, columns, unused, notes)
    notes += [
        f"{name} {note}."
        for name in names
        if table.matrix is None and (note := table.column(name).note)
    ]
    masses = np.ones(table.n_rows) if weights is None else _weights(table, weights)
    heaviest, count = float(masses.max()), _observations(masses)
    masses = masses / heaviest

    values = _values(table, names)
    with np.errstate(over="ignore", invalid="ignore"):
        origin = lossless_origin(values)
        rows, spread = np.subtract(values, origin, order="C", dtype=float), np.ones(len(names))
        if scale:
            spread = np.array([_spread(column, masses, count, scale) for column in rows.T])
            rows /= spread
        extent = max(float(rows.max()), -float(rows.min()))
    if not np.isfinite(spread).all():
        raise ValueError("these values span more than a double can hold; divide them first")
    if extent and not 1e-290 < extent * heaviest * extent < 1e290:
        raise ValueError("the squares of these values are beyond a double's range; use scale=True")
    reach = math.ldexp(1.0, math.frexp(extent)[1])
    rows /= reach
    return Points(
        Scaling(names, origin, spread, reach),
        rows,
        masses,
        heaviest,
        count,
        tuple(notes),
        Carried.of(table),
    )
