"""A release's workspace with every kind of stored thing opens whole in this one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from memetrics import jobs
from memetrics.features import open_features
from memetrics.results.kinds import is_owned
from memetrics.results.studies.look import memes_as_shown
from memetrics.results.studies.store import Study
from memetrics.storage.migration import for_reading
from tests.release.full_workspace import CORRECTED, NEW_CAPTION, OLD_CAPTION, REMOVED, REMOVED_CAPTION, observe
from tests.support.traces import contents, holders

ARCHIVES = sorted(Path(__file__).parent.glob("full-workspace-*.tar.xz"))
FOLDERS = """
    comparisons corrections crawls descriptions drafts experiments features.zarr filters fits hub identifications images
    imports labels leakage memes models positions predictions rejected removed runs searches sets studies suggestions
    template_links uploads
"""


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path / "workspace"


@pytest.fixture
def expected(stored):
    """What the release itself read from the workspace."""
    return json.loads(stored.with_name("expected.json").read_bytes())


def test_every_stored_thing_has_the_values_that_its_release_read(stored, expected):
    assert {path.name for path in stored.iterdir() if path.is_dir()} >= set(FOLDERS.split())
    seen = observe(stored)
    for name, values in expected.items():
        assert values, name
        assert seen[name] == values, name
    assert seen["captions"][CORRECTED] == NEW_CAPTION
    assert REMOVED not in seen["captions"]
    assert seen["groups"]["twin-0"] == seen["groups"]["twin-5"]  # two files of one picture
    assert seen["verdicts"]["twin-0"] == "FM"  # a person's


def test_a_study_that_had_begun_keeps_its_look(stored, tmp_path):
    def looks(workspace):
        memes = memes_as_shown(Study(workspace, "pilot"))
        return {key: list(map(list, meme["positions"])) for key, meme in memes.items()}

    before = looks(for_reading(jobs.Workspace(stored)))
    assert [] in before.values()  # their text was beneath the picture
    (tmp_path / "boxes.csv").write_text("template,x,y,width,height\n*,0,0,1,0.3\n*,0,0.7,1,0.3\n")
    jobs.add_positions(stored, jobs.PositionsSettings(file=tmp_path / "boxes.csv"))
    assert looks(jobs.Workspace(stored)) == before
    assert jobs.design_study(stored, jobs.DesignSettings(study="pilot")).text_beneath == []


def test_it_verifies_and_reports(stored):
    assert jobs.verify(stored).problems == []
    page = Path(jobs.write_report(stored).report).read_text(encoding="utf-8")
    for part in ("Predicting planted", "Best-worst judgments: simulated", "The set filtered", "data:image/jpeg"):
        assert part in page


def test_its_model_gives_the_same_answers_from_the_cached_vectors(stored, expected, tmp_path):
    shutil.rmtree(stored / "predictions")
    jobs.predict(stored, jobs.PredictSettings(model="first", out=tmp_path / "again.csv"))
    again = pd.read_csv(tmp_path / "again.csv", index_col="meme_id")["probability"].to_dict()
    assert again == pytest.approx(expected["predictions"], abs=1e-4)


def test_its_predictions_are_served_and_said_to_have_no_record(stored, expected, caplog):
    median = np.median(list(expected["predictions"].values()))
    jobs.make_set(stored, jobs.SetSettings(name="liked", where=f"predictions.first.probability > {median}"))
    liked = [meme_id for meme_id, probability in expected["predictions"].items() if probability > median]
    assert sorted(open_features(stored).ids("liked")) == sorted(liked)
    assert "cannot be vouched for" in caplog.text


def test_once_migrated_it_has_the_same_values_and_only_keys_that_a_kind_owns(stored, expected):
    jobs.write_report(stored)
    assert json.loads((stored / "memetrics.json").read_bytes()) == {"format_version": 3}
    seen = observe(stored)
    assert {name: seen[name] for name in expected if name != "jobs"} == {
        name: values for name, values in expected.items() if name != "jobs"
    }
    assert [key for key in contents(stored) if not is_owned(key)] == []


def test_what_it_removed_can_be_brought_back(stored):
    jobs.remove(stored, jobs.RemoveSettings(undo=True))
    features = open_features(stored)
    assert features.select().memes()["caption"][REMOVED] == REMOVED_CAPTION
    assert len(features.ids("unwanted")) == 3


def test_what_it_removed_or_corrected_can_be_erased(stored, expected):
    for caption in (REMOVED_CAPTION, OLD_CAPTION):
        assert holders(contents(str(stored)), caption)
    jobs.compact(stored)
    for caption in (REMOVED_CAPTION, OLD_CAPTION):
        assert holders(contents(str(stored)), caption) == []
    assert jobs.verify(stored).problems == []
    features = open_features(stored)
    assert features.select().memes()["caption"].to_dict() == expected["captions"]
    vectors = features.matrix("minilm+dinov2", sorted(expected["captions"]))
    np.testing.assert_array_equal(vectors[:, ::96], expected["vectors"])
