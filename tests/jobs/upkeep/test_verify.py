import shutil

import numpy as np
import pytest

from memetrics.corpus.memes import Corpus
from memetrics.features import MemetricsError, MissingVectorsError, open_features
from memetrics.jobs import EmbedSettings, VerifySettings, Workspace, embed, verify
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows
from tests.support.references import assert_same_vectors, by_id

ROWS = meme_rows(templates=4, each=6)
IDS = [row["meme_id"] for row in ROWS]


def assert_has(workspace, vectors):
    found = open_features(workspace.url).matrix("clip", IDS)
    for ours, theirs in zip(np.hsplit(found, 2), np.hsplit(vectors, 2), strict=True):  # templates, then captions
        assert_same_vectors(ours, theirs)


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
    assert set(workspace.keys("features.zarr/clip/caption/c")).intersection(shards) == {shards[1], shards[3]}
    assert_has(workspace, before)
    assert memetrics(*command).json["ok"]


@pytest.mark.parametrize(
    "key",
    ["clip/template/c/1/0", "clip/meme_id/c/0", "zarr.json", "clip/_ledger/row/done/00000001.json"],
)
def test_any_part_of_the_cache_can_be_mended(workspace, cluster, fill, key):
    before = open_features(workspace.url).matrix("clip", IDS)
    corrupt(workspace, f"features.zarr/{key}")
    assert not verify(workspace, cluster=cluster).ok
    assert verify(workspace, VerifySettings(repair=True), cluster).ok
    fill()
    assert_has(workspace, before)
    assert_same_vectors(by_id(workspace.url, "clip").caption.sel(meme_id=IDS).values, np.hsplit(before, 2)[1])


def test_what_cannot_be_made_again_is_reported_and_kept(workspace, cluster, filled):
    image = workspace.keys("images")[0]
    corrupt(workspace, image)
    [problem] = verify(workspace, VerifySettings(repair=True), cluster).problems
    assert (problem.key, problem.repaired, "--again" in problem.remedy) == (image, False, True)
    import_rows(workspace, cluster, filled / "source", ROWS, again=True)
    assert verify(workspace, cluster=cluster).ok

    corrupt(workspace, first := Corpus(workspace).stamp[0], place=40)
    assert [problem.key for problem in verify(workspace, VerifySettings(repair=True), cluster).problems] == [first]
    assert workspace.exists(first)


def test_a_lost_chunk_of_the_zarr_index_is_found_and_misleads_no_reader_of_ours(workspace, cluster):
    before = open_features(workspace.url).matrix("clip", IDS)
    workspace.delete("features.zarr/clip/template_index/c/0")
    np.testing.assert_array_equal(open_features(workspace.url).matrix("clip", IDS), before)
    assert not verify(workspace, cluster=cluster).ok


def test_importing_again_does_not_hide_a_lost_file_of_memes(workspace, cluster, filled, fill):
    workspace.delete(Corpus(workspace).stamp[-1])
    with pytest.raises(MemetricsError, match=r"is missing. Run `memetrics verify`"):
        import_rows(workspace, cluster, filled / "source", ROWS[12:])
    assert verify(workspace, VerifySettings(accept_loss=True), cluster).ok
    rows = [ROWS[12] | {"upper": "since changed"}, *ROWS[13:]]
    assert import_rows(workspace, cluster, filled / "source", rows).added == 12
    with pytest.raises(MissingVectorsError, match="1 of 24"):
        open_features(workspace.url).matrix("clip", IDS)
    assert fill().embedded == 1
    assert verify(workspace, cluster=cluster).problems == []
