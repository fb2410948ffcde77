"""Tables from delimited text files."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from combopt.formats.cells import Notation
from combopt.formats.dialect import find_decimal_mark, find_dialect, first_lines, split
from combopt.formats.grid import grid_table
from combopt.formats.layout import Record, find_layout
from combopt.formats.options import Options, option
from combopt.formats.source import Source
from combopt.formats.table import Table

LARGE_FILE_BYTES = 500_000
"""From here on the compiled scan repays the time that it takes to load."""


def read_text(source: Source, options: Options) -> Table:
    options.allow(
        "a text file", "missing_values", "encoding", "separator", "decimal", "header", "footer"
    )
    above = max((options.header or 0) - 1, 0)
    with source.open_text() as file:
        lines = first_lines(islice(file, above, None))
    if any("\0" in line for line in lines):
        raise ValueError(f"it holds NUL bytes; if it is text, give its {option('encoding')}")
    dialect = find_dialect(
        [line for line in lines if line.strip()], options.separator, source.suffix
    )

    def records() -> Iterator[Record]:
        with source.open_text() as file:
            yield from split(islice(file, above, None), *dialect, first=above + 1)

    sample = list(split(lines, *dialect, first=above + 1, whole=False)) or list(
        islice(records(), 1)
    )
    if above and not sample:
        raise ValueError(f"{option('header')} is {options.header}, which is past its end")
    spaced = dialect.separator == " "
    notation = Notation(options.decimal, options.decimal is not None, options.missing_values)
    layout = find_layout(sample, notation, options.header, "line", spaced=spaced)
    if len(layout.names) == 1 and options.separator is None:
        layout = replace(
            layout, hints=(f"if it has several, give {option('separator')}", *layout.hints)
        )
    if options.decimal is None:
        notation = replace(
            notation, mark=find_decimal_mark(sample[layout.start :], dialect.separator)
        )
    if source.size < LARGE_FILE_BYTES or len(sample) == layout.start:
        return grid_table(list(records()), layout, notation, options.footer, "line", spaced=spaced)

    from combopt.formats.large_text import large_table

    return large_table(source, dialect, sample[layout.start :], layout, notation, options.footer)
