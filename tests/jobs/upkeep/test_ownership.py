"""memetrics deletes only what it wrote."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from memetrics import jobs
from memetrics.features import MemetricsError
from memetrics.results.rendered import store_page
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows, write_csv, write_source

USERS_OWN = [
    "uploads/holiday.jpg",
    "uploads/2024/notes.txt",
    "uploads/2026123008450000/scan.pdf",
    "staging/site/202612300845/index.html",
    "demo-source/cat.png",
    "staging/deploy.sh",
    "staging/train-data.parquet",
    "removed/old chapter.txt",
    "drafts/thesis.docx",
    "drafts/.chapter.tmp",
    "memes/000000000.json",
    "memes/000000.parquet",
    "memes/00000/000000000.json",
    "images/ab/cat.png",
    f"images/ab/{'ab' * 32}",
    "imports/customs.csv",
    "suggestions/from-reviewers.html",
    "report.html",
    "runs/tensorboard/events.json",
    "rejected/papers.txt",
    "comparisons/mine.json",
    "fits/curve.json",
    "models/bert/model.safetensors",
    "features.zarr/notes/todo.txt",
    "studies/pilot/export/results-from-mturk.csv",
    "studies/pilot/answers/000000.json",
]


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def test_no_command_deletes_or_changes_a_users_own_file(tmp_path):
    workspace = tmp_path / "project"
    rows = meme_rows(templates=4, each=3)
    import_rows(workspace, None, tmp_path / "source", rows)
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot"))
    theirs = {name: f"{name}, and {rows[0]['upper']} {rows[0]['lower']}".encode() for name in USERS_OWN}
    for name, data in theirs.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(data)

    import_rows(workspace, None, tmp_path / "source", rows, again=True)
    jobs.remove(workspace, jobs.RemoveSettings(ids=["m0-0", "m0-1", "m0-2", "m1-0"]))
    jobs.remove(workspace, jobs.RemoveSettings(undo=True, ids="m1-0"))
    summary = jobs.compact(workspace)
    assert (summary.memes_erased, summary.images_erased) == (3, 1)
    assert jobs.verify(workspace, jobs.VerifySettings(repair=True)).problems == []
    assert theirs.items() <= files_in(workspace).items()


@pytest.mark.parametrize("name", ["uploads/holiday.jpg", "labels/train.parquet", "images/cat.png", "report.html"])
def test_no_workspace_is_made_among_clashing_names(tmp_path, name):
    source = write_source(tmp_path / "source", meme_rows())
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = files_in(tmp_path)
    outcome = memetrics("import", source, "-w", tmp_path)
    assert outcome.status == 2
    assert f"holds {name.partition('/')[0]!r}" in outcome.json["error"]
    assert files_in(tmp_path) == before
    assert memetrics("import", source, "-w", outcome.json["error"].rpartition(" -w ")[2]).json["added"] == 15


def test_a_workspace_is_made_among_other_files_and_empty_folders(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    assert import_rows(tmp_path, None, tmp_path / "source", meme_rows()).added == 15


def on_image(meme_id, image):
    return {"meme_id": meme_id, "image": image, "caption": f"the caption of {meme_id}"}


@pytest.mark.parametrize("compacted", ["holder", "linker"])
def test_workspaces_that_share_their_images_keep_each_others(tmp_path, compacted):
    holder = tmp_path / "holder"
    linker = tmp_path / "linker"
    import_rows(holder, None, tmp_path / "source", [on_image("both", "both.png"), on_image("own", "holder.png")])
    linker.mkdir()
    (linker / "images").symlink_to(holder / "images")
    import_rows(linker, None, tmp_path / "source", [on_image("both", "both.png"), on_image("own", "linker.png")])
    other = linker if compacted == "holder" else holder

    jobs.remove(tmp_path / compacted, jobs.RemoveSettings(ids=["both", "own"]))
    summary = jobs.compact(tmp_path / compacted)
    assert summary.images_erased == 1
    assert f"1 images stay, since the workspace {other} shares" in str(summary)
    assert jobs.verify(other).problems == []
    assert (tmp_path / f"source/{compacted}.png").read_bytes() not in files_in(holder / "images").values()


def test_the_images_of_a_workspace_that_never_said_it_shares_them_stay(tmp_path):
    for name in ("first", "second"):
        import_rows(tmp_path / name, None, tmp_path / "source", [on_image("own", f"{name}.png")])
    shutil.copytree(tmp_path / "second/images", tmp_path / "first/images", dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "second/images")
    (tmp_path / "second/images").symlink_to(tmp_path / "first/images")
    assert jobs.compact(tmp_path / "first").images_erased == 0
    assert jobs.verify(tmp_path / "second").problems == []


def test_the_images_of_an_import_that_never_committed_go(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise jobs.IncompleteError("cut short")

    import_rows(tmp_path / "workspace", None, tmp_path / "source", [on_image("first", "first.png")])
    monkeypatch.setattr("memetrics.jobs.corpus.committing.add_memes", fail)
    with pytest.raises(jobs.IncompleteError):
        import_rows(
            tmp_path / "workspace", None, tmp_path / "source", [on_image("a", "a.png"), on_image("b", "first.png")]
        )
    assert jobs.compact(tmp_path / "workspace").images_erased == 1
    assert list(files_in(tmp_path / "workspace/images").values()) == [(tmp_path / "source/first.png").read_bytes()]


def test_a_workspace_of_an_older_format_says_that_it_shares_and_one_that_moved_is_asked_after(tmp_path):
    holder = tmp_path / "holder"
    linker = tmp_path / "linker"
    for workspace in (holder, linker):
        import_rows(workspace, None, tmp_path / "source", [on_image("both", "both.png")])
    shutil.rmtree(linker / "images")
    (linker / "images").symlink_to(holder / "images")
    (linker / "memetrics.json").write_text('{"format_version": 2}')
    jobs.verify(linker)
    moved = linker.rename(tmp_path / "moved")

    jobs.remove(holder, jobs.RemoveSettings(ids="both"))
    with pytest.raises(jobs.IncompleteError, match="linker shared") as failure:
        jobs.compact(holder)
    assert jobs.verify(moved).problems == []
    Path(re.search(r"delete (\S+) and", str(failure.value))[1]).unlink()
    assert jobs.compact(holder).images_erased == 0
    assert jobs.verify(moved).problems == []


def test_labels_and_the_report_overwrite_no_file_of_the_users(memes):
    source = Path(memes.url, "labels/gold.parquet")
    source.parent.mkdir()
    pd.DataFrame({"id": ["m0-0", "m0-1"], "label": [0, 1], "remark": "mine"}).to_parquet(source)
    Path(memes.url, "report.html").write_text("<p>mine")
    before = source.read_bytes()
    with pytest.raises(jobs.InputError, match="not written by memetrics"):
        jobs.add_labels(memes, jobs.LabelsSettings(file=source, name="gold"))
    assert jobs.remove(memes, jobs.RemoveSettings(ids="m0-0", dry_run=True)).removed == 1
    with pytest.raises(MemetricsError, match="not written by memetrics"):
        store_page(memes, "report.html", b"ours")
    assert (source.read_bytes(), memes.read("report.html")) == (before, b"<p>mine")


@pytest.mark.parametrize("older", ["set", "labels"])
def test_undo_overwrites_no_newer_set_or_labels_of_the_same_name(memes, tmp_path, older):
    file = write_csv(tmp_path / "labels.csv", [{"meme_id": f"m0-{number}", "label": number % 2} for number in range(4)])
    make = {
        "set": lambda: jobs.make_set(memes, jobs.SetSettings(name="x", where="votes = 0")),
        "labels": lambda: jobs.add_labels(memes, jobs.LabelsSettings(file=file, name="x")),
    }
    make.pop(older)()
    jobs.remove(memes, jobs.RemoveSettings(**{older: "x"}))
    make.popitem()[1]()
    before = memes.read("sets/x.parquet")
    assert jobs.remove(memes, jobs.RemoveSettings(undo=True)).restored == 0
    with pytest.raises(jobs.InputError, match="would overwrite"):
        jobs.remove(memes, jobs.RemoveSettings(undo=True, **{older: "x"}))
    assert memes.read("sets/x.parquet") == before
