"""Coin-toss labels on memes with copies. Only memory can beat chance on them, and no unnamed figure may do so."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from memetrics import jobs
from memetrics.features import TemplateFolds, open_features
from memetrics.results.training.overlap import OFFICIAL, WITHOUT_COPIES
from tests.support.cli import memetrics
from tests.support.data import import_rows, write_csv
from tests.support.report import Page
from tests.support.stored_results import store_leaks

CHANCE_AT_MOST = 0.68
MEMORY_AT_LEAST = 0.72
RETYPINGS = [str, str.upper, str.title, lambda text: f" {text.replace(' ', '  ')}!"]
KINDS = ["finished", "text alone", "on blanks", "on named templates", "finished, and copied as text"]
CV = {"labels": "coin", "models": "words", "head": "linear", "folds": 4, "learning_curve": False}


def originals(rng, count, kind):
    """Returns memes with words of their own, which the block `words` lets a model remember."""
    memes = []
    for number in range(count):
        text = " ".join("".join(rng.choices("abcdefghij", k=8)) for _ in range(6))
        place = {
            "finished": {"image": f"{number}.png"},
            "finished, and copied as text": {"image": f"{number}.png", "as_text": True},
            "text alone": {},
            "on blanks": {"image": f"t{number % 12}.png"},
            "on named templates": {"template": f"t{number % 12}"},
        }
        memes.append({"id": f"m{number:03}", "text": text, "label": rng.randint(0, 1)} | place[kind])
    return memes


def copy_of(rng, meme, number=1):
    copy = meme | {"id": f"{meme['id']}-copy-{number}", "text": rng.choice(RETYPINGS)(meme["text"])}
    if "as_text" in meme:
        del copy["image"]
    return copy | {"template": f"t{rng.randrange(12)}"} if "template" in meme else copy


def build(folder, memes, kind):
    workspace = jobs.Workspace(folder / "workspace")
    with_images = [meme for meme in memes if "image" in meme]
    for rows in filter(None, [with_images, [meme for meme in memes if "image" not in meme]]):
        import_rows(workspace, None, folder, rows, finished=rows is with_images and kind.startswith("finished"))
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / "labels.csv", memes), name="coin"))
    return workspace


def cv(workspace, **settings):
    return jobs.cross_validate(workspace, jobs.CrossValidationSettings(**CV | settings))


def train(workspace, **settings):
    usual = {"labels": "coin", "name": "memory", "model": "words", "head": "linear"}
    return jobs.train(workspace, jobs.TrainSettings(**usual | settings))


def evaluate(workspace, **settings):
    return jobs.evaluate(workspace, jobs.EvaluateSettings(**{"model": "memory", "labels": "coin"} | settings))


def with_splits(rng, kind, copied=120):
    """Returns 200 training memes, and held-out splits that have copies of those beside new memes."""
    memes = originals(rng, 400, kind)
    training = memes[:200]
    splits = {
        "train": training,
        "dev": memes[200:300] + [copy_of(rng, meme, 1) for meme in rng.sample(training, copied)],
        "test": memes[300:] + [copy_of(rng, meme, 2) for meme in rng.sample(training, copied)],
    }
    return [meme | {"split": split} for split, own in splits.items() for meme in own]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_without_splits_no_route_scores_memory(tmp_path, seed, kind):
    rng = random.Random(seed)
    memes = originals(rng, 300, kind)
    memes += [copy_of(rng, meme, number) for meme in memes for number in range(rng.randint(1, 3))]
    workspace = build(tmp_path, memes, kind)
    x, y, groups = open_features(workspace.url).dataset("words", "coin")
    assert cross_val_score(LogisticRegression(), x, y, cv=TemplateFolds(4), groups=groups).mean() < CHANCE_AT_MOST
    assert cv(workspace).models["words"].accuracy < CHANCE_AT_MOST
    assert cv(workspace, head="regression").models["words"].accuracy < CHANCE_AT_MOST
    assert train(workspace).validation_accuracy < 0.8  # the best of five settings, on some 30 memes
    with pytest.raises(jobs.InputError, match="has seen all"):
        evaluate(workspace)

    jobs.make_set(workspace, jobs.SetSettings(name="some", sample=len(memes) // 3, seed=seed))
    train(workspace, set="some")
    assert evaluate(workspace).accuracy < CHANCE_AT_MOST

    # The planted copies do inflate a score whose folds ignore them.
    x = open_features(workspace.url).matrix("words", [meme["id"] for meme in memes])
    labels = [meme["label"] for meme in memes]
    assert cross_val_score(LogisticRegression(), x, labels, cv=4).mean() > 0.85


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_with_splits_only_the_figure_that_is_named_official_scores_memory(tmp_path, seed, kind):
    workspace = build(tmp_path, with_splits(random.Random(seed), kind), kind)
    experiment = cv(workspace)
    assert train(workspace).validation_accuracy < CHANCE_AT_MOST
    evaluation = evaluate(workspace)
    for official, clean, text in [
        (experiment.models["words"], experiment.without_copies.models["words"], str(experiment)),
        (evaluation, evaluation.without_copies, str(evaluation)),
    ]:
        assert (official.memes, clean.memes) == (220, 100)
        assert max(clean.accuracy, clean.auroc) < CHANCE_AT_MOST < official.auroc
        assert f"auroc {100 * official.auroc:.1f}" not in text.lower().partition(OFFICIAL)[0]
        assert f"auroc {100 * clean.auroc:.1f}" in text.lower().partition(WITHOUT_COPIES)[2].partition(OFFICIAL)[0]
    assert "no better than chance" in experiment.verdict_on("words")
    assert "no better than chance" in evaluation.verdict

    features = open_features(workspace.url)
    model = LogisticRegression().fit(*features.dataset("words", "coin", split="train")[:2])
    with pytest.warns(UserWarning, match="Left out 120 of 220 memes"):
        assert model.score(*features.dataset("words", "coin", split="test")[:2]) < CHANCE_AT_MOST
    assert model.score(*features.dataset("words", "coin", split="test", with_copies=True)[:2]) > MEMORY_AT_LEAST


@pytest.mark.parametrize("kind", ["finished", "text alone"])
def test_memes_imported_under_two_ids_share_a_fold_and_the_filter_drops_one(tmp_path, kind):
    rng = random.Random(0)
    memes = originals(rng, 200, kind)
    workspace = build(tmp_path, memes + [copy_of(rng, meme) for meme in memes], kind)
    experiment = cv(workspace)
    tested = pd.read_parquet(workspace.url_of(f"experiments/{experiment.name}/predictions.parquet"))
    assert tested.groupby(tested["meme_id"].str[:4])["fold"].nunique().tolist() == [1] * 200
    assert (experiment.memes, experiment.models["words"].better_than_chance) == (400, False)

    jobs.filter_memes(workspace, jobs.FilterSettings(drop_duplicates=True, min_captions=0, drop_profanity=False))
    assert sorted(each[:4] for each in open_features(workspace.url).ids("filtered")) == [meme["id"] for meme in memes]


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    workspace = build(tmp_path_factory.mktemp("leaky"), with_splits(random.Random(0), "on blanks"), "on blanks")
    train(workspace)
    return workspace, cv(workspace, name="first"), cv(workspace, name="second", head="regression")


def test_both_figures_are_named_wherever_a_score_shows(leaky, tmp_path):
    workspace, experiment, _ = leaky
    figures = [f"{100 * each.models['words'].accuracy:.1f}" for each in (experiment.without_copies, experiment)]
    report = jobs.write_report(workspace, jobs.ReportSettings(export=tmp_path)).report
    listed = jobs.compare_experiments(workspace, jobs.ExperimentsSettings(names=["first", "second"]))
    for text in (str(experiment), Page(report).text, str(listed)):
        assert all(words in text.lower() for words in (*figures, WITHOUT_COPIES, OFFICIAL))
        assert "120 of the 220 scored memes have a copy in training. The splits share 12 templates." in text
    assert (listed.differences[0].copies, listed.differences[0].without_copies is None) == (120, False)
    for name, heading, figure in zip(
        ["first-without-copies", "first"], [WITHOUT_COPIES, OFFICIAL], figures, strict=True
    ):
        table = pd.read_csv(tmp_path / f"tables/{name}-accuracy.csv")
        assert (table.columns[0], table.iloc[0, 1].split()[0]) == (f"Recipe, {heading}", figure)
        assert not table.to_csv().count("±")

    shown = memetrics("evaluate", "memory", "--labels", "coin", "--by", "template", "-w", workspace.url).json
    assert shown["overlap"] == {"memes": 220, "copies": 120, "templates": 12, "recaptioned": 0}
    assert shown["figure"] == experiment.as_dict()["figure"] == OFFICIAL
    assert sum(each["memes"] for each in shown["by_without_copies"].values()) == shown["without_copies"]["memes"] == 100
    assert shown["stderr"] is None


def test_dataset_leaves_the_test_split_out_unless_it_is_asked_for(leaky):
    features = open_features(leaky[0].url)
    sizes = [len(features.dataset("words", "coin", split=split)[1]) for split in (None, "train", ["train", "test"])]
    assert sizes == [420, 200, 420]
    x = features.dataset("words", "coin")[0]
    np.testing.assert_array_equal(x, features.select(labels="coin", split=["train", "dev"]).to_numpy("words"))


def test_train_counts_the_memes_that_only_tuned_it_apart(leaky):
    summary = train(leaky[0])
    assert (summary.memes, summary.tuned_on) == (200, 100)
    assert summary.left_out["of validation that copy a training meme"] == 120


def test_a_split_of_nothing_but_copies_is_called_no_test(tmp_path):
    rng = random.Random(0)
    memes = originals(rng, 100, "text alone")
    rows = [meme | {"split": "train"} for meme in memes] + [copy_of(rng, meme) | {"split": "test"} for meme in memes]
    workspace = build(tmp_path, rows, "text alone")
    train(workspace)
    for result in (cv(workspace), evaluate(workspace)):
        assert "not tested, as training has a copy of every meme" in str(result)
        assert OFFICIAL in str(result).lower()
        assert not re.search("(?<!no )better than chance", str(result))


def test_a_training_memes_image_under_another_caption_is_counted(tmp_path):
    memes = with_splits(random.Random(0), "finished", copied=0)
    memes[-1]["image"] = memes[0]["image"]
    workspace = build(tmp_path, memes, "finished")
    train(workspace)
    for result in (cv(workspace), evaluate(workspace)):
        assert "1 more have a training meme's very image with another caption" in str(result)


def test_a_model_knows_its_memes_under_other_ids_in_another_workspace(leaky, tmp_path):
    rng = random.Random(0)
    seen = with_splits(rng, "on blanks")[:50]
    rows = [{key: meme[key] for key in ("image", "text", "label")} for meme in seen + originals(rng, 30, "on blanks")]
    other = build(tmp_path, [row | {"id": f"m{199 - number:03}"} for number, row in enumerate(rows)], "on blanks")
    found = evaluate(other, model=leaky[0].url_of("models/memory"))
    assert (found.memes, found.seen) == (30, 50)


def test_memes_that_leakage_could_not_compare_are_not_counted_as_clean(tmp_path):
    memes = with_splits(random.Random(0), "text alone", copied=0)
    workspace = build(tmp_path, memes, "text alone")
    test = [meme["id"] for meme in memes if meme["split"] == "test"]
    pairs = [{"meme_id": each, "training_id": "m000", "split": "test", "kind": "relative"} for each in test[:10]]
    store_leaks(workspace, "coin", pairs, unusable=test[10:40])
    train(workspace)
    experiment = cv(workspace)
    evaluation = evaluate(workspace)
    for result, cleared in [(experiment, experiment.without_leaks["words"]), (evaluation, evaluation.without_leaks)]:
        assert (result.leaked, result.uncompared, cleared.memes) == (10, 30, 60)
        assert "without the 10 leaked memes and the 30 that could not be compared" in str(result)
    jobs.make_set(workspace, jobs.SetSettings(name="clean", where="labels.coin.split = 'test' AND NOT leaked"))
    assert open_features(workspace.url).ids("clean") == test[40:]


def test_published_folds_keep_copies_together(tmp_path):
    rng = random.Random(0)
    memes = originals(rng, 40, "text alone")
    workspace = build(tmp_path, memes + [copy_of(rng, meme) for meme in memes], "text alone")
    open_features(workspace.url).select(labels="coin").publish(tmp_path / "out", folds=4)
    published = pd.read_parquet(tmp_path / "out/memes.parquet")
    assert published.groupby(published["meme_id"].str[:4])["fold"].nunique().tolist() == [1] * 40
