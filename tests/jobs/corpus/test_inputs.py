"""The files in tests/inputs, which are invented. Each stands for a kind of file that is easy to misread."""

import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from memetrics import jobs
from memetrics.corpus.images import load_image
from memetrics.corpus.labels import read_labels
from memetrics.jobs import InputError, LabelsSettings, add_labels
from tests.support.cli import memetrics
from tests.support.files import INPUTS, classes, reasons, sha, values

OWL_AND_GOAT = {"m1": "owl one", "m2": "goat two"}


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("pandas_default.json", "caption", OWL_AND_GOAT),
        ("wrapped.json", "caption", OWL_AND_GOAT),
        ("shards", "caption", OWL_AND_GOAT),
        ("ids_formula.csv", "caption", {"1294030472427835001": "owl one", "007": "owl two"}),
        ("cr.xlsx", "caption", {"a": "line one\nline two", "b": "True"}),
        ("backslash.csv", "caption", {"1": 'she said "hi", twice', "2": 'just "wow"', "3": "plain"}),
        ("cyrillic.csv", "caption", {"1": "когда наступил понедельник", "2": "опять на работу"}),
        ("boxes_pandas.csv", "boxes", {"m1": ["when it rings", "twice"], "m2": ["it's fine", "really"]}),
        ("votes_k.csv", "votes", {"1": 1200, "2": 15000, "3": 12}),
        (
            "quote.tsv",
            "caption",
            {"1": '"hello she said', "2": "plain row", "3": 'ends with quote"', "4": '"quoted" and more', "5": "last"},
        ),
    ],
)
def test_tables(workspace, bring, name, column, expected):
    assert bring(INPUTS / name).rejected == 0
    assert values(workspace, column) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("imagefolder", {"1.jpg": "owl one", "2.jpg": "goat two"}),
        ("sidecar", {"00000/001.jpg": "caption 1", "00000/002.jpg": "caption 2"}),
        ("images.zip", {"1.jpg": None, "2.jpg": None}),
        ("heic", {"IMG_0001.HEIC": None, "IMG_0002.JPG": None}),
    ],
)
def test_images(workspace, bring, name, expected):
    assert bring(INPUTS / name).rejected == 0
    assert values(workspace, "caption", by="file") == expected
    assert all(load_image(workspace, image).mode == "RGB" for image in values(workspace, "rendered_id").values())


@pytest.mark.parametrize(("name", "cause"), [("ids_numeric.xlsx", "rounded the id"), ("far_row.xlsx", "a row past")])
def test_refusals(bring, name, cause):
    with pytest.raises(InputError, match=cause):
        bring(INPUTS / name)


def test_a_path_means_that_path(workspace, bring, tmp_path):
    source = shutil.copytree(INPUTS / "wrongdir", tmp_path / "wrongdir")
    train, test = sha(source / "img/train/1.jpg"), sha(source / "test/1.jpg")
    bring(source / "t.csv", images=source / "img")
    assert values(workspace, "template_id") == {"a": train, "b": test}
    shutil.rmtree(source / "test")
    assert bring(source / "t.csv", images=source / "img", id_prefix="x").added == 1
    [reason] = reasons(workspace)
    assert reason.startswith("the image 'test/1.jpg' was not found; 'train/1.jpg' has its name")


def test_images_of_one_name_make_two_memes(workspace, bring):
    bring(INPUTS / "sameName/t.csv", images=INPUTS / "sameName/img")
    assert set(values(workspace, "template_id").values()) == set(map(sha, (INPUTS / "sameName").rglob("1.jpg")))


def test_embedded_images(workspace, bring):
    bring(INPUTS / "hf_bytes.parquet")
    rows = pq.read_table(INPUTS / "hf_bytes.parquet").to_pylist()
    assert values(workspace, "template_id", by="caption") == {row["text"]: sha(row["image"]["bytes"]) for row in rows}
    assert all(load_image(workspace, image) for image in values(workspace, "template_id").values())


def test_scores_that_are_open_are_asked_about(workspace, bring):
    bring(INPUTS / "typo-before.csv")
    with pytest.raises(InputError, match=r"'12,345'.* --decimal point"):
        add_labels(workspace, LabelsSettings(file=INPUTS / "scores_comma.csv", name="scores"))
    for decimal, expected in {"point": [12345, 1200], "comma": [12.345, 1.2]}.items():
        add_labels(workspace, LabelsSettings(file=INPUTS / "scores_comma.csv", name="s", decimal=decimal, midpoint=5))
        assert read_labels(workspace, "s")["score"].to_pylist() == pytest.approx(expected)


def test_classes_by_file(workspace, bring):
    bring(INPUTS / "classes")
    add_labels(workspace, LabelsSettings(file=INPUTS / "classes.csv", name="funny"))
    assert classes(workspace, "funny", by="file") == {"funny/1.jpg": "1", "dull/1.jpg": "0"}


def test_a_typo_is_corrected(workspace, bring):
    bring(INPUTS / "typo-before.csv")
    assert bring(INPUTS / "typo-after.csv", replace=True).revised == 1
    assert values(workspace, "caption")["m1"] == "the kettle sings"


@pytest.mark.parametrize(
    ("name", "columns", "expected"),
    [
        ("harmeme.jsonl", {"label": "labels.0"}, ["not harmful", "somewhat harmful", "very harmful"]),
        ("memotion.csv", {"label": "humour"}, ["funny", "hilarious", "not_funny", "very_funny"]),
        ("multioff.csv", {}, ["Non-offensiv", "Non-offensiv", "offensive"]),
    ],
)
def test_published_benchmarks(workspace, bring, name, columns, expected):
    bring(INPUTS / "benchmarks" / name, images=INPUTS / "benchmarks/img", finished=True)
    add_labels(workspace, LabelsSettings(file=INPUTS / "benchmarks" / name, name="own", columns=columns))
    assert sorted(classes(workspace, "own").values()) == expected


def test_words_tell_classes_apart_without_templates(workspace, bring, cluster, tmp_path):
    bring(table := INPUTS / "no-templates.csv")
    add_labels(workspace, LabelsSettings(file=table, name="funny"))
    jobs.train(workspace, jobs.TrainSettings(labels="funny", model="words", name="words"), cluster)
    jobs.predict(workspace, jobs.PredictSettings(model="words", out=tmp_path / "out.csv"), cluster)
    answers = pd.read_csv(tmp_path / "out.csv").merge(pd.read_csv(table), left_on="meme_id", right_on="id")
    assert len(answers) > 30
    assert ((answers["probability"] > 0.5) == answers["label"]).all()


FIVE = {"cat": 1, "dog": 0.5, "bee": 0, "owl": -0.5, "fox": -0.5}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("bws_long.csv", [], FIVE),
        ("bws_qualtrics_grid.csv", ["--map", "2=most", "--map", "1=least"], FIVE),
        ("bws_nbsp.csv", [], {"cat nap": 1, "dog": 0, "owl": -0.5, "fox": -0.5}),
        ("bws_mturk_suffix.csv", ["--column", "item=Input.system*"], {"sysA": 1, "sysB": -1, "sysC": 1}),
        (
            "bws_misspelt_header_silent.csv",
            ["--column", "item=Item1,Itme2,Item3,Item4"],
            {"cat": 1, "fox": 0.5, "dog": 0, "bee": 0, "owl": -1},
        ),
    ],
)
def test_best_worst_files(name, options, expected):
    scores = memetrics("bws", "score", INPUTS / name, *options).json["scores"]
    assert {row["item"]: row["score"] for row in scores} == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bws_misspelt_header_silent.csv", "'Itme2'"),
        ("bws_qualtrics_grid.csv", "--map 2=best --map 1=worst"),
        ("bws_mturk_suffix.csv", "Likely are:\n--column 'item=Input.sum*'\n--column 'item=Input.system*'"),
    ],
)
def test_best_worst_files_that_leave_a_doubt(name, cause):
    outcome = memetrics("bws", "score", INPUTS / name)
    assert outcome.status == 2
    assert cause in outcome.json["error"]
