"""Reading users' data: files, frames and arrays."""

from combopt.formats.files import read_table
from combopt.formats.sources import as_column, as_table
from combopt.formats.table import Column, Labels, Numbers, Table, number_labels

__all__ = [
    "Column",
    "Labels",
    "Numbers",
    "Table",
    "as_column",
    "as_table",
    "number_labels",
    "read_table",
]
