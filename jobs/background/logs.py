"""logs: print what a job has said, and perhaps what it goes on to say."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from ...results.job_states import job_states
from ...results.runs import PAGE_LINES, State, read_log, read_record
from ...results.summary import Summary
from ...storage.errors import MemetricsError, StorageError
from ...storage.workspace import Workspace
from ..run import WorkspaceLike
from ..tracking import as_text
from .jobs import job_status, open_job

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
_OUTAGE_SECONDS = 600


@dataclass(frozen=True)
class JobLog(Summary):
    job: str
    state: State
    note: str | None
    lines: list[str]
    followed: bool

    @property
    def complete(self) -> bool:
        return self.state == "done" or not self.followed

    def __str__(self) -> str:
        """The last line, after those that were printed as they came."""
        is_news = self.note and self.state in ("running", "lost")
        return as_text(f"{self.job}: {self.state}" + (f". {self.note}" if is_news else ""))


def job_log(workspace: WorkspaceLike, job: str, *, follow: bool = False) -> Iterator[str]:
    """Returns the lines of a job's log. Their times are in UTC.

    Args:
        workspace: A folder, an S3 prefix or a `Workspace`.
        job: The job's id.
        follow: Wait for more lines until the job ends or is lost for good.

    >>> first = list_jobs("my-memes", everything=True).jobs[0].job
    >>> print(*job_log("my-memes", first), sep="\\n")
    2... Read 24 rows: 24 added, ...
    """
    where = open_job(workspace, job)
    if follow:
        return map(as_text, _follow(where, job))
    record = read_record(where, job)
    return map(as_text, read_log(where, job, record) if record else [])


def show_log(workspace: Workspace, job: str, follow: bool, terminal: TextIO | None) -> JobLog:
    """Prints the lines as they come, if there is a terminal to print them on, and returns them with the job's state."""
    lines = []
    try:
        for line in job_log(workspace, job, follow=follow):
            lines.append(line)
            if terminal:
                print(line, file=terminal, flush=True)
    except KeyboardInterrupt:
        raise MemetricsError(f"Stopped watching. To stop the job too: memetrics cancel {job}") from None
    status = job_status(workspace, job)
    return JobLog(job, status.state, status.note, lines, follow)


def _follow(workspace: Workspace, job: str) -> Iterator[str]:
    seen = 0
    failing_since = None
    was_lost = False
    while True:
        try:
            [now] = job_states(workspace, [job])
            lines = read_log(workspace, job, now.record, seen) if now.record else []
        except StorageError as error:
            if failing_since is None:
                failing_since = time.monotonic()
                log.warning("%s Trying again.", error)
            if time.monotonic() - failing_since > _OUTAGE_SECONDS:
                raise
        else:
            yield from lines
            failing_since = None
            if now.record:
                seen = now.record.log_pages * PAGE_LINES + len(now.record.log)
            # A job that seems lost gets a second look, as its driver may only have been held up.
            if not now.may_go_on and (was_lost or now.state != "lost"):
                return
            was_lost = not now.may_go_on
        time.sleep(_PAUSE_SECONDS)
