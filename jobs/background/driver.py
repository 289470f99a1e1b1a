"""A submitted job's driver: the process that waits for its turn, and then takes its steps."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from ...cluster.detached import Connect
from ...cluster.roster import source_hash
from ...results.job_states import job_states
from ...results.runs import SUBMIT, Record, is_cancelled, read_record, run_ids, step_of
from ...results.uploads import unneeded_uploads
from ...storage.errors import InputError, StorageError, naming_extras
from ...storage.lease import lease
from ...storage.workspace import Workspace
from ..job_files.reading import Job
from ..job_files.run import take_steps
from ..tracking import Tracker

log = logging.getLogger(__name__)

_INSIST_SECONDS = 600
_TURN_SECONDS = 1


@dataclass(frozen=True)
class Driver:
    """All that a job needs once it has left its submitter."""

    id: str
    job: Job
    workspace: Workspace
    record: Record
    """As submitted, in case the stored one is lost."""
    source: str

    def __call__(self, connect: Connect) -> None:
        logging.getLogger("memetrics").setLevel(logging.INFO)
        self.workspace.check()
        record = read_record(self.workspace, self.id) or self.record
        if record.state != "running":
            return  # its worker died before it could tell the scheduler
        again = "" if record.host is None else " again"
        record.note = None
        is_wanted = not is_cancelled(self.workspace, self.id)
        if is_wanted:
            record.claim()
        # The record has the error, and a driver that ends well is not started again.
        with suppress(Exception, KeyboardInterrupt), Tracker(self.workspace, self.id, record, _INSIST_SECONDS) as job:
            if not is_wanted:
                raise KeyboardInterrupt
            log.info("Started%s on %s, as process %s.", again, record.host, record.pid)
            self._drive(job, connect)

    def _drive(self, tracker: Tracker, connect: Connect) -> None:
        if source_hash() != self.source:
            raise InputError(
                f"{tracker.record.host} has another memetrics (source {source_hash()}, submitted with {self.source}). "
                "Install the same version everywhere, restart the workers, and submit the job again."
            )
        self._wait_for_earlier_jobs(tracker.record)
        # The ids give the order. The lease keeps out an earlier job that seemed lost, and was started again.
        with lease(self.workspace, "jobs"), naming_extras(), connect() as cluster:
            tracker.record.note = None
            take_steps(self.job, self.workspace, cluster, tracker)
            if any(step.step == "compact" and step.state == "done" for step in tracker.record.steps):
                # That step had to leave this job's own uploads.
                self.workspace.delete_many(unneeded_uploads(self.workspace, ended=self.id))

    def _wait_for_earlier_jobs(self, record: Record) -> None:
        ahead = [run for run in run_ids(self.workspace) if step_of(run) == SUBMIT and run < self.id]
        while True:
            with suppress(StorageError):  # an outage in hours of waiting is no reason to fail
                ahead = [job.id for job in job_states(self.workspace, ahead) if job.state == "running"]
            if not ahead:
                record.note = "Waiting for its turn."
                return
            note = f"Waiting for its turn, after {ahead[-1]}."
            if record.note != note:
                record.note = note
                log.info("%s", note)
            time.sleep(_TURN_SECONDS)
