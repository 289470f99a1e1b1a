"""A workspace keeps to the hub commit that it first used. The hub here is a stand-in, with untrained weights."""

import math
import shutil

import pytest

from memetrics import jobs
from memetrics.cluster.dask_runner import DaskRunner
from memetrics.cluster.roster import Needs
from memetrics.features import open_features
from memetrics.features.encoders.catalog import KINDS, EncoderSpec
from memetrics.features.encoders.hub import download
from memetrics.features.encoders.weights import locate
from memetrics.jobs.demo.demo import _choose_encoders, run_demo
from memetrics.storage.errors import WeightsUnavailableError
from tests.jobs.demo.test_demo import use_few_fits
from tests.support import references
from tests.support.checkpoints import write_clip, write_transformers_clip
from tests.support.data import import_rows, lose, meme_rows
from tests.support.encoders import IMAGES
from tests.support.hub import Hub
from tests.support.report import Page
from tests.support.servers import Deployment


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    with (
        Hub().running() as hub,
        Deployment(folder, workers=1, **hub.environment(folder / "cache")) as deployment,
        jobs.Cluster(deployment.address) as cluster,
    ):
        yield hub, cluster, folder / "cache"


@pytest.fixture
def cluster(setting):
    return setting[1]


@pytest.fixture
def new_worker(setting):
    """Makes the worker forget what it has found, and perhaps what it has downloaded."""

    def forget(*, files):
        setting[1].client.run(lambda: download.cache_clear())
        if files:
            shutil.rmtree(setting[2], ignore_errors=True)

    return forget


@pytest.fixture
def hub(setting, new_worker):
    new_worker(files=True)
    hub = setting[0]
    hub.is_refusing = hub.is_terse = False
    hub.heads.clear()
    hub.withheld.clear()
    return hub


def embed_more(workspace, cluster, folder, start, source="lab/clip", **settings):
    import_rows(workspace, cluster, folder / f"from-{start}", rows := meme_rows(templates=2, start=start))
    made = jobs.embed(workspace, jobs.EmbedSettings(encoders="clip", checkpoint=source, **settings), cluster)
    assert made.failed == 0
    return rows


def assert_made_by(checkpoint, workspace, rows, name="clip"):
    captions = [f"{row['upper']} {row['lower']}" for row in rows]
    found = open_features(workspace.url).matrix(f"{name}-caption", [row["meme_id"] for row in rows])
    references.assert_matches(found, references.clip(f"local-dir:{checkpoint}", IMAGES, captions)[1])


def locate_on_worker(cluster, source):
    return DaskRunner(cluster, Needs()).call(locate, EncoderSpec.parse(source))


@pytest.mark.parametrize("is_terse", [False, True], ids=["the hub's 404", "a mirror's 404"])
def test_a_checkpoint_comes_whole_from_a_hub_without_listings(hub, cluster, tmp_path, tiny_clip, tiny_vilt, is_terse):
    hub.is_terse = is_terse
    split = write_transformers_clip(tmp_path / "split", largest_file="1MB")
    (split / "1_Pooling").mkdir()
    (split / "1_Pooling/config.json").write_text("{}")
    for encoder, folder in [("clip", tiny_clip), ("clip", split), ("vilt", tiny_vilt)]:
        commit = hub.push(f"lab/{folder.name}", folder)
        found = locate_on_worker(cluster, f"{encoder}=lab/{folder.name}")
        assert (found.commit, found.fingerprint) == (commit, locate(EncoderSpec(encoder, str(folder))).fingerprint)


def test_a_file_that_cannot_be_had_is_not_taken_for_absent(hub, cluster, new_worker, tiny_vilt):
    hub.push("lab/vilt", tiny_vilt)
    hub.withheld.add("preprocessor_config.json")
    with pytest.raises(WeightsUnavailableError, match="HTTP 403"):
        locate_on_worker(cluster, "vilt=lab/vilt")
    hub.is_refusing = True  # what did come must not pass for the checkpoint
    with pytest.raises(WeightsUnavailableError, match=r"HTTP 404 for model\.safetensors or"):
        locate_on_worker(cluster, "vilt=lab/vilt")


def test_an_upstream_push_does_not_split_a_cache(hub, cluster, new_worker, workspace, tmp_path, tiny_clip):
    first = hub.push("lab/clip", tiny_clip)
    rows = embed_more(workspace, cluster, tmp_path, 0)
    later = hub.push("lab/clip", retrained := write_clip(tmp_path / "retrained", tiny=True, seed=1))
    new_worker(files=True)
    rows += embed_more(workspace, cluster, tmp_path, 5)
    assert_made_by(tiny_clip, workspace, rows)

    lose(workspace, "hub")  # as the first release left it
    with pytest.raises(jobs.InputError, match="NAME@COMMIT"):
        embed_more(workspace, cluster, tmp_path, 5)
    embed_more(workspace, cluster, tmp_path, 5, f"lab/clip@{first}")
    embed_more(workspace, cluster, tmp_path, 5)

    with pytest.raises(jobs.InputError, match="--as NAME"):
        embed_more(workspace, cluster, tmp_path, 10, f"lab/clip@{later}")
    embed_more(workspace, cluster, tmp_path, 10, f"lab/clip@{later}", name="newer")
    assert_made_by(retrained, workspace, rows, "newer")


@pytest.mark.parametrize("has_record", [True, False], ids=["pinned", "as the first release left it"])
def test_weights_on_disk_outlast_the_hub(hub, cluster, new_worker, workspace, tmp_path, tiny_clip, has_record):
    hub.push("lab/clip", tiny_clip)
    embed_more(workspace, cluster, tmp_path, 0)
    if not has_record:
        lose(workspace, "hub")
    hub.is_refusing = True
    new_worker(files=False)
    assert_made_by(tiny_clip, workspace, embed_more(workspace, cluster, tmp_path, 5))

    new_worker(files=True)
    with pytest.raises(WeightsUnavailableError, match=rf"at commit {hub.heads['lab/clip'][:12]}.*HTTP 404"):
        embed_more(workspace, cluster, tmp_path, 10)


def test_a_model_takes_its_commit_to_another_workspace(hub, cluster, new_worker, workspace, tmp_path, tiny_clip):
    hub.push("lab/clip", tiny_clip)
    rows = embed_more(workspace, cluster, tmp_path, 0)
    labels = tmp_path / "labels.csv"
    labels.write_text("meme_id,label\n" + "".join(f"{row['meme_id']},{n % 2}\n" for n, row in enumerate(rows)))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=labels, name="made-up"))
    settings = jobs.TrainSettings(labels="made-up", model="clip-incongruity", head="linear", name="judge")
    model = jobs.train(workspace, settings, cluster).folder

    hub.push("lab/clip", write_clip(tmp_path / "retrained", tiny=True, seed=1))
    new_worker(files=True)
    import_rows(other := jobs.Workspace(tmp_path / "other"), cluster, tmp_path / "same", rows)
    assert jobs.predict(other, jobs.PredictSettings(model=model, out=tmp_path / "out.csv"), cluster).scored == 10
    assert_made_by(tiny_clip, other, rows)
    typed = jobs.PredictSettings(model=model, image=tmp_path / "same" / rows[0]["image"], captions=["a | b"])
    assert jobs.predict(other, typed, cluster).scored == 1


@pytest.mark.parametrize(
    ("served", "encoders", "last_recipe"),
    [
        ("clip siglip vilt", ("clip", "vilt"), "vilt+clip-incongruity"),
        ("clip siglip", ("clip",), "plain+clip-incongruity"),
        ("siglip vilt", ("siglip", "vilt"), "vilt+siglip-incongruity"),
        ("vilt minilm dinov2", ("minilm", "dinov2", "vilt"), "minilm+dinov2"),
        ("minilm", ("minilm",), "minilm"),
        ("", (), "words"),
    ],
)
def test_the_demo_takes_each_encoder_on_its_own(hub, cluster, workspace, tiny_vilt, served, encoders, last_recipe):
    for name in served.split():
        hub.push(KINDS[name].default_source, tiny_vilt)  # the choice does not load them
    choice = _choose_encoders(workspace, DaskRunner(cluster, Needs(workspace, gpu_worth=math.inf)))
    assert (tuple(choice.encoders), choice.recipes[-1]) == (encoders, last_recipe)
    assert ("vilt" in choice.missing) == ("vilt" not in served)


def test_the_demo_reaches_its_report_without_any_encoder(hub, cluster, tmp_path, monkeypatch):
    use_few_fits(monkeypatch)
    summary = run_demo(jobs.Workspace(tmp_path), cluster, is_local=False)
    assert summary.complete
    assert "Synthetic data" in Page(summary.report).text
    assert str(summary).endswith("went without clip, siglip, vilt, minilm, dinov2, whose weights could not be fetched.")
