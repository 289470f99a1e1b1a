"""One run of a step: its workspace, its cluster, its turn, and the record that it leaves.

`--help` imports this module, so it imports the kinds, which need Arrow, only where it uses them.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

from ..cluster.connection import Cluster
from ..cluster.roster import source_hash
from ..cluster.stage import SECONDS_PER_OBJECT, Work
from ..results.runs import Record, record_key
from ..results.summary import Summary
from ..storage.errors import IncompleteError, InputError, StorageError
from ..storage.lease import lease, shared_lease, sole_lease
from ..storage.migration import for_reading, for_writing
from ..storage.workspace import MARKER, Workspace
from .settings import Settings
from .tracking import Tracker, outcome_of

if TYPE_CHECKING:
    from distributed import Client

WorkspaceLike: TypeAlias = Workspace | str | Path
ClusterLike: TypeAlias = "Cluster | Client | None"

AnySummary = TypeVar("AnySummary", bound=Summary)

_OBJECTS_PER_TASK = 200


def as_workspace(workspace: WorkspaceLike | None) -> Workspace:
    if not workspace:
        raise InputError("No workspace was given. Use -w FOLDER or -w s3://BUCKET/PREFIX, or set MEMETRICS_WORKSPACE.")
    return workspace if isinstance(workspace, Workspace) else Workspace(workspace)


def enter_cluster(cluster: ClusterLike, stack: ExitStack) -> Cluster:
    """Returns the caller's own `Cluster` as it is, or else one that lasts as long as `stack`."""
    return cluster if isinstance(cluster, Cluster) else stack.enter_context(Cluster(cluster))


def open_workspace(workspace: WorkspaceLike | None) -> Workspace:
    """Returns the workspace for reading, having checked that it is there and that this release can read it."""
    return for_reading(as_workspace(workspace))


def create_workspace(workspace: WorkspaceLike | None) -> Workspace:
    """Returns the workspace for writing. If there is none, it makes one."""
    workspace = as_workspace(workspace)
    if not workspace.exists(MARKER) and not workspace.has_lost_its_marker():
        if workspace.entries(""):
            from ..results.kinds import require_room

            require_room(workspace)
        workspace.initialize()
    return for_writing(workspace)


class Run(Work):
    """One run of a step, for a `with` statement. However it ends, it leaves a record in `runs/` if it can.

    On its own it is a job that others can watch and cancel. As a step of a job file, it is part of that job.
    It migrates a workspace of an older format, unless it `only_reads`.
    """

    def __init__(
        self,
        step: str,
        workspace: WorkspaceLike | None,
        settings: Settings,
        cluster: ClusterLike = None,
        *,
        only_reads: bool = False,
    ) -> None:
        self.workspace = open_workspace(workspace) if only_reads else for_writing(as_workspace(workspace))
        self._opened = ExitStack()
        super().__init__(enter_cluster(cluster, self._opened), self.workspace)
        self.id, self._record = Record.begin(step, settings.model_dump(mode="json"), [step])
        self._record.claim()
        self._started = time.monotonic()
        self._tracker: Tracker | None = None
        self._staging: str | None = None
        self._is_complete = True

    def take_turn(self, name: str) -> None:
        """Waits until no other run holds the lease of this name, and holds it until this run ends."""
        self._opened.enter_context(lease(self.workspace, name))

    def staging(self, name: str) -> str:
        """Returns a folder for finished units. It outlasts a run that is cut short, and goes at `finish`."""
        self._staging = name
        return f"staging/{name}/{source_hash()}"  # another version might have done them differently

    def over_objects(self, task: Callable[[Sequence[str]], None], keys: Sequence[str]) -> None:
        """Runs a task that looks through stored objects, many at a time."""
        if keys:
            stage = f"searching {keys[0].partition('/')[0]}"
            runner = self.runner(seconds=SECONDS_PER_OBJECT * len(keys))
            self.stage(stage, task, keys, per_task=_OBJECTS_PER_TASK, runner=runner)

    def finish(self, summary: AnySummary) -> AnySummary:
        """Notes the summary in the run's record, and returns it."""
        if self._staging:
            from ..results.staging import STAGING

            STAGING.delete(self.workspace, self._staging)
        self._record.summary = summary.as_dict()
        self._is_complete = summary.complete
        if self._tracker:
            self._tracker.end_step(summary)
        return summary

    def __enter__(self) -> Self:
        from ..corpus.stored_images import announce_if_sharing

        job = Tracker.current()
        if job:
            job.add_run(self.id)
            self._record.job = job.id
            self._record.steps = []
        else:
            self._tracker = Tracker(self.workspace, self.id, self._record)
            self._tracker.begin_step(0)
            self._tracker.__enter__()
        try:
            self._keep_apart_from_compaction()
            with suppress(StorageError):
                announce_if_sharing(self.workspace)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def _keep_apart_from_compaction(self) -> None:
        """Compaction deletes what looks unused, such as the images of an import that has yet to commit."""
        if self._record.step == "compact":
            self._opened.enter_context(sole_lease(self.workspace, "compact"))
        elif self._record.step != "bws-serve":  # which never ends, and takes the lease for each copy of its answers
            with suppress(StorageError):  # a step that only reads can do without
                self._opened.enter_context(shared_lease(self.workspace, "compact"))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._opened:
            try:
                self._record.add_timings(self.seconds, source_hash())
            finally:
                if self._tracker:
                    self._tracker.__exit__(None, error, None)
                else:
                    self._save(error)
        if isinstance(error, FileNotFoundError):
            raise IncompleteError(
                f"{error} If another job was doing the same work, just run the command again."
            ) from error

    def _save(self, error: BaseException | None) -> None:
        record = self._record
        record.state, record.error = outcome_of(error) if self._is_complete else ("failed", None)
        record.seconds = round(time.monotonic() - self._started, 3)
        with suppress(StorageError):  # the work itself is already safe, or its error is on its way
            self.workspace.write(record_key(self.id), record.as_bytes())
