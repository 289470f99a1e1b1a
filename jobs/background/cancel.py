"""cancel: leave a mark that a job's driver looks for, and wait for it to stop."""

import time

from ...results.runs import cancel_key, read_record
from ..run import WorkspaceLike
from .jobs import JobStatus, job_status, open_job

_WAIT_SECONDS = 60
_PAUSE_SECONDS = 0.25


def cancel_job(workspace: WorkspaceLike, job: str) -> JobStatus:
    """Stops a job, waits up to a minute for that, and returns its status. Finished work is kept.

    A job that has ended stays as it is. One that is lost is not started again.

    Args:
        workspace: A folder, an S3 prefix or a `Workspace`.
        job: The job's id.

    >>> first = list_jobs("my-memes", everything=True).jobs[0].job
    >>> cancel_job("my-memes", first).state  # too late
    'done'
    """
    where = open_job(workspace, job)
    record = read_record(where, job)
    if record is None or record.state == "running":
        where.write(cancel_key(job), b"")
    deadline = time.monotonic() + _WAIT_SECONDS
    while (status := job_status(where, job)).state == "running" and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)
    return status
