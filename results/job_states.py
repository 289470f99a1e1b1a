"""Tells what state a job is in, from the workspace alone and without writing to it.

A heartbeat that is recent by our clock shows life. An old one may come from a machine whose clock is off, so it is
watched for a while: only one that also stays the same shows death.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..storage.workspace import Workspace
from .runs import (
    BEATS_PER_TERM,
    RUN,
    SUBMIT,
    Beat,
    Hold,
    Record,
    State,
    StepProgress,
    is_cancelled,
    read_hold,
    read_record,
    run_ids,
    step_of,
)

_BEATS_WATCHED = 2
_WORST_SKEW_SECONDS = 24 * 3600
_LONGEST_WATCH_SECONDS = 60
_PAUSE_SECONDS = 0.25
_ENDED_SHOWN = 20
_RECORDS_READ = 200


@dataclass(frozen=True)
class JobState:
    id: str
    record: Record | None
    """None if it is missing or damaged."""
    state: State
    note: str | None = None
    may_go_on: bool = False
    """It runs, or a scheduler will start it again."""

    @property
    def steps(self) -> list[StepProgress]:
        """The step that it was at has its state."""
        steps = self.record.steps if self.record else []
        return [replace(step, state=self.state) if step.state == "running" else step for step in steps]


@dataclass(frozen=True)
class _Look:
    """What the workspace held of a job at one moment."""

    record: Record | None
    hold: Hold | None = None
    is_cancelled: bool = False

    @property
    def beats(self) -> tuple[Beat | None, Beat | None]:
        """The driver's and the scheduler's."""
        return self.record.beat if self.record else None, self.hold.beat if self.hold else None


def latest_jobs(workspace: Workspace, *, everything: bool = False) -> list[JobState]:
    """Returns the jobs that are running and the latest others, or all, oldest first."""
    ids = run_ids(workspace)
    if not everything:  # years of records would take long to read
        files = [run for run in ids if step_of(run) in (RUN, SUBMIT)]
        ids = sorted({*ids[-_RECORDS_READ:], *files[-_RECORDS_READ:]})
    jobs = [job for job in job_states(workspace, ids) if not (job.record and job.record.job)]
    older = set() if everything else set([job.id for job in jobs if job.state != "running"][:-_ENDED_SHOWN])
    return [job for job in jobs if job.id not in older]


def job_states(workspace: Workspace, jobs: Sequence[str]) -> list[JobState]:
    """Returns each job's state. It takes two beats' time if one of them has fallen silent in the last day."""
    look = partial(_look, workspace)
    started = time.monotonic()
    first = dict(zip(jobs, workspace.concurrently(look, jobs), strict=True))
    states = {job: _judge(job, first[job], first[job]) for job in jobs}

    def in_doubt(job: str) -> bool:
        record = states[job].record
        if states[job].state == "running" or (record and record.state != "running"):
            return False
        beats = [beat for beat in first[job].beats if beat and time.time() - beat.time < _WORST_SKEW_SECONDS]
        watch = max((_BEATS_WATCHED * beat.term / BEATS_PER_TERM for beat in beats if not _is_recent(beat)), default=0)
        return time.monotonic() - started < min(watch, _LONGEST_WATCH_SECONDS)

    while doubtful := list(filter(in_doubt, jobs)):
        time.sleep(_PAUSE_SECONDS)
        for job, latest in zip(doubtful, workspace.concurrently(look, doubtful), strict=True):
            states[job] = _judge(job, first[job], latest)
    return list(states.values())


def _look(workspace: Workspace, job: str) -> _Look:
    record = read_record(workspace, job)
    if record and record.state != "running":
        return _Look(record)
    return _Look(record, read_hold(workspace, job), is_cancelled(workspace, job))


def _is_recent(beat: Beat) -> bool:
    return abs(time.time() - beat.time) < beat.term


def _judge(job: str, first: _Look, latest: _Look) -> JobState:
    record = latest.record
    hold = latest.hold
    state = partial(JobState, job, record)
    if record and record.state and record.state != "running":
        return state(record.state, record.error or record.note)
    is_beating, is_held = (
        now is not None and (now != then or _is_recent(now))
        for then, now in zip(first.beats, latest.beats, strict=True)
    )
    has_started = bool(record and record.host)
    if record and is_beating and has_started:
        return state("running", "It was cancelled, and is stopping." if latest.is_cancelled else record.note, True)
    if latest.is_cancelled:
        return state("cancelled")
    if hold and is_held and hold.has_worker:
        return state("running", "A worker is starting it.", True)
    if is_held and has_started:
        return state("lost", "Its worker died. The scheduler starts it again when another joins.", True)
    if is_held:
        return state("running", "Waiting for a worker to join the cluster.", True)
    if record is None:
        return state("lost", "Its record is damaged. No stored work depends on that.")
    if is_beating:
        return state("running", record.note, True)
    if not has_started:
        return state("lost", "It never started. If it was handed to a cluster, see the workers' logs. Submit it again.")
    return state("lost", "Its driver died. Finished work is kept: submit or run it again to do the rest.")
