"""From a question to predictions, a set, a score and a recipe. The model is tiny, and its weights are untrained."""

import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from memetrics.corpus.sets import read_set
from memetrics.features import open_features
from memetrics.jobs import (
    AskSettings,
    EmbedSettings,
    EvaluateSettings,
    InputError,
    LabelsSettings,
    RemoveSettings,
    SetSettings,
    TrainSettings,
    add_labels,
    ask,
    compare_experiments,
    embed,
    evaluate,
    make_set,
    remove,
    status,
    train,
)
from memetrics.jobs.training.settings import ExperimentsSettings
from tests.support import vlms
from tests.support.data import import_rows, meme_rows, write_csv

QUESTION = "Is it a cat?"
ROWS = meme_rows(6, 4)
IDS = [row["meme_id"] for row in ROWS]


@pytest.fixture
def asking(memes, cluster, tiny_vlm):
    def run(**changes):
        return ask(
            memes, AskSettings(**{"name": "cats", "question": QUESTION, "checkpoint": tiny_vlm} | changes), cluster
        )

    return run


@pytest.fixture
def yes(memes, tiny_vlm, tmp_path):
    library = vlms.Library(tiny_vlm)
    shown = [(Image.open(tmp_path / "source" / row["image"]), f"{row['upper']}\n{row['lower']}") for row in ROWS]
    return np.array([library.chance_of_yes(image, caption, QUESTION) for image, caption in shown])


def add_pets(workspace, folder):
    rows = [{"meme_id": each, "label": ["not a pet", "pet"][number % 2]} for number, each in enumerate(IDS)]
    add_labels(workspace, LabelsSettings(file=write_csv(folder / "pets.csv", rows), name="pets"))


def test_answers_serve_sets_scores_and_recipes_and_are_marked(memes, asking, yes, cluster, tmp_path, caplog):
    summary = asking(out=tmp_path / "cats.csv")
    assert (summary.answered, summary.answers) == (24, {"no": (yes < 0.5).sum(), "yes": (yes > 0.5).sum()})
    written = pd.read_csv(tmp_path / "cats.csv", index_col="meme_id")
    np.testing.assert_allclose(written["probability"][IDS], yes, atol=0.02)
    ours = open_features(memes.url).matrix("cats", IDS)[:, 0]
    np.testing.assert_allclose(ours, yes, atol=0.02)

    make_set(memes, SetSettings(name="likely", where=f"predictions.cats.probability > {np.median(ours)}"))
    assert set(read_set(memes, "likely").to_pylist()) == set(np.array(IDS)[ours > np.median(ours)])
    assert "are the answers of the MODEL" in caplog.text

    add_pets(memes, tmp_path)
    with pytest.raises(InputError, match="--map no=CLASS --map yes=CLASS"):
        evaluate(memes, EvaluateSettings(model="cats", labels="pets"), cluster)
    settings = EvaluateSettings(model="cats", labels="pets", map={"yes": "pet", "no": "not a pet"}, name="zero-shot")
    scored = evaluate(memes, settings, cluster)
    assert scored.as_dict()["auroc"] == pytest.approx(roc_auc_score(np.arange(24) % 2, ours))
    for shown in (summary, scored, compare_experiments(memes, ExperimentsSettings(names=["zero-shot"]))):
        assert "MODEL" in str(shown)
        assert "UNTRAINED" in str(shown)


def test_only_new_and_changed_memes_are_asked_about(memes, asking, cluster, tmp_path):
    asking()
    import_rows(
        memes, cluster, tmp_path / "source", [ROWS[0] | {"lower": "corrected"}, *meme_rows(2, 1, start=9)], replace=True
    )
    [stale] = status(memes).stale
    assert shlex.split(stale.command)[1:3] == ["ask", "cats"]
    again = asking()
    assert (again.answered, again.work.embedded, again.work.cached, status(memes).stale) == (26, 3, 23, [])


def test_a_name_holds_one_question_until_that_is_removed(memes, asking, cluster, tmp_path):
    asking()
    add_pets(memes, tmp_path)
    with pytest.raises(InputError, match=r"in use for something else.*Is it a cat"):
        asking(question="Is it a dog?")
    with pytest.raises(InputError, match="'cats' is a question"):
        train(memes, TrainSettings(labels="pets", name="cats", model="plain"), cluster)
    train(memes, TrainSettings(labels="pets", name="learnt", model="plain+cats"), cluster)
    with pytest.raises(InputError, match="'learnt' is a trained model"):
        asking(name="learnt")

    assert "the predictions of 'cats'" in remove(memes, RemoveSettings(encoder="cats")).dependents
    with pytest.raises(InputError, match=r"stale.*memetrics ask cats"):
        make_set(memes, SetSettings(name="likely", where="predictions.cats.probability > 0.5"))
    assert asking(question="Is it a dog?", answers=["no", "maybe", "yes"]).work.embedded == 24


def test_finished_memes_need_no_caption_and_have_no_incongruity(workspace, cluster, tiny_vlm, tmp_path):
    rows = [{"id": "bare", "image": "0.png"}, {"id": "read", "image": "1.png", "caption": "MONDAY"}]
    import_rows(workspace, cluster, tmp_path, rows, finished=True)
    embed(workspace, EmbedSettings(encoders=[f"vlm={tiny_vlm}"]), cluster)
    library = vlms.Library(tiny_vlm)
    expected = [library.state(Image.open(tmp_path / name), text) for name, text in (("0.png", ""), ("1.png", "monday"))]
    assert (open_features(workspace.url).matrix("vlm", ["bare", "read"]) * expected).sum(axis=1).min() > 0.999
    with pytest.raises(InputError, match="cannot embed any of these 2 memes"):
        embed(workspace, EmbedSettings(encoders=[f"vlm-incongruity={tiny_vlm}"]), cluster)


def test_refusals_leave_nothing_behind(memes, asking, on_workers, tiny_vlm, tiny_writer, monkeypatch):
    with pytest.raises(InputError, match="cannot write about an image"):
        asking(checkpoint=tiny_writer)
    with pytest.raises(InputError, match="cannot tell the answers"):
        asking(answers=["not funny", "not sad"])
    monkeypatch.setattr("memetrics.jobs.embedding.filling.memory_needed", lambda _: 10**15)
    with pytest.raises(InputError, match="has a memory limit of"):
        ask(memes, AskSettings(name="cats", question=QUESTION, checkpoint=tiny_vlm), on_workers)
    assert status(memes).encoders == {}
