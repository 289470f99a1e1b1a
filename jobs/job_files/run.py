"""Runs a job's steps in order on one cluster. Each step skips what it has finished before."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...cluster.connection import Cluster
from ...results.runs import RUN, Record
from ...results.studies.store import Study
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from ..run import ClusterLike, WorkspaceLike, as_workspace, enter_cluster, open_workspace
from ..settings import Settings
from ..steps import STEPS
from ..studies.settings import AnalyzeSettings, JudgmentsSettings
from ..tracking import Tracker
from .checking import check_job
from .reading import Job, read_job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StepOutcome:
    step: str
    settings: dict[str, Any]
    summary: Summary | None
    """None in a dry run."""


@dataclass(frozen=True)
class JobSummary(Summary):
    workspace: str
    steps: list[StepOutcome]
    report: str | None
    paused: str | None = None
    """What the job waits for."""

    @property
    def complete(self) -> bool:
        return not self.paused and all(outcome.summary.complete for outcome in self.steps if outcome.summary)

    def __str__(self) -> str:
        lines = []
        for number, outcome in enumerate(self.steps, 1):
            planned = ", ".join(f"{key} = {value}" for key, value in outcome.settings.items())
            lines += [
                f"{number}. {outcome.step}",
                *(f"   {line}" for line in str(outcome.summary or planned).splitlines()),
            ]
        if self.paused:
            lines.append(f"Paused. {self.paused} Then run the job again.")
        elif not any(outcome.summary for outcome in self.steps):
            lines.append(f"The job is valid for {self.workspace}. Nothing was run.")
        return "\n".join(lines)


def run_job(
    path: str | Path, workspace: WorkspaceLike | None = None, cluster: ClusterLike = None, *, dry_run: bool = False
) -> JobSummary:
    """Runs the steps of a job file, and returns what each did.

    Args:
        path: The job file.
        workspace: A folder or S3 prefix, in place of the file's.
        cluster: A `Cluster` or a `distributed.Client`, in place of the file's.
        dry_run: Only check the job.

    >>> [each.step for each in run_job("job.toml", "my-memes", dry_run=True).steps]
    ['import', 'filter']
    """
    job = read_job(path)
    workspace = workspace_of(job, workspace)
    with ExitStack() as stack:
        return run_steps(job, workspace, cluster_of(job, cluster, stack), dry_run=dry_run)


def workspace_of(job: Job, given: WorkspaceLike | None) -> Workspace:
    """Returns the workspace that was given, or else the job file's."""
    if not (given or job.workspace):
        raise InputError(f'{job.file} names no workspace. Add workspace = "..." at its top, or give --workspace.')
    workspace = as_workspace(given or job.workspace)
    if job.workspace and job.workspace != workspace.url:
        log.warning("Using the workspace %s, in place of the job file's %s.", workspace.url, job.workspace)
    return workspace


def cluster_of(job: Job, given: ClusterLike, stack: ExitStack) -> Cluster:
    """Returns the cluster that was given, or else the job file's, which lasts as long as `stack`."""
    return enter_cluster(given or stack.enter_context(Cluster(job.scheduler, job.workers)), stack)


def run_steps(job: Job, workspace: Workspace, cluster: Cluster, *, dry_run: bool = False) -> JobSummary:
    """Checks a job, and runs it in the foreground."""
    check_job(job, workspace)
    if dry_run:
        return JobSummary(workspace.url, [_outcome(name, settings, None) for name, settings in job.steps], None)
    job_id, record = Record.begin(RUN, {}, [name for name, _ in job.steps], job.file)
    record.claim()
    with Tracker(workspace, job_id, record) as tracker:
        return take_steps(job, workspace, cluster, tracker)


def take_steps(job: Job, workspace: Workspace, cluster: Cluster, tracker: Tracker) -> JobSummary:
    """Runs the steps that the job's record does not show as done."""
    outcomes = []
    paused = None
    for place, (name, settings) in enumerate(job.steps):
        if tracker.record.steps[place].state == "done":
            continue
        paused = _awaited(workspace, settings)
        if paused:
            tracker.record.note = f"Paused. {paused} Then run the job again."
            tracker.say(tracker.record.note)
            break
        tracker.begin_step(place)
        log.info("Step %d of %d: %s", place + 1, len(job.steps), name)
        summary = STEPS[name](workspace, settings, cluster)
        tracker.end_step(summary)
        outcomes.append(_outcome(name, settings, summary))
    reports = [getattr(outcome.summary, "report", None) for outcome in outcomes]
    return JobSummary(workspace.url, outcomes, next(filter(None, reversed(reports)), None), paused)


def _outcome(name: str, settings: Settings, summary: Summary | None) -> StepOutcome:
    return StepOutcome(name, settings.model_dump(mode="json", exclude_defaults=True), summary)


def _awaited(workspace: Workspace, settings: Settings) -> str | None:
    """Returns what people must do before this step can run, if anything."""
    if isinstance(settings, JudgmentsSettings) and settings.study and settings.wait:
        study = Study(open_workspace(workspace), settings.study)
        if study.min_seconds and isinstance(settings, AnalyzeSettings) and "min_seconds" in settings.model_fields_set:
            study.min_seconds = min(study.min_seconds, settings.min_seconds)  # it need not wait for what it can use
        return study.progress().next_step
    return None
