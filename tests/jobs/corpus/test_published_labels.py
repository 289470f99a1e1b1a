"""Labels as the field's data sets publish them."""

import json
import re
import shlex

import pandas as pd
import pytest

from memetrics.corpus.labels import LABEL_TABLES, class_names, read_labels
from memetrics.jobs import ImportSettings, InputError, LabelsSettings, add_labels, import_memes
from tests.support.cli import memetrics
from tests.support.data import import_rows, picture, write_csv

IDS = list("abcdefgh")
HARM = ["not harmful", "very harmful", "somewhat harmful", "not harmful"] * 2


@pytest.fixture
def label(workspace, cluster, tmp_path):
    import_rows(workspace, cluster, tmp_path, [{"id": name, "caption": name} for name in IDS])

    def label(files, **settings):
        for name, rows in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            if name.endswith(".csv"):
                write_csv(tmp_path / name, rows)
            else:
                (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return add_labels(workspace, LabelsSettings(file=[tmp_path / name for name in files], name="harm", **settings))

    return label


def stored(workspace, name="harm"):
    names = class_names(workspace, name)
    rows = read_labels(workspace, name).to_pylist()
    return {row["meme_id"]: None if row["label"] is None else names[row["label"]] for row in rows}


def rows(values, ids=IDS, **more):
    return [{"id": name, "label": value, **more} for name, value in zip(ids, values, strict=False)]


def pasted(text):
    """Runs each command that ends a line of the text."""
    return [memetrics(*shlex.split(command)) for command in re.findall(r"(?<!`)memetrics (.*)", text)]


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (HARM, {"not harmful": 4, "somewhat harmful": 2, "very harmful": 2}),
        (["offensive", "Non-offensiv", "offensive"], {"Non-offensiv": 1, "offensive": 2}),
        (["Hate  speech", "hate speech", "hate speech", "none", "N/A"], {"none": 1, "hate speech": 3}),
        ([0, 1, 2, "2.0", 0, 0, 1, 1], {"0": 3, "1": 3, "2": 2}),
        (["yes", "no", "none", "TRUE"], {"0": 1, "1": 2}),
        (["drôle", "dro\u0302le", "plat"], {"drôle": 2, "plat": 1}),
        (["hateful", "normal"], {"normal": 1, "hateful": 1}),
        (["f", "m", "x", "f"], {"f": 2, "m": 1, "x": 1}),
    ],
)
def test_classes_keep_their_names_and_a_negated_one_comes_first(label, values, classes):
    assert list(label({"harm.csv": rows(values)}).classes.items()) == list(classes.items())


@pytest.mark.parametrize("file", ["harm.jsonl", "harm.csv"])  # to CSV, a list is written as pandas does
def test_a_field_inside_a_list_or_an_object(workspace, label, file):
    table = [{"id": name, "labels": [harm, "x"], "meta": {"harm": harm}} for name, harm in zip(IDS, HARM, strict=True)]
    for path in ("labels.0", "meta.harm"):
        label({file: table}, columns={"label": path})
        assert stored(workspace) == dict(zip(IDS, HARM, strict=True))


def test_classes_that_differ_only_in_punctuation_are_merged_or_renamed_first(label):
    table = {"harm.csv": rows(["not funny", "not funny", "not_funny.", "funny"])}
    with pytest.raises(InputError, match="If they are one, add --map") as refusal:
        label(table)
    advice = re.search("--map '(.*?)'", str(refusal.value))[1]
    assert list(label(table, map=[advice]).classes.items()) == [("not funny", 3), ("funny", 1)]
    assert len(label({"grades.csv": rows(["B", "B+", "C"])}, map=["B+=B plus"]).classes) == 3


def test_map_merges_and_drops_classes(workspace, label):
    merged = label({"harm.csv": rows(HARM)}, map=["Very Harmful=harmful", "somewhat harmful=harmful"])
    assert merged.classes == {"not harmful": 4, "harmful": 4}
    label({"harm.csv": rows(HARM[:4])}, map={"very harmful": 1, "somewhat harmful": "", "not harmful": 0})
    assert stored(workspace) == {"a": "0", "b": "1", "d": "0"}


def test_a_meme_with_several_classes_gets_yes_or_no_for_each(workspace, label):
    label({"before.csv": rows(HARM)})
    summary = label({"harm.jsonl": rows([["Smears", "Name calling"], ["Smears"], [], None])})
    assert (summary.labelled, summary.empty, LABEL_TABLES.names(workspace)) == (3, 1, summary.stored_as)
    assert summary.classes == {"Name calling": 1, "Smears": 2}
    assert stored(workspace, "harm.smears") == {"a": "1", "b": "1", "c": "0"}
    assert stored(workspace, "harm.name-calling") == {"a": "1", "b": "0", "c": "0"}
    assert [each.json["classes"] for each in pasted(str(summary))] == [{"Smears": 2}]


@pytest.mark.parametrize(
    "names",
    [
        ("train.jsonl", "dev_seen.jsonl", "test.jsonl"),
        ("Training_memes.csv", "ValidationMemes.csv", "Testing_memes.csv"),
        ("train/labels.csv", "val/labels.csv", "test/labels.csv"),
    ],
)
def test_splits_come_from_file_names_and_the_test_split_needs_no_labels(workspace, label, names):
    tables = [rows(HARM, "abcd"), rows(HARM, "ef"), [{"id": "g"}, {"id": "h"}]]
    summary = label(dict(zip(names, tables, strict=True)), columns={"label": "label"})
    assert summary.splits == dict(zip((re.split(r"[./]", name)[0] for name in names), [4, 2, 2], strict=True))
    assert (summary.labelled, stored(workspace)["g"]) == (6, None)


def test_splits_come_from_a_column_unless_it_means_something_else(label):
    table = rows(HARM, "abcd", split="Train") + rows(HARM, "ef", split="test") + rows(HARM, "g")
    summary = label({"harm.csv": table})
    assert (summary.splits, summary.labelled, "1 memes are in no split" in str(summary)) == (
        {"train": 4, "test": 2},
        7,
        True,
    )
    assert label({"harm.csv": rows([0, 1], "ab", split="train") + rows([-1, -1], "cd", split="test")}).labelled == 2
    assert label({"harm.csv": table}, columns={"split": ""}).splits == {}
    assert label({"one.csv": rows(HARM, "ab"), "two.csv": rows(HARM, "cd")}).labelled == 4


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"harm.csv": rows(HARM)}, {"map": ["very harmfull=x"]}, "'very harmfull'.*Did you mean 'very harmful'"),
        ({"train.csv": rows(HARM), "val.csv": rows(HARM, "ba")}, {}, "2 memes are in two splits: the id 'b'"),
        ({"train.csv": rows(HARM, "abc"), "val.csv": rows("xx", "de")}, {}, "split 'val' has only one class, 'x'"),
        ({"train.csv": rows(HARM, "abc"), "rest.csv": rows(HARM, "de")}, {}, "what the split 'rest' is for"),
        ({"harm.csv": [{"id": "a", "score": 1}]}, {"map": ["1=x"]}, "holds scores"),
        ({"harm.jsonl": rows([[0, 1], [1, 0]])}, {}, "lists of yes and no"),
        ({"harm.jsonl": rows([[0, 1, 1], [1, 1, 1]])}, {}, "several people's answers"),
        (
            {"harm.csv": rows(HARM, "ab", split="pilot") + rows(HARM, "cd", split="test")},
            {},
            "what the split 'pilot' is for .*line 2",
        ),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(workspace, label, tmp_path, files, settings, message):
    def contents():
        return {key: workspace.read(key) for folder in ("labels", "sets", "rejected") for key in workspace.keys(folder)}

    label({"before.csv": rows([1, 0, "maybe", 1])})
    before = contents()
    with pytest.raises(InputError, match=message):
        label(files, **settings)
    assert contents() == before


@pytest.mark.parametrize(
    ("table", "outcomes"),
    [
        (rows([1, 2, 4, 5]), [{"0": 2, "1": 2}, {"1": 1, "2": 1, "4": 1, "5": 1}]),
        (rows([0.1, 0.2, 0.45]), [{"0": 2, "1": 1}]),
        (
            [{"id": "a", "humour": "funny", "it's rude": "no"}, {"id": "b", "humour": "not_funny", "it's rude": "yes"}],
            [{"not_funny": 1, "funny": 1}, {"0": 1, "1": 1}],
        ),
    ],
)
def test_every_command_in_a_refusal_works_when_pasted(label, table, outcomes):
    with pytest.raises(InputError) as refusal:
        label({"my labels.csv": table})
    assert [each.json["classes"] for each in pasted(str(refusal.value))] == outcomes


def test_the_hint_of_import_covers_all_splits_and_works_when_pasted(workspace, cluster, tmp_path):
    for split, ids in {"train": "abcd", "val": "ef"}.items():
        table = pd.DataFrame({"id": list(ids), "text": list(ids), "labels": [[each, "x"] for each in HARM[: len(ids)]]})
        table.to_json(tmp_path / f"{split}.jsonl", orient="records", lines=True)
    sources = [tmp_path / "train.jsonl", tmp_path / "val.jsonl"]
    [outcome] = pasted(str(import_memes(workspace, ImportSettings(source=sources, id_prefix="h-"), cluster)))
    assert outcome.json["splits"] == {"train": 4, "val": 2}
    assert stored(workspace, "labels")["h-c"] == "somewhat harmful"


def test_without_ids_memes_are_matched_by_their_file_and_never_guessed(workspace, cluster, tmp_path):
    paths = ["funny/1.png", "dull/1.png", "dull/2.png", "dull/3.png"]
    for seed, path in enumerate(paths):
        (tmp_path / "images" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / path).write_bytes(picture(seed))
    import_memes(workspace, ImportSettings(source=tmp_path / "images"), cluster)
    written = {"funny/1.png": 1, r"C:\data\Dull\1.png": 0, "2.png": 0, "1.png": 1, "funny/3.png": 1}
    file = write_csv(tmp_path / "labels.csv", [{"filename": path, "label": value} for path, value in written.items()])
    summary = add_labels(workspace, LabelsSettings(file=file, name="harm"))
    files = pd.read_parquet(workspace.url_of("memes")).set_index("meme_id")["file"]
    assert {files[name]: value for name, value in stored(workspace).items()} == dict(zip(paths, "100", strict=False))
    assert (summary.rejected, summary.unknown) == (1, 1)


def test_captions_that_come_later_join_their_finished_memes_and_so_do_labels(workspace, cluster, tmp_path):
    table = [{"image": f"{name}.png", "words": f"about {name}", "label": name == "a"} for name in "ab"]
    assert "No row has a caption" in str(import_rows(workspace, cluster, tmp_path, table, finished=True))
    settings = {"columns": {"caption": "words"}}
    again = import_rows(workspace, cluster, tmp_path, table, finished=True, **settings)
    assert (again.added, again.revised) == (0, 2)
    assert add_labels(workspace, LabelsSettings(file=tmp_path / "memes.csv", name="harm", **settings)).labelled == 2
    assert import_rows(workspace, cluster, tmp_path, table, finished=True, again=True, **settings).added == 0
