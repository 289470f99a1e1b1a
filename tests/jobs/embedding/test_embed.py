import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from memetrics.corpus.memes import Corpus
from memetrics.corpus.stored_images import image_key
from memetrics.features import MissingVectorsError, open_features
from memetrics.features.encoders.kernels import cpu_has_bfloat16
from memetrics.jobs import EmbedSettings, IncompleteError, InputError, embed, status
from memetrics.jobs.embedding import filling
from memetrics.jobs.embedding.batches import plan_batch
from tests.support import references
from tests.support.checkpoints import write_clip
from tests.support.data import import_rows, lose, meme_rows, picture


@pytest.fixture
def run(workspace, cluster):
    return lambda *encoders, **settings: embed(workspace, EmbedSettings(encoders=encoders, **settings), cluster)


@pytest.fixture
def add(workspace, cluster, tmp_path):
    return lambda rows, **settings: import_rows(workspace, cluster, tmp_path / "source", rows, **settings)


def snapshot(workspace, folder="features.zarr"):
    return {key: workspace.read(key) for key in workspace.keys(folder)}


def test_all_four_encoders_store_the_librarys_vectors_by_id(workspace, run, add, tmp_path, tiny_clip, tiny_vilt):
    rows = meme_rows()
    rows[3]["lower"] = "and on " * 200
    add(rows)
    summary = run(f"clip={tiny_clip}", f"vilt={tiny_vilt}", "minilm", "dinov2")
    assert (summary.embedded, summary.cached, summary.failed) == (60, 0, 0)
    assert [each.untrained for each in summary.encoders.values()] == [True, True, False, False]

    rows.reverse()
    ids, captions = [row["meme_id"] for row in rows], [f"{row['upper']} {row['lower']}" for row in rows]
    images = [Image.open(tmp_path / "source" / row["image"]).convert("RGB") for row in rows]
    stored = {name: references.by_id(workspace.url, name).sel(meme_id=ids) for name in summary.encoders}
    templates = {name: stored[name].template[stored[name].template_index.values].values for name in ("clip", "dinov2")}
    clip_images, clip_captions = references.clip(f"local-dir:{tiny_clip}", images, captions)
    separated = [f"{row['upper']} [SEP] {row['lower']}" for row in rows]
    references.assert_matches(stored["clip"].caption.values, clip_captions)
    references.assert_matches(templates["clip"][::5], clip_images[::5])
    references.assert_matches(stored["vilt"].meme.values, references.vilt(tiny_vilt, images, separated))
    references.assert_matches(stored["minilm"].caption.values, references.minilm(captions))
    references.assert_matches(templates["dinov2"][::5], references.dinov2(images[::5]))
    for name in ("clip", "vilt", "minilm"):
        assert stored[name].truncated.sel(meme_id="m0-3")
        assert summary.encoders[name].truncated == int(stored[name].truncated.sum()) < len(rows)

    features = open_features(workspace.url)
    vilt, caption = stored["vilt"].meme.values, stored["clip"].caption.values
    np.testing.assert_array_equal(features.matrix("vilt+clip-full", ids), np.hstack([vilt, templates["clip"], caption]))
    np.testing.assert_array_equal(features.matrix("clip-incongruity", ids), templates["clip"] - caption)
    assert "clip: 15 memes (100%)" in repr(features)
    assert repr(features).count("UNTRAINED") == 2


def test_siglip_has_clips_blocks_and_the_run_records_device_and_precision(workspace, run, add, tmp_path, tiny_siglip):
    add(rows := meme_rows())
    made = run("siglip", checkpoint=str(tiny_siglip)).encoders["siglip"]
    assert (made.device, made.precision) == ("cpu", "bfloat16" if cpu_has_bfloat16() else "float32")
    recorded = workspace.read_json(workspace.keys("runs")[-1], dict)["summary"]["encoders"]["siglip"]
    assert (recorded["device"], recorded["precision"]) == (made.device, made.precision)
    images = [Image.open(tmp_path / "source" / row["image"]).convert("RGB") for row in rows]
    expected = references.two_towers(tiny_siglip, images, [f"{row['upper']} {row['lower']}" for row in rows])
    pictures, captions = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in expected)
    found = open_features(workspace.url).matrix("siglip-incongruity", [row["meme_id"] for row in rows])
    references.assert_matches(found, pictures - captions)
    assert run(f"siglip={tiny_siglip}").encoders["siglip"].device is None


@pytest.mark.parametrize("encoders", [["clip", "vilt"], ["clip=lab/one"]])
def test_a_checkpoint_needs_one_encoder_to_go_with(encoders):
    with pytest.raises(ValueError, match="one encoder"):
        EmbedSettings(encoders=encoders, checkpoint="lab/other")


def test_broken_devices_stop_the_job_with_the_cause_and_cost_no_row(workspace, add, on_workers, tiny_clip):
    def break_device():
        import torch

        from memetrics.features.encoders.shared_space import SharedSpace

        def fail(*_):
            raise torch.AcceleratorError("CUDA error: unspecified launch failure")

        SharedSpace.encode = fail

    add(meme_rows())
    settings = EmbedSettings(encoders=f"clip={tiny_clip}")
    on_workers.client.run(break_device)
    try:
        with pytest.raises(IncompleteError, match="unspecified launch failure"):
            embed(workspace, settings, on_workers)
    finally:
        on_workers.client.run(
            lambda: delattr(sys.modules["memetrics.features.encoders.shared_space"].SharedSpace, "encode")
        )
    assert status(workspace).encoders["clip"].failed == 0
    assert embed(workspace, settings, on_workers).embedded == 15


def plan_for_15_workers(wanted, ledger, draft, _, batches):
    return plan_batch(wanted, ledger, draft, 15, batches)


def test_tasks_of_several_shards_fill_each_of_them(workspace, run, add, tiny_clip, monkeypatch):
    monkeypatch.setattr(filling, "plan_batch", plan_for_15_workers)
    monkeypatch.setattr("memetrics.jobs.embedding.filling._TASKS_PER_WORKER", 1)
    add(rows := meme_rows())
    assert run(f"clip={tiny_clip}").embedded == len(workspace.keys("features.zarr/clip/caption/c")) == 15
    _, expected = references.clip(
        f"local-dir:{tiny_clip}", [Image.new("RGB", (9, 9))], [f"{row['upper']} {row['lower']}" for row in rows]
    )
    stored = references.by_id(workspace.url, "clip").sel(meme_id=[row["meme_id"] for row in rows])
    references.assert_matches(stored.caption.values, expected)


def test_a_rerun_writes_nothing_and_new_memes_cost_only_themselves(workspace, run, add, tiny_clip):
    add(meme_rows())
    run(f"clip={tiny_clip}")
    before = snapshot(workspace)
    again = run(f"clip={tiny_clip}")
    assert (again.embedded, again.cached, snapshot(workspace) == before) == (0, 15, True)
    assert workspace.read_json(workspace.keys("runs")[-1], dict)["task_seconds"] == {}

    add(meme_rows(templates=2, start=5))
    assert run(f"clip={tiny_clip}").embedded == 10
    after = snapshot(workspace)
    for view, grows in [("caption", True), ("template", False)]:
        old, new = ({item for item in each.items() if f"/{view}/c/" in item[0]} for each in (before, after))
        assert (bool(old), old <= new, old < new) == (True, True, grows)
    assert np.isfinite(references.by_id(workspace.url, "clip").caption).all("dimension").sum() == 25


def test_other_weights_need_another_name_and_a_moved_folder_does_not(workspace, run, add, tmp_path, tiny_clip):
    add(meme_rows())
    run(f"clip={tiny_clip}")
    assert run(f"clip={shutil.copytree(tiny_clip, tmp_path / 'moved')}").cached == 15
    other = write_clip(tmp_path / "other", tiny=True, seed=1)
    with pytest.raises(InputError, match="--as NAME"):
        run(f"clip={other}")
    run(f"clip={other}", name="second")
    first, second = (
        open_features(workspace.url).matrix(f"{name}-incongruity", ["m0-0"]) for name in ("clip", "second")
    )
    assert not np.allclose(first, second)


@pytest.mark.parametrize("encoder", ["clip", "vilt"])
def test_a_lost_image_costs_its_memes_and_the_next_run_retries_them(workspace, run, add, request, encoder):
    spec = f"{encoder}={request.getfixturevalue(f'tiny_{encoder}')}"
    add([*meme_rows(), {"meme_id": "bare", "upper": "no image"}])
    key = image_key(Corpus(workspace).read()["template_id"][0].as_py())
    image = workspace.read(key)
    workspace.delete(key)
    summary = run(spec)
    assert (summary.embedded, summary.failed, summary.complete) == (10, 6, False)
    assert status(workspace).left[0].startswith(f"finish {encoder}")
    failed = pd.read_parquet(workspace.url_of(f"rejected/embed-{encoder}.parquet")).set_index("meme_id")["reason"]
    assert "no template image" in failed["bare"]
    assert "missing or damaged" in failed["m0-0"]
    with pytest.raises(MissingVectorsError, match="'m0-0'"):
        open_features(workspace.url).matrix(encoder, ["m1-0", "m0-0"])

    workspace.write(key, image)
    summary = run(spec)
    assert (summary.embedded, summary.cached, summary.failed, summary.complete) == (5, 10, 1, True)
    assert np.isfinite(open_features(workspace.url).matrix(encoder, ["m0-0"])).all()


def test_a_job_in_which_nearly_everything_fails_stops_and_names_the_cause(workspace, run, add, tiny_vilt):
    add(meme_rows(templates=4, each=100))
    lose(workspace, "images")
    with pytest.raises(IncompleteError, match=r"stopped.*missing or damaged"):
        run(f"vilt={tiny_vilt}")


def test_memes_that_all_lack_an_input_are_refused(run, add, tiny_clip):
    add([{"meme_id": "a", "upper": "no image"}])
    with pytest.raises(InputError, match="--images"):
        run(f"clip={tiny_clip}")


def test_other_views_get_groups_of_their_own(workspace, run, add, tmp_path, tiny_clip):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/done.png").write_bytes(picture(9))
    add([{"meme_id": "a", "boxes": '["first", "second", "third"]', "rendered": "done.png"}])
    for view in ("rendered", "upper", "lower"):
        run(f"clip={tiny_clip}", view=view)
    image = Image.open(tmp_path / "source/done.png").convert("RGB")
    expected = np.vstack(references.clip(f"local-dir:{tiny_clip}", [image], ["first", "second third"]))
    found = open_features(workspace.url).matrix("clip-rendered+clip-upper+clip-lower", ["a"])
    references.assert_matches(found.reshape(3, -1), expected)


def test_a_corrected_caption_is_embedded_again(workspace, run, add, tiny_clip):
    add(meme_rows())
    run(f"clip={tiny_clip}")
    before = open_features(workspace.url).matrix("clip-caption", ["m0-0"])
    add([meme_rows()[0] | {"upper": "rewritten"}, *meme_rows()[1:]], replace=True)
    assert run(f"clip={tiny_clip}").embedded == 1
    assert not np.allclose(open_features(workspace.url).matrix("clip-caption", ["m0-0"]), before)
