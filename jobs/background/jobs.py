"""jobs: list a workspace's jobs, or show how far one is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any

from ...cluster.progress import describe_pace
from ...results.job_states import JobState, job_states, latest_jobs
from ...results.runs import StageProgress, State, StepProgress, record_key
from ...results.summary import Summary
from ...storage.errors import InputError, quoted
from ...storage.workspace import Workspace, check_name
from ..run import WorkspaceLike, open_workspace
from ..tracking import as_text


@dataclass(frozen=True)
class JobStatus(Summary):
    job: str
    state: State
    note: str | None
    """What it waits for, or why it did not finish."""
    started: str | None = None
    seconds: float = 0
    file: str | None = None
    host: str | None = None
    """With `pid`, the process that drives it."""
    pid: int | None = None
    steps: Sequence[StepProgress] = ()
    summary: dict[str, Any] | None = None
    """For a single command that has ended, its `--json` output."""

    @classmethod
    def of(cls, job: JobState) -> "JobStatus":
        record = job.record
        if record is None:
            return cls(job.id, job.state, job.note)
        about = record.started, record.seconds, record.file, record.host, record.pid
        return cls(job.id, job.state, job.note, *about, job.steps, record.summary)

    def __str__(self) -> str:
        lines = [f"{self.job}: {self.state}", *filter(None, [self.note])]
        if self.started:
            driver = f", as process {self.pid} on {self.host}" if self.host else ""
            lines.append(f"Started {self.started[:19].replace('T', ' ')} UTC. Ran for {self._time}{driver}.")
        width = max((len(step.step) for step in self.steps), default=0)
        for number, step in enumerate(self.steps, 1):
            lines.append(f"{number:2}. {step.step:<{width}}  {step.state}")
            lines += [f"      {name}: {_pace(stage, step)}" for name, stage in step.stages.items()]
        return as_text("\n".join(lines))

    def row(self) -> list[str]:
        """Returns its cells in the list of jobs."""
        name = PurePosixPath(self.file).name if self.file else ""
        return [as_text(cell).replace("\n", " ") for cell in (self.job, self.state, self._time, name, self._where)]

    @property
    def _time(self) -> str:
        return str(timedelta(seconds=round(self.seconds)))

    @property
    def _where(self) -> str:
        for number, step in enumerate(self.steps, 1):
            if step.state == self.state != "done":
                stages = [f"{name}: {_pace(stage, step)}" for name, stage in step.stages.items()]
                return ", ".join([f"step {number} of {len(self.steps)} ({step.step})", *stages[-1:]])
        return self.note if self.note and self.state == "running" else ""


def _pace(stage: StageProgress, step: StepProgress) -> str:
    has_pace = stage.done and (step.state == "running" or stage.done >= stage.total)
    return describe_pace(stage.done, stage.total, stage.seconds) if has_pace else f"{stage.done:,}/{stage.total:,}"


@dataclass(frozen=True)
class JobList(Summary):
    jobs: list[JobStatus]
    """Oldest first."""

    def __str__(self) -> str:
        if not self.jobs:
            return "There are no jobs yet. `memetrics submit JOB.toml` starts one."
        rows = [["job", "state", "time", "file", "at"], *(job.row() for job in self.jobs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def list_jobs(workspace: WorkspaceLike, *, everything: bool = False) -> JobList:
    """Returns the jobs that are running, and the latest twenty others. Commands in the foreground count as jobs.

    Args:
        workspace: A folder, an S3 prefix or a `Workspace`.
        everything: Return every job on record.

    >>> list_jobs("my-memes", everything=True).jobs[0].steps[0].step
    'import'
    """
    return JobList(list(map(JobStatus.of, latest_jobs(open_workspace(workspace), everything=everything))))


def job_status(workspace: WorkspaceLike, job: str) -> JobStatus:
    """Returns a job's `state` (`running`, `done`, `failed`, `cancelled` or `lost`), and each step's progress.

    Args:
        workspace: A folder, an S3 prefix or a `Workspace`.
        job: The job's id.

    >>> first = list_jobs("my-memes", everything=True).jobs[0].job
    >>> job_status("my-memes", first).state
    'done'
    """
    [state] = job_states(open_job(workspace, job), [job])
    return JobStatus.of(state)


def open_job(workspace: WorkspaceLike, job: str) -> Workspace:
    """Returns the workspace, having checked that it has this job."""
    where = open_workspace(workspace)
    with suppress(ValueError):
        if where.exists(record_key(check_name(job))):
            return where
    raise InputError(f"There is no job {quoted(job)} in {where.url}. `memetrics jobs` lists them.")
