"""Sends tasks to Dask's workers, and outlives the failure of any worker."""

import logging
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic

from ..storage.errors import DeviceError, IncompleteError, InputError, missing_package
from .connection import Cluster
from .roster import Needs, Roster
from .runner import Batch, Done, Outcomes, Result, Runner, with_retries

log = logging.getLogger(__name__)

WORKERLESS_SECONDS = 600.0
_ROSTER_SECONDS = 2.0
_TASKS_PER_THREAD = 2


class DaskRunner(Runner):
    """Runs batches on the workers that meet `needs`."""

    def __init__(self, cluster: Cluster, needs: Needs) -> None:
        self._cluster = cluster
        self._needs = needs
        self._roster: Roster | None = None

    def count_workers(self) -> int:
        return len(self.workers())

    def workers(self) -> dict[str, int]:
        """Returns the threads of each fit worker. It waits for the first, as batch queues start workers late."""
        deadline = time.monotonic() + WORKERLESS_SECONDS
        self._cluster.connect()  # a failure to start is not the loss of a scheduler
        with scheduler_errors():
            self._roster = self._roster or Roster(self._cluster, self._needs)
            workers = self._roster.refresh()
            if not workers:
                log.info("Waiting for a worker to join the cluster.")
            while not workers:
                if time.monotonic() > deadline:
                    raise IncompleteError("The cluster has no workers. Start some, and run the command again.")
                time.sleep(0.5)
                workers = self._roster.refresh()
        return workers

    @property
    def on_gpus(self) -> bool:
        return bool(self._roster and self._roster.on_gpus)

    def exclude(self, address: str, fault: str) -> None:
        assert self._roster is not None
        self._roster.exclude(address, fault)

    def _outcomes(
        self, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> Outcomes[Batch, Result]:
        return _Pass(self, self._cluster, task, batches, label).outcomes()

    def _describe(self, error: BaseException) -> str:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return "Every worker that tried it died, most likely for lack of memory. Start fewer workers."
        return super()._describe(error)


class _Pass(Generic[Batch, Result]):
    """One pass over some batches. Few are in flight, so the scheduler's load does not grow with the job."""

    def __init__(
        self,
        runner: DaskRunner,
        cluster: Cluster,
        task: Callable[[Batch], Result],
        batches: Sequence[Batch],
        label: str,
    ) -> None:
        self._runner = runner
        self._client = cluster.client
        self._task = task
        self._label = label
        self._waiting = deque(batches)
        self._flying: dict[Any, tuple[Batch, set[str]]] = {}
        self._landed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._next_roll_call = 0.0

    def outcomes(self) -> Outcomes[Batch, Result]:
        try:
            for batch, future in self._finished():
                with scheduler_errors():
                    error = future.exception()
                    result: Any = None if error else future.result()
                if isinstance(result, _DeviceFault):
                    self._runner.exclude(result.worker, result.cause)
                    self._waiting.appendleft(batch)
                    self._next_roll_call = 0
                else:
                    yield error or Done(batch, result)
        finally:
            for future in self._flying:
                future.release()

    def _finished(self) -> Iterator[tuple[Batch, Any]]:
        workers: dict[str, int] = {}
        while self._waiting or self._flying:
            if time.monotonic() >= self._next_roll_call:
                workers = self._runner.workers()
                self._next_roll_call = time.monotonic() + _ROSTER_SECONDS
                self._recall_stranded(workers)
            while self._waiting and len(self._flying) < _TASKS_PER_THREAD * sum(workers.values()):
                self._submit(self._waiting.popleft(), set(workers))
            try:
                future = self._landed.get(timeout=_ROSTER_SECONDS)
            except queue.Empty:
                continue
            if future in self._flying:
                yield self._flying.pop(future)[0], future

    def _submit(self, batch: Batch, workers: set[str]) -> None:
        key = f"{self._label}-{uuid.uuid4().hex}"
        with scheduler_errors():
            future = self._client.submit(_Attempts(self._task, batch), key=key, workers=list(workers))
        self._flying[future] = (batch, workers)
        future.add_done_callback(self._landed.put)

    def _recall_stranded(self, workers: dict[str, int]) -> None:
        """Takes back the tasks whose workers have all left, which Dask would let wait for ever."""
        for future, (batch, allowed) in list(self._flying.items()):
            if allowed.isdisjoint(workers) and not future.done():
                del self._flying[future]
                future.release()
                self._waiting.appendleft(batch)


@dataclass(frozen=True)
class _DeviceFault:
    """Stands in for a batch's result when its worker, and not the batch, was at fault."""

    worker: str
    cause: str


class _Attempts(Generic[Batch, Result]):
    """A task with its batch, which Dask would otherwise take apart in search of futures."""

    def __init__(self, task: Callable[[Batch], Result], batch: Batch) -> None:
        self._task = task
        self._batch = batch

    def __call__(self) -> Result | _DeviceFault:
        from distributed import get_worker

        try:
            return with_retries(self._task, self._batch)
        except DeviceError as error:
            return _DeviceFault(get_worker().address, str(error))
        except ModuleNotFoundError as error:
            raise InputError(f"A worker cannot run this step. {missing_package(error)}") from None


@contextmanager
def scheduler_errors() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed.client import ClosedClientError

    try:
        yield
    except (OSError, CancelledError, ClosedClientError) as error:
        raise IncompleteError(
            "Lost the scheduler. Finished work is kept: start it again, and run the command again."
        ) from error
