"""Tables and columns from pandas and Polars, neither of which is imported here."""

from typing import Any

import numpy as np

from combopt.formats.arrays import category_labels, date_labels, read_array, read_objects, spell
from combopt.formats.cells import USUAL, Notation, Texts, read_texts
from combopt.formats.layout import row_labels_among
from combopt.formats.table import Dates, Numbers, Reading, Table


def pandas_table(frame: Any, notation: Notation = USUAL) -> Table:
    names = [
        ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in frame.columns.tolist()
    ]
    # Building a Series for each column would take longer than a small selection does.
    fetch = getattr(frame, "_get_column_array", lambda position: frame.iloc[:, position].array)
    return Table(
        names,
        len(frame),
        lambda position: read_pandas(fetch(position), names[position], notation),
        row_labels=row_labels_among(names),
    )


def read_pandas(array: Any, name: str, notation: Notation = USUAL) -> Reading:
    """A column from the NumPy or extension array behind a Series."""
    dtype = array.dtype
    if isinstance(array, np.ndarray) or isinstance(dtype, np.dtype):
        return read_array(np.asarray(array), name, notation)
    if dtype.name == "category":
        return category_labels(array.codes, array.categories.tolist(), notation, array.ordered)
    if dtype.kind in "fiu":
        return read_array(array.to_numpy(dtype=np.float64, na_value=np.nan), name, notation)
    if dtype.kind == "M" or dtype.name.startswith("period"):
        return Dates(lambda: date_labels(*array.factorize()))
    if dtype.type is str or dtype.kind == "b":
        codes, distinct = array.factorize()
        texts = Texts(codes, [spell(value) for value in distinct.tolist()])
        return read_texts(texts, notation, typed=True)
    return read_objects(array.tolist(), name, notation)


def polars_table(frame: Any) -> Table:
    names = frame.columns
    return Table(
        names,
        frame.height,
        lambda position: read_polars(frame.to_series(position), names[position]),
        row_labels=row_labels_among(names),
    )


def read_polars(series: Any, name: str) -> Reading:
    kind = series.dtype.base_type().__name__
    if series.dtype.is_numeric():
        return Numbers((series if kind == "Float64" else series.cast(float)).to_numpy())
    if kind == "Object":
        return read_objects(series.to_list(), name)
    from combopt.formats.arrow import arrow_texts, read_arrow

    if kind == "Categorical":
        # Unlike an Enum's, its categories have no order of their own.
        import pyarrow as pa

        texts = arrow_texts(pa.chunked_array([series.cast(str).to_arrow()]))
        return texts.relabel(texts.distinct)
    if kind == "Enum":
        codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
        return category_labels(codes, series.dtype.categories.to_list(), is_ordered=True)
    return read_arrow(series.to_arrow(), name)
