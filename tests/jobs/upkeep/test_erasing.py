"""When compact says that a meme is erased, no copy of its text or image is left, and other memes keep theirs."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from memetrics import jobs
from memetrics.corpus.erasure import Captions
from memetrics.results.studies.store import Record, Study
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.traces import contents, holders


def erase(workspace, **chosen):
    jobs.remove(workspace, jobs.RemoveSettings(**chosen))
    return jobs.compact(workspace)


def rejected_rows(workspace):
    tables = (pd.read_parquet(path) for path in Path(workspace.url, "rejected").iterdir())
    return [json.loads(row) for table in tables for row in table["row"]]


@pytest.mark.parametrize(
    ("header", "settings"),
    [("id", {}), ("meme_id", {"id_prefix": "a-"}), ("Key", {"id_prefix": "a-", "columns": {"meme_id": "key"}})],
)
def test_a_memes_rejected_rows_go_however_they_name_it(workspace, tmp_path, header, settings):
    good = [{header: number, "caption": f"caption {number}", "votes": 1} for number in range(6)]
    bad = [{header: 1, "caption": "zebra", "votes": "many"}, {header: 11, "caption": "kept", "votes": "many"}]
    conflicting = {header: 1, "caption": "quartz", "votes": 1}
    assert import_rows(workspace, None, tmp_path / "source", [*good, *bad, conflicting], **settings).rejected == 3
    labels = [{header: number, "label": number % 2, "remark": "plain"} for number in range(6)]
    file = write_csv(tmp_path / "labels.csv", [*labels, {header: 1, "label": 0, "remark": "onyx"}])
    jobs.add_labels(workspace, jobs.LabelsSettings(file=file, name="fun", **settings))
    assert holders(contents(workspace.url), "onyx") == ["rejected/labels-fun.parquet"]

    erase(workspace, ids=settings.get("id_prefix", "") + "1")
    stored = contents(workspace.url)
    assert [holders(stored, word) for word in ("zebra", "quartz", "onyx")] == [[], [], []]
    assert [row["caption"] for row in rejected_rows(workspace)] == ["kept"]


def test_a_short_caption_takes_nothing_of_other_memes(workspace, tmp_path):
    good = [{"id": "gone", "caption": "no"}, *({"id": number, "caption": f"caption {number}"} for number in range(9))]
    others = [
        {"id": "a", "caption": "no way", "votes": "many"},
        {"id": "b", "caption": "yes", "offensive": "no", "votes": "many"},
        {"id": "c", "caption": "no", "votes": "many"},
        {"id": "", "caption": "there is no id", "votes": "many"},
    ]
    import_rows(workspace, None, tmp_path / "no", [*good, *others, {"id": "", "caption": "No!", "votes": "many"}])
    erase(workspace, ids="gone")
    assert [row["caption"] for row in rejected_rows(workspace)] == [row["caption"] for row in others]
    [record] = [json.loads(workspace.read(key)) for key in workspace.keys("runs") if "-import-" in key]
    assert record["settings"]["source"] == str(tmp_path / "no/memes.csv")


def test_an_erased_memes_row_is_not_kept_when_a_later_import_rejects_it(workspace, tmp_path):
    rows = [{"id": number, "caption": f"caption {number}", "votes": 1} for number in range(5)]
    import_rows(workspace, None, tmp_path / "source", [*rows, {"id": "gone", "caption": "zebra", "votes": 1}])
    erase(workspace, ids="gone")
    summary = import_rows(
        workspace, None, tmp_path / "source", [*rows, {"id": "gone", "caption": "zebra", "votes": "many"}]
    )
    jobs.remove(workspace, jobs.RemoveSettings(where="caption = 'zebra'"))
    assert (summary.rejected, holders(contents(workspace.url), "zebra")) == (1, [])


def test_rejected_rows_are_searched_in_any_script_and_through_json(workspace, tmp_path):
    captions = {"a": "когда", "b": "Zébulon steals", "c": "zebra quartz"}
    lines = [json.dumps({"id": each, "caption": captions.get(each, f"about {each}")}) for each in "abcdefghij"]
    lines += [
        json.dumps({"id": "other", "caption": "я никогда не сплю", "votes": "many"}),
        '{"id": "c", "caption": "zebra quartz",}',
    ]
    (tmp_path / "memes.jsonl").write_text("\n".join(lines))
    assert jobs.import_memes(workspace, jobs.ImportSettings(source=tmp_path / "memes.jsonl")).rejected == 2
    in_boxes = [{"boxes": json.dumps([f"box {number}"]), "votes": 1} for number in range(5)]
    in_boxes.append({"boxes": json.dumps(["Zébulon", "steals"]), "votes": "many"})
    assert import_rows(workspace, None, tmp_path / "source", in_boxes).rejected == 1
    erase(workspace, ids=list(captions))
    assert [row.get("id") for row in rejected_rows(workspace)] == ["other"]


@pytest.mark.parametrize(
    "where",
    [r"regexp_matches(caption, '(?i)number nine')", r"upper ~ '.*\bparcels\b.*'", "lower LIKE $$%Zebulon%$$"],
)
def test_a_condition_is_recognised_however_it_spells_a_part_of_the_caption(where):
    captions = Captions([["Zebulon at number nine", "steals parcels"]])
    assert captions.blanked({"where": where, "captions": ["zebulon at number nine"]}) == {
        "where": "(erased)",
        "captions": ["(erased)"],
    }


def test_the_conditions_that_found_a_meme_go_with_it(workspace, tmp_path):
    secret = {"meme_id": "secret", "upper": "my neighbour Zebulon lives at number nine"}
    import_rows(workspace, None, tmp_path / "source", [*meme_rows(), secret])
    jobs.make_set(workspace, jobs.SetSettings(name="found", where="caption ILIKE '%zebulon%nine%'"))
    jobs.make_set(workspace, jobs.SetSettings(name="others", where="caption ILIKE '%coffee%'"))
    with pytest.raises(jobs.InputError):
        jobs.remove(workspace, jobs.RemoveSettings(where="caption LIKE Zebulon"))
    assert erase(workspace, where="regexp_matches(caption, 'Z[e]bulon l')").memes_erased == 1
    stored = contents(workspace.url)
    assert holders(stored, "bulon") == []
    assert "sets/others.parquet" in holders(stored, "%coffee%")


def test_marked_words_go_from_a_studys_answers_scores_and_labels(workspace, tmp_path):
    rows = [*meme_rows(templates=2, each=4), {"meme_id": "secret", "image": "t0.png", "upper": "zebra"}]
    import_rows(workspace, None, tmp_path / "source", rows)
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot"))
    marks = [["zebra"], ["kept"], [], []]
    answers = [
        Record(
            judgment_id=f"j{n}",
            annotator=f"a{n}",
            items=["secret", "m0-0", "m0-1", "m0-2"],
            best=0,
            worst=1,
            anchors=marks,
        )
        for n in range(12)
    ]
    Study(workspace, "pilot").add_records(answers)
    settings = jobs.AnalyzeSettings(study="pilot", save_labels="humor", splits=2, shuffles=99, wait=False)
    jobs.analyze_judgments(workspace, settings)
    assert "labels/humor.parquet" in holders(contents(workspace.url), "zebra")
    erase(workspace, ids="secret")
    stored = contents(workspace.url)
    assert holders(stored, "zebra") == []
    assert {key.partition("/")[0] for key in holders(stored, "kept")} >= {"labels", "studies"}


def test_near_copies_from_the_web_go_with_their_meme(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "release/full-workspace-cf565cf.tar.xz", tmp_path, filter="data")
    workspace = jobs.Workspace(tmp_path / "workspace")
    [download] = workspace.keys("crawls/vision/images")
    near_copy = json.loads(workspace.read(download))["image_id"]
    image = workspace.read(f"images/{near_copy[:2]}/{near_copy}")

    jobs.compact(workspace)  # which erases another meme
    assert {key.partition("/")[0] for key in holders(contents(workspace.url), near_copy)} >= {"crawls", "descriptions"}
    erase(workspace, where="finished")
    stored = contents(workspace.url)
    assert (holders(stored, near_copy), holders(stored, image), workspace.keys("searches")) == ([], [], [])
    assert jobs.verify(workspace).problems == []


@pytest.mark.parametrize(
    ("message", "is_blanked"),
    [
        ("no", True),
        ("0.912  NO!", True),
        ("Cannot draw 'no'.", True),
        ("The first: one does not, simply walk into it.", True),
        ("There is no set 'nope'.", False),
        ("one does not", False),
    ],
)
def test_a_record_quotes_a_caption_or_only_shares_its_words(message, is_blanked):
    captions = Captions([["no"], ["One does not", "simply walk"]])
    assert captions.blanked({"log": [message]}) == {"log": ["(erased)" if is_blanked else message]}
