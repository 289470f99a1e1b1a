"""Separate scheduler and worker processes with SeaweedFS, as infra/local-cluster.sh starts them."""

import hashlib
import shutil

import numpy as np
import pytest
import xarray

from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from memetrics.jobs import ReportSettings, Workspace, run_job, write_report
from memetrics.storage.errors import StorageError
from tests.support.data import ROOT, picture, require, write_csv
from tests.support.references import assert_same_vectors
from tests.support.servers import Process, free_ports, wait_for
from tests.support.site import ScriptedSite

JOB = """
steps = [
    {{ run = "scrape", site = "imgflip", base_url = "{site}", rate = 200 }},
    {{ run = "filter", min_captions = 8, top = 12 }},
    {{ run = "labels", file = "labels.csv", name = "humor", set = "filtered" }},
    {{ run = "embed", encoders = ["clip={clip}", "vilt={vilt}"], set = "humor" }},
    {{ run = "cv", labels = "humor", folds = 3, seeds = 1, epochs = 2, learning_curve = false }},
    {{ run = "verify" }},
    {{ run = "report" }},
]
"""
READER = {"key": "local-reader", "secret": "local-reader-secret"}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    require(shutil.which("weed"), "SeaweedFS")
    folder = tmp_path_factory.mktemp("servers")
    workers = 1  # each one would import the model libraries anew
    with Process(folder, [ROOT / "infra/local-cluster.sh", folder, workers], PORT=str(free_ports(10))) as script:
        wait_for(lambda: (folder / "env").exists() or not script.is_running)
        assert script.is_running, script.stderr
        yield (
            folder,
            dict(line.removeprefix("export ").split("=") for line in (folder / "env").read_text().splitlines()),
        )


@pytest.mark.soak
def test_scrape_to_report_gives_what_a_local_run_gives(servers, cluster, tmp_path, tiny_clip, tiny_vilt):
    folder, environment = servers
    site = ScriptedSite(templates=12, captions=16)
    labels = [{"id": meme.meme_id, "label": meme.label} for each in site.templates.values() for meme in each.memes]
    write_csv(tmp_path / "labels.csv", labels)
    with site.serve() as url:
        (tmp_path / "job.toml").write_text(JOB.format(site=url, clip=tiny_clip, vilt=tiny_vilt))
        command = ["memetrics", "run", "job.toml", "--scheduler", folder / "scheduler.json", "--json"]
        with Process(tmp_path, command, **environment) as remote:
            local = run_job(tmp_path / "job.toml", tmp_path / "local", cluster)
            assert remote.wait() == 0, remote.stderr

    options = READER | {"endpoint_url": environment["AWS_ENDPOINT_URL"]}
    bucket = Workspace(environment["MEMETRICS_WORKSPACE"], options)
    assert Corpus(bucket).read().equals(Corpus(Workspace(local.workspace)).read())
    here, there = open_features(local.workspace), open_features(bucket.url, options)
    assert here.ids("filtered") == there.ids("filtered")
    for block in ("vilt", "clip-template", "clip-caption"):
        ours, theirs = here.dataset(block, "humor"), there.dataset(block, "humor")
        assert_same_vectors(ours[0], theirs[0])
        np.testing.assert_equal(ours[1:], theirs[1:])
    accuracies = {recipe: model["accuracy"] for recipe, model in remote.json["steps"][4]["summary"]["models"].items()}
    expected = {recipe: model.accuracy for recipe, model in local.steps[4].summary.models.items()}
    assert (len(accuracies), accuracies) == (3, pytest.approx(expected, abs=0.05))
    assert remote.json["report"] == f"{bucket.url}/report.html"
    plain = xarray.open_zarr(f"{bucket.url}/features.zarr", group="clip", storage_options=options)
    assert plain.ready.sum().compute() == len(here.ids("humor"))

    with pytest.raises(StorageError, match="refused"):
        bucket.write("scribble", b"x")
    with pytest.raises(StorageError, match="use --out"):
        write_report(bucket)
    write_report(bucket, ReportSettings(out=tmp_path / "copy.html"))
    assert "Predicting humor" in (tmp_path / "copy.html").read_text(encoding="utf-8")
    everything = [bucket.read(f"{key}") for top in bucket.folders("") for key in bucket.keys(top)]
    everything += [remote.stderr.encode(), *((folder / name).read_bytes() for name in ("scheduler.log", "workers.log"))]
    assert len(everything) > 100
    assert not [data for data in everything if b"local-writer" in data]


def test_a_source_on_s3_is_imported(servers, tmp_path):
    folder, environment = servers
    writer = {"key": environment["AWS_ACCESS_KEY_ID"], "secret": environment["AWS_SECRET_ACCESS_KEY"]}
    bucket = Workspace("s3://memes/source", writer | {"endpoint_url": environment["AWS_ENDPOINT_URL"]})
    bucket.write("memes.csv", b"id,caption,image\na,first,beside.png\nb,second,b.png\nc,third,none.png\n")
    bucket.write("beside.png", picture(1))
    bucket.write("blanks/b.png", picture(2))
    command = ["memetrics", "import", bucket.url_of("memes.csv"), "--images", bucket.url_of("blanks")]
    options = ["-w", "s3://memes/imported", "--scheduler", folder / "scheduler.json", "--json"]
    with Process(tmp_path, [*command, *options], **environment) as client:
        assert client.wait() == 0, client.stderr
    memes = Corpus(Workspace("s3://memes/imported", bucket.storage_options)).read()
    assert memes["template_id"].to_pylist() == [hashlib.sha256(picture(seed)).hexdigest() for seed in (1, 2)]
    assert client.json["rejected"] == 1


def test_refused_credentials_get_a_plain_message_that_does_not_repeat_them(servers, tmp_path):
    wrong = {"AWS_ACCESS_KEY_ID": "wrong-key", "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    with Process(tmp_path, ["memetrics", "status"], **servers[1] | wrong) as client:
        assert client.wait() == 1
    assert client.stderr.startswith("Error: Access to s3://memes/local was refused")
    assert "wrong-" not in client.stderr
