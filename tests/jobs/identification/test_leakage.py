import shutil
from collections import defaultdict
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image, ImageOps

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.jobs import InputError, LeakageSettings, ReportSettings, Workspace, find_leakage
from memetrics.jobs.identification.protocol.search import IndexSearch
from memetrics.results.leakage import SplitLeaks, read_leaks
from tests.support.browser import browser_page, faults_of
from tests.support.cli import memetrics
from tests.support.data import import_rows, write_csv
from tests.support.report import Page
from tests.support.scenes import recompressed, scene
from tests.support.splits import write_splits

CLASSES = ["harmless", "<b>harmful</b>", "=unsure"]
# By id: the split, the class and the image.
FINISHED = {
    "viral": ("train", 0, "reposts/identical"),
    "cats": ("train", 1, "CM-1"),
    "sticker": ("train", 0, "TS-sticker-1"),
    "poem": ("train", 0, "nMM-text"),
    "app": ("train", 2, "nMIT-app-1"),
    "trend": ("train", 0, "MT-1"),
    "same-bytes": ("dev", 0, "reposts/same-bytes"),
    "shrunk": ("dev", 1, "reposts/shrunk"),
    "dogs": ("dev", 1, "CM-2"),
    "other-app": ("dev", 0, "nMIT-app-2"),
    "same-words": ("dev", 0, "MT-3"),
    "held-out-twin": ("dev", 0, "MI-1"),
    "its-twin": ("test", None, "MI-2"),
    "mirrored": ("test", None, "mirrored"),
    "other-sticker": ("test", None, "TS-sticker-2"),
    "poem-again": ("test", None, "poem-again"),
}


def stored(folder):
    derived = {"runs", "leases", "leakage", "descriptions", "comparisons", "hub"}
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {str(key): path.read_bytes() for key, path in files.items() if key.parts[0] not in derived}


def pairs_of(workspace, labels="published"):
    return [(row["meme_id"], row["training_id"], row["kind"]) for row in read_leaks(workspace, labels).to_pylist()]


@pytest.fixture(scope="module")
def found(judged, cluster, tmp_path_factory):
    root = tmp_path_factory.mktemp("leakage")
    workspace, images = Workspace(root / "workspace"), shutil.copytree(judged.folder, root / "images")
    ImageOps.mirror(Image.open(images / "CM-1.png")).save(images / "mirrored.png")
    recompressed(Image.open(images / "nMM-text.png"), 40).save(images / "poem-again.png")
    rows = [{"id": name, "rendered": f"{image}.png"} for name, (_, _, image) in FINISHED.items()]
    jobs.import_memes(workspace, jobs.ImportSettings(source=write_csv(images / "memes.csv", rows)), cluster)
    add_memes(workspace, table_of([{"meme_id": "imageless", "boxes": ["only words"]}]))
    for key in judged.workspace.keys("descriptions"):
        workspace.write(key, judged.workspace.read(key))
    splits, labels = ({name: each[field] for name, each in FINISHED.items()} for field in (0, 1))
    write_splits(workspace, "published", splits | {"imageless": "test"}, labels, CLASSES)
    before = stored(root / "workspace")
    settings = LeakageSettings(labels="published", out=root / "pairs.csv", report=root / "pairs.html")
    summary = find_leakage(workspace, settings, cluster)
    after = stored(root / "workspace")
    return SimpleNamespace(root=root, workspace=workspace, summary=summary, before=before, after=after)


@pytest.fixture
def copied(found, tmp_path):
    return Workspace(shutil.copytree(found.root / "workspace", tmp_path / "copy"))


def test_copies_and_relatives_in_training_leak_and_nothing_else_does(found):
    assert pairs_of(found.workspace) == [
        ("dogs", "cats", "relative"),
        ("mirrored", "cats", "copy"),
        ("other-sticker", "sticker", "relative"),
        ("poem-again", "poem", "copy"),
        ("same-bytes", "viral", "copy"),
        ("shrunk", "viral", "copy"),
    ]
    assert any(key.startswith("memes/") for key in found.before)
    assert found.after == found.before


def test_the_summary_counts_each_split(found):
    summary = found.summary
    assert (summary.leaked, summary.training) == ({"dev": 3, "test": 3}, 6)
    # Of the six training memes, four have class 0 and one has class 1: 4/6 + 1/6 + 1/6 by chance.
    assert summary.splits == {"dev": SplitLeaks(6, 0, 3, 2, 1, 3, 2, 1.0), "test": SplitLeaks(5, 1, 3, 2, 1, 0, 0, 0)}
    assert (summary.unusable, summary.problems) == (1, {"imageless": "it has no image"})
    assert "dev: 3 of 6 memes leaked (50.0%): 2 with a copy in training, 1 with only a relative. 2 of 3" in str(summary)
    assert "'imageless'" in str(summary)


def test_the_table_of_pairs_has_classes_and_evidence(found):
    rows = pd.read_csv(found.root / "pairs.csv", index_col="meme_id", keep_default_na=False)
    assert rows.loc["shrunk", ["split", "class", "training_class"]].tolist() == ["dev", CLASSES[1], CLASSES[0]]
    assert rows.loc["mirrored", ["split", "class", "training_class"]].tolist() == ["test", "", CLASSES[1]]
    assert list(rows.index[rows["mirrored"]]) == ["mirrored"]
    region = [float(edge) for edge in rows.loc["other-sticker", "training_region"].split()]
    assert region == pytest.approx([30 / 400, 100 / 320, 200 / 400, 270 / 320], abs=0.05)


def test_the_page_shows_each_pair_side_by_side(found):
    with browser_page() as page:
        page.goto((found.root / "pairs.html").as_uri())
        assert page.locator("figure").count() == 6
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 12
        mirrored = page.locator("figure", has_text="Copy, mirrored")
        left, right = (image.bounding_box() for image in mirrored.locator("img").all())
        assert left["x"] + left["width"] <= right["x"]
        assert "training: <b>harmful</b>" in mirrored.inner_text()
        assert page.locator("figure", has_text="The classes differ").locator("code").first.inner_text() == "shrunk"
        assert faults_of(page) == []


def test_a_rerun_from_the_command_line_describes_nothing(found, copied, cluster):
    where = ["-w", copied.url, "--scheduler", cluster.client.scheduler.address]
    outcome = memetrics("leakage", "--labels", "published", *where)
    assert (outcome.status, outcome.json["leaked"], outcome.json["described"]) == (0, {"dev": 3, "test": 3}, 0)
    assert copied.read("leakage/published.parquet") == found.workspace.read("leakage/published.parquet")


def test_the_report_has_the_counts_until_the_splits_change(copied, tmp_path):
    jobs.write_report(copied, ReportSettings(export=tmp_path / "paper"))
    assert (tmp_path / "paper/tables/leakage-published.csv").read_text().splitlines()[1:] == [
        "dev,6,3,50.0,2,1,2 of 3,1.0,0",
        "test,5,3,75.0,2,1,,,1",
    ]
    write_splits(copied, "published", {"viral": "train", "shrunk": "test"})
    assert read_leaks(copied, "published") is None
    assert "Leakage" not in Page(jobs.write_report(copied).report).text


def test_pairs_hold_for_other_labels_with_the_same_splits(copied):
    write_splits(copied, "other", {name: each[0] for name, each in FINISHED.items()} | {"imageless": "test"})
    assert pairs_of(copied, "other") == pairs_of(copied)


def test_finding_nothing_is_stored_too(copied, cluster, tmp_path):
    write_splits(copied, "clean", {"poem": "train", "shrunk": "val"})
    settings = LeakageSettings(labels="clean", out=tmp_path / "pairs.csv", report=tmp_path / "pairs.html")
    assert (find_leakage(copied, settings, cluster).leaked, pairs_of(copied, "clean")) == ({"val": 0}, [])
    assert pd.read_csv(settings.out).empty
    assert "Leakage in the splits of clean" in Page(settings.report).text


def test_a_damaged_result_is_found(copied, cluster):
    copied.write(key := "leakage/published.parquet", copied.read(key)[:-9])
    assert [problem.key for problem in jobs.verify(copied, cluster=cluster).problems] == [key]


def test_on_blank_templates_the_caption_tells_a_copy_from_a_relative(judged, cached, cluster, tmp_path):
    (folder := tmp_path / "source").mkdir()
    blanks = {"blank": scene(3), "flipped": ImageOps.mirror(scene(3)), "other": scene(30)}
    for name, blank in blanks.items():
        blank.save(folder / f"{name}.png")
    shutil.copy(judged.folder / "CM-1.png", folder)
    memes = {f"filler-{number}": ("blank", f"filler {number}") for number in range(9)} | {
        "trained": ("blank", "I like cats"),
        "test-copy": ("blank", "i like CATS!"),
        "test-flipped": ("flipped", "new words"),
        "test-other": ("other", "I like cats"),
        "test-recaptioned": ("blank", "I like dogs"),
    }
    rows = [
        {"meme_id": name, "image": f"{blank}.png", "upper": upper, "lower": "they like fish"}
        for name, (blank, upper) in memes.items()
    ]
    import_rows(cached, cluster, folder, [*rows, {"meme_id": "test-finished", "rendered": "CM-1.png"}])
    write_splits(
        cached, "published", {name: "test" if "test" in name else "train" for name in [*memes, "test-finished"]}
    )

    assert find_leakage(cached, LeakageSettings(labels="published"), cluster).leaked == {"test": 4}
    pairs = read_leaks(cached, "published").to_pandas()
    assert pairs.groupby("meme_id")[["training_id", "kind", "mirrored"]].first().T.to_dict("list") == {
        "test-copy": ["trained", "copy", False],
        "test-finished": ["trained", "copy", False],
        "test-flipped": ["filler-0", "relative", True],
        "test-recaptioned": ["filler-0", "relative", False],
    }
    assert pairs["meme_id"].value_counts().max() <= 5


def test_the_same_file_is_a_copy_whatever_the_table_says_of_it(judged, cached, cluster, tmp_path):
    rows = [{"id": "a", "rendered": "nMM-text.png", "text": "roses"}, {"id": "b", "rendered": "nMM-text.png"}]
    table = write_csv(tmp_path / "memes.csv", rows)
    jobs.import_memes(cached, jobs.ImportSettings(source=table, images=judged.folder), cluster)
    write_splits(cached, "published", {"a": "train", "b": "test"})
    find_leakage(cached, LeakageSettings(labels="published"), cluster)
    assert pairs_of(cached) == [("b", "a", "copy")]


def test_a_published_data_set_is_checked_as_it_comes(judged, workspace, cluster, tmp_path):
    """Finished memes with their text in a table, which is then not read, and a file for each split."""
    splits = {"train": ["CM-1", "reposts/identical"], "val": ["CM-2", "reposts/shrunk", "MI-1"]}

    def row(name):
        return {"id": name, "image": f"{name}.png", "text": name, "label": int("CM" in name)}

    files = [write_csv(tmp_path / f"{split}.csv", [row(name) for name in names]) for split, names in splits.items()]
    where = ["-w", workspace.url, "--scheduler", cluster.client.scheduler.address]
    assert memetrics("import", *files, "--finished", "--images", judged.folder, *where).status == 0
    assert memetrics("labels", *files, "--name", "published", *where[:2]).status == 0
    assert memetrics("leakage", "--labels", "published", *where).json["leaked"] == {"val": 2}
    assert pairs_of(workspace) == [("CM-2", "CM-1", "relative"), ("reposts/shrunk", "reposts/identical", "copy")]


def test_a_copy_that_the_search_misses_is_found_by_its_caption(copied, cluster, monkeypatch):
    write_splits(copied, "crowded", {"viral": "train", "shrunk": "test"})
    monkeypatch.setattr(IndexSearch, "shortlists", lambda *_: defaultdict(list))
    find_leakage(copied, LeakageSettings(labels="crowded"), cluster)
    assert pairs_of(copied, "crowded") == [("shrunk", "viral", "copy")]


@pytest.mark.parametrize(
    ("splits", "advice"),
    [
        ({"viral": None}, "have no splits"),
        ({"viral": "dev", "cats": "test"}, "no training split, only 'dev', 'test'"),
        ({"viral": "train"}, "no validation or test split, only 'train'"),
        ({"viral": "train", "imageless": "test"}, "1 of 1 held-out memes are unusable, such as 'imageless'"),
        ({"unknown": "train", "viral": "test"}, "training memes are unusable, such as 'unknown': it is not in"),
    ],
)
def test_labels_that_cannot_be_checked_are_refused(copied, cluster, splits, advice):
    write_splits(copied, "odd", splits)
    with pytest.raises(InputError, match=advice):
        find_leakage(copied, LeakageSettings(labels="odd"), cluster)
    assert read_leaks(copied, "odd") is None
