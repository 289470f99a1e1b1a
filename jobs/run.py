"""What all steps share: their arguments, their summaries, and the record of each run."""

import time
import uuid
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

from ..cluster.connection import Cluster
from ..cluster.roster import Needs, source_hash
from ..cluster.runner import Runner
from ..cluster.worker import Stopwatch
from ..storage.errors import IncompleteError, InputError, StorageError
from ..storage.workspace import Workspace, json_bytes
from .fields import Settings

if TYPE_CHECKING:
    from distributed import Client

WorkspaceLike: TypeAlias = Workspace | str | Path
ClusterLike: TypeAlias = "Cluster | Client | None"

_LIBRARIES = ("memetrics", "distributed", "zarr", "pyarrow", "torch", "transformers", "open_clip_torch")


@dataclass(frozen=True)
class Summary(ABC):
    """What a step did. Its fields are the command's `--json` output."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    def complete(self) -> bool:
        """False if another run could do more."""
        return True

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


AnySummary = TypeVar("AnySummary", bound=Summary)


def nearly_all(failed: int, total: int) -> bool:
    """Whether so many rows failed that the cause is unlikely to lie in the rows."""
    return failed > 0 and failed >= 0.95 * total


def as_workspace(workspace: WorkspaceLike | None) -> Workspace:
    if not workspace:
        raise InputError("No workspace was given. Use -w FOLDER or -w s3://BUCKET/PREFIX, or set MEMETRICS_WORKSPACE.")
    return workspace if isinstance(workspace, Workspace) else Workspace(workspace)


def enter_cluster(cluster: ClusterLike, stack: ExitStack) -> Cluster:
    """The caller's own `Cluster` as it is, or one that lasts as long as `stack`."""
    return cluster if isinstance(cluster, Cluster) else stack.enter_context(Cluster(cluster))


class Run:
    """One run of a step. However it ends, it leaves a record in `runs/`."""

    def __init__(
        self, step: str, workspace: WorkspaceLike | None, settings: Settings, cluster: ClusterLike = None
    ) -> None:
        self.workspace = as_workspace(workspace)
        self.workspace.check()
        started = datetime.now(UTC)
        self.id = f"{started:%Y%m%dT%H%M%S.%f}-{step}-{uuid.uuid4().hex[:4]}"
        self.stopwatch = Stopwatch()
        self._started = time.monotonic()
        self._record = {"step": step, "started": started.isoformat(), "settings": settings.model_dump(mode="json")}
        self._opened = ExitStack()
        self._cluster = enter_cluster(cluster, self._opened)

    def runner(self, *, sources: tuple[str, ...] = (), memory: int = 0, gpu_worth: float = 0) -> Runner:
        return Runner(self._cluster, Needs(self.workspace, sources, memory, gpu_worth))

    def finish(self, summary: AnySummary) -> AnySummary:
        self._record["summary"] = summary.as_dict()
        return summary

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._opened, suppress(StorageError):  # the work itself is already safe, or its error is on its way
            if not isinstance(error, InputError):
                outcome = {
                    "error": error and (str(error) or type(error).__name__),
                    "seconds": round(time.monotonic() - self._started, 3),
                    "task_seconds": {name: round(value, 3) for name, value in self.stopwatch.seconds.items()},
                    "versions": _versions(),
                }
                self.workspace.write(f"runs/{self.id}.json", json_bytes(self._record | outcome))
        if isinstance(error, FileNotFoundError):
            raise IncompleteError(
                f"A file vanished while this step ran ({error}). Another job may have finished the same work. "
                "Run the command again, and if that fails, run `memetrics verify`."
            ) from error


def _versions() -> dict[str, str]:
    versions = {"source": source_hash()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
