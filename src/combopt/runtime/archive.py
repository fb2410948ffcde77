"""The checkpoint file: a zip archive of `header.json` and NumPy arrays, with no pickle.

The archive's checksums, and the header's list of arrays, show any damage.
"""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from combopt.formats.output import replacing

FORMAT, VERSION = "combopt checkpoint", 1
_HEADER = "header.json"

Arrays = dict[str, NDArray[Any]]


class Archive(NamedTuple):
    header: dict[str, Any]
    arrays: Arrays


class NewerFormat(ValueError):
    pass


def table_arrays(name: str, table: NDArray[np.void]) -> Arrays:
    """A table is stored by column, so that a later release can add some."""
    return {f"{name}.{field}": table[field] for field in table.dtype.names or ()}


def read_table(name: str, arrays: Arrays, kind: np.dtype[np.void]) -> NDArray[np.void]:
    columns = [arrays[f"{name}.{field}"] for field in kind.names or ()]
    return np.asarray(np.rec.fromarrays(columns, kind), kind)


def write_archive(file: Path, header: dict[str, Any], arrays: Arrays) -> None:
    header = {"format": FORMAT, "version": VERSION, **header, "arrays": list(arrays)}
    with (
        replacing(file) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEADER, json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(file: Path) -> Archive:
    """Raise `ValueError` for a file that opens but is not a sound checkpoint."""
    with file.open("rb") as stream:
        try:
            return _read(zipfile.ZipFile(stream))
        except (NewerFormat, MemoryError):
            raise
        except Exception as error:  # damage shows as any of a dozen kinds, OSError among them
            raise ValueError(str(error).strip("'\"") or type(error).__name__) from None


def _read(archive: zipfile.ZipFile) -> Archive:
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT or type(header["version"]) is not int or header["version"] < 1:
        raise ValueError("its header names no known format")
    if header["version"] > VERSION:
        raise NewerFormat(
            f"has format version {header['version']}, and this combopt reads up to {VERSION}"
        )
    arrays = {
        name: np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
        for name in header["arrays"]
    }
    return Archive(header, arrays)
