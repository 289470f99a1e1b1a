import numpy as np
import pandas as pd
import pytest

from memetrics.features import MissingVectorsError, open_features
from memetrics.jobs import CrossValidationSettings, InputError, LabelsSettings, add_labels, cross_validate
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.store import fill, new_group, vectors_of

ROWS = meme_rows(templates=20, each=15)
ROWS[0]["lower"] = ""
IDS = [row["meme_id"] for row in ROWS]
LABELS = (vectors_of(IDS)[:, 0] > 0).astype(int)


@pytest.fixture
def label(workspace, tmp_path):
    def label(classes):
        file = write_csv(tmp_path / "labels.csv", [{"id": i, "label": c} for i, c in zip(IDS, classes, strict=True)])
        add_labels(workspace, LabelsSettings(file=file, name="humor"))

    return label


@pytest.fixture
def run(workspace, cluster, tmp_path, label):
    import_rows(workspace, cluster, tmp_path / "source", ROWS)
    fill(workspace, new_group(workspace, "signal"), IDS)
    fill(workspace, new_group(workspace, "noise"), IDS[1:], lambda ids: vectors_of([f"x{each}" for each in ids]))
    label(LABELS)
    defaults = {"labels": "humor", "models": ["signal"], "head": "linear"}
    return lambda **settings: cross_validate(workspace, CrossValidationSettings(**defaults | settings), cluster)


def predictions(workspace, experiment):
    frame = pd.read_parquet(workspace.url_of(f"experiments/{experiment.name}/predictions.parquet"))
    return frame[~frame["shuffled"]]


def test_signal_is_told_from_noise_and_every_prediction_is_kept(workspace, run):
    result = run(models=["noise", "signal"], require_both=True)
    signal, noise = result.models["signal"], result.models["noise"]
    assert (signal.accuracy > 0.9, signal.better_than_chance, noise.better_than_chance) == (True, True, False)
    assert signal.shuffled == pytest.approx(0.5, abs=0.1)
    assert result.left_out == {"without both captions": 1}
    assert "no better than chance" in str(result)
    assert "signal is better" in str(result)

    kept = predictions(workspace, result).query("recipe == 'signal'")
    assert dict(zip(kept["meme_id"], kept["label"], strict=True)) == dict(zip(IDS[1:], LABELS[1:], strict=True))
    assert kept.groupby(kept["meme_id"].str.split("-").str[0])["fold"].nunique().max() == 1
    scores = [np.mean(fold["probability"].round() == fold["label"]) for _, fold in kept.groupby("fold")]
    assert (len(scores), np.mean(scores)) == (10, pytest.approx(signal.accuracy))


def test_finished_fits_are_reused_only_for_the_same_inputs(run, label):
    quick = {"head": "mlp", "folds": 3, "epochs": 2}
    first = run(**quick, seeds=1)
    assert (first.fitted, first.models["signal"].fits) == (6, 3)
    again = run(**quick, seeds=1)
    assert (again.fitted, again.models) == (0, first.models)
    assert run(**quick, seeds=2).fitted == 3
    assert run(**quick | {"epochs": 1}, seeds=1).fitted == 6
    label(1 - LABELS)
    assert run(**quick, seeds=1).fitted == 6


def test_a_test_folds_labels_do_not_reach_its_predictions(workspace, run, label):
    before = predictions(workspace, run()).query("fold == 0")
    label(np.where(np.isin(IDS, before["meme_id"]), 1 - LABELS, LABELS))
    after = predictions(workspace, run()).query("fold == 0")
    assert (after["label"].to_numpy() != before["label"].to_numpy()).all()
    np.testing.assert_array_equal(after["probability"], before["probability"])


def test_missing_vectors_stop_the_job_unless_dropping_them_is_asked_for(run):
    with pytest.raises(MissingVectorsError, match=r"'m0-0'.*--drop-missing"):
        run(models=["noise"])
    assert run(models=["noise"], drop_missing=True).left_out == {"without a vector": 1}


def test_labels_of_one_class_are_refused(run, label):
    label(np.ones(len(IDS), int))
    with pytest.raises(InputError, match="two classes"):
        run()


@pytest.mark.usefixtures("run")
def test_a_dataset_lines_up_features_labels_and_templates(workspace):
    x, y, groups = open_features(workspace.url).dataset("signal", labels="humor")
    np.testing.assert_array_equal(x, vectors_of(sorted(IDS)))
    np.testing.assert_array_equal(y, x[:, 0] > 0)
    assert (
        len(set(zip(groups, (meme_id.split("-")[0] for meme_id in sorted(IDS)), strict=True))) == len(set(groups)) == 20
    )
