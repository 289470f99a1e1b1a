"""Small work runs in the caller's process, and no work starts nothing."""

import subprocess
import sys

import pytest
import torch

from memetrics import jobs
from memetrics.cluster import connection
from memetrics.cluster.stage import Work
from memetrics.cluster.worker import blaming_device
from memetrics.features import open_features
from memetrics.features.encoders.catalog import KINDS
from memetrics.results.models import model_folder, read_model
from tests.support import references
from tests.support.data import import_rows, meme_rows
from tests.support.encoders import IMAGES


class WorkersStartedError(Exception):
    pass


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    def refuse(_):
        raise WorkersStartedError

    monkeypatch.setattr(connection, "local_cluster", refuse)


@pytest.fixture
def rows(workspace, tmp_path):
    rows = [row | {"label": number % 2} for number, row in enumerate(meme_rows(6, 4))]
    assert import_rows(workspace, None, tmp_path, rows).added == 24
    return rows


def test_a_small_project_needs_no_workers_from_import_to_compact(workspace, rows, tmp_path, tiny_clip):
    ids = [row["meme_id"] for row in rows]
    jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=tmp_path / "memes.csv", name="odd"))
    assert jobs.embed(workspace, jobs.EmbedSettings(encoders=f"clip={tiny_clip}")).embedded == 24
    expected = references.clip(f"local-dir:{tiny_clip}", IMAGES, [f"{row['upper']} {row['lower']}" for row in rows])
    references.assert_matches(open_features(workspace.url).matrix("clip-caption", ids), expected[1])

    folds = jobs.CrossValidationSettings(labels="odd", models="clip", head="linear", folds=3)
    assert jobs.cross_validate(workspace, folds).memes == 24
    jobs.train(workspace, jobs.TrainSettings(labels="odd", model="clip", head="ranking", name="first"))
    assert jobs.predict(workspace, jobs.PredictSettings(model="first", out=tmp_path / "out.csv")).scored == 24
    jobs.remove(workspace, jobs.RemoveSettings(ids=ids[:1]))
    jobs.compact(workspace)
    assert jobs.verify(workspace).ok
    assert open_features(workspace.url).ids() == ids[1:]


def test_a_fit_is_the_same_whatever_the_caller_has_set_in_torch_and_changes_none_of_it(workspace, rows, tmp_path):
    def weights(name):
        jobs.train(workspace, jobs.TrainSettings(labels="odd", model="plain", head="mlp", epochs=2, name=name))
        return read_model(model_folder(workspace, name)).card.weights

    jobs.add_labels(workspace, jobs.LabelsSettings(file=tmp_path / "memes.csv", name="odd"))
    usual = weights("first")
    torch.manual_seed(99)
    random_state = torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad(), torch.device("meta"):
            assert weights("second") == usual
            assert (torch.is_grad_enabled(), torch.get_default_dtype()) == (False, torch.float64)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_weights_of_unknown_size_go_to_a_gpu_if_there_is_one(workspace, rows, tiny_clip, monkeypatch):
    monkeypatch.setattr("memetrics.jobs.embedding.filling.visible_gpus", lambda: ["0"])
    with pytest.raises(WorkersStartedError):
        jobs.embed(workspace, jobs.EmbedSettings(encoders=f"clip={tiny_clip}"))


def test_large_work_starts_workers_and_so_does_asking_for_them(workspace, rows, tmp_path, tiny_vilt):
    settings = jobs.EmbedSettings(encoders=f"vilt={tiny_vilt}")
    with pytest.raises(WorkersStartedError):
        jobs.embed(workspace, settings, jobs.Cluster(workers=1))
    import_rows(workspace, None, tmp_path / "more", meme_rows(20, 5, start=10))
    with pytest.raises(WorkersStartedError):
        jobs.embed(workspace, settings)


def test_an_embed_with_nothing_to_do_starts_nothing_even_if_workers_were_asked_for(workspace, rows, tiny_clip):
    jobs.embed(workspace, jobs.EmbedSettings(encoders=f"clip={tiny_clip}"))
    jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0))
    for chosen in (None, "filtered"):
        settings = jobs.EmbedSettings(encoders=f"clip={tiny_clip}", set=chosen)
        assert jobs.embed(workspace, settings, jobs.Cluster(workers=2)).embedded == 0


def test_a_small_import_and_a_cached_embed_load_neither_dask_nor_a_model(workspace, rows, tmp_path):
    jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"))
    program = f"""
import sys
from memetrics import jobs
assert jobs.import_memes({str(tmp_path / "other")!r}, jobs.ImportSettings(source={str(tmp_path / "memes.csv")!r})).added
assert jobs.embed({workspace.url!r}, jobs.EmbedSettings(encoders="minilm")).cached == 24
print(*sorted(sys.modules.keys() & {{"distributed", "huggingface_hub", "torch"}}))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"

    same_weights_used_otherwise = f"text={KINDS['minilm'].default_source}"
    with pytest.raises(jobs.InputError, match="would give other vectors"):
        jobs.embed(workspace, jobs.EmbedSettings(encoders=same_weights_used_otherwise, name="minilm"))


def test_a_failed_task_costs_only_itself():
    runner, done = Work(jobs.Cluster()).runner(seconds=1), []
    with pytest.raises(jobs.IncompleteError, match=r"1 of 3 tasks.*ZeroDivisionError"):
        done.extend(runner.map(lambda number: 6 // number, [2, 0, 3], "test"))
    assert done == [(2, 3), (3, 2)]


def test_running_out_of_memory_stops_the_job_with_the_cause():
    def exhaust(_):
        with blaming_device():
            raise MemoryError

    with pytest.raises(jobs.IncompleteError, match="This process ran out of memory"):
        Work(jobs.Cluster()).runner(seconds=1).call(exhaust, None)
