"""combopt example"""

import csv
import io
from pathlib import Path

import combopt


def example(file: Path = Path("homes.csv"), /) -> None:
    """Write a made-up table of house sales to try `combopt select` on.

    Args:
        file: Where to write it. A file that holds anything else is not overwritten.
    """
    homes, text = combopt.example_homes(), io.StringIO()
    rows = zip(*(column.tolist() for column in homes.values()), strict=True)
    csv.writer(text, lineterminator="\n").writerows([list(homes), *rows])
    if file.exists() and file.read_bytes() != text.getvalue().encode():
        raise ValueError(f"{file} already exists; give another name")
    file.write_bytes(text.getvalue().encode())
