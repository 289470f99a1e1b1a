"""Named classes, splits, sources' columns and predictions, as the workbench selects and publishes them."""

import pandas as pd
import pyarrow as pa
import pytest

from memetrics.corpus.changes import add_memes
from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import FINISHED, table_of
from memetrics.features import MemetricsError, open_features
from tests.support.stored_results import store_predictions

CLASSES = ["cat", "dog", "a|b`<i>"]
T = pd.DataFrame({"n": range(30)}, [f"{n:03}" for n in range(30)])
T["split"] = ["train"] * 16 + ["dev_seen"] * 4 + ["dev_unseen"] * 4 + ["test"] * 6
T["label"] = (T.n % 3).astype("Int16").mask(T.split == "test")
T["class_name"] = T.label.map(dict(enumerate(CLASSES)))


@pytest.fixture
def features(workspace):
    rows = [
        {"meme_id": each, "boxes": [f"text {n}"], "votes": n, "author": f"user{n}", "split": "theirs", "finished": "?"}
        | ({FINISHED: True, "inferred": "boxes"} if n < 12 else {"template": f"t{n % 4}"})
        for each, n in T.n.items()
    ]
    add_memes(workspace, table_of([*rows[::-1], {"meme_id": "other", "elsewhere": "x"}]))
    table = pa.table({"meme_id": list(T.index), "label": T.label, "score": pa.nulls(30, pa.float64())})
    write_labels(workspace, "topic", table.append_column("split", pa.array(list(T.split))), classes=CLASSES)
    write_labels(workspace, "stars", table, classes=["1", "2", "3"])
    predicted = {"meme_id": ["003", "001"], "class": ["dog", "cat"], "probability": [0.75, 0.25]}
    store_predictions(workspace, "first", pa.table(predicted))
    store_predictions(workspace, "unrelated", pa.table({"meme_id": ["other"], "class": ["cat"]}))
    return open_features(workspace.url)


@pytest.fixture
def publish(tmp_path):
    def publish(chosen, **options):
        chosen.publish(tmp_path / "out", **options)
        table = pd.read_parquet(tmp_path / "out/memes.parquet")
        card = (tmp_path / "out/README.md").read_text()
        listed = card.partition("| Holds |\n|---|---|\n")[2].partition("\n\n")[0]
        assert [line.split("`")[1] for line in listed.splitlines()] == list(table)
        return table.set_index("meme_id"), card

    return publish


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"label": "dog"}, T.label == 1),
        ({"label": 2, "split": "train"}, (T.label == 2) & (T.split == "train")),
        ({"split": "validation"}, T.split.str.startswith("dev")),
        ({"split": "test"}, T.n < 0),
        ({"split": "test", "unclassified": True}, T.split == "test"),
        ({"split": ["dev_seen", "test"], "unclassified": True}, T.split.isin(["dev_seen", "test"])),
        ({"unclassified": True}, T.label.notna()),
    ],
)
def test_classes_and_splits_are_selected(features, choice, expected):
    assert features.select(labels="topic", **choice).ids == list(T.index[expected.fillna(False)])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"labels": "topic", "label": "dogs"}, "Did you mean 'dog'"),
        ({"labels": "topic", "label": 3}, "no class 3"),
        ({"labels": "stars", "label": 1}, "Class number 1 is '2'"),
        ({"labels": "topic", "split": "tran"}, "Did you mean 'train'"),
        ({"labels": "stars", "split": "train"}, "no splits"),
        ({"split": "train"}, "labels=NAME"),
    ],
)
def test_a_class_or_split_that_is_not_there_is_refused(features, choice, message):
    with pytest.raises(MemetricsError, match=message):
        features.select(**choice)


def test_the_frame_and_the_overview_show_classes_and_splits(features):
    frame, expected = features.select(labels="topic").memes(), T.dropna()
    for column in ("label", "class_name", "split"):
        assert frame[column].to_dict() == expected[column].to_dict()
    assert frame["finished"].tolist() == (expected.n < 12).tolist()
    assert frame.loc["000", ["source_split", "source_finished"]].tolist() == ["theirs", "?"]
    assert FINISHED not in frame
    assert features.select(labels="stars").memes().loc["000", "split"] == "theirs"
    assert "classes 'cat': 8, 'dog': 8, 'a|b`<i>': 8; splits 'train': 16, 'dev_seen': 4," in repr(features)


def test_a_data_set_has_its_splits_sources_columns_and_predictions(features, publish):
    chosen = features.select(labels="topic", split=["train", "dev", "test"], unclassified=True)
    table, card = publish(chosen, columns="author")
    pd.testing.assert_frame_equal(table[T.columns[1:]], T[T.columns[1:]], check_dtype=False, check_names=False)
    assert table["author"].tolist() == [f"user{n}" for n in T.n]
    assert table["predicted_first_class"].dropna().to_dict() == {"001": "cat", "003": "dog"}
    assert table["predicted_first_probability"].dropna().to_dict() == {"001": 0.25, "003": 0.75}
    assert not {"fold", "votes", "elsewhere", "predicted_unrelated_class", FINISHED} & set(table)
    for claim in [
        "30 memes, 18 of them on 4 templates. 24 have a class.",
        "| `dog` | 1 | 8 |\n| `` a\\|b`<i> `` | 2 | 8 |",
        "| `test` | 6 |",
        "For 12 of these memes, the captions were read by OCR",
        "PREDICTED by the model `first`",
        "may have been trained on these memes",
        "whether they name people",
    ]:
        assert claim in card
    assert "fold" not in card


def test_no_column_of_a_source_is_published_unasked(features, publish, tmp_path):
    chosen = features.select(labels="topic")
    with pytest.raises(MemetricsError, match="Did you mean 'author'"):
        chosen.publish(tmp_path / "out", columns=["autor"])
    table, card = publish(chosen)
    assert not {"author", "source_split", "source_finished"} & set(table)
    assert "user1" not in table.to_csv() + card
    assert "inferred" in table


def test_memes_without_templates_get_no_claim_about_them(features, publish):
    table, card = publish(chosen := features.select(labels="stars", ids=T.index[4:12]), folds=4)
    assert table["fold"].value_counts().tolist() == [2] * 4
    assert "template" not in card + repr(chosen)
    assert "Predictions" not in card
    assert "| Split |" not in card


def test_columns_can_be_left_out_and_a_misspelt_one_publishes_nothing(features, publish, tmp_path):
    chosen = features.select(labels="stars")
    for without, message in [("autor", "Did you mean 'author'"), (["meme_id"], "needs its `meme_id`")]:
        with pytest.raises(MemetricsError, match=message):
            chosen.publish(tmp_path / "out", without=without)
    assert not (tmp_path / "out").exists()
    table, card = publish(chosen, without=["author", "inferred", "fold"])
    assert not {"author", "inferred", "fold"} & set(table)
    assert ("OCR" in card, "fold" in card) == (True, False)
