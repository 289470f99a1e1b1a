import shutil

import numpy as np
import pytest

from memetrics.features import MemetricsError, MissingVectorsError, open_features
from memetrics.jobs import EmbedSettings, FilterSettings, VerifySettings, Workspace, embed, filter_memes, status, verify
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows

ROWS = meme_rows(templates=4, each=6)
IDS = [row["meme_id"] for row in ROWS]


@pytest.fixture(scope="module")
def filled(tmp_path_factory, cluster, tiny_clip):
    folder = tmp_path_factory.mktemp("filled")
    for rows in (ROWS[:12], ROWS[12:]):
        import_rows(folder / "workspace", cluster, folder / "source", rows)
        embed(folder / "workspace", EmbedSettings(encoders=f"clip={tiny_clip}"), cluster)
    return folder


@pytest.fixture
def workspace(filled, tmp_path):
    return Workspace(shutil.copytree(filled / "workspace", tmp_path / "workspace"))


@pytest.fixture
def fill(workspace, cluster, tiny_clip):
    return lambda: embed(workspace, EmbedSettings(encoders=f"clip={tiny_clip}"), cluster)


def corrupt(workspace, key, place=None):
    data = bytearray(workspace.read(key))
    data[len(data) // 8 if place is None else place] ^= 0x81
    workspace.write(key, bytes(data))


def test_a_deleted_and_a_corrupted_shard_are_found_and_only_they_are_redone(workspace, cluster, fill):
    before = open_features(workspace.url).matrix("clip", IDS)
    command = ["verify", "-w", workspace.url, "--scheduler", cluster.client.scheduler.address]
    assert memetrics(*command).json["ok"]
    shards = workspace.keys("features.zarr/clip/caption/c")
    workspace.delete(shards[0])
    corrupt(workspace, shards[2])

    found = memetrics(*command)
    assert (found.status, found.json["ok"]) == (1, False)
    assert {each["key"]: each["fault"] for each in found.json["problems"]} == {
        shards[0]: "missing",
        shards[2]: "damaged",
    }
    assert memetrics(*command, "--repair").status == 0
    with pytest.raises(MissingVectorsError, match="12 of 24"):
        open_features(workspace.url).matrix("clip", IDS)
    summary = fill()
    assert (summary.embedded, summary.cached) == (12, 12)
    assert workspace.keys("features.zarr/clip/caption/c") == shards
    np.testing.assert_allclose(open_features(workspace.url).matrix("clip", IDS), before, atol=0.01)
    assert memetrics(*command).json["ok"]


@pytest.mark.parametrize(
    "key",
    ["clip/template/c/1/0", "clip/meme_id/c/0", "zarr.json", "clip/_ledger/row/done/00000001.json"],
)
def test_any_part_of_the_cache_can_be_mended(workspace, cluster, fill, key):
    before = open_features(workspace.url).matrix("clip", IDS)
    corrupt(workspace, f"features.zarr/{key}")
    with pytest.raises(MemetricsError, match="memetrics verify"):
        (open_features(workspace.url).matrix("clip", IDS), status(workspace))
    assert not verify(workspace, cluster=cluster).ok
    assert verify(workspace, VerifySettings(repair=True), cluster).ok
    fill()
    np.testing.assert_allclose(open_features(workspace.url).matrix("clip", IDS), before, atol=0.01)


def test_what_cannot_be_made_again_is_reported_and_kept(workspace, cluster, filled):
    image = workspace.keys("images")[0]
    corrupt(workspace, image)
    [problem] = verify(workspace, VerifySettings(repair=True), cluster).problems
    assert (problem.key, problem.repaired, "--again" in problem.remedy) == (image, False, True)
    import_rows(workspace, cluster, filled / "source", ROWS, again=True)
    assert verify(workspace, cluster=cluster).ok

    corrupt(workspace, "memes/000000.parquet", place=40)
    assert [problem.key for problem in verify(workspace, VerifySettings(repair=True), cluster).problems] == [
        "memes/000000.parquet"
    ]
    assert workspace.exists("memes/000000.parquet")


def test_a_lost_template_index_is_an_error_and_not_another_templates_vector(workspace):
    workspace.delete("features.zarr/clip/template_index/c/0")
    with pytest.raises(MissingVectorsError, match="verify --repair"):
        open_features(workspace.url).matrix("clip", IDS)


@pytest.mark.parametrize("number", [0, 1])
def test_a_lost_file_of_memes_is_found(workspace, cluster, number):
    filter_memes(workspace, FilterSettings(min_captions=0), cluster)
    workspace.delete(f"memes/{number:06d}.parquet")
    [problem] = verify(workspace, cluster=cluster).problems
    assert problem.key.startswith("memes/")
