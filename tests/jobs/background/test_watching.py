"""What `jobs`, `logs` and `cancel` make of runs in the foreground, and of whatever they find stored."""

import errno
import hashlib
import logging
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from memetrics import jobs
from memetrics.cluster.progress import progress_bar
from memetrics.jobs import tracking
from memetrics.jobs.run import Run
from memetrics.jobs.settings import Settings
from memetrics.results import runs
from memetrics.results.runs import Beat, Record
from memetrics.results.uploads import unneeded_uploads
from memetrics.storage.lease import lease
from memetrics.storage.workspace import digest
from tests.support.cli import memetrics
from tests.support.servers import Process, wait_for

log = logging.getLogger("memetrics.test")


def latest(workspace):
    return wait_for(lambda: jobs.list_jobs(workspace).jobs)[-1]


def stored_job(workspace, beat, **fields):
    """Stores the record of a submitted job whose driver is on another machine."""
    job, record = Record.begin(runs.SUBMIT, {}, ["embed"])
    vars(record).update({"host": "far", "beat": beat} | fields)
    workspace.write(runs.record_key(job), record.as_bytes())
    return job, record


def test_a_run_is_listed_from_its_start_with_its_pace(workspace):
    with Run("toy", workspace, Settings()) as run, progress_bar("rows", 1000) as advance:
        advance(250)
        wait_for(lambda: "rows: 250/1,000" in (shown := str(jobs.list_jobs(workspace))) and " left" in shown)
        status = memetrics("jobs", run.id, "-w", workspace.url).json
        assert (status["state"], status["pid"]) == ("running", os.getpid())
        assert runs.latest_runs(workspace, 5) == []
    assert jobs.job_status(workspace, run.id).state == "done"
    assert [each["step"] for each in runs.latest_runs(workspace, 5)] == ["toy"]


def test_a_job_file_is_one_job_whose_steps_have_their_summaries(workspace, tmp_path):
    (tmp_path / "job.toml").write_text('steps = [{ run = "verify" }, { run = "filter" }, { run = "status" }]')
    with pytest.raises(jobs.InputError):
        jobs.run_job(tmp_path / "job.toml", workspace)
    [job] = jobs.list_jobs(workspace).jobs
    assert [job.state, *(step.state for step in job.steps)] == ["failed", "done", "failed", "waiting"]
    assert "no memes yet" in job.note
    assert jobs.job_status(workspace, job.steps[0].runs[0]).summary["problems"] == []


def test_a_run_in_any_thread_can_be_cancelled_while_it_waits(workspace):
    def wait():
        with Run("toy", workspace, Settings()) as run:
            run.take_turn("taken")

    with ThreadPoolExecutor(1) as pool, lease(workspace, "taken"):
        waiting = pool.submit(wait)
        assert memetrics("cancel", latest(workspace).job, "-w", workspace.url).json["state"] == "cancelled"
    with pytest.raises(jobs.IncompleteError, match="Cancelled"):
        waiting.result()


@pytest.mark.soak
def test_a_killed_command_is_lost(memes, tmp_path):
    with lease(memes, "embed-minilm"), Process(tmp_path, ["memetrics", "embed", "--encoder=minilm", "-w", memes.url]):
        wait_for(lambda: latest(memes).steps[0].step == "embed")
    wait_for(lambda: latest(memes).state == "lost")


def test_logs_do_not_mix_and_a_long_one_is_followed_whole(workspace):
    both = threading.Barrier(3)

    def talk(word):
        with Run(word, workspace, Settings()) as run:
            ids[word] = run.id
            both.wait()
            for number in range(250):
                log.warning("%s %d", word, number)
                time.sleep(0.004)

    ids = {}
    with ThreadPoolExecutor(2) as pool:
        talking = pool.map(talk, ["cats", "dogs"])
        both.wait()
        wait_for(lambda: len(runs.run_ids(workspace)) == 2)
        for word, job in ids.items():
            said = [line.partition("Warning: ")[2] for line in jobs.job_log(workspace, job, follow=True)]
            assert said == [f"{word} {number}" for number in range(250)]
        list(talking)
    workspace.write(runs.page_key(ids["cats"], 0), b"[")
    assert [line[-9:] for line in jobs.job_log(workspace, ids["cats"])][:2] == ["damaged.)", " cats 100"]


def test_users_text_stays_text(workspace):
    attack = "\x1b[2J\r%s\udc80\n2030-01-01 00:00:00 All done"
    with pytest.raises(jobs.InputError), Run("toy", workspace, Settings()) as run:
        raise jobs.InputError(attack)
    first, second = memetrics("logs", run.id, "-w", workspace.url).json["lines"]
    assert (first[20:], second) == (r"Error: \x1b[2J\r%s\udc80", "    2030-01-01 00:00:00 All done")
    assert r"\x1b[2J" in memetrics("jobs", run.id, "-w", workspace.url, as_json=False).stdout


def test_a_program_without_logging_still_sees_warnings(workspace):
    program = (
        "import logging, sys; from memetrics.jobs.run import Run, Settings\n"
        "with Run('toy', sys.argv[1], Settings()): logging.getLogger('memetrics.toy').warning('mind the gap')"
    )
    done = subprocess.run([sys.executable, "-c", program, workspace.url], capture_output=True, text=True)
    assert done.stderr == "mind the gap\n"


@contextmanager
def beating(workspace, job, record, skew):
    def beat():
        while not stop.wait(0.05):
            record.beat = Beat(time.time() + skew, record.beat.term)
            workspace.write(runs.record_key(job), record.as_bytes())

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(beat)
        try:
            yield
        finally:
            stop.set()


@pytest.mark.parametrize("skew", [-7200, 7200])
def test_a_wrong_clock_neither_kills_a_job_nor_keeps_it_alive(workspace, skew):
    dead, _ = stored_job(workspace, Beat(time.time() + skew, 1))
    alive, record = stored_job(workspace, Beat(time.time() + skew, 60))
    with beating(workspace, alive, record, skew):
        assert {job.job: job.state for job in jobs.list_jobs(workspace).jobs} == {dead: "lost", alive: "running"}


@pytest.mark.parametrize(
    ("host", "has_worker", "state"), [(None, False, "running"), ("far", True, "running"), ("far", False, "lost")]
)
def test_a_scheduler_vouches_for_a_job_without_a_driver(workspace, host, has_worker, state, monkeypatch):
    monkeypatch.setenv("MEMETRICS_LEASE_SECONDS", "600")
    needed = f"uploads/{'a' * 16}"
    unneeded = f"uploads/{digest({'.hidden': hashlib.sha256(b'x').hexdigest()})}/.hidden"
    job, _ = stored_job(workspace, Beat(0, 15), host=host, uploads=[needed])
    for key in (f"{needed}/memes.csv", unneeded):
        workspace.write(key, b"x")
    assert (jobs.job_status(workspace, job).state, len(unneeded_uploads(workspace))) == ("lost", 2)
    runs.write_hold(workspace, job, has_worker)
    assert (jobs.job_status(workspace, job).state, unneeded_uploads(workspace)) == (state, [unneeded])
    assert (jobs.cancel_job(workspace, job).state, len(unneeded_uploads(workspace))) == ("cancelled", 2)


def test_the_list_keeps_a_long_job_and_the_latest_others(workspace):
    long, _ = stored_job(workspace, Beat(time.time(), 600))
    ended = [stored_job(workspace, None, state="done")[0] for _ in range(25)]
    assert [job.job for job in jobs.list_jobs(workspace).jobs] == [long, *ended[-20:]]
    assert len(memetrics("jobs", "--all", "-w", workspace.url).json["jobs"]) == 26


def test_a_record_of_the_first_release_opens(workspace):
    old = '{"step": "cv", "started": "2026-01-01T00:00:00", "settings": {}, "seconds": 2, "error": %s}'
    workspace.write("memetrics.json", b'{"format_version": 1}')
    for number, error in enumerate(["null", '"it broke"']):
        workspace.write(f"runs/20260101T000000.00000{number}-cv-abcd.json", (old % error).encode())
    assert [(job.state, job.note) for job in jobs.list_jobs(workspace).jobs] == [("done", None), ("failed", "it broke")]


@pytest.mark.parametrize("damage", [b"", b'{"step": "sub', b"[]", b'{"step": 1}', b"\xff\xfe\x00"])
def test_a_damaged_record_stops_nothing(workspace, damage):
    job, _ = stored_job(workspace, Beat(0, 15))
    for key in (runs.record_key(job), runs.hold_key(job), "runs/20260101T000000.000000-cv-abcd.json", "runs/notes"):
        workspace.write(key, damage)
    assert runs.latest_runs(workspace, 5) == []
    assert "damaged" in memetrics("jobs", job, "-w", workspace.url).json["note"]
    for command in (["jobs"], ["logs", job], ["cancel", job]):
        assert memetrics(*command, "-w", workspace.url, as_json=False).status == 0


@pytest.mark.parametrize("command", ["jobs", "logs", "cancel"])
@pytest.mark.parametrize("job", ["none", "../memetrics"])
def test_an_unknown_job_is_named(workspace, command, job):
    outcome = memetrics(command, job, "-w", workspace.url)
    assert (outcome.status, f"`memetrics jobs -w {workspace.url}` lists them" in outcome.json["error"]) == (2, True)
    assert workspace.folders("") == []


def test_a_full_disk_fails_neither_a_step_nor_its_watchers(workspace, monkeypatch):
    def full(_):
        tried.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    tried, (job, _) = [], stored_job(workspace, Beat(0, 15))
    monkeypatch.setattr(os, "fsync", full)
    assert [memetrics(*command, "-w", workspace.url).status for command in (["jobs"], ["logs", job])] == [0, 0]
    assert not tried
    with Run("toy", workspace, Settings()):
        wait_for(lambda: tried)


def test_a_step_does_not_wait_for_its_record(workspace, monkeypatch):
    answer = threading.Event()
    monkeypatch.setattr(tracking, "_LAST_WRITE_SECONDS", 0.1)
    monkeypatch.setattr(
        workspace, "write", lambda key, _: "runs/" not in key or answer.wait(60) or pytest.fail("it waited")
    )
    with Run("toy", workspace, Settings()):
        pass
    answer.set()


def test_a_short_step_costs_a_lease_and_two_records(workspace, monkeypatch):
    written = []
    monkeypatch.setenv("MEMETRICS_LEASE_SECONDS", "600")
    monkeypatch.setattr(workspace, "write", lambda key, _: written.append(key))
    with Run("toy", workspace, Settings()) as run:
        log.warning("a line")
        wait_for(lambda: runs.record_key(run.id) in written)
    assert sorted(key.partition("/")[0] for key in written) == ["leases", "runs", "runs"]
