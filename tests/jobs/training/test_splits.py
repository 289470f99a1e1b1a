"""Finished memes with named classes and official splits: cv, train, predict, evaluate and the report."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

from memetrics import jobs
from memetrics.corpus.sets import read_set
from tests.support.cli import memetrics
from tests.support.data import import_rows, real_data, write_csv
from tests.support.report import Page
from tests.support.store import fill, new_embedding, vectors_of
from tests.support.stored_results import store_leaks

CLASSES = np.array(["not harmful", "somewhat <b>harmful", "very harmful"])
IDS = [f"m{number:03d}" for number in range(240)]
NOISY = vectors_of(IDS)[:, :3] + np.random.default_rng(0).normal(0, 0.4, (240, 3))
MEMES = pd.DataFrame(
    {
        "id": IDS,
        "image": [f"{number}.png" for number in range(240)],
        "text": IDS,
        "topic": ["cats", "dogs"] * 120,
        "label": CLASSES[NOISY.argmax(axis=1)],
        "split": ["train"] * 140 + ["dev"] * 40 + ["test"] * 60,
    }
).set_index("id", drop=False)
MERGED = dict.fromkeys(CLASSES[1:].tolist(), "harmful")
TEST = MEMES.query("split == 'test'")


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    workspace = jobs.Workspace(tmp_path_factory.mktemp("embedded"))
    rows = MEMES[["id", "image", "text", "topic"]].to_dict("records")
    import_rows(workspace, None, tmp_path_factory.mktemp("source"), rows, finished=True)
    fill(workspace, new_embedding(workspace, "signal"), IDS)
    return workspace


@pytest.fixture
def workspace(embedded, tmp_path):
    return jobs.Workspace(shutil.copytree(embedded.url, tmp_path / "workspace"))


@pytest.fixture
def label(workspace, tmp_path):
    def label(memes=MEMES, name="harm", **settings):
        file = write_csv(tmp_path / "labels.csv", memes.to_dict("records"))
        jobs.add_labels(workspace, jobs.LabelsSettings(file=file, name=name, **settings))

    label()
    return label


@pytest.fixture
def cv(workspace, label):
    def cv(**settings):
        settings = jobs.CrossValidationSettings(**{"labels": "harm", "seeds": 2, "epochs": 3} | settings)
        result = jobs.cross_validate(workspace, settings)
        kept = pd.read_parquet(workspace.url_of(f"experiments/{result.name}/predictions.parquet"))
        return result, kept[~kept["shuffled"]]

    return cv


@pytest.fixture
def train(workspace, label):
    def train(**settings):
        settings = jobs.TrainSettings(**{"labels": "harm", "name": "judge", "epochs": 3} | settings)
        return jobs.train(workspace, settings)

    return train


@pytest.fixture
def evaluate(workspace):
    where = ["-w", workspace.url]
    return lambda *options, **how: memetrics("evaluate", "judge", *options, *where, **how)


def relabelled(split):
    return MEMES.assign(label=MEMES["label"].where(MEMES["split"] != split, np.roll(MEMES["label"], 1)))


def reference(labels, probabilities):
    answers = probabilities.argmax(axis=1)
    rated = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities / probabilities.sum(1, keepdims=True)
    return {
        "accuracy": metrics.accuracy_score(labels, answers),
        "macro_f1": metrics.f1_score(labels, answers, average="macro"),
        "auroc": metrics.roc_auc_score(labels, rated, multi_class="ovr"),
    }


def probabilities(table):
    return table.filter(like="probability").to_numpy()


def test_by_default_fusion_scores_the_test_split_once_a_seed(cv):
    result, kept = cv()
    assert (result.head, list(result.models), result.curve) == ("fusion", ["signal"], None)
    assert (result.memes, result.learnt_from) == (60, 140)
    assert sorted(kept["meme_id"]) == sorted(2 * list(TEST.index))
    assert CLASSES[kept["label"]].tolist() == MEMES["label"][kept["meme_id"]].tolist()
    expected = pd.DataFrame(reference(own["label"], probabilities(own)) for _, own in kept.groupby("seed")).mean()
    shown = result.as_dict()["models"]["signal"]
    assert {name: shown[name] for name in expected.index} == pytest.approx(expected.to_dict())
    assert shown["auroc"] > 0.85
    assert np.sum(shown["confusion"]["memes"], axis=1).tolist() == TEST["label"].value_counts()[CLASSES].tolist()
    assert "Fitted on 'train', tuned on 'dev', and scored on the 60 memes of 'test'." in str(result)


@pytest.mark.parametrize("head", ["fusion", "mlp", "linear", "regression"])
@pytest.mark.parametrize("scored", ["test", "dev"])
def test_the_labels_of_the_scored_split_reach_no_fit(cv, label, head, scored):
    def run(memes):
        label(memes.assign(label=memes["label"].where((memes["split"] != "test") | (scored == "test"), "")))
        return cv(head=head, seeds=1, epochs=2)

    (result, before), (_, after) = run(MEMES), run(relabelled(scored))
    assert set(MEMES["split"][before["meme_id"]]) == {scored}
    assert ("VALIDATION figures" in str(result)) == (scored == "dev")
    assert (before["label"] != after["label"]).any()
    np.testing.assert_array_equal(probabilities(before), probabilities(after))


def test_the_validation_split_chooses_the_best_recipe(workspace, cv):
    # This one tells the test memes' classes and nothing of the validation memes'.
    def cheating(ids):
        labels = relabelled("dev")["label"][ids].to_numpy()
        return np.tile(labels[:, None] == CLASSES, 3)[:, :8].astype("f")

    fill(workspace, new_embedding(workspace, "lucky"), IDS, cheating)
    result, _ = cv(models=["lucky", "signal"], head="linear")
    assert (result.models["lucky"].accuracy, result.best) == (1, "signal")


def test_one_of_several_splits_can_be_scored_alone(cv, label):
    label(MEMES.assign(split=[*MEMES["split"][:-30], *["test_unseen"] * 30]))
    (both, _), (one, kept), (validation, _) = (cv(head="linear", split=each) for each in (None, "test_unseen", "val"))
    assert (both.memes, sorted(kept["meme_id"])) == (60, IDS[-30:])
    assert [(each.splits.tuned, each.splits.tested) for each in (one, validation)] == [
        (["dev"], ["test_unseen"]),
        ([], ["dev"]),
    ]


def test_dropping_a_whole_split_for_lack_of_vectors_is_refused(workspace, cv):
    fill(workspace, new_embedding(workspace, "partial"), IDS[:180])
    with pytest.raises(jobs.InputError, match="No meme of the split 'test' has"):
        cv(models=["partial"], drop_missing=True)


def test_test_labels_have_no_say_in_the_default_head(tmp_path):
    def head(test_labels):
        memes = [{"template": n, "label": n % 2, "split": "train"} for n in range(12)]
        memes += [{"template": 100 + n // 10, "label": label, "split": "test"} for n, label in enumerate(test_labels)]
        import_rows(tmp_path / "other", None, tmp_path, [{"id": n, "text": n, **each} for n, each in enumerate(memes)])
        jobs.add_labels(tmp_path / "other", jobs.LabelsSettings(file=tmp_path / "memes.csv", name="harm"))
        return jobs.train(tmp_path / "other", jobs.TrainSettings(labels="harm", name="judge", model="plain")).head

    assert head([0, 1] * 10) == head([0] * 10 + [1] * 10) == "linear"


def test_a_model_that_always_answers_one_class_says_so(train, label):
    likelier = vectors_of(IDS)[:, 0] > 0.5
    label(MEMES.assign(label=(likelier & (np.arange(240) % 5 < 2)).astype(int), split=["train", "dev"] * 120))
    assert "SAME class" in str(train(head="linear"))


def test_inside_train_makes_folds_of_the_training_split_alone(cv):
    result, kept = cv(head="linear", inside_train=True, folds=4, learning_curve=False)
    assert (set(MEMES["split"][kept["meme_id"]]), kept["fold"].nunique()) == ({"train"}, 4)
    assert "140 memes of 'train' in random folds, with copies together: none are known to share" in str(result)


@pytest.mark.parametrize("inside_train", [False, True])
def test_a_train_set_limits_what_is_learnt_and_not_what_is_scored(workspace, cv, label, inside_train):
    jobs.make_set(workspace, jobs.SetSettings(name="cats", where="topic = 'cats' AND labels.harm.split = 'train'"))
    settings = {"head": "linear", "inside_train": inside_train, "folds": 3, "learning_curve": False}
    (_, everything), (result, before) = cv(**settings, name="all"), cv(**settings, name="cats", train_set="cats")
    assert (result.learnt_from, list(before["meme_id"])) == (70, list(everything["meme_id"]))
    [pair] = jobs.compare_experiments(workspace, jobs.ExperimentsSettings(names=["all", "cats"])).differences
    assert f"Both tested the same {len(before)} memes" in str(pair)
    cv(**settings | {"learning_curve": True}, name="cats", train_set="cats")
    jobs.make_set(workspace, jobs.SetSettings(name="cats", set="cats", sample=69))
    assert [(each.name, each.why) for each in jobs.status(workspace).stale] == [("cats", "on a set since REPLACED")]
    jobs.make_set(workspace, jobs.SetSettings(name="cats", where="topic = 'cats' AND labels.harm.split = 'train'"))
    others = MEMES.eval("topic == 'dogs' and split == 'train'")
    label(MEMES.assign(label=MEMES["label"].where(~others, CLASSES[0])))
    np.testing.assert_array_equal(probabilities(cv(**settings, train_set="cats")[1]), probabilities(before))


def test_the_report_has_classes_leaks_and_comparisons_and_claims_no_templates(workspace, cv, label):
    label(name="harmful", map=MERGED)
    (three, kept), _, _ = cv(head="linear"), cv(labels="harmful", head="linear"), cv(labels="harmful")
    assert (three.leaked, "`memetrics leakage --labels harm`" in str(three)) == (None, True)
    pairs = pa.table({"meme_id": TEST["id"][:20].tolist(), "training_id": IDS[:20]})
    pairs = pairs.append_column("split", [["test"] * 20]).append_column("kind", [["copy"] * 20])
    store_leaks(workspace, "harm", pairs.to_pylist())

    others = kept[~kept["meme_id"].isin(TEST["id"][:20])]
    expected = reference(others["label"], probabilities(others))
    page = Page(jobs.write_report(workspace).report)
    after = page.text[page.text.index("Predicting harm with") :].partition("Without the 20 leaked memes")[2]
    assert all(f"{100 * value:.1f} (" in after for value in expected.values())
    for words in ("Answered somewhat <b>harmful", "Experiments on harmful", "minus", "surest mistakes"):
        assert words in page.text
    assert ("b" in page.tags, "its template" in page.text, "by template" in page.text) == (False, False, False)
    again = cv(head="linear")[0].as_dict()
    assert {name: again["without_leaks"]["signal"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("head", ["auto", "regression"])
def test_train_never_sees_the_test_split(workspace, train, label, head):
    def weights(memes):
        label(memes)
        assert train(head=head).left_out["of the split 'test'"] == 60
        return workspace.read_json("models/judge/model.json", dict)["weights"]

    assert weights(MEMES) == weights(relabelled("test")) != weights(relabelled("train"))


def test_evaluate_agrees_with_predict_on_a_split_and_by_a_column(workspace, train, evaluate, tmp_path):
    assert train().warnings == []
    jobs.predict(workspace, jobs.PredictSettings(model="judge", out=tmp_path / "out.csv"))
    found = pd.read_csv(tmp_path / "out.csv", index_col="meme_id")
    assert list(found) == [*(f"probability_{name}" for name in CLASSES), "class"]
    assert found["class"].tolist() == CLASSES[probabilities(found).argmax(axis=1)].tolist()

    def check(shown, memes):
        expected = reference(np.searchsorted(CLASSES, memes["label"]), probabilities(found.loc[memes.index]))
        assert ({name: shown[name] for name in expected}, shown["memes"]) == (pytest.approx(expected), len(memes))

    shown = evaluate("--labels", "harm", "--by", "topic").json
    check(shown, TEST)
    check(shown["by"]["dogs"], TEST.query("topic == 'dogs'"))
    assert (shown["splits"], shown["seen"], shown["verdict"]) == (["test"], 0, "better than chance")
    for seen, count in [("train", 140), ("validation", 40)]:
        assert f"has seen all {count} memes" in evaluate("--labels", "harm", "--split", seen).json["error"]
    jobs.make_set(workspace, jobs.SetSettings(name="worst", where="predictions.judge.class = 'very harmful'"))
    assert read_set(workspace, "worst").to_pylist() == list(found.index[found["class"] == "very harmful"])


def test_evaluate_on_other_labels_matches_classes_by_name_or_says_how(train, label, evaluate):
    label(name="harmful", map=MERGED)
    label(name="rude", map=dict(zip(CLASSES.tolist(), "011", strict=True)))
    train(head="linear")
    assert list(evaluate("--labels", "harm", "--by", "split").json["by"]) == ["test"]
    assert "--map 'very harmful=CLASS'" in evaluate("--labels", "harmful").json["error"]
    merged = evaluate("--labels", "harmful", *(f"--map={old}={new}" for old, new in MERGED.items())).json
    assert (list(merged["per_class"]), merged["auroc"] > 0.85) == (["not harmful", "harmful"], True)
    train(labels="harmful", head="linear")
    assert evaluate("--labels", "rude").status == 2
    other = evaluate("--labels", "rude", "--map=not harmful=0", "--map=harmful=1").json
    assert other["auroc"] == evaluate("--labels", "harmful").json["auroc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--split", "tset"], "Did you mean 'test'"),
        (["--by", "topik"], "Did you mean 'topic'"),
        (["--map", "x=y"], "'x'"),
    ],
)
def test_evaluate_names_a_mistake(train, evaluate, options, message):
    train(head="linear")
    outcome = evaluate("--labels", "harm", *options)
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_a_set_that_leaves_a_split_one_class_is_refused(workspace, cv):
    jobs.make_set(workspace, jobs.SetSettings(name="odd", where="split <> 'test' OR label = 'very harmful'"))
    with pytest.raises(jobs.InputError, match="of the split 'test' are class very harmful"):
        cv(set="odd")


def test_on_multioff_no_constant_model_is_chosen_and_taken_for_a_baseline(tmp_path):
    folder = real_data("multioff")
    files = sorted((folder / "Split Dataset").glob("*.csv"))
    workspace = tmp_path / "multioff"
    jobs.import_memes(workspace, jobs.ImportSettings(source=files, images=folder / "Labelled Images", finished=True))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=files, name="offensive"))
    jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"))
    settings = jobs.CrossValidationSettings(labels="offensive", head="linear", models=["minilm", "minilm+plain"])
    result = jobs.cross_validate(workspace, settings)
    assert not result.models["minilm"].is_constant
    assert abs(result.differences[0].metrics["macro_f1"].value) < 0.1
