"""combopt example"""

from pathlib import Path

import combopt


def example(file: Path = Path("homes.csv"), /) -> None:
    """Write a made-up table of house sales to try `combopt select` on.

    Args:
        file: Where to write it. A file that holds anything else is not overwritten.
    """
    from combopt.formats.output import csv_text, writable_path, write_text

    content, target = csv_text(combopt.example_homes()), writable_path(file)
    if target.exists() and target.read_bytes() != content.encode():
        raise ValueError(f"{file} already exists; give another name")
    write_text(target, content)
