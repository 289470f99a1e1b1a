"""The one way to run resumable work. A step lists its units, and a stage runs those that are not finished."""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from ..storage.errors import IncompleteError
from ..storage.workspace import Workspace
from .connection import Cluster
from .dask_runner import DaskRunner
from .progress import progress_bar
from .roster import Needs
from .runner import InProcessRunner, Runner
from .worker import Timings, recording_timings, timed

Unit = TypeVar("Unit")
Result = TypeVar("Result")

# Rough costs on one core, from which a step tells `Work.runner` how large its work is.
SECONDS_PER_OBJECT = 0.02
"""To read and look through one small stored object."""
SECONDS_PER_ROW = 5e-5
"""To read, match and write one row of a table."""


class GaveUpError(IncompleteError):
    """A stage stopped early, because nearly all its rows failed."""


def nearly_all(failed: int, total: int) -> bool:
    """Tells whether so many rows failed that the cause is unlikely to lie in the rows."""
    return failed > 0 and failed >= 0.95 * total


def in_batches(units: Sequence[Unit], size: int) -> list[Sequence[Unit]]:
    return [units[start : start + size] for start in range(0, len(units), size)]


@dataclass(frozen=True)
class Patience(Generic[Result]):
    """How much failure a stage sits through before it gives up."""

    reasons: Callable[[Result], Iterable[str]]
    """Gives the reason for each row that failed in a task."""
    rows: int = 1
    """Fewer rows than this prove nothing."""
    latest_tasks: int = 0
    """Judge by this many of the latest tasks, to notice an outage late in a job. 0 judges by all."""

    def check(self, stage: str, tasks: Sequence[tuple[int, list[str]]]) -> None:
        """Raises `GaveUpError` if it has run out. Each task so far comes as its number of rows and their failures."""
        judged = tasks[-self.latest_tasks :]
        rows = sum(rows for rows, _ in judged)
        failed = sum(len(reasons) for _, reasons in judged)
        if len(judged) >= self.latest_tasks and rows >= self.rows and nearly_all(failed, rows):
            [(cause, _)] = Counter(reason for _, reasons in judged for reason in reasons).most_common(1)
            raise GaveUpError(f"{stage}: stopped, as {failed:,} of {rows:,} rows failed. The commonest cause: {cause}.")


class Work:
    """Runs one step's stages on a cluster, and adds up where their time went."""

    def __init__(self, cluster: Cluster, workspace: Workspace | None = None) -> None:
        self._cluster = cluster
        self._workspace = workspace
        self.seconds: defaultdict[str, float] = defaultdict(float)
        """By activity, as the tasks named them with `timed`."""

    def runner(
        self, *, seconds: float = math.inf, sources: tuple[str, ...] = (), memory: int = 0, gpu_worth: float = 0
    ) -> Runner:
        """Returns a runner for work that takes one core roughly `seconds`.

        Small work stays in this process, unless a cluster was asked for or is running. The rest goes to the workers
        that meet these `Needs`, and can see the workspace. Give 0 for work that computes nothing, such as looking up
        weights: no worker is ever started for that.
        """
        if not self._cluster.is_worth_using(seconds):
            return InProcessRunner()
        return DaskRunner(self._cluster, Needs(self._workspace, sources, memory, gpu_worth))

    def stage(
        self,
        name: str,
        task: Callable[[Sequence[Unit]], Result],
        units: Iterable[Unit],
        *,
        per_task: int = 1,
        done: Callable[[Unit], bool] = lambda _: False,
        size: Callable[[Unit], int] = lambda _: 1,
        patience: Patience[Result] | None = None,
        watch: Callable[[Result], object] = lambda _: None,
        runner: Runner | None = None,
    ) -> list[Result]:
        """Runs `task` on the units that are not `done`, `per_task` at a time, and returns its results in order.

        A task may run twice, so it must be idempotent. `size` gives a unit's rows, for the progress bar and for
        `patience`. `watch` sees each result as it arrives. If every unit is done, no cluster is started.
        """
        left = [unit for unit in units if not done(unit)]
        if not left:
            return []
        runner = runner or self.runner()
        results = {}
        failures = []
        runner.count_workers()  # the wait for a worker is no part of the pace
        with progress_bar(name, sum(map(size, left))) as advance:
            batches = list(enumerate(in_batches(left, per_task)))
            for (place, batch), (result, timings) in runner.map(partial(_run_batch, task), batches, name):
                results[place] = result
                for activity, seconds in timings:
                    self.seconds[activity] += seconds
                rows = sum(map(size, batch))
                advance(rows)
                watch(result)
                if patience:
                    failures.append((rows, list(patience.reasons(result))))
                    patience.check(name, failures)
        return [results[place] for place in sorted(results)]

    def stored_stage(
        self,
        name: str,
        make: Callable[[Unit], bytes],
        units: Mapping[str, Unit],
        *,
        size: Callable[[Unit], int] = lambda _: 1,
        patience: Patience[str] | None = None,
        runner: Runner | None = None,
    ) -> list[str]:
        """Stores what `make` gives for each unit under the unit's key, and returns the keys that were missing.

        A unit is done when its key is in the workspace, so the key must change with anything that its content does.
        """
        assert self._workspace is not None
        stored = set(self.stored(units))
        return self.stage(
            name,
            partial(_store, self._workspace, make),
            units.items(),
            done=lambda pair: pair[0] in stored,
            size=lambda pair: size(pair[1]),
            patience=patience,
            runner=runner,
        )

    def stored(self, keys: Collection[str]) -> list[str]:
        """Returns those of the keys that are in the workspace. It lists each of their folders once."""
        assert self._workspace is not None
        folders = {posixpath.dirname(key) for key in keys}
        present = {key for folder in folders for key in self._workspace.keys(folder)}
        return [key for key in keys if key in present]


def _run_batch(task: Callable[[Sequence[Unit]], Result], batch: tuple[int, Sequence[Unit]]) -> tuple[Result, Timings]:
    with recording_timings() as timings:
        return task(batch[1]), timings


def _store(workspace: Workspace, make: Callable[[Unit], bytes], batch: Sequence[tuple[str, Unit]]) -> str:
    [(key, unit)] = batch
    data = make(unit)
    with timed("writing"):
        workspace.create(key, data)
    return key
