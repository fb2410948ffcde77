"""Choosing the reader for a file, and saying which file a fault is in."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from combopt.formats.table import Table

Content = TypeVar("Content")

_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class MissingFileError(FileNotFoundError, ValueError):
    """A path leads nowhere."""


def read_file(name: str) -> Table:
    return read_with(read_table, name)


def read_with(reader: Callable[[Path], Content], name: str) -> Content:
    """Call `reader` on a regular file, and name that file in any complaint."""
    path = Path(name).expanduser()
    try:
        if path.is_dir():
            raise ValueError("it is a directory; name a file in it")
        if path.exists() and not path.is_file():
            raise ValueError("it is a pipe or a device; save the data to a file")
        return reader(path)
    except FileNotFoundError:
        hint = "; download it first" if "://" in name else ""
        raise MissingFileError(f"cannot read {name!r}: there is no such file{hint}") from None
    except UnicodeError:
        cause = "it is not UTF-8 text, Parquet or a workbook; save it as 'CSV UTF-8'"
    except OSError as error:
        cause = error.strerror or str(error)
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"cannot read {name!r}: {cause}")


def _is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _WORKBOOK_STARTS


def is_text_table(path: Path) -> bool:
    return not _is_workbook(path) and path.suffix.lower() not in _PARQUET_SUFFIXES


def read_table(path: Path) -> Table:
    if _is_workbook(path):
        from combopt.formats.workbook import read_workbook

        return read_workbook(path)
    if path.suffix.lower() in _PARQUET_SUFFIXES:
        from pyarrow.parquet import ParquetFile

        from combopt.formats.arrow import arrow_table

        with path.open("rb") as file:
            return arrow_table(ParquetFile(file).read())
    from combopt.formats.text import read_text

    return read_text(path)
