"""Choosing the reader for a file, and saying which file a fault is in."""

from pathlib import Path

from combopt.formats.table import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class MissingFileError(FileNotFoundError, ValueError):
    """A table's path leads nowhere."""


def read_file(name: str) -> Table:
    path = Path(name).expanduser()
    try:
        return _read(path)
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


def _read(path: Path) -> Table:
    if path.is_dir():
        raise ValueError("it is a directory; name a file in it")
    if path.exists() and not path.is_file():
        raise ValueError("it is a pipe or a device; save the data to a file")
    with path.open("rb") as file:
        start = file.read(4)
    if start in _WORKBOOK_STARTS:
        from combopt.formats.workbook import read_workbook

        return read_workbook(path)
    if path.suffix.lower() in (".parquet", ".pq"):
        from pyarrow.parquet import ParquetFile

        from combopt.formats.arrow import arrow_table

        with path.open("rb") as file:
            return arrow_table(ParquetFile(file).read())
    from combopt.formats.text import read_text

    return read_text(path)
