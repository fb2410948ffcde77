"""Writing files: whole or not at all, never over the input, and with text that stays text."""

import contextlib
import csv
import io
import os
import re
import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

PathName = str | os.PathLike[str]

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def source_of(data: Any) -> str | None:
    """The full path of an input that was given as a file, for a result to keep as `source`."""
    is_path = isinstance(data, str | os.PathLike)
    return str(Path(os.fsdecode(data)).expanduser().resolve()) if is_path else None


def writable_path(path: PathName, *, source: PathName | None = None) -> Path:
    """Return where `path` leads, if a file can be written there without destroying `source`."""
    file, fault = Path(path).expanduser().resolve(), None
    if not file.parent.is_dir():
        fault = "its folder does not exist"
    elif file.suffix.lower() in (".xlsx", ".xls", ".parquet"):
        fault = "combopt does not write that format; a table is written as .csv"
    elif file.exists() and not file.is_file():
        fault = "it is a folder or a device; name a file"
    elif not os.access(file.parent, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
        fault = "it is read-only"
    elif source is not None and file.exists():
        original = Path(source).expanduser()
        if original.exists() and file.samefile(original):
            fault = "it is the input file; give another name"
    if fault:
        raise ValueError(f"cannot write {os.fspath(path)!r}: {fault}")
    return file


def _draft_prefix(file: Path) -> str:
    return f".combopt-{zlib.crc32(os.fsencode(file.name)):08x}"


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """Write to a draft beside `file`, which takes its place if the block ends well."""
    draft = file.with_name(f"{_draft_prefix(file)}{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if file.exists():
                draft.chmod(file.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def discard_drafts(file: Path) -> None:
    """Remove what a process left that was killed while replacing `file`."""
    for draft in file.parent.glob(f"{_draft_prefix(file)}{'?' * 16}.tmp"):
        with contextlib.suppress(OSError):
            draft.unlink()


def write_text(path: PathName, text: str, *, source: PathName | None = None) -> None:
    """Write `text` as UTF-8. A failure leaves any earlier file as it was."""
    with replacing(writable_path(path, source=source)) as stream:
        stream.write(text.encode())


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def csv_text(columns: Mapping[str, Iterable[Any]]) -> str:
    """A table as comma-separated values. `None` is an empty cell."""

    def cells(column: Iterable[Any]) -> Iterable[Any]:
        is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
        return np.asarray(column).tolist() if is_numeric else map(inert, column)

    text = io.StringIO()
    writer = csv.writer(text)  # its CRLF, unlike a bare LF, has every kind of line break quoted
    writer.writerow(map(inert, columns))
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return text.getvalue()


def write_csv(
    path: PathName, columns: Mapping[str, Iterable[Any]], *, source: PathName | None = None
) -> None:
    write_text(path, csv_text(columns), source=source)
