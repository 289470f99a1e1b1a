"""Jobs that are left to a real `dask scheduler`, whose one worker has one thread and was given a GPU."""

import os
import shutil
import uuid

import numpy as np
import pytest

from memetrics import jobs
from memetrics.cluster import survey
from memetrics.corpus.labels import read_labels
from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from memetrics.results.runs import hold_key
from memetrics.results.uploads import unneeded_uploads
from memetrics.storage.lease import lease
from tests.jobs.background import gated_encoder
from tests.support.data import meme_rows, picture, write_csv, write_source
from tests.support.servers import Deployment, wait_for

IMPORT = '{ run = "import", source = "source/memes.csv" }'
EMBED = '{ run = "embed", encoders = "gated" }'
GPU = ("--resources", "GPU=1")


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, moto_port):
    gated_encoder.install(folder := tmp_path_factory.mktemp("deployment"))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # for this process and its forks
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        with Deployment(folder, 0, AWS_ENDPOINT_URL=f"http://127.0.0.1:{moto_port}") as deployment:
            yield deployment


@pytest.fixture
def cluster(deployment):
    if not any(worker.is_running for worker in deployment.workers):
        deployment.add_worker(*GPU)
        deployment.wait_for_workers()
    with jobs.Cluster(deployment.address) as cluster:
        yield cluster


def job_file(folder, *steps):
    (path := folder / f"{uuid.uuid4().hex}.toml").write_text(f"steps = [{', '.join(steps)}]")
    return path


def log_at_the_end(workspace, job, state="done"):
    log = "\n".join(jobs.job_log(workspace, job, follow=True))
    assert jobs.job_status(workspace, job).state == state, log
    return log


def everything_in(workspace):
    return [workspace.read(key) for folder in workspace.folders("") for key in workspace.keys(folder)]


def test_a_job_outlives_its_submitter_and_its_drivers_worker(deployment, s3_workspace, tmp_path):
    for worker in deployment.workers:
        worker.kill()
    write_source(tmp_path / "source", rows := meme_rows(4, 250))
    path, ids = job_file(tmp_path, IMPORT, EMBED), [row["meme_id"] for row in rows]
    (gate := deployment.folder / "shut").touch()
    submit = f"memetrics submit {path} -w {s3_workspace.url} --scheduler {deployment.address} --json"
    with deployment.start("sh", "-c", f"{submit} && echo left >&2 && sleep 600") as submitter:
        wait_for(lambda: "\nleft" in submitter.stderr or not submitter.is_running)
        assert "no worker yet" in submitter.stderr
    job = submitter.json["job"]
    (tmp_path / "source").rename(tmp_path / "elsewhere")

    with deployment.start("memetrics", "logs", job, "--follow", "-w", s3_workspace.url, "--json") as follower:
        wait_for(lambda: s3_workspace.exists(hold_key(job)))
        assert jobs.job_status(s3_workspace, job).note == "Waiting for a worker to join the cluster."
        assert unneeded_uploads(s3_workspace) == []

        def embedding():
            status = jobs.job_status(s3_workspace, job)
            assert status.state != "failed", status
            stage = status.steps[1].stages.get("gated captions")
            return stage and stage.done and stage

        first = deployment.add_worker()  # embed would refuse a GPU that is not there
        stage = wait_for(embedding, pause=0.2)
        assert stage.done < stage.total == len(rows)
        assert stage.seconds_left == pytest.approx((stage.total - stage.done) / stage.rate, abs=0.1)
        first.kill()
        gate.unlink()
        second = deployment.add_worker()
        assert follower.wait() == 0, follower.stderr

    log = "\n".join(follower.json["lines"])
    assert follower.json["lines"] == list(jobs.job_log(s3_workspace, job))
    assert [log.count(text) for text in ("Started again", "Step 1 of 2", "Step 2 of 2")] == [1, 1, 2]
    assert jobs.job_status(s3_workspace, job).steps[1].stages["gated captions"].total <= len(rows) - stage.done

    (tmp_path / "elsewhere").rename(tmp_path / "source")
    with jobs.Cluster(deployment.address) as cluster:
        jobs.run_job(path, tmp_path / "clean", cluster)
    second.kill()
    clean = open_features(tmp_path / "clean").matrix("gated", ids)
    assert len(np.unique(clean, axis=0)) > len(rows) / 2
    np.testing.assert_array_equal(
        open_features(s3_workspace.url, s3_workspace.storage_options).matrix("gated", ids), clean
    )


def test_jobs_take_turns_keep_their_own_logs_and_can_be_cancelled(cluster, workspace, tmp_path):
    write_source(tmp_path / "source", meme_rows())
    with lease(workspace, "embed-gated"):  # which holds the first job at its second step
        first = jobs.submit_job(job_file(tmp_path, IMPORT, EMBED), workspace, cluster)
        second = jobs.submit_job(job_file(tmp_path, '{ run = "status" }'), workspace, cluster).job
        wait_for(lambda: jobs.job_status(workspace, first.job).steps[1].state == "running")
        wait_for(lambda: first.job in (jobs.job_status(workspace, second).note or ""))
        assert [job.steps[0].state for job in jobs.list_jobs(workspace).jobs] == ["done", "waiting"]
        cancelled = jobs.cancel_job(workspace, first.job)
    assert [cancelled.state, *(step.state for step in cancelled.steps)] == ["cancelled", "done", "cancelled"]
    logs = log_at_the_end(workspace, first.job, "cancelled"), log_at_the_end(workspace, second)
    assert [("Step 2 of 2" in log, "Step 1 of 1" in log) for log in logs] == [(True, False), (False, True)]
    assert len(Corpus(workspace).read()) == 15
    assert (first.uploaded, workspace.keys("uploads")) == (0, [])  # the worker shares the workspace and the files


def test_inputs_are_uploaded_once_and_credentials_never(cluster, deployment, s3_workspace, tmp_path):
    secret = {"key": "dummy-key", "secret": "only-in-options"}
    workspace = jobs.Workspace(s3_workspace.url, s3_workspace.storage_options | secret)
    rows = [row | {"image": f".blanks/{row['image']}", "label": row["votes"] % 2} for row in meme_rows(2, 4)]
    (tmp_path / "source/.blanks").mkdir(parents=True)
    write_source(tmp_path / "source", rows)
    (tmp_path / "source/holiday.png").write_bytes(picture(1))
    for split, some in {"train": rows[:6], "test": rows[6:]}.items():
        (tmp_path / split).mkdir()
        write_csv(tmp_path / split / "labels.csv", some)
    labels = '{ run = "labels", name = "humor", file = ["train/labels.csv", "test/labels.csv"] }'
    path = job_file(tmp_path, IMPORT, labels)

    first = jobs.submit_job(path, workspace, cluster)
    assert "8 added" in log_at_the_end(workspace, first.job)
    assert Corpus(workspace).read()["template_id"].null_count == 0
    assert sorted(read_labels(workspace, "humor")["split"].to_pylist()) == ["test"] * 2 + ["train"] * 6
    uploads = {key.split("/", 2)[2]: key for key in unneeded_uploads(workspace)}
    assert uploads.keys() == {"memes.csv", ".blanks/t0.png", ".blanks/t1.png", "train/labels.csv", "test/labels.csv"}
    assert first.uploaded == 5

    workspace.write(uploads["test/labels.csv"], b"cut")
    (tmp_path / "source/memes.csv").touch()
    again = jobs.submit_job(path, workspace, cluster)
    assert again.uploaded == 1
    assert "import files" not in log_at_the_end(workspace, again.job)
    said = [each.stderr.encode() for each in (deployment.scheduler, *deployment.workers)]
    assert not [data for data in everything_in(workspace) + said if b"only-in-options" in data or b"dummy-" in data]


@pytest.fixture
def other_disk(cluster, tmp_path):
    """Hides the folder `laptop` from the worker."""
    (laptop := tmp_path / "laptop").mkdir()

    def hide():
        real = survey.find_file, survey.is_folder
        survey.find_file = lambda url: None if url.startswith(str(laptop)) else real[0](url)
        survey.is_folder = lambda url: not url.startswith(str(laptop)) and real[1](url)

    cluster.client.run(hide)
    return laptop


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('{ run = "report", out = "new/report.html" }', r"Step 2.*cannot write .*report.html.*as in out = "),
        ('{ run = "embed", encoders = "minilm=./source" }', "cannot see the checkpoint"),
        ('{ run = "audit", folders = "source" }', "Say where its results go"),
        ('{ run = "import", source = "absolute.csv" }', "a path that only this machine has"),
    ],
)
def test_what_the_cluster_could_not_do_is_refused(cluster, workspace, other_disk, step, message):
    write_source(other_disk / "source", meme_rows())
    write_csv(other_disk / "absolute.csv", [{"caption": "wow", "image": other_disk / "source/t0.png"}])
    before = sorted(other_disk.rglob("*"))
    path = job_file(other_disk, IMPORT, step)
    with pytest.raises(jobs.InputError, match=message):
        jobs.submit_job(path, workspace, cluster)
    assert (workspace.folders(""), sorted(other_disk.rglob("*"))) == ([], sorted([*before, path]))


@pytest.mark.soak
def test_a_shared_workspace_gets_what_the_worker_lacks_and_a_shared_folder_the_results(
    cluster, workspace, other_disk, tmp_path
):
    (other_disk / "judgments.csv").write_text("item1,item2,item3,best,worst\na,b,c,a,c\n")
    path = job_file(other_disk, '{ run = "bws score", file = "judgments.csv", out = "../shared/scores.csv" }')
    submitted = jobs.submit_job(path, workspace, cluster)
    shutil.rmtree(other_disk)
    log_at_the_end(workspace, submitted.job)
    assert (tmp_path / "shared/scores.csv").read_text().startswith("item,score")


@pytest.mark.soak
def test_a_job_goes_on_with_a_new_worker_and_is_lost_with_its_cluster(cluster, deployment, workspace, tmp_path):
    write_source(tmp_path / "source", meme_rows())
    path = job_file(tmp_path, IMPORT, EMBED)
    with lease(workspace, "embed-gated"):
        job = jobs.submit_job(path, workspace, cluster).job
        wait_for(lambda: jobs.job_status(workspace, job).steps[1].state == "running")
        cluster.__exit__()
        deployment.workers[-1].kill()
        wait_for(lambda: "starts it again" in (jobs.job_status(workspace, job).note or ""))
        assert jobs.job_status(workspace, job).state == "lost"
        deployment.add_worker()
        wait_for(lambda: "Started again" in "".join(jobs.job_log(workspace, job)))
        deployment.stop()
        log_at_the_end(workspace, job, "lost")
    deployment.restore()
    deployment.add_worker()
    with jobs.Cluster(deployment.address) as another:
        assert "15 embedded" in log_at_the_end(workspace, jobs.submit_job(path, workspace, another).job)
