"""The bytes of a file, unpacked, and for a text file turned into UTF-8."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any

from combopt.formats.options import option

MOST_UNPACKED_BYTES = 1 << 31
MOST_HELD_BYTES = 1 << 24
"""A longer file is not kept in memory, but opened again when more is wanted of it."""

_EXAMINED_BYTES = 1 << 24
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "latin-1")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@dataclass(frozen=True)
class Source:
    name: str
    """The file's name, without the suffix of a compression."""
    content: bytes | Path
    size: int
    notes: tuple[str, ...] = ()
    changed: int = 0
    """When the file at `content` was last written."""

    @classmethod
    def at(cls, path: Path) -> "Source":
        status = path.stat()
        if status.st_size > MOST_HELD_BYTES:
            return cls(path.name, path.resolve(), status.st_size, changed=status.st_mtime_ns)
        return cls(path.name, content := path.read_bytes(), len(content))

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def open(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        if not self.content.exists() or self.content.stat().st_mtime_ns != self.changed:
            raise ValueError(f"{self.name} has changed since it was read; read it again")
        return self.content.open("rb")

    def read(self, count: int = -1, start: int = 0) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(count)

    def open_text(self) -> IO[str]:
        return io.TextIOWrapper(self.open(), encoding="utf-8-sig")


def chosen(names: Sequence[str], sheet: str | int) -> str:
    """The sheet or other part of a file that the user asked for, by name or by number."""
    for spell in (str, str.casefold):
        if matches := [name for name in names if spell(name) == spell(str(sheet))]:
            return matches[0]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"it holds no {sheet!r}; {choices(names)}")


def choices(names: Sequence[str]) -> str:
    listed = ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)
    return f"{option('sheet')} chooses among {listed}"


def unpacked(source: Source, sheet: str | int | None) -> tuple[Source, str | int | None]:
    """What a compressed file holds, and `sheet` unless that served to choose in an archive."""
    start = source.read(8)
    if start.startswith(b"PK\x03\x04"):
        return _unzipped(source, sheet)
    for signature, module in _COMPRESSIONS.items():
        if start.startswith(signature):
            is_named_so = source.suffix in (".gz", ".bz2", ".xz")
            name = source.name[: -len(source.suffix)] if is_named_so else source.name
            with source.open() as file:
                return _inflated(name, import_module(module), file), sheet
    return source, sheet


def _unzipped(source: Source, sheet: str | int | None) -> tuple[Source, str | int | None]:
    from zipfile import BadZipFile, ZipFile

    try:
        with source.open() as file, ZipFile(file) as archive:
            if _WORKBOOK_PARTS & set(archive.namelist()):
                return source, sheet
            names = [
                entry.filename
                for entry in archive.infolist()
                if not (entry.is_dir() or PurePosixPath(entry.filename).name.startswith("."))
            ]
            if len(names) == 1:
                return _inflated(names[0], archive, names[0]), sheet
            if sheet is None:
                raise ValueError(f"it holds {len(names)} files; {choices(names)}")
            return _inflated(name := chosen(names, sheet), archive, name), None
    except BadZipFile as error:
        raise ValueError(f"it is not a readable workbook or zip archive ({error})") from None


def _inflated(name: str, container: Any, member: Any) -> Source:
    held = io.BytesIO()
    try:
        with container.open(member) as file:
            while held.tell() <= MOST_UNPACKED_BYTES and (block := file.read(1 << 22)):
                held.write(block)
    except Exception as error:  # each compression has errors of its own
        raise ValueError(f"it cannot be unpacked ({error})") from None
    if held.tell() > MOST_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {MOST_UNPACKED_BYTES:,} bytes; unpack it first")
    return Source(name, held.getvalue(), held.tell())


def in_utf8(source: Source, encoding: str | None) -> Source:
    notes = source.notes
    if encoding is None:
        start = source.read(_EXAMINED_BYTES)
        if start.isascii() and b"\0" not in start:  # spares the tenth of a second of chardet
            return source
        import chardet

        found = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=len(start))
        if (encoding := found["encoding"]) is None:
            raise ValueError(
                f"its format is not known; if it is text, give its {option('encoding')}"
            )
        if not encoding.lower().startswith("utf"):
            notes += (
                f"read the text as {encoding}; if letters look wrong, give {option('encoding')}",
            )
    if encoding.lower() in ("utf-8", "utf-8-sig"):
        return source
    content = source.read().decode(encoding).encode()
    return Source(source.name, content, len(content), notes)
