"""The record of each run and job in `runs/`: what it was asked, how far it is, its log, and how it ended.

Whoever does the work rewrites the record every few seconds, so one small object is also its heartbeat.
"""

import json
import os
import re
import socket
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal, Self, TypeVar

from pydantic import NonNegativeInt

from ..storage.lease import lease_seconds
from ..storage.workspace import Workspace, adapter_of, json_bytes

State = Literal["running", "done", "failed", "cancelled", "lost"]
Stored = TypeVar("Stored")

RUN = "run"
SUBMIT = "submit"
"""What stands for the step in the record of a whole job file."""
PAGE_LINES = 100
BEATS_PER_TERM = 6

_LIBRARIES = ("memetrics", "distributed", "zarr", "pyarrow", "torch", "transformers", "open_clip_torch")
_SHORTEST_TERM = 4.0  # a busy process can keep a thread waiting for a second or two


@dataclass(frozen=True)
class Beat:
    """A sign of life."""

    time: float
    """By its writer's clock."""
    term: float
    """The seconds of silence after which its writer counts as dead."""

    @classmethod
    def now(cls, grace: float = 0) -> Self:
        return cls(time.time(), max(_SHORTEST_TERM, lease_seconds()) + grace)


@dataclass(frozen=True)
class Hold:
    """A scheduler's word that it has a job's task, and so will start the job or start it again."""

    beat: Beat
    has_worker: bool


@dataclass(frozen=True)
class StageProgress:
    done: int
    total: int
    seconds: float
    rate: float
    """Rows or units a second."""
    seconds_left: float | None


@dataclass
class StepProgress:
    step: str
    state: Literal[State, "waiting"] = "waiting"
    stages: dict[str, StageProgress] = field(default_factory=dict)
    runs: list[str] = field(default_factory=list)
    """In a job file, the ids of the step's own records, which have its settings and summary."""


@dataclass
class Record:
    """A run of one step, or a whole job file."""

    step: str
    started: str
    settings: dict[str, Any]
    summary: dict[str, Any] | None = None
    error: str | None = None
    seconds: float = 0
    task_seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    state: State = "running"
    job: str | None = None
    """The job that this run is a step of."""
    file: str | None = None
    host: str | None = None
    """Where its driver runs. None until a submitted job has one."""
    pid: int | None = None
    beat: Beat | None = None
    note: str | None = None
    """What it waits for, or why it ended with work left."""
    steps: list[StepProgress] = field(default_factory=list)
    uploads: list[str] = field(default_factory=list)
    """The folders of `uploads/` that it reads."""
    log_pages: NonNegativeInt = 0
    log: list[str] = field(default_factory=list)
    """The lines that follow those in its full pages."""

    @classmethod
    def begin(cls, step: str, settings: dict[str, Any], steps: list[str], file: str | None = None) -> tuple[str, Self]:
        """Returns a new id, and a record of work that starts now."""
        now = datetime.now(UTC)
        record = cls(step, now.isoformat(), settings, file=file, steps=list(map(StepProgress, steps)))
        return f"{now:%Y%m%dT%H%M%S.%f}-{step}-{uuid.uuid4().hex[:4]}", record

    def claim(self) -> None:
        """Names this process as the one that does the work."""
        self.host = socket.gethostname()
        self.pid = os.getpid()

    def add_timings(self, timings: Mapping[str, float], source: str) -> None:
        """Notes its tasks' seconds by activity, and the versions that they hold for. `source` is the hash of ours."""
        self.task_seconds = {activity: round(seconds, 3) for activity, seconds in timings.items()}
        self.versions = {"source": source} | _library_versions()

    def as_bytes(self) -> bytes:
        return json_bytes(asdict(self))


@cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


def record_key(run: str) -> str:
    return f"runs/{run}.json"


def cancel_key(run: str) -> str:
    return f"runs/{run}-cancel"


def hold_key(run: str) -> str:
    return f"runs/{run}-hold"


def page_key(run: str, number: int) -> str:
    return f"runs/{run}-log/{number:06d}.json"


def run_ids(workspace: Workspace) -> list[str]:
    """Returns the id of every record, oldest first."""
    matches = (re.fullmatch(r"runs/(\d{8}T[\w.-]+)\.json", key) for key in workspace.keys("runs"))
    return [match[1] for match in matches if match]


def step_of(run: str) -> str:
    return run.partition("-")[2].rpartition("-")[0]


def read_record(workspace: Workspace, run: str) -> Record | None:
    """Returns the record, or None if it is missing or damaged. No work depends on one, so neither is an error."""
    return _read(workspace, record_key(run), Record)


def is_cancelled(workspace: Workspace, run: str) -> bool:
    return workspace.read_if_present(cancel_key(run)) is not None  # on S3, `exists` would also list


def read_hold(workspace: Workspace, run: str) -> Hold | None:
    return _read(workspace, hold_key(run), Hold)


def write_hold(workspace: Workspace, run: str, has_worker: bool) -> None:
    workspace.write(hold_key(run), json_bytes(asdict(Hold(Beat.now(), has_worker))))


def read_log(workspace: Workspace, run: str, record: Record, start: int = 0) -> list[str]:
    """Returns the log's lines from number `start` on. One line of explanation stands for a page that is gone."""
    lines = []
    for number in range(start // PAGE_LINES, record.log_pages):
        key = page_key(run, number)
        page = _read(workspace, key, list[str])
        lines += page[max(0, start - number * PAGE_LINES) :] if page else [f"({key} is missing or damaged.)"]
    return lines + record.log[max(0, start - record.log_pages * PAGE_LINES) :]


def latest_runs(workspace: Workspace, count: int) -> list[dict[str, Any]]:
    """Returns the latest runs of single steps that have ended."""
    ids = [run for run in run_ids(workspace) if step_of(run) not in (RUN, SUBMIT)][-2 * count :]
    records = workspace.concurrently(lambda run: read_record(workspace, run), ids)
    return [asdict(record) for record in records if record and record.state != "running"][-count:]


def _read(workspace: Workspace, key: str, kind: type[Stored]) -> Stored | None:
    try:
        return adapter_of(kind).validate_python(json.loads(workspace.read(key)))
    except (FileNotFoundError, ValueError, RecursionError):
        return None
