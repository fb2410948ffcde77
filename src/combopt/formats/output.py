"""Writing files: whole or not at all, never over the input, and with text that stays text."""

import csv
import io
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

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


def write_text(path: PathName, text: str, *, source: PathName | None = None) -> None:
    """Write `text` as UTF-8. A failure leaves any earlier file as it was."""
    file = writable_path(path, source=source)
    draft = file.with_name(f".combopt-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as stream:
            if file.exists():
                draft.chmod(file.stat().st_mode)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def csv_text(columns: Mapping[str, Iterable[Any]]) -> str:
    """A table as comma-separated values. `None` is an empty cell."""

    def cells(column: Iterable[Any]) -> Iterable[Any]:
        is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "iuf"
        return np.asarray(column).tolist() if is_numeric else map(_inert, column)

    text = io.StringIO()
    writer = csv.writer(text)  # its CRLF, unlike a bare LF, has every kind of line break quoted
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*map(cells, columns.values()), strict=True))
    return text.getvalue()


def write_csv(
    path: PathName, columns: Mapping[str, Iterable[Any]], *, source: PathName | None = None
) -> None:
    write_text(path, csv_text(columns), source=source)
