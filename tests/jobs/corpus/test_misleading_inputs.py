"""Files in tests/inputs, which are invented, and others of their kinds. Each invites a wrong label or caption."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from memetrics.corpus.images import decode
from memetrics.features import open_features
from memetrics.storage.errors import RowError
from tests.support.cli import memetrics
from tests.support.data import encoded, import_rows, meme_rows, picture, write_csv
from tests.support.files import INPUTS, classes, values, write_folder


@pytest.fixture
def run(workspace, monkeypatch):
    """Runs a command line in tests/inputs."""
    monkeypatch.chdir(INPUTS)

    def run(line, status=0):
        outcome = memetrics(*shlex.split(line), "-w", workspace.url)
        assert outcome.status == status, outcome.stdout
        return outcome.json

    return run


@pytest.fixture
def refusal(run):
    return lambda line: run(line, status=2)["error"]


def advised(message, start):
    """Returns the command on the line that starts so."""
    [line] = (line for line in message.splitlines() if line.startswith(start))
    return line.partition(": memetrics ")[2]


def test_a_tools_task_numbers_do_not_pass_for_meme_ids(workspace, run, refusal):
    run("import studio/memes.csv --images studio/img --finished")
    message = refusal("labels studio/export.csv --name y --column label=choice")
    assert "4 of 4 rows contradict the meme that has their id" in message
    assert workspace.keys("labels") == []
    run(advised(message, "To find the memes by their image files"))
    assert classes(workspace, "y") == {"1": "funny", "2": "funny", "3": "not funny", "4": "not funny"}


@pytest.mark.parametrize(
    ("header", "field"), [("upper", "caption"), ("caption", "caption"), ("image", "image"), ("template", "template")]
)
def test_a_row_that_contradicts_its_meme_is_rejected_and_counted_by_its_cause(workspace, run, tmp_path, header, field):
    memes = [row | {"template": row["image"][:2], "caption": f"{row['upper']} {row['lower']}"} for row in meme_rows()]
    import_rows(workspace, None, tmp_path, [{key: row[key] for key in row if key != "caption"} for row in memes])
    rows = [{"id": row["meme_id"], header: row[header].upper(), "label": row["votes"] % 2} for row in memes]
    rows[0][header], rows[-1][header] = rows[-1][header], rows[0][header]
    rows[1]["label"] = "maybe"
    summary = run(f"labels {write_csv(tmp_path / 'labels.csv', rows)} --name y")
    assert sorted(classes(workspace, "y")) == [row["id"] for row in rows[2:-1]]
    assert list(summary["causes"].values()) == [2, 1]
    assert next(iter(summary["causes"])) == f"its {field} is ..., and that of the meme is ..."


def test_a_retyped_caption_is_no_contradiction(workspace, run, tmp_path):
    import_rows(
        workspace, None, tmp_path, [{"id": 1, "text": "when the build is green"}, {"id": 2, "text": "it's late"}]
    )
    rows = [{"id": 1, "text": "When the bulid is green.", "label": 1}, {"id": 2, "text": "It\u2019s late", "label": 0}]
    assert run(f"labels {write_csv(tmp_path / 'labels.csv', rows)} --name y")["labelled"] == 2


@pytest.mark.parametrize("disputed", [1, 4])
def test_raw_annotations_are_refused_rather_than_cut_to_the_unanimous_memes(memes, refusal, tmp_path, disputed):
    rows = [
        {"id": meme["meme_id"], "annotator": person, "label": (number + (person == "c" and number < disputed)) % 2}
        for number, meme in enumerate(meme_rows(6, 4))
        for person in "abc"
    ]
    message = refusal(f"labels {write_csv(tmp_path / 'raw.csv', rows)} --name y")
    assert f"24 memes have several rows, and those of {disputed} disagree" in message
    assert memes.keys("labels") == []


def test_lists_of_votes_are_not_read_as_several_classes(run):
    assert not any(
        "labels_str.0" in note for note in run("import annotator_votes.json --column caption=tweet_text")["notes"]
    )
    summary = run("labels annotator_votes.json --name z --column label=labels_str")
    assert (summary["stored_as"], summary["answers"]) == (["z"], 15)
    assert summary["classes"] == {"NotHate": 3, "Racist": 1, "Sexist": 1}


def test_items_that_qualtrics_piped_in_come_from_each_response():
    scores = memetrics("bws", "score", INPUTS / "qualtrics_piped.csv").json["scores"]
    expected = {"cat": 1, "dog": 0.4, "bee": 0, "owl": -0.2, "fox": -1}
    assert {each["item"]: each["score"] for each in scores} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("its_1252", "it\u2019s"),
        ("naive_1252", "naïve"),
        ("caps_1252", "CAFÉ"),
        ("caps_1251", "КОГДА НАСТУПИЛ ПОНЕДЕЛЬНИК"),
    ],
)
def test_short_files_in_old_code_pages(workspace, run, name, words):
    run(f"import encoding/{name}.csv")
    assert any(words in caption for caption in values(workspace, "caption").values())


def test_dates_with_the_day_first_compare_as_dates(workspace, run):
    run("import dates.csv")
    run("""set recent --where "date >= '2019-09-01'" """)
    assert set(open_features(workspace.url).ids("recent")) == {"sep3", "sep10"}


def test_class_numbers_mean_what_each_parquet_file_says(workspace, run):
    run("import hf/train.parquet hf/test.parquet")
    run("labels hf/train.parquet hf/test.parquet --name y")
    expected = {f"{letter}{n}": name for letter, name in [("h", "hateful"), ("n", "not_hateful")] for n in range(1, 5)}
    assert classes(workspace, "y") == expected


@pytest.mark.parametrize(
    ("folder", "memes", "expected"),
    [
        ("fiftyone", 6, {"dull": 2, "funny": 2}),
        ("synology", 4, {"dull": 2, "funny": 2}),
        ("gallery", 3, {"dull": 1, "funny": 2}),
    ],
)
def test_folders_by_class_as_other_programs_leave_them(run, folder, memes, expected):
    assert run(f"import {folder}")["added"] == memes
    assert run(f"labels {folder} --name y")["classes"] == expected


def test_structured_text_is_never_a_caption(workspace, refusal, tmp_path):
    assert "'text' holds structured data" in refusal("import telegram/result.json --finished --column image=photo")
    (tmp_path / "posts.json").write_text(json.dumps([{"id": 1, "caption": {"rendered": "<p>hello</p>"}}]))
    assert "--column caption=caption.KEY" in refusal(f"import {tmp_path}/posts.json")
    assert workspace.keys("memes") == []


@pytest.mark.parametrize("name", ["float01", "grey12", "grey16_white_is_zero"])
def test_deep_greys_keep_their_shades(name):
    pixels = np.asarray(decode((INPUTS / f"pictures/{name}.tif").read_bytes()))
    left, right = np.split(pixels, 2, axis=1)
    assert (left, right) == (pytest.approx(64, abs=1), pytest.approx(192, abs=1))


def test_an_image_whose_numbers_have_no_known_range_is_rejected():
    with pytest.raises(RowError, match="which is white"):
        decode(encoded(Image.fromarray(np.full((8, 8), 900, np.float32)), "TIFF"))


def test_a_file_without_a_header_is_told_so_and_loses_no_row(workspace, run, refusal, tmp_path):
    run("import mami/test/Test.csv --finished")
    assert "has no header" in refusal("labels mami/test_labels.txt --name y")
    assert "has no header" in refusal("labels mami/test_labels.txt --name y --column image=15001.jpg --column label=1")
    (tmp_path / "mended.tsv").write_text("image\tlabel\ta\tb\tc\td\n" + (INPUTS / "mami/test_labels.txt").read_text())
    run(f"labels {tmp_path}/mended.tsv --name y")
    labels = open_features(workspace.url).select(labels="y").memes().set_index("file")["label"]
    assert labels.sort_index().tolist() == [1, 0, 1, 0]


def test_a_refusal_starts_with_its_first_cause(run, refusal):
    run("import bad_score_memes.csv")
    message = refusal("labels bad_score_labels.csv --name y")
    assert all(words in message.splitlines()[1] for words in ("line 2", "about 0.75"))
    assert "--midpoint" not in message


def test_one_unknown_split_is_refused_and_not_ignored(memes, run, refusal, tmp_path):
    table = pd.DataFrame(meme_rows(6, 4)).assign(label=[0, 1] * 12, split=["train"] * 16 + ["tset"] + ["test"] * 7)
    table.to_csv(tmp_path / "labels.csv", index=False)
    message = refusal(f"labels {tmp_path}/labels.csv --name y")
    assert ("'tset'" in message, "line 18" in message, memes.keys("labels")) == (True, True, [])
    assert run(advised(message, "To do without splits"))["splits"] == {}


ANIMALS = {"cat": "funny", "dog": "funny", "owl": "dull", "fox": "dull"}
EXPORTS = {
    "nested": lambda name: {"data": {"image": f"/data/upload/1/8f3a9c10-{name}.png"}},
    "uploaded": lambda name: {"image": f"/data/upload/3/8f3a9c10-{name}.png"},
    "external id": lambda name: {"External ID": f"{name}.png"},
    "text": lambda name: {"data": f"The {name} is late again"},
}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_contradiction_is_found_under_any_header(workspace, run, refusal, tmp_path, export):
    def labels(order):
        rows = [{"id": n, "label": ANIMALS[name]} | EXPORTS[export](name) for n, name in enumerate(order, 1)]
        (tmp_path / "export.json").write_text(json.dumps(rows))
        return f"labels {tmp_path}/export.json --name y"

    run("import studio/memes.csv --images studio/img --finished")
    message = refusal(labels(reversed(ANIMALS)))
    assert "4 of 4 rows contradict" in message
    run(labels(ANIMALS) if export == "text" else advised(message, "To find the memes by their image files"))
    assert classes(workspace, "y") == dict(zip("1234", ANIMALS.values(), strict=True))
    assert run(labels(ANIMALS))["labelled"] == 4


def test_an_image_in_the_folders_of_two_classes_gets_neither(workspace, run, tmp_path):
    files = {f"{name}/{n}.png": picture(n) for n, name in enumerate(["funny", "dull"] * 3)}
    folder = write_folder(tmp_path / "pictures", files | {"dull/8.png": picture(0), "dull/9.png": picture(1)})
    run(f"import {folder}")
    summary = run(f"labels {folder} --name y")
    assert (summary["classes"], summary["unknown"]) == ({"dull": 3, "funny": 2}, 0)
    assert summary["causes"] == {
        "the image ... has another label under another path": 2,
        "the image ... is labelled under another path": 1,
    }


def test_folders_that_are_no_classes(run, refusal, tmp_path):
    others = ["_unlabeled/batch1", "to_label", "unlabelled_images", "_trash", "lost+found"]
    files = {f"{name}/{n}.png": picture(n) for n, name in enumerate(["funny", "dull", *others, "funny/thumbs"])}
    folder = write_folder(tmp_path / "pictures", files)
    run(f"import {folder}")
    assert "'funny' has images, and so has its folder 'funny/thumbs'" in refusal(f"labels {folder} --name y")
    shutil.rmtree(folder / "funny/thumbs")
    assert run(f"labels {folder} --name y")["classes"] == {"dull": 1, "funny": 1}


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"a.csv": "m0-0,odd\nm0-1,dull\nm0-2,funny"}, "--column meme_id=m0-0 --column label=odd", "has no header"),
        ({"a.txt": "1 1\n2 0\n3 1"}, "", "has no header"),
        ({"a.csv": 'id,label\nm0-0,"1,1,0"\nm0-1,0|0|0'}, "", "--column answers=label"),
        ({"a.csv": "id,label,set\nm0-0,1,train\nm0-1,0,test"}, "", "--column split=set"),
        ({"a.csv": "id,label\nm0-0,mean\nm0-1,kind", "b.csv": "id,label\nm0-2,0\nm0-3,1"}, "", "--map NUMBER=NAME"),
    ],
)
def test_labels_that_would_be_misread_are_refused(memes, refusal, tmp_path, files, options, cause):
    folder = write_folder(tmp_path / "given", files)
    assert cause in refusal(f"labels {' '.join(str(folder / name) for name in files)} --name y {options}")
    assert memes.keys("labels") == []


def test_a_column_may_be_named_after_one_of_its_classes(memes, run, tmp_path):
    (tmp_path / "labels.csv").write_text("tweet,humor\nm0-0,humor\nm0-1,none")
    assert run(f"labels {tmp_path}/labels.csv --name y --column meme_id=tweet --column label=humor")["labelled"] == 2


def test_a_list_of_captions_is_not_offered_its_first_as_a_header(refusal, tmp_path):
    (tmp_path / "captions.txt").write_text("when the build is green\nwhen it is not")
    assert "no header" in refusal(f"import {tmp_path}/captions.txt")
