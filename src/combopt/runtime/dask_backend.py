"""Calls on a Dask cluster, which schedules them and repeats those of a worker that dies.

A worker that has frozen is another matter: Dask waits minutes for it. So nothing here waits for an
answer from every worker, and the calls that a silent one holds are made again elsewhere.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from typing import Any, NamedTuple

import cloudpickle

from combopt.runtime.payload import Function, Payload, PickledPayload

try:
    import distributed
except ImportError:
    raise ModuleNotFoundError("running on a cluster needs Dask: pip install distributed") from None

_PREFIX = "combopt "
_CONNECT_SECONDS = 10
_POLL_SECONDS = _TIDYING_SECONDS = 1.0
# A worker counts as frozen after this long without a heartbeat, and twice the longest call so far:
# a call that holds the GIL silences its worker too.
_SILENT_SECONDS = 5.0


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
    """In a worker, which the payload may reach later than its first call."""
    worker, until = distributed.get_worker(), time.monotonic() + _POLL_SECONDS
    while (holder := worker.plugins.get(plugin)) is None:
        if time.monotonic() > until:
            raise distributed.Reschedule  # which drops the task if its job has ended
        time.sleep(0.002)
    return holder.payload.load()(cloudpickle.loads(argument))


class _ClusterState(NamedTuple):
    threads: int
    responsive: list[str] | None  # the workers to use, if not all
    stranded: set[Any]  # the keys of tasks that wait for the others


def _cluster_state(silence: float, dask_scheduler: Any) -> _ClusterState:
    """On the scheduler."""
    workers = dask_scheduler.workers.values()
    silent = {worker for worker in workers if time.time() - worker.last_seen > silence}
    responsive = [worker for worker in workers if worker not in silent]
    held = [task for worker in silent for task in (*worker.processing, *worker.has_what)]
    held += dask_scheduler.unrunnable  # the workers that they were meant for have left
    return _ClusterState(
        max(sum(worker.nthreads for worker in responsive), 1),
        [worker.address for worker in responsive] if silent and responsive else None,
        {task.key for task in held} if responsive else set(),
    )


def _orphans(dask_scheduler: Any) -> list[str]:
    """On the scheduler: the payloads of clients that were killed before they could tidy up."""
    ours = [name for name in dask_scheduler.worker_plugins if name.startswith(_PREFIX)]
    return [name for name in ours if name.split(" ", 2)[2] not in dask_scheduler.clients]


class DaskBackend:
    def __init__(self, client: distributed.Client, role: str, function: Function) -> None:
        if client.status != "running" or client.asynchronous:
            raise ValueError("executor must be a Dask client that is running and not asynchronous")
        payload = Payload(role, function, cloudpickle.dumps)
        self._client: Any = client
        self._plugin, self._longest_call = f"{_PREFIX}{payload.token} {client.id}", 0.0
        plugin = _PayloadPlugin(payload.pickled())
        for name in client.run_on_scheduler(_orphans):
            self._start(client.unregister_worker_plugin, name)
        self._state: _ClusterState = client.run_on_scheduler(_cluster_state, _SILENT_SECONDS)
        self._delivery = self._start(client.register_plugin, plugin, self._plugin)
        self._watcher = self._start(self._watch)

    def _start(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Call `function` in the client's event loop, where its methods do not block."""

        async def call() -> Any:
            return await function(*arguments)

        return asyncio.run_coroutine_threadsafe(call(), self._client.loop.asyncio_loop)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            silence = _SILENT_SECONDS + 2 * self._longest_call
            self._state = await self._client.run_on_scheduler(_cluster_state, silence)

    @property
    def width(self) -> int:
        return self._state.threads

    def submit(self, arguments: Sequence[Any]) -> list[Future[Any]]:
        # As bytes, since Dask would search tuples and lists for tasks.
        pickled = [cloudpickle.dumps(argument) for argument in arguments]
        tasks = zip(self._tasks(pickled), pickled, strict=True)
        return [self._start(self._answer, task, argument) for task, argument in tasks]

    def _tasks(self, arguments: list[bytes]) -> Any:
        options = {"key": "combopt", "pure": False, "workers": self._state.responsive}
        return self._client.map(_call, arguments, plugin=self._plugin, **options)

    async def _answer(self, task: distributed.Future, argument: bytes) -> Any:
        """The result of `task`, or of a copy that was made because it was stranded."""
        attempts, began = {asyncio.ensure_future(task): task}, time.monotonic()
        try:
            while True:
                done, _ = await asyncio.wait(
                    attempts, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if done:
                    if len(attempts) == 1:
                        self._longest_call = max(self._longest_call, time.monotonic() - began)
                    return done.pop().result()
                failure = self._delivery.exception() if self._delivery.done() else None
                if failure is not None and not isinstance(failure, OSError):  # not a lost worker
                    raise failure
                if task.key in self._state.stranded:
                    [task] = self._tasks([argument])
                    attempts[asyncio.ensure_future(task)] = task
        except CancelledError as error:
            raise ConnectionError(f"the Dask cluster dropped a task: {error}") from None
        finally:
            for result, attempt in attempts.items():
                result.cancel()
                attempt.release()

    def close(self) -> None:
        """A lost worker or scheduler must not cost the result, so failures here are ignored."""

        def withdraw(*_: object) -> Future[Any]:
            return self._start(self._client.unregister_worker_plugin, self._plugin)

        if self._client.status == "running":
            self._watcher.cancel()
            if not self._delivery.done():  # it may yet overtake the withdrawal
                self._delivery.add_done_callback(withdraw)
            wait([withdraw()], _TIDYING_SECONDS)
