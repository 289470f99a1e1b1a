import json
import shutil

import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.special import expit

from memetrics.features import open_features
from memetrics.jobs import (
    InputError,
    LabelsSettings,
    PredictSettings,
    TrainSettings,
    Workspace,
    add_labels,
    predict,
    train,
    verify,
)
from tests.support.cli import memetrics
from tests.support.data import WORDS, import_rows, meme_rows, write_csv

RECIPE = "plain+context+dinov2"
ROWS = [row | {"label": int(number % 2)} for number, row in enumerate(meme_rows(templates=5, each=12))]
for row in ROWS:
    row["lower"] += " with a kitten" if row["label"] else " with a spanner"
UNLABELLED = [
    {"meme_id": "new", "image": "t0.png", "upper": "monday", "lower": "and a kitten"},
    {"meme_id": "bare", "upper": "no image"},
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    import_rows(folder / "workspace", None, folder, ROWS)
    add_labels(folder / "workspace", LabelsSettings(file=folder / "memes.csv", name="cats"))
    import_rows(folder / "workspace", None, folder, UNLABELLED)
    summary = train(folder / "workspace", TrainSettings(labels="cats", name="first", model=RECIPE))
    assert summary.validation_accuracy > 0.9
    return folder


@pytest.fixture
def workspace(trained, tmp_path):
    return Workspace(shutil.copytree(trained / "workspace", tmp_path / "workspace"))


@pytest.fixture
def scores(workspace, tmp_path):
    def scores(model="first", where=workspace):
        summary = predict(where, PredictSettings(model=model, out=tmp_path / "scores.csv"))
        return summary, pd.read_csv(tmp_path / "scores.csv", index_col="meme_id")["probability"]

    return scores


def test_predictions_are_the_saved_weights_on_the_recipe_and_missing_vectors_are_made(workspace, scores):
    summary, found = scores()
    assert (summary.scored, summary.skipped, summary.embedding.embedded, summary.complete) == (61, 1, 1, True)
    assert found["new"] > 0.5
    assert (found.drop("new").round() == pd.DataFrame(ROWS).set_index("meme_id")["label"].sort_index()).all()
    card = json.loads(workspace.read("models/first/model.json"))
    weights = load_file(workspace.url_of(f"models/first/{card['weights']}"))
    x = open_features(workspace.url).matrix(RECIPE, found.index)
    assert list(found) == pytest.approx(expit(x @ weights["0.weight"] + weights["0.bias"])[:, 0], abs=1e-5)
    assert scores()[0].embedding.embedded == 0


def test_a_typed_caption_scores_as_a_stored_one_but_for_its_twin(workspace, trained):
    train(workspace, TrainSettings(labels="cats", name="flat", model="minilm+dinov2", head="linear"))
    predict(workspace, PredictSettings(model="flat", set="cats", out=workspace.url_of("all.csv")))
    stored = pd.read_csv(workspace.url_of("all.csv"), index_col="meme_id")["probability"]
    typed = [f"{row['upper']} | {row['lower']}" for row in ROWS[:2]]
    options = ["--image", trained / "t0.png", "-w", workspace.url]
    options += [part for caption in typed for part in ("--caption", caption)]
    flat, first = (memetrics("predict", model, *options).json["ranking"] for model in ("flat", "first"))
    assert [each["probability"] for each in flat] == pytest.approx(list(stored[["m0-1", "m0-0"]]), abs=0.02)
    assert [each["caption"] for each in first] == typed[::-1]
    assert open_features(workspace.url).nearest("minilm", text=typed[1]).index[0] == "m0-1"


def test_a_model_scores_another_workspace_unless_its_weights_differ(workspace, scores, tmp_path):
    import_rows(other := tmp_path / "other", None, tmp_path / "source", ROWS + UNLABELLED)
    folder = workspace.url_of("models/first")
    assert scores(folder, other)[1].to_dict() == pytest.approx(scores()[1].to_dict(), abs=0.02)
    card = json.loads(workspace.read("models/first/model.json"))
    card["encoders"]["minilm"]["fingerprint"] = "other"
    workspace.write("models/first/model.json", json.dumps(card).encode())
    with pytest.raises(InputError, match="fingerprint other"):
        scores(folder, other)
    card["encoders"]["minilm"]["name"] = "../../outside"
    workspace.write("models/first/model.json", json.dumps(card).encode())
    with pytest.raises(InputError, match="damaged"):
        scores(folder, other)


def test_damaged_weights_are_never_used(workspace, scores):
    [key] = [key for key in workspace.keys("models") if key.endswith(".safetensors")]
    workspace.write(key, workspace.read(key)[:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        scores()
    assert [problem.key for problem in verify(workspace).problems] == [key]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "frist", "--out", "x.csv"], "Did you mean 'first'"),
        (["predict", "first"], "--out CSV"),
        (["predict", "first", "--caption", " | "], "caption is empty"),
        (["predict", "first", "--caption", "a", "--image", "nowhere.png"], "no file"),
        (["predict", "first", "--caption", "a"], "does not have"),
        (["train", "--labels", "dogs", "--name", "x"], "no labels named"),
        (["train", "--labels", "cats", "--name", "x", "--model", "plian"], "Did you mean 'plain'"),
    ],
)
def test_mistakes_are_named(workspace, arguments, message):
    outcome = memetrics(*arguments, "-w", workspace.url)
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_memes_that_share_no_template_get_a_head_that_can_learn_from_them(tmp_path):
    rows = [
        {
            "id": f"m{number:02d}",
            "caption": f"the {thing} {('sits still', 'dances wildly')[number % 2]}",
            "label": number % 2,
        }
        for number, thing in enumerate(2 * [*WORDS, "kettle", "sofa"])
    ]
    import_rows(folder := tmp_path / "workspace", None, tmp_path, rows)
    add_labels(folder, LabelsSettings(file=tmp_path / "memes.csv", name="wild"))
    summary = train(folder, TrainSettings(labels="wild", name="first", model="words"))
    predict(folder, PredictSettings(model="first", out=tmp_path / "out.csv"))
    assert (summary.head, summary.warnings) == ("linear", [])
    assert pd.read_csv(tmp_path / "out.csv")["probability"].round().tolist() == [row["label"] for row in rows]
    with pytest.raises(InputError, match="would learn nothing"):
        train(folder, TrainSettings(labels="wild", name="second", model="words", head="ranking"))


def test_a_model_that_learnt_nothing_says_so_whenever_it_is_used(workspace, tmp_path, scores):
    rows = [{"id": row["meme_id"], "label": label} for row, label in zip(ROWS, [0, 0, 1, 1] * 15, strict=True)]
    add_labels(workspace, LabelsSettings(file=write_csv(tmp_path / "noise.csv", rows), name="noise"))
    summary = train(workspace, TrainSettings(labels="noise", name="blind", model="dinov2"))
    assert "learnt NOTHING" in str(summary)
    assert "learnt NOTHING" in str(scores("blind")[0])
    assert scores("first")[0].warnings == []
