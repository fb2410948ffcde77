"""The option --scheduler."""

import contextlib
from typing import Any


def client_of(address: str | None, workers: int | None) -> contextlib.AbstractContextManager[Any]:
    """For a `with`: a Dask client, or `None` if no address was given."""
    if address is None:
        return contextlib.nullcontext()
    if workers is not None:
        raise ValueError("give --workers or --scheduler, not both: a cluster has its own workers")
    try:
        from combopt.runtime.dask_backend import connect
    except ImportError as error:
        raise ValueError(str(error)) from None
    client: contextlib.AbstractContextManager[Any] = connect(address)
    return client
