"""The one runner: maps a task over blocks, and outlives the failure of any block or worker."""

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
from .progress import progress_bar
from .roster import Needs, Roster

log = logging.getLogger(__name__)

Block = TypeVar("Block")
Result = TypeVar("Result")

RETRY_PAUSES = (1.0, 4.0)
FAILURES_IN_A_ROW = 4
WORKERLESS_SECONDS = 600.0
_ROSTER_SECONDS = 2.0
_BLOCKS_PER_THREAD = 2


def in_batches(items: Sequence[Block], size: int) -> list[Sequence[Block]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Runner:
    """Runs blocks on the workers that meet `needs`. Tasks must be idempotent."""

    def __init__(self, cluster: Cluster, needs: Needs) -> None:
        self._cluster = cluster
        self._needs = needs
        self._roster: Roster | None = None

    def workers(self) -> dict[str, int]:
        """The threads of each fit worker. Waits for the first, as batch queues start workers late."""
        client, deadline = self._cluster.client, time.monotonic() + WORKERLESS_SECONDS
        with _scheduler_errors():
            self._roster = self._roster or Roster(client, self._needs)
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

    def call(self, task: Callable[[Block], Result], block: Block) -> Result:
        """Runs one block, without a progress bar."""
        [result] = list(_Pass(self, self._cluster, task, [block], "call").results())
        return result[1]

    def map(
        self,
        task: Callable[[Block], Result],
        blocks: Sequence[Block],
        label: str,
        size: Callable[[Block], int] = lambda _: 1,
    ) -> Iterator[tuple[Block, Result]]:
        """Yields blocks with their results as they finish, then raises `IncompleteError` if any failed."""
        if not blocks:
            return
        self.workers()
        with progress_bar(label, sum(map(size, blocks))) as advance:
            for block, result in _Pass(self, self._cluster, task, blocks, label).results():
                advance(size(block))
                yield block, result


class _Pass(Generic[Block, Result]):
    """One pass over some blocks. Few are in flight, so the scheduler's load does not grow with the job."""

    def __init__(
        self, runner: Runner, cluster: Cluster, task: Callable[[Block], Result], blocks: Sequence[Block], label: str
    ) -> None:
        self._runner = runner
        self._client = cluster.client
        self._task = task
        self._label = label
        self._waiting = deque(blocks)
        self._flying: dict[Any, tuple[Block, set[str]]] = {}
        self._landed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._next_roll_call = 0.0

    def results(self) -> Iterator[tuple[Block, Result]]:
        total, failures, in_a_row, cause = len(self._waiting), 0, 0, ""
        try:
            for block, future in self._finished():
                with _scheduler_errors():
                    error = future.exception()
                    result = None if error else future.result()
                if isinstance(result, _DeviceFault):
                    self._runner.exclude(result.worker, result.cause)
                    self._waiting.appendleft(block)
                    self._next_roll_call = 0
                    continue
                if error is None:
                    in_a_row = 0
                    yield block, result  # type: ignore[misc]
                    continue
                if isinstance(error, MemetricsError) and not isinstance(error, StorageError):
                    raise error
                failures, in_a_row, cause = failures + 1, in_a_row + 1, _describe(error)
                log.warning("%s: a block failed. %s", self._label, cause)
                if in_a_row == FAILURES_IN_A_ROW:
                    break
        finally:
            for future in self._flying:
                future.release()
        if failures:
            left = failures + len(self._waiting) + len(self._flying)
            raise IncompleteError(
                f"{self._label}: {left:,} of {total:,} blocks are not done. {cause} Finished blocks are kept."
            )

    def _finished(self) -> Iterator[tuple[Block, Any]]:
        workers: dict[str, int] = {}
        while self._waiting or self._flying:
            if time.monotonic() >= self._next_roll_call:
                workers = self._runner.workers()
                self._next_roll_call = time.monotonic() + _ROSTER_SECONDS
                self._recall_stranded(workers)
            while self._waiting and len(self._flying) < _BLOCKS_PER_THREAD * sum(workers.values()):
                self._submit(self._waiting.popleft(), set(workers))
            try:
                future = self._landed.get(timeout=_ROSTER_SECONDS)
            except queue.Empty:
                continue
            if future in self._flying:
                yield self._flying.pop(future)[0], future

    def _submit(self, block: Block, workers: set[str]) -> None:
        key = f"{self._label}-{uuid.uuid4().hex}"
        with _scheduler_errors():
            future = self._client.submit(_Attempts(self._task, block), key=key, workers=list(workers))
        self._flying[future] = (block, workers)
        future.add_done_callback(self._landed.put)

    def _recall_stranded(self, workers: dict[str, int]) -> None:
        """Dask would let a block wait for ever once all the workers that it may run on have left."""
        for future, (block, allowed) in list(self._flying.items()):
            if allowed.isdisjoint(workers) and not future.done():
                del self._flying[future]
                future.release()
                self._waiting.appendleft(block)


@dataclass(frozen=True)
class _DeviceFault:
    """Stands in for a block's result when its worker, and not the block, was at fault."""

    worker: str
    cause: str


class _Attempts(Generic[Block, Result]):
    """A task with its block, which Dask would otherwise take apart in search of futures."""

    def __init__(self, task: Callable[[Block], Result], block: Block) -> None:
        self._task = task
        self._block = block

    def __call__(self) -> Result | _DeviceFault:
        from distributed import get_worker

        try:
            return self._retrying()
        except DeviceError as error:
            return _DeviceFault(get_worker().address, str(error))

    def _retrying(self) -> Result:
        for pause in RETRY_PAUSES:
            try:
                return self._task(self._block)
            except StorageError:
                time.sleep(pause)
            except ModuleNotFoundError as error:
                raise InputError(f"A worker cannot run this step. {missing_package(error)}") from None
        return self._task(self._block)


def _describe(error: BaseException) -> str:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return "Every worker that tried it died, most likely for lack of memory. Start fewer workers."
    return str(error) if isinstance(error, StorageError) else f"{type(error).__name__}: {error}."


@contextmanager
def _scheduler_errors() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed.client import ClosedClientError

    try:
        yield
    except (OSError, CancelledError, ClosedClientError) as error:
        raise IncompleteError(
            "Lost the scheduler. Finished blocks are kept: start it again, and run the command again."
        ) from error
