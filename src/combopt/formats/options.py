"""What a user can say about a file, in place of each guess."""

import codecs
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any


def option(name: str) -> str:
    """An option of `read_table` as messages name it, for Python and for the command."""
    return f"{name}= (--{name.replace('_', '-')})"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `read_table`. None leaves a matter to be guessed."""

    sheet: str | int | None = None
    missing_values: Any = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    footer: int | None = None

    def __post_init__(self) -> None:
        if self.missing_values is not None:
            vars(self)["missing_values"] = _marks(self.missing_values)
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None:
            vars(self)["separator"] = _separator(self.separator)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if not (isinstance(self.sheet, str | None) or _is_count(self.sheet, 1)):
            raise ValueError(f"sheet must be a name or a number from 1, not {self.sheet!r}")
        if not (isinstance(self.header, bool | None) or _is_count(self.header, 1)):
            raise ValueError(
                "header must be the line of the names, counted from 1, or False if there is none, "
                f"not {self.header!r}"
            )
        if not (self.footer is None or _is_count(self.footer, 0)):
            raise ValueError(f"footer must be a number of rows, not {self.footer!r}")

    def allow(self, kind: str, *names: str) -> None:
        """Refuse any other option, since it would have no effect on this `kind` of file."""
        for name in (each.name for each in fields(self)):
            if name not in names and getattr(self, name) is not None:
                raise ValueError(f"{option(name)} does not apply to {kind}")


@dataclass(frozen=True)
class File:
    """A path that carries its options to whichever reader turns out to suit it."""

    path: str | os.PathLike[str]
    options: Options = field(default_factory=Options)

    def __fspath__(self) -> str:
        return os.fsdecode(self.path)


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _marks(given: Any) -> frozenset[str]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str | dict)
    marks = list(given) if is_several else [given]
    if not all(isinstance(mark, str | Real) for mark in marks):
        raise TypeError(f"missing_values must be texts or numbers, not {given!r}")
    return frozenset(["", *(str(mark).strip() for mark in marks)])


def _check_encoding(name: str) -> None:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, TypeError):
        raise ValueError(
            f"encoding must be a name such as 'utf-8' or 'cp1250', not {name!r}"
        ) from None


def _separator(given: Any) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " ", "\\s+": " "}.get(str(given), given)
    if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()) or mark in '"\r\n\0':
        raise ValueError(f"separator must be one ASCII character, 'tab' or 'space', not {given!r}")
    return mark
