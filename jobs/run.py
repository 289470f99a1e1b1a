"""One run of a step: its workspace, its cluster, its turn, and the record that it leaves."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

from ..cluster.connection import Cluster
from ..cluster.roster import source_hash
from ..cluster.stage import Work
from ..results.runs import Record, record_key
from ..results.summary import Summary
from ..storage.errors import IncompleteError, InputError, StorageError
from ..storage.lease import lease, shared_lease, sole_lease
from ..storage.workspace import Workspace
from .settings import Settings
from .tracking import Tracker, outcome_of

if TYPE_CHECKING:
    from distributed import Client

WorkspaceLike: TypeAlias = Workspace | str | Path
ClusterLike: TypeAlias = "Cluster | Client | None"

AnySummary = TypeVar("AnySummary", bound=Summary)


def as_workspace(workspace: WorkspaceLike | None) -> Workspace:
    if not workspace:
        raise InputError("No workspace was given. Use -w FOLDER or -w s3://BUCKET/PREFIX, or set MEMETRICS_WORKSPACE.")
    return workspace if isinstance(workspace, Workspace) else Workspace(workspace)


def enter_cluster(cluster: ClusterLike, stack: ExitStack) -> Cluster:
    """Returns the caller's own `Cluster` as it is, or else one that lasts as long as `stack`."""
    return cluster if isinstance(cluster, Cluster) else stack.enter_context(Cluster(cluster))


def open_workspace(workspace: WorkspaceLike | None) -> Workspace:
    """Returns the workspace, having checked that it is there and that this release can read it."""
    workspace = as_workspace(workspace)
    workspace.check()
    return workspace


class Run(Work):
    """One run of a step, for a `with` statement. However it ends, it leaves a record in `runs/` if it can.

    On its own it is a job that others can watch and cancel. As a step of a job file, it is part of that job.
    """

    def __init__(
        self, step: str, workspace: WorkspaceLike | None, settings: Settings, cluster: ClusterLike = None
    ) -> None:
        self.workspace, self._opened = open_workspace(workspace), ExitStack()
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
        self._staging = f"staging/{name}"
        return f"{self._staging}/{source_hash()}"  # another version might have done them differently

    def finish(self, summary: AnySummary) -> AnySummary:
        """Notes the summary in the run's record, and returns it."""
        if self._staging:
            self.workspace.clear(self._staging)
        self._record.summary = summary.as_dict()
        self._is_complete = summary.complete
        if self._tracker:
            self._tracker.end_step(summary)
        return summary

    def __enter__(self) -> Self:
        if job := Tracker.current():
            job.add_run(self.id)
            self._record.job, self._record.steps = job.id, []
        else:
            self._tracker = Tracker(self.workspace, self.id, self._record)
            self._tracker.begin_step(0)
            self._tracker.__enter__()
        try:
            self._keep_apart_from_compaction()
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def _keep_apart_from_compaction(self) -> None:
        """Compaction deletes what looks unused, such as the images of an import that has yet to commit."""
        if self._record.step == "compact":
            self._opened.enter_context(sole_lease(self.workspace, "compact"))
        elif self._record.step != "bws-serve":  # which never ends, and only adds answers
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
