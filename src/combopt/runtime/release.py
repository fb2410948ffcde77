"""Telling this build of combopt from others, whose kernels may keep other state."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path


@functools.cache
def release() -> str:
    """The version, with a digest of the kernels' sources for builds between two releases."""
    try:
        version = metadata.version("combopt")
    except metadata.PackageNotFoundError:  # run from a source tree
        version = "0"
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=lambda path: path.parts):
        source = path.read_text("utf-8")  # as text, so that a clone's line ends do not count
        if "combopt.compiled" in source or path.parent.name == "compiled":
            digest.update(source.encode())
    return f"{version}+{digest.hexdigest()[:12]}"
