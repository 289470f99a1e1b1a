"""Graded scores with weights, from the file to cv, train and evaluate."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import somersd, spearmanr

from memetrics import jobs
from memetrics.analysis.learning import resampling
from memetrics.corpus.labels import read_labels
from memetrics.corpus.sets import write_set
from memetrics.jobs.training.fitting import streaming
from memetrics.results.training import batches
from tests.support.cli import memetrics
from tests.support.data import import_rows, lose, meme_rows, write_csv
from tests.support.report import Page
from tests.support.store import fill, new_embedding, vectors_of

ROWS = meme_rows(templates=12, each=30)
IDS = [row["meme_id"] for row in ROWS]
X, TEMPLATE = vectors_of(IDS), np.arange(360) // 30
IS_SURE = np.arange(360) % 3 == 0
# Many raters follow the first feature, and few the second. Each template has a level of its own.
RATINGS = pd.DataFrame(
    {
        "meme_id": IDS,
        "mean_rating": np.round(10 + TEMPLATE + np.where(IS_SURE, X[:, 0], X[:, 1]), 1),
        "raters": np.where(IS_SURE, 400, 1),
    }
)
COLUMNS = {"score": "mean_rating", "weight": "raters"}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    workspace = jobs.Workspace(tmp_path_factory.mktemp("scores"))
    import_rows(workspace, None, tmp_path_factory.mktemp("source"), ROWS)
    fill(workspace, new_embedding(workspace, "signal"), IDS)
    return workspace


@pytest.fixture
def workspace(embedded, tmp_path):
    return jobs.Workspace(shutil.copytree(embedded.url, tmp_path / "workspace"))


@pytest.fixture
def label(workspace, tmp_path):
    def label(ratings=RATINGS, columns=COLUMNS, **settings):
        file = write_csv(tmp_path / "ratings.csv", ratings.to_dict("records"))
        return jobs.add_labels(workspace, jobs.LabelsSettings(file=file, name="rated", columns=columns, **settings))

    return label


@pytest.fixture
def scores_of(workspace, tmp_path):
    def scores_of(name="judge", recipe="signal", head="auto"):
        jobs.train(workspace, jobs.TrainSettings(labels="rated", name=name, model=recipe, head=head))
        jobs.predict(workspace, jobs.PredictSettings(model=name, out=tmp_path / "scores.csv"))
        return pd.read_parquet(workspace.url_of(f"predictions/{name}.parquet")).set_index("meme_id")["probability"][IDS]

    return scores_of


def cv(workspace, **settings):
    usual = {"labels": "rated", "models": "signal", "folds": 4}
    return jobs.cross_validate(workspace, jobs.CrossValidationSettings(**usual | settings))


def by_scipy(probabilities, templates=range(12)):
    rows = [np.flatnonzero(template == TEMPLATE) for template in templates]
    pairs = [(RATINGS["mean_rating"][own], np.asarray(probabilities)[own]) for own in rows]
    return (
        pytest.approx(np.mean([(1 + somersd(*each).statistic) / 2 for each in pairs])),
        pytest.approx(np.mean([spearmanr(*each).statistic for each in pairs])),
    )


def test_ratings_without_a_neutral_point_get_classes_within_each_template(workspace, label):
    assert "the highest 10% of each template" in str(label(RATINGS.assign(mean_rating=1 + np.arange(360))))
    stored = pd.read_parquet(workspace.url_of("labels/rated.parquet")).set_index("meme_id").loc[IDS]
    assert stored["label"].fillna(-1).tolist() == ([0] * 3 + [-1] * 24 + [1] * 3) * 12
    assert stored["weight"].tolist() == RATINGS["raters"].tolist()
    assert label(RATINGS.assign(mean_rating=np.arange(360) % 2 + 1), tails=0.2).classes == {"0": 180, "1": 180}
    with pytest.raises(jobs.InputError, match="no two on one differ"):
        label(RATINGS.assign(mean_rating=TEMPLATE), tails=0.2)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (-1, "line 9: the weight is negative"),
        ("", "line 9: the weight is absent"),
        ("many", "not a number"),
    ],
)
def test_a_bad_weight_is_refused_and_nothing_is_stored(workspace, label, cell, message):
    with pytest.raises(jobs.InputError, match=message):
        label(RATINGS.assign(raters=[*[5] * 7, cell, *[5] * 352]))
    assert jobs.status(workspace).labels == []


def test_a_point_in_a_weight_is_a_decimal_one_unless_the_scores_have_commas(workspace, label):
    label(ratings := RATINGS.assign(raters="2.300"))
    assert set(read_labels(workspace, "rated")["weight"].to_pylist()) == {2.3}
    label(ratings.assign(mean_rating=ratings["mean_rating"].astype(str).str.replace(".", ",")))
    assert set(read_labels(workspace, "rated")["weight"].to_pylist()) == {2300}
    with pytest.raises(jobs.InputError, match="may mark thousands"):
        label(RATINGS.assign(raters="2,300", mean_rating=np.arange(360) % 3))


def test_weights_must_be_there_and_not_all_zero(label):
    with pytest.raises(jobs.InputError, match="no column 'raters'"):
        label(RATINGS.drop(columns="raters"))
    with pytest.raises(jobs.InputError, match="No row has a weight above 0"):
        label(RATINGS.assign(raters=0))


def test_sure_scores_teach_more_and_the_unit_of_a_weight_does_not_matter(label, scores_of):
    def leaning(probabilities):
        return np.argmax([np.corrcoef(probabilities, column)[0, 1] for column in X.T])

    label(columns={"score": "mean_rating"})
    unweighted = scores_of()
    label()
    weighted = scores_of()
    assert (leaning(unweighted), leaning(weighted)) == (1, 0)
    label(RATINGS.assign(raters=RATINGS["raters"] / 1000))
    np.testing.assert_allclose(scores_of(), weighted, atol=1e-4)


def test_the_top_head_learns_the_logarithm_of_the_rank_whatever_the_scale(label, scores_of):
    ranks = RATINGS.groupby(TEMPLATE)["mean_rating"].rank(ascending=False)
    label(RATINGS.assign(mean_rating=RATINGS["mean_rating"] ** 3), tails=0.1)
    ours = scores_of(head="top")
    label(RATINGS.assign(mean_rating=-np.log(ranks)), tails=0.1)
    np.testing.assert_allclose(ours, scores_of(head="ranking"), atol=1e-5)


@pytest.mark.parametrize("head", ["ranking", "top"])
def test_a_meme_that_weighs_nothing_has_no_say(workspace, label, scores_of, head):
    def trained(others):
        label(RATINGS.assign(mean_rating=np.where(IS_SURE, X[:, 0], others), raters=IS_SURE * 1))
        return scores_of(recipe="signal+phrases", head=head)

    np.testing.assert_allclose(trained(X[:, 0]), trained(-X[:, 0]), atol=1e-5)


def test_a_meme_outside_the_train_set_shifts_no_rank(workspace, label):
    def predictions(others):
        label(RATINGS.assign(mean_rating=np.where(IS_SURE, X[:, 0], others)), midpoint=0, threshold=0.01)
        name = cv(workspace, head="top", train_set="sure", learning_curve=False).name
        return pd.read_parquet(workspace.url_of(f"experiments/{name}/predictions.parquet")).query("not shuffled")

    write_set(workspace, "sure", pa.chunked_array([np.array(IDS)[IS_SURE]]))
    signs = np.where(X[:, 0] > 0, 1, -1)
    np.testing.assert_allclose(*(predictions(size * signs)["probability"] for size in (0.02, 9)), atol=1e-5)


def test_a_saved_model_keeps_its_phrases_and_a_classifier_refuses_them(workspace, label):
    label(RATINGS.assign(mean_rating=[1 + ("pizza" in row["lower"] + row["upper"]) for row in ROWS]))
    jobs.train(workspace, jobs.TrainSettings(labels="rated", name="judge", model="plain+phrases+echo"))
    captions = ["cat dog | why me", "cat pizza | why me"]
    best, worst = jobs.predict(workspace, jobs.PredictSettings(model="judge", captions=captions)).ranking
    assert (best.caption, best.probability > 0.5 > worst.probability) == (captions[1], True)
    with pytest.raises(jobs.InputError, match="phrases needs --head ranking"):
        cv(workspace, models="phrases", head="linear")


def test_a_test_memes_weight_has_no_say_in_its_prediction(workspace, label):
    def predictions():
        key = f"experiments/{cv(workspace, learning_curve=False).name}/predictions.parquet"
        return pd.read_parquet(workspace.url_of(key)).query("not shuffled").set_index("meme_id")

    label()
    before = predictions()
    tested = np.isin(TEMPLATE, TEMPLATE[np.isin(IDS, before.query("fold == 0").index)])
    label(RATINGS.assign(raters=np.where(tested, RATINGS["mean_rating"] ** 4, RATINGS["raters"])))
    is_same = predictions()["probability"] == before["probability"]
    assert is_same.tolist() == (before["fold"] == 0).tolist()


def test_cv_orders_all_scored_memes_of_each_template(workspace, label, monkeypatch):
    monkeypatch.setattr(resampling, "RESAMPLES", 4000)  # with twelve templates, fewer draws blur the interval's end
    label()
    result = cv(workspace, models=["plain", "signal"], learning_curve=False)
    fits = [pd.concat(map(pd.read_parquet, folder.glob("seed0-*"))) for folder in _folders(workspace)]
    expected = [by_scipy(each.set_index("meme_id")["probability"][IDS]) for each in fits]
    assert all((each.pairwise, each.spearman) in expected for each in result.models.values())
    assert (result.head, result.ordered.memes, result.ordered.templates) == ("ranking", 360, 12)
    signal, gain = result.models["signal"].metrics["pairwise"], result.differences[0].metrics["pairwise"]
    assert signal.interval[0] > 0.6 > signal.shuffled > 0.4
    assert gain.value == pytest.approx(signal.value - result.models["plain"].pairwise)
    assert "Spearman within templates" in Page(jobs.write_report(workspace).report).text
    label(RATINGS.assign(raters=1))
    assert [each.name for each in jobs.status(workspace).stale if each.kind == "experiment"] == [result.name]


def _folders(workspace):
    return [folder for folder in Path(workspace.url_of("fits")).iterdir() if folder.name != "designs"]


def test_evaluate_orders_those_that_the_model_has_not_seen(workspace, label, scores_of):
    label(RATINGS[TEMPLATE < 8])
    expected = by_scipy(scores_of(), templates=range(8, 12))
    label()
    where = ["-w", workspace.url]
    found = memetrics("evaluate", "judge", "--labels", "rated", "--by", "template", *where).json
    assert (found["pairwise"], found["spearman"]) == expected
    assert np.mean([each["pairwise"] for each in found["by"].values()]) == expected[0]
    assert (found["ordered"]["memes"], found["seen"]) == (120, 240)


@pytest.mark.parametrize("head", ["ranking", "regression"])
def test_the_size_of_batches_changes_no_result(workspace, label, monkeypatch, head):
    def probabilities():
        [folder] = _folders(workspace)
        return pd.concat(map(pd.read_parquet, sorted(folder.iterdir())))["probability"]

    label()
    whole = cv(workspace, head=head, models="signal+signal-context+echo")
    before = probabilities()
    lose(workspace, "fits")
    monkeypatch.setattr(batches, "_BATCH_ROWS", 30)
    monkeypatch.setattr(streaming, "_BATCHES_PER_TASK", 2)
    cut = cv(workspace, head=head, models="signal+signal-context+echo")
    assert cut.fitted == whole.fitted == 20
    np.testing.assert_allclose(probabilities(), before, atol=1e-3)
    assert workspace.keys("staging") == []


def test_large_templates_are_dealt_out_and_only_so_many_memes_are_tested_on_their_class(workspace, label, monkeypatch):
    label(tails=0.5)
    whole = cv(workspace, learning_curve=False)
    lose(workspace, "fits")
    for name, size in {"_BATCH_ROWS": 16, "_MOST_TESTED": 100, "_MOST_CALIBRATING": 40}.items():
        monkeypatch.setattr(batches, name, size)
    cut = cv(workspace, learning_curve=False)
    assert (cut.memes, cut.ordered.memes) == (pytest.approx(100, abs=4), 360)
    assert cut.models["signal"].pairwise == pytest.approx(whole.models["signal"].pairwise, abs=0.02)
