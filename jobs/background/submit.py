"""submit: check a job, hand it over, and leave."""

import logging
import shlex
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...cluster.connection import Cluster
from ...cluster.dask_runner import scheduler_errors
from ...cluster.detached import report_while_held, start_here, start_on_cluster
from ...cluster.progress import progress_bar
from ...cluster.roster import source_hash
from ...cluster.survey import Survey
from ...results.runs import BEATS_PER_TERM, SUBMIT, Beat, Record, record_key, write_hold
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from ..job_files.checking import check_job
from ..job_files.reading import Job, read_job
from ..job_files.run import cluster_of, workspace_of
from ..run import ClusterLike, WorkspaceLike, create_workspace
from ..tracking import Tracker
from .driver import Driver
from .paths import Shipment, plan_shipment

log = logging.getLogger(__name__)

_MAKE_A_WORKSPACE = {"import", "scrape", "identify", "audit"}


@dataclass(frozen=True)
class Submission(Summary):
    job: str
    workspace: str
    uploaded: int
    """Files that were copied into the workspace this time."""

    def __str__(self) -> str:
        follow = shlex.join(["memetrics", "logs", self.job, "--follow", "-w", self.workspace])
        return f"Submitted {self.job}\nTo watch it: {follow}"


def submit_job(path: str | Path, workspace: WorkspaceLike | None = None, cluster: ClusterLike = None) -> Submission:
    """Checks a job file, starts it, and returns while it goes on. The result's `job` is its id.

    Args:
        path: The job file.
        workspace: A folder or S3 prefix, in place of the file's.
        cluster: A `Cluster` or a `distributed.Client`, in place of the file's. With a scheduler, the job runs there.
            Without one, it runs on this machine, with workers of its own.

    >>> job = submit_job("status.toml", "my-memes").job
    >>> lines = list(job_log("my-memes", job, follow=True))
    >>> job_status("my-memes", job).state
    'done'
    """
    job = read_job(path)
    workspace = workspace_of(job, workspace)
    check_job(job, workspace)
    if not any(name in _MAKE_A_WORKSPACE for name, _ in job.steps):
        workspace.check()
    with ExitStack() as stack:
        cluster = cluster_of(job, cluster, stack)
        return _submit_to(cluster, job, workspace) if cluster.has_scheduler else _detach(cluster, job, workspace)


def _detach(cluster: Cluster, job: Job, workspace: Workspace) -> Submission:
    create_workspace(workspace)
    with _put_on_record(Shipment(job), workspace) as tracker:
        tracker.hand_over()
        start_here(Driver(tracker.id, job, workspace, tracker.record, source_hash()), cluster.workers)
    return Submission(tracker.id, workspace.url, 0)


def _submit_to(cluster: Cluster, job: Job, workspace: Workspace) -> Submission:
    client = cluster.client
    create_workspace(workspace)
    with scheduler_errors():
        survey = Survey(client, workspace)
        shipment = plan_shipment(job, workspace, survey)
    with _put_on_record(shipment, workspace) as tracker:
        uploaded = _upload(shipment, workspace, tracker)
        with scheduler_errors():
            _check_cluster(survey, shipment)
            tracker.hand_over()
            driver = Driver(tracker.id, shipment.job, workspace, tracker.record, source_hash())
            key = f"job-{tracker.id}"
            start_on_cluster(client, key, driver, survey.workers)
            report_while_held(client, key, partial(write_hold, workspace, tracker.id), Beat.now().term / BEATS_PER_TERM)
    return Submission(tracker.id, workspace.url, uploaded)


def _put_on_record(shipment: Shipment, workspace: Workspace) -> Tracker:
    """Stores the job's first record. Unlike later ones this must work, or nobody could watch or stop the job."""
    job, record = Record.begin(SUBMIT, {}, [name for name, _ in shipment.job.steps], shipment.job.file)
    record.uploads = list(shipment.uploads)
    record.beat = Beat.now()
    workspace.write(record_key(job), record.as_bytes())
    return Tracker(workspace, job, record)


def _upload(shipment: Shipment, workspace: Workspace, tracker: Tracker) -> int:
    """Stores the files that the workspace lacks, and returns how many those were."""
    missing = [(upload, upload.missing(workspace)) for upload in shipment.uploads.values()]
    count = sum(len(names) for _, names in missing)
    if count:
        size = sum(upload.files[name].size for upload, names in missing for name in names)
        tracker.record.note = f"Uploading {count:,} files, {size / 1e6:,.1f} MB."
        log.info("%s", tracker.record.note)
        with progress_bar("upload", count) as advance:
            for upload, names in missing:
                upload.store(workspace, names, advance)
    return count


def _check_cluster(survey: Survey, shipment: Shipment) -> None:
    if survey.workers:
        for source in dict.fromkeys(shipment.sources):
            machine = survey.blind_to(source)
            if machine:
                raise InputError(
                    f"{machine} cannot see {source}. Workers read sources with their own credentials, and not with a "
                    "workspace's storage_options, so give them the AWS settings."
                )
    elif survey.scheduler_sees_workspace():
        log.info("The cluster has no worker yet. The job starts when one joins.")
    else:
        log.warning(
            "The cluster has no worker yet, and its scheduler cannot see the workspace. The job will show as lost "
            "until a worker joins that can."
        )
