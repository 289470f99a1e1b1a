"""Annotators' ids that differ only in case are one person's."""

from memetrics.jobs import ImportAnswersSettings, import_answers, read_judgments
from memetrics.results.studies.store import Plan, Record, Study, start_study
from memetrics.storage.workspace import digest
from tests.support.data import write_csv

ITEMS = ["m0-0", "m0-1", "m0-2", "m0-3"]


def answers(tmp_path, *workers):
    answer = {f"item{place}": item for place, item in enumerate(ITEMS, 1)} | {"best": ITEMS[0], "worst": ITEMS[1]}
    return write_csv(tmp_path / "answers.csv", [answer | {"annotator": each} for each in workers])


def add(workspace, file):
    added = import_answers(workspace, ImportAnswersSettings(file=file, study="pilot")).added
    return added, len({record.annotator for record in Study(workspace, "pilot").records()})


def test_in_one_file(tmp_path):
    assert list(read_judgments(answers(tmp_path, "A1x", "a1X", "B2")).annotators) == ["A1x", "B2"]


def test_across_imports(memes, tmp_path):
    assert add(memes, answers(tmp_path, "A1X", "a1x", "B2")) == (3, 2)
    assert add(memes, answers(tmp_path, "A1X", "a1x", "B2")) == (0, 2)
    assert add(memes, answers(tmp_path, "a1X", "A1x", "b2", "b2")) == (1, 2)


def test_what_format_1_imported_is_not_added_again_and_its_two_people_become_one(memes, tmp_path):
    start_study(memes, "pilot", Plan(salt="salt"), [])
    Study(memes, "pilot").add_records(
        [
            Record(judgment_id=f"{digest('salt', name, ITEMS)}-1", annotator=pseudonym, items=ITEMS, best=0, worst=1)
            for name in ("A1x", "a1X", "B2")
            for pseudonym in [f"p-{digest('salt', name)[:10]}"]
        ]
    )
    assert add(memes, answers(tmp_path, "A1x", "a1X", "B2")) == (0, 2)
    assert f"p-{digest('salt', 'B2')[:10]}" in {record.annotator for record in Study(memes, "pilot").records()}
