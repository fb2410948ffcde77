"""Calls on a Dask cluster, which schedules them and repeats those of a worker that dies."""

import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from typing import Any

import cloudpickle

from combopt.runtime.payload import Function, Payload, PickledPayload

try:
    import distributed
except ImportError:
    raise ModuleNotFoundError("running on a cluster needs Dask: pip install distributed") from None

_PREFIX = "combopt "
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0


def connect(address: str) -> distributed.Client:
    """A client of the scheduler at `address`, for use in a `with`."""
    if not address.strip():  # Dask would start a cluster of its own
        raise ValueError("scheduler must be an address, such as tcp://host:8786")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None


class _PayloadPlugin(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask gives a plugin to each worker once, also to those that join or restart later.

    Scattered data would die with their holders, and would draw all the tasks to them.
    """

    def __init__(self, payload: PickledPayload) -> None:
        self.payload = payload


def _call(argument: bytes, plugin: str) -> Any:
    delivery: Any = distributed.get_worker().plugins.get(plugin)
    if delivery is None:  # the job has ended, and nobody waits for this
        return None
    return delivery.payload.load()(cloudpickle.loads(argument))


def _orphans(dask_scheduler: Any) -> list[str]:
    """On the scheduler: the deliveries of clients that were killed before they could tidy up."""
    ours = [name for name in dask_scheduler.worker_plugins if name.startswith(_PREFIX)]
    return [name for name in ours if name.split(" ", 2)[2] not in dask_scheduler.clients]


async def _answer(task: distributed.Future) -> Any:
    try:
        return await task
    except CancelledError as error:
        raise ConnectionError(f"the Dask cluster dropped a task: {error}") from None
    finally:
        task.release()


class DaskBackend:
    def __init__(self, client: distributed.Client, role: str, function: Function) -> None:
        if client.status != "running" or client.asynchronous:
            raise ValueError("executor must be a Dask client that is running and not asynchronous")
        payload = Payload(role, function, cloudpickle.dumps)
        self._client, self._plugin = client, f"{_PREFIX}{payload.token} {client.id}"
        self._width, self._counted_at = 1, -math.inf
        delivery = _PayloadPlugin(payload.pickled())
        for name in client.run_on_scheduler(_orphans):
            self._withdraw(name)
        client.register_plugin(delivery, self._plugin)

    @property
    def width(self) -> int:
        if time.monotonic() > self._counted_at + _RECOUNT_SECONDS:
            self._width = max(sum(self._client.nthreads().values()), 1)
            self._counted_at = time.monotonic()
        return self._width

    def submit(self, arguments: Sequence[Any]) -> list[Future[Any]]:
        # As bytes, since Dask would search tuples and lists for tasks.
        pickled = [cloudpickle.dumps(argument) for argument in arguments]
        client: Any = self._client
        tasks = client.map(_call, pickled, plugin=self._plugin, key="combopt", pure=False)
        loop = client.loop.asyncio_loop
        return [asyncio.run_coroutine_threadsafe(_answer(task), loop) for task in tasks]

    def _withdraw(self, plugin: str) -> None:
        with contextlib.suppress(Exception):  # a lost worker or scheduler must not cost the result
            if self._client.status == "running":
                self._client.unregister_worker_plugin(plugin)

    def close(self) -> None:
        self._withdraw(self._plugin)
