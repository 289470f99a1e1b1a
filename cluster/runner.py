"""Runs tasks, and outlives the failure of any one. Steps use a runner through `stage.py`."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..storage.errors import DeviceError, IncompleteError, InputError, MemetricsError, StorageError, missing_package

log = logging.getLogger(__name__)

Batch = TypeVar("Batch")
Result = TypeVar("Result")

RETRY_PAUSES = (1.0, 4.0)
FAILURES_IN_A_ROW = 4


@dataclass(frozen=True)
class Done(Generic[Batch, Result]):
    batch: Batch
    result: Result


Outcomes = Generator[Done[Batch, Result] | BaseException, None, None]
"""What became of each task: its result, or its error."""


class Runner(ABC):
    """Runs a task on batches. Tasks must be idempotent."""

    @abstractmethod
    def count_workers(self) -> int:
        """Returns how many workers share the tasks. It waits until there is one."""

    @property
    def on_gpus(self) -> bool:
        """Whether the workers that were last counted compute on GPUs."""
        return False

    @abstractmethod
    def _outcomes(
        self, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> Outcomes[Batch, Result]:
        """Runs the tasks. Closing the generator drops those that are left."""

    def call(self, task: Callable[[Batch], Result], batch: Batch) -> Result:
        """Runs one task, and returns its result."""
        [(_, result)] = self.map(task, [batch], "call")
        return result

    def map(
        self, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> Iterator[tuple[Batch, Result]]:
        """Yields batches with their results as they finish, then raises `IncompleteError` if any failed."""
        left = len(batches)
        failures_in_a_row = 0
        cause = ""
        with closing(self._outcomes(task, batches, label)) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, Done):
                    left -= 1
                    failures_in_a_row = 0
                    yield outcome.batch, outcome.result
                    continue
                if isinstance(outcome, MemetricsError) and not isinstance(outcome, StorageError):
                    raise outcome
                cause = self._describe(outcome)
                log.warning("%s: a task failed. %s", label, cause)
                failures_in_a_row += 1
                if failures_in_a_row == FAILURES_IN_A_ROW:
                    break
        if left:
            raise IncompleteError(
                f"{label}: {left:,} of {len(batches):,} tasks are not done. {cause} Finished work is kept."
            )

    def _describe(self, error: BaseException) -> str:
        return str(error) if isinstance(error, StorageError) else f"{type(error).__name__}: {error}."


class InProcessRunner(Runner):
    """Runs tasks in the caller's thread, one after another. It suits work that is done before workers could start.

    Dask has in-process workers too, but they add 0.3 s to every command, and Ctrl-C cannot reach their threads.
    """

    def count_workers(self) -> int:
        return 1

    def _outcomes(
        self, task: Callable[[Batch], Result], batches: Sequence[Batch], label: str
    ) -> Outcomes[Batch, Result]:
        for batch in batches:
            try:
                result = with_retries(task, batch)
            except ModuleNotFoundError as error:
                yield InputError(missing_package(error))
            except DeviceError as error:
                yield IncompleteError(
                    f"This process {error}. No row is marked as failed, and finished ones are kept. "
                    "Free some memory, and run the command again."
                )
            except Exception as error:
                yield error
            else:
                yield Done(batch, result)


def with_retries(task: Callable[[Batch], Result], batch: Batch) -> Result:
    """Runs the task, and again after a pause if storage fails."""
    for pause in RETRY_PAUSES:
        try:
            return task(batch)
        except StorageError:
            time.sleep(pause)
    return task(batch)
