"""diagnose, on memes with planted faults, and predict on a folder of images."""

import shutil

import numpy as np
import pandas as pd
import pytest

from memetrics import jobs
from memetrics.corpus.sets import read_set
from memetrics.features import open_features
from tests.support.cli import memetrics
from tests.support.data import import_rows, picture, write_csv
from tests.support.planted import planted_memes, store_labels, store_planted
from tests.support.report import Page
from tests.support.scenes import macro, scene
from tests.support.store import vectors_of


def sentence(seed):
    letters = np.random.default_rng(seed).choice(list("abcdefghijklmnopqrstuvwxyz"), (9, 6))
    return " ".join(map("".join, letters))


def diagnosed(workspace, **settings):
    return jobs.diagnose(workspace, jobs.DiagnoseSettings(labels="y", **settings))


def test_planted_faults_are_found_listed_and_shown(tmp_path):
    memes = planted_memes(noise=0.05).drop(columns="template")
    memes = memes.assign(text=list(map(sentence, range(200))), split=["train"] * 150 + ["test"] * 50)
    strength = pd.Series(vectors_of(memes.index)[:, 0], memes.index)
    flipped = list(strength.abs().nlargest(4).index)
    memes.loc[flipped, "label"] = 1 - memes.loc[flipped, "label"]
    train, test = (
        [list(own.index[own["label"] == n].difference(flipped)) for n in (0, 1)] for own in (memes[:150], memes[150:])
    )
    planted = {(train[0][0], train[1][0]): "!", (train[0][1], test[1][0]): " <b>", (train[1][2], test[1][1]): " lol"}
    for (first, second), added in planted.items():
        memes.loc[second, "text"] = memes.loc[first, "text"].upper() + added
    workspace = store_planted(tmp_path, memes)

    found = diagnosed(workspace)
    copy, conflict_across, agreeing_across = map(set, planted)
    assert (found.pairs, found.crossing, found.conflicting) == ({"copy": 1, "same caption": 2}, 2, 2)
    assert [{pair.first, pair.second} for pair in found.conflicts] == [copy, conflict_across]
    assert set(found.suspects[:4]) == set(flipped)
    assert "3 pairs of look-alikes, 2 across splits and 2 with conflicting labels" in found.finding
    assert set(read_set(workspace, "y-crossing").to_pylist()) == conflict_across | agreeing_across
    assert set(read_set(workspace, "y-conflicts").to_pylist()) == copy | conflict_across
    assert read_set(workspace, "y-suspects").to_pylist() == found.suspects

    by_cv = jobs.cross_validate(workspace, jobs.CrossValidationSettings(labels="y", models="signal", head="linear"))
    assert (found.scores["official"].auroc, by_cv.fitted) == (by_cv.models["signal"].auroc, 1)
    assert found.scores["without_look_alikes"].memes == 48
    page = Page(found.page)
    assert found.finding in page.text
    assert "<B>" not in page.text
    assert "<b>" in page.text
    assert "b" not in page.tags

    store_labels(workspace, tmp_path, memes.assign(label=1 - memes["label"]))
    assert "diagnosis" in [each.kind for each in jobs.status(workspace).stale]


def test_labels_that_follow_the_template_are_called_that(tmp_path):
    memes = planted_memes()
    memes = memes.assign(text=list(map(sentence, range(200))), label=memes["template"].str[-1].astype(int) % 2)

    def of_template(ids):
        return 3 * np.sin(9 * vectors_of(memes["template"][ids])) + 0.1 * vectors_of(ids)

    found = diagnosed(store_planted(tmp_path, memes, make=of_template))
    assert (found.families, found.pairs, found.scores["template"].accuracy) == (20, {}, 1)
    assert "the template alone scores as well" in found.finding
    assert found.scores["family_folds"].accuracy < found.scores["random_folds"].accuracy - 0.1


def test_random_labels_get_no_suspects_and_a_users_set_is_kept(tmp_path):
    memes = planted_memes(noise=1000).assign(text=list(map(sentence, range(200))))
    workspace = store_planted(tmp_path, memes)
    jobs.make_set(workspace, jobs.SetSettings(name="y-suspects", sample=3))
    with pytest.raises(jobs.InputError, match="was made by the set command"):
        diagnosed(workspace)
    jobs.remove(workspace, jobs.RemoveSettings(set="y-suspects"))
    found = diagnosed(workspace)
    assert (found.suspects, "no better than chance" in found.finding) == ([], True)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_clip):
    """Finished memes. The last has the first's picture in another format, and its words with a slip."""
    folder = tmp_path_factory.mktemp("finished")
    rows = [{"id": f"m{n:02d}", "image": f"{n}.png", "text": sentence(n), "label": n % 2} for n in range(40)]
    rows[-1] |= {"image": "again.bmp", "text": sentence(0)[:-1]}
    for n, row in enumerate(rows):
        (folder / row["image"]).write_bytes(picture(n % 39, format=row["image"][-3:].upper()))
    workspace = jobs.Workspace(folder / "workspace")
    import_rows(workspace, None, folder, rows, finished=True)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / "labels.csv", rows), name="y"))
    jobs.train(workspace, jobs.TrainSettings(labels="y", name="words", model="words", head="linear"))
    jobs.embed(workspace, jobs.EmbedSettings(encoders=f"clip={tiny_clip}"))
    return workspace


def test_finished_memes_are_compared_by_picture_and_tested_by_halves(finished):
    found = diagnosed(finished)
    assert [(pair.first, pair.second, pair.kind) for pair in found.conflicts] == [("m00", "m39", "near-copy")]
    assert list(found.scores) == ["text", "picture", "template", "random_folds", "family_folds"]
    assert any("UNTRAINED" in warning for warning in found.warnings)


def test_a_folder_is_scored_as_its_memes_would_be_in_a_workspace(finished, tmp_path, on_workers):
    (folder := tmp_path / "new/sub").mkdir(parents=True)
    macro(scene(3), "i like cats").save(folder / "cats.png")
    shutil.copy(folder / "cats.png", folder.parent / "=again.png")
    (folder / "broken.png").write_text("no image")
    before = open_features(finished.url).ids()

    options = ["--images", folder.parent, "--out", tmp_path / "out.csv"]
    assert memetrics("predict", finished.url_of("models/words"), *options).json["scored"] == 2
    table = pd.read_csv(tmp_path / "out.csv")
    typed = jobs.predict(finished, jobs.PredictSettings(model="words", captions=table["caption"][0]))
    assert list(table["file"]) == ["'=again.png", "sub/broken.png", "sub/cats.png"]
    assert table["caption"][0].lower().replace(" ", "") == "ilikecats"
    np.testing.assert_allclose(
        table["probability"], [typed.ranking[0].probability, np.nan, typed.ranking[0].probability], atol=1e-5
    )

    jobs.predict(
        finished, jobs.PredictSettings(model="words", images=folder.parent, out=tmp_path / "again.csv"), on_workers
    )
    assert pd.read_csv(tmp_path / "again.csv").equals(table)
    assert (open_features(finished.url).ids(), finished.keys("staging"), finished.keys("predictions")) == (
        before,
        [],
        [],
    )
