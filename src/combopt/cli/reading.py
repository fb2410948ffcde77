"""The options of every command that reads a table."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """Each overrides a guess.

    Args:
        sheet: The sheet of a workbook, or the file in a zip archive, by name or counted from 1.
        missing_values: The texts or numbers that mark a missing value, with commas or repeated.
            They replace the usual ones, so "" keeps NA as a level.
        encoding: Such as utf-8 or cp1250.
        separator: The character between cells, or tab or space.
        decimal: The decimal mark, a point or a comma.
        header: The line of the names, counted from 1, or false if there is none.
        footer: How many rows at the end to skip. 0 keeps them all.
    """

    sheet: str | None = None
    missing_values: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: str | None = None
    footer: int | None = None

    def of(self, path: Path) -> os.PathLike[str]:
        """The path, to be read with these options."""
        from combopt.formats.options import File, Options

        given = dict(vars(self))
        if self.missing_values is not None:
            given["missing_values"] = [
                mark for text in self.missing_values for mark in text.split(",")
            ]
        if self.header is not None:
            words = {"false": False, "none": False, "true": True}
            is_line = self.header.isdecimal()
            given["header"] = (
                int(self.header) if is_line else words.get(self.header.lower(), self.header)
            )
        return File(path, Options(**given))


GUESSED = Reading()
