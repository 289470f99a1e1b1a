"""Sends tasks to Dask's workers, and outlives the failure of any task or worker. Steps use it through `stage.py`."""

import logging
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..storage.errors import DeviceError, IncompleteError, InputError, MemetricsError, StorageError, missing_package
from .connection import Cluster
from .roster import Needs, Roster

log = logging.getLogger(__name__)

Batch = TypeVar("Batch")
Result = TypeVar("Result")

RETRY_PAUSES = (1.0, 4.0)
FAILURES_IN_A_ROW = 4
WORKERLESS_SECONDS = 600.0
_ROSTER_SECONDS = 2.0
_TASKS_PER_THREAD = 2


class Runner:
    """Runs batches on the workers that meet `needs`. Tasks must be idempotent."""

    def __init__(self, cluster: Cluster, needs: Needs) -> None:
        self._cluster = cluster
        self._needs = needs
        self._roster: Roster | None = None

    def workers(self) -> dict[str, int]:
        """Returns the threads of each fit worker. It waits for the first, as batch queues start workers late."""
        deadline = time.monotonic() + WORKERLESS_SECONDS
        with scheduler_errors():
            self._roster = self._roster or Roster(self._cluster, self._needs)
            if not (workers := self._roster.refresh()):
                log.info("Waiting for a worker to join the cluster.")
            while not workers:
                if time.monotonic() > deadline:
                    raise IncompleteError("The cluster has no workers. Start some, and run the command again.")
                time.sleep(0.5)
                workers = self._roster.refresh()
        return workers

    @property
    def on_gpus(self) -> bool:
        """Whether the workers that `workers` last gave compute on GPUs."""
        return bool(self._roster and self._roster.on_gpus)

    def exclude(self, address: str, fault: str) -> None:
        assert self._roster is not None
        self._roster.exclude(address, fault)

    def call(self, task: Callable[[Batch], Result], batch: Batch) -> Result:
        """Runs one task on a worker, and returns its result."""
        [result] = self.map(task, [batch], "call")
        return result[1]

    def map(
        self, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> Iterator[tuple[Batch, Result]]:
        """Yields batches with their results as they finish, then raises `IncompleteError` if any failed."""
        return _Pass(self, self._cluster, task, batches, label).results()


class _Pass(Generic[Batch, Result]):
    """One pass over some batches. Few are in flight, so the scheduler's load does not grow with the job."""

    def __init__(
        self, runner: Runner, cluster: Cluster, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> None:
        self._runner = runner
        self._client = cluster.client
        self._task = task
        self._label = label
        self._waiting = deque(batches)
        self._flying: dict[Any, tuple[Batch, set[str]]] = {}
        self._landed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._next_roll_call = 0.0

    def results(self) -> Iterator[tuple[Batch, Result]]:
        total, failures, in_a_row, cause = len(self._waiting), 0, 0, ""
        try:
            for batch, future in self._finished():
                with scheduler_errors():
                    error = future.exception()
                    result = None if error else future.result()
                if isinstance(result, _DeviceFault):
                    self._runner.exclude(result.worker, result.cause)
                    self._waiting.appendleft(batch)
                    self._next_roll_call = 0
                    continue
                if error is None:
                    in_a_row = 0
                    yield batch, result  # type: ignore[misc]
                    continue
                if isinstance(error, MemetricsError) and not isinstance(error, StorageError):
                    raise error
                failures, in_a_row, cause = failures + 1, in_a_row + 1, _describe(error)
                log.warning("%s: a task failed. %s", self._label, cause)
                if in_a_row == FAILURES_IN_A_ROW:
                    break
        finally:
            for future in self._flying:
                future.release()
        if failures:
            left = failures + len(self._waiting) + len(self._flying)
            raise IncompleteError(
                f"{self._label}: {left:,} of {total:,} tasks are not done. {cause} Finished work is kept."
            )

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
            return self._retrying()
        except DeviceError as error:
            return _DeviceFault(get_worker().address, str(error))

    def _retrying(self) -> Result:
        for pause in RETRY_PAUSES:
            try:
                return self._task(self._batch)
            except StorageError:
                time.sleep(pause)
            except ModuleNotFoundError as error:
                raise InputError(f"A worker cannot run this step. {missing_package(error)}") from None
        return self._task(self._batch)


def _describe(error: BaseException) -> str:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return "Every worker that tried it died, most likely for lack of memory. Start fewer workers."
    return str(error) if isinstance(error, StorageError) else f"{type(error).__name__}: {error}."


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
