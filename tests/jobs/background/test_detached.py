"""Jobs that are submitted without a scheduler."""

import os
import signal

import pytest

from memetrics import jobs
from memetrics.results.runs import cancel_key
from memetrics.storage.lease import lease
from tests.support.cli import memetrics
from tests.support.data import meme_rows, write_source
from tests.support.servers import Process, wait_for


@pytest.fixture
def job_file(tmp_path):
    (path := tmp_path / "job.toml").write_text('steps = [{ run = "status" }]')
    return path


@pytest.mark.soak
def test_a_job_outlives_its_terminal_and_is_lost_with_its_driver(workspace, job_file, tmp_path):
    submit = f"memetrics submit job.toml -w {workspace.url} --json && echo left >&2 && sleep 600"
    with lease(workspace, "jobs"):  # which keeps the job waiting
        with Process(tmp_path, ["sh", "-c", submit]) as terminal:
            wait_for(lambda: "left" in terminal.stderr or not terminal.is_running)
            terminal.send(signal.SIGHUP)
        job = terminal.json["job"]
        wait_for(lambda: "Waiting for process" in "".join(jobs.job_log(workspace, job)))
        os.kill(jobs.job_status(workspace, job).pid, signal.SIGKILL)
    followed = memetrics("logs", job, "--follow", "-w", workspace.url, as_json=False)
    assert (followed.status, "lost. Its driver died" in followed.stdout) == (1, True)
    assert memetrics("jobs", job, "-w", workspace.url).json["state"] == "lost"

    again = memetrics("submit", job_file, "-w", workspace.url).json["job"]
    assert memetrics("logs", again, "--follow", "-w", workspace.url).json["state"] == "done"


def test_a_job_that_is_cancelled_before_it_starts_takes_no_step(workspace, job_file):
    job = jobs.submit_job(job_file, workspace).job
    workspace.write(cancel_key(job), b"")
    wait_for(lambda: "Cancelled" in "".join(jobs.job_log(workspace, job)))
    status = jobs.job_status(workspace, job)
    assert (status.state, status.steps[0].state) == ("cancelled", "waiting")


@pytest.mark.soak
def test_a_job_starts_its_own_workers_and_keeps_its_error(job_file, tmp_path):
    write_source(tmp_path / "source", meme_rows())
    job_file.write_text('workspace = "new"\nsteps = [{run = "import", source = "source/memes.csv"}, {run = "filter"}]')
    job = memetrics("submit", job_file, "--workers", 1).json["job"]
    assert "15 added" in "".join(jobs.job_log(tmp_path / "new", job, follow=True))
    status = jobs.job_status(tmp_path / "new", job)
    assert [status.state, *(step.state for step in status.steps)] == ["failed", "done", "failed"]
    assert "--min-captions" in status.note


def test_a_bad_job_is_refused_and_makes_no_workspace(job_file, tmp_path):
    nowhere = memetrics("submit", job_file, "-w", tmp_path / "typo")
    job_file.write_text('steps = [{ run = "import", source = "none.csv" }]')
    no_file = memetrics("submit", job_file, "-w", tmp_path / "typo")
    assert (nowhere.status, "There is no workspace" in nowhere.json["error"]) == (2, True)
    assert (no_file.status, "no file or folder" in no_file.json["error"]) == (2, True)
    assert not (tmp_path / "typo").exists()
