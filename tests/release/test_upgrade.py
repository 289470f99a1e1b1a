"""A workspace of format 1 that is only read, damaged, compacted, or killed while it is migrated."""

import itertools
import json
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from memetrics import jobs
from memetrics.corpus.schema import with_columns
from memetrics.features import MemetricsError, open_features
from memetrics.results.kinds import is_owned
from memetrics.storage.migration import for_writing
from memetrics.storage.parquet import edit_parquet, read_parquet
from tests.faults.living import dying_at
from tests.support import references
from tests.support.data import import_rows, meme_rows
from tests.support.references import by_id
from tests.support.servers import FaultyProxy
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


def stored_format(workspace):
    return json.loads(workspace.read("memetrics.json"))["format_version"]


def data_of(workspace):
    return {key: data for key, data in contents(workspace.url).items() if not key.startswith(("runs/", "leases/"))}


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


def test_reading_and_verifying_change_nothing(old):
    before = data_of(old)
    features = open_features(old.url)
    assert features.matrix(RECIPE, features.ids()).shape == (32, 768)
    assert (jobs.verify(old).problems, jobs.status(old).memes) == ([], 32)
    assert data_of(old) == before


def test_the_migration_stores_what_readers_saw_before_and_they_go_on(old, vectors):
    reader = open_features(old.url)
    assert_same_reading = partial(np.testing.assert_array_equal, np.array([*vectors.values()]))
    status = jobs.status(old)
    jobs.write_report(old)
    assert (stored_format(old), jobs.status(old), jobs.verify(old).problems) == (3, status, [])
    assert_same_reading(reader.matrix(RECIPE, vectors))
    assert_same_reading(open_features(old.url).matrix(RECIPE, vectors))
    assert [key for key in data_of(old) if not is_owned(key)] == []
    captions = by_id(old.url, "minilm").caption.sel(meme_id=list(vectors)).values  # by Zarr alone
    np.testing.assert_array_equal(captions, np.array([*vectors.values()])[:, :384])


def test_its_results_say_that_they_cannot_be_vouched_for(old):
    stale = jobs.status(old).stale
    assert {each.kind for each in stale} == {"filter", "verdicts", "analysis", "experiment", "model"}
    assert all("cannot be vouched for" in each.why for each in stale)
    dependents = jobs.remove(old, jobs.RemoveSettings(encoder="minilm", dry_run=True)).dependents
    assert [each.split()[1] for each in dependents] == ["experiment", "model"]


def test_a_migration_that_is_killed_at_each_write_in_turn_ends_like_any_other(old, vectors, tmp_path):
    def die():
        raise KeyboardInterrupt

    calm = jobs.Workspace(shutil.copytree(old.url, tmp_path / "calm"))
    for_writing(calm)
    for fatal_write in itertools.count(1):
        shutil.rmtree(Path(old.url, "leases"))  # so that the dead holder's lease need not run out
        with suppress(KeyboardInterrupt), dying_at(fatal_write, die):
            for_writing(old)
            break
        Path(old.url, "leases").mkdir(exist_ok=True)
        assert_has(old, vectors)
    assert fatal_write > 5
    assert data_of(old) == data_of(calm)


def test_it_can_be_used_where_it_cannot_be_written(old, vectors, s3_workspace, moto_port, cluster, tmp_path):
    jobs.predict(
        shutil.copytree(old.url, tmp_path / "copy"), jobs.PredictSettings(model="first", out=tmp_path / "a.csv")
    )
    for key in contents(old.url):
        if key.startswith(("memes", "memetrics", "features", "models", "labels", "sets")):
            s3_workspace.write(key, old.read(key))
    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: None if request.startswith((b"GET", b"HEAD")) else (403, "AccessDenied")
        read_only = jobs.Workspace(s3_workspace.url, {"endpoint_url": proxy.url})
        jobs.predict(read_only, jobs.PredictSettings(model="first", out=tmp_path / "b.csv"), cluster)
        with pytest.raises(MemetricsError, match=r"older format, and was not changed\. Access .* was refused"):
            jobs.make_set(read_only, jobs.SetSettings(name="all"))
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert stored_format(s3_workspace) == 1


def test_a_shard_that_is_not_what_its_mark_describes_gets_no_seal(old, vectors):
    first, second = old.keys("features.zarr/minilm/caption/c")[:2]
    old.write(first, old.read(second))
    jobs.write_report(old)
    with pytest.raises(MemetricsError, match="lost or damaged"):
        open_features(old.url).matrix("minilm", vectors)
    assert [each.key for each in jobs.verify(old).problems] == [first]


def test_peoples_corrections_move_out_of_the_verdicts(old):
    def with_a_correction(verdicts):
        corrected_from = pa.array(["nMIT", *[None] * (len(verdicts) - 1)], pa.string())
        return with_columns(verdicts, {"corrected_from": corrected_from})

    edit_parquet(old, "identifications/memes.parquet", with_a_correction)
    [verdict] = read_parquet(old, "identifications/memes.parquet", ["meme_id", "verdict"])[:1].to_pylist()
    jobs.write_report(old)
    assert read_parquet(old, "corrections/verdicts.parquet", ["meme_id", "verdict"]).to_pylist() == [verdict]


def test_a_gap_among_its_files_is_an_error(old):
    old.write("studies/pilot/answers/000009.parquet", old.read("studies/pilot/answers/000000.parquet"))
    with pytest.raises(MemetricsError, match=r"answers/00000\d-0+\.parquet is missing"):
        jobs.status(old)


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
    assert (jobs.verify(old, cluster=cluster).problems, stored_format(old)) == ([], 3)


def test_the_loss_of_its_newest_memes_stops_an_import(old, cluster, tmp_path):
    edit_parquet(old, "memes/000000.parquet", lambda memes: memes[:20])  # as if a second file had held the rest
    with pytest.raises(MemetricsError, match=r"memes/000001-0+\.parquet is missing.* `memetrics verify`"):
        import_rows(old, cluster, tmp_path / "more", meme_rows())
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
