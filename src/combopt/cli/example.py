"""combopt example"""

from pathlib import Path

import combopt


def example(file: Path = Path("homes.csv"), /) -> None:
    """Write a made-up table of house sales to try `combopt select` on.

    Args:
        file: Where to write it. A file that holds anything else is not overwritten.
    """
    from combopt.formats.output import csv_text

    content = csv_text(combopt.example_homes()).encode()
    if file.exists() and file.read_bytes() != content:
        raise ValueError(f"{file} already exists; give another name")
    file.write_bytes(content)
