"""A workspace of format 1 that is damaged, compacted, or killed while it is upgraded."""

import itertools
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from memetrics import jobs
from memetrics.features import MemetricsError, open_features
from memetrics.storage.parquet import edit_parquet
from memetrics.storage.workspace import stored_format
from tests.faults.living import dying_at
from tests.support import references
from tests.support.data import import_rows, meme_rows
from tests.support.traces import contents, holders

RECIPE, EMBED = "minilm+dinov2", jobs.EmbedSettings(encoders=["minilm", "dinov2"])


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("workspace-3e2a411.tar.xz"), tmp_path, filter="data")
    return jobs.Workspace(tmp_path / "workspace")


@pytest.fixture
def vectors(old):
    features = open_features(old.url)
    return dict(zip(features.ids(), features.matrix(RECIPE, features.ids()), strict=True))


def assert_has(workspace, vectors):
    found, expected = open_features(workspace.url).matrix(RECIPE, vectors), np.array([*vectors.values()])
    # Each encoder apart, since DINOv2's long vectors would hide a wrong one of MiniLM's.
    for ours, theirs in zip(np.hsplit(found, 2), np.hsplit(expected, 2), strict=True):
        references.assert_same_vectors(ours, theirs)


@pytest.mark.parametrize("columns", [slice(384), slice(384, None)], ids=["caption", "template"])
def test_the_comparison_notices_another_memes_vector(old, vectors, columns):
    first, *_, last = vectors.values()
    first[columns], last[columns] = last[columns].copy(), first[columns].copy()
    with pytest.raises(AssertionError):
        assert_has(old, vectors)


def test_reading_and_verifying_leave_it_open_to_its_release(old, vectors, cluster):
    assert (jobs.verify(old, cluster=cluster).ok, jobs.status(old).memes, stored_format(old)) == (True, 32, 1)


@pytest.mark.parametrize("ledger", ["minilm/_ledger/row", "dinov2/_ledger/template_row"])
def test_the_rows_of_a_lost_reservation_go_to_no_other_memes(old, vectors, cluster, tmp_path, ledger):
    old.delete(old.keys(f"features.zarr/{ledger}/reserved")[-1])
    import_rows(old, cluster, tmp_path / "more", rows := meme_rows(templates=2))
    assert jobs.embed(old, EMBED, cluster).complete
    assert_has(old, vectors)
    references.assert_matches(
        open_features(old.url).matrix("minilm", [row["meme_id"] for row in rows]),
        references.minilm([f"{row['upper']} {row['lower']}" for row in rows]),
    )
    assert (jobs.verify(old, cluster=cluster).problems, stored_format(old)) == ([], 2)


def test_the_loss_of_its_newest_memes_stops_an_import(old, cluster, tmp_path):
    edit_parquet(old, "memes/000000.parquet", lambda memes: memes[:20])  # as if a second file had held the rest
    with pytest.raises(MemetricsError, match=r"lacks memes .* `memetrics verify`"):
        import_rows(old, cluster, tmp_path / "more", meme_rows())
    with pytest.raises(MemetricsError, match="lacks memes"):  # whose manifest would hide the loss
        jobs.compact(old, cluster=cluster)
    assert jobs.verify(old, jobs.VerifySettings(accept_loss=True), cluster).ok
    assert import_rows(old, cluster, tmp_path / "more", meme_rows()).added == 15


def test_a_takedown_that_is_killed_again_and_again_ends_with_all_else_whole(old, vectors, cluster):
    memes = open_features(old.url).select().memes()
    gone = memes[memes["template"] == memes["template"].iloc[0]]
    traces = [
        gone["template_id"].iloc[0],
        vectors[gone.index[0]][:384].tobytes(),
        vectors[gone.index[0]][384:].tobytes(),
    ]
    kept = {each: vector for each, vector in vectors.items() if each not in gone.index}
    assert {key.partition("/")[0] for key in holders(contents(old.url), traces[0])} >= {"crawls", "descriptions"}

    def die():
        raise KeyboardInterrupt

    for fatal_write in itertools.count(1, 3):
        with suppress(KeyboardInterrupt), dying_at(fatal_write, die):
            jobs.remove(old, jobs.RemoveSettings(ids=list(gone.index)))
            jobs.compact(old, cluster=cluster)
            break
        assert_has(old, kept)
    assert_has(old, kept)
    stored = contents(old.url)
    assert {key.partition("/")[0] for key in holders(stored, traces[0])} <= {"fits", "experiments"}  # the hash alone
    assert holders(stored, traces[1]) == holders(stored, traces[2]) == []
    others = str(memes["boxes"].drop(gone.index).tolist())
    own_boxes = [box for boxes in gone["boxes"] for box in boxes if box not in others]
    assert own_boxes
    assert [holders(stored, box) for box in own_boxes] == [[]] * len(own_boxes)
    assert (jobs.verify(old, cluster=cluster).problems, jobs.embed(old, EMBED, cluster).embedded) == ([], 0)
