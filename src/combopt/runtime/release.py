"""Telling this build of combopt from others, whose kernels may keep other state."""

import functools
from importlib import metadata

from combopt.compiled.jit import sources_digest


@functools.cache
def release() -> str:
    """The version, with a digest of the kernels' sources for builds between two releases."""
    try:
        version = metadata.version("combopt")
    except metadata.PackageNotFoundError:  # run from a source tree
        version = "0"
    return f"{version}+{sources_digest()}"
