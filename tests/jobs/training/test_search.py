"""--try, --test-set, --group-by, --by, evaluate --answers, and the table of results."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn import metrics
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from memetrics import jobs
from tests.support.cli import memetrics
from tests.support.data import import_rows
from tests.support.planted import cross_validated, planted_memes, results_in, store_labels, store_planted
from tests.support.report import Page
from tests.support.store import vectors_of

MEMES = planted_memes().assign(language=["en", "de"] * 100, source=[f"s{number // 2}" for number in range(200)])
SPLITS = MEMES.assign(split=["train"] * 120 + ["dev"] * 30 + ["test"] * 50)
X = vectors_of(MEMES.index)
Y = MEMES["label"].to_numpy()


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    workspace = store_planted(tmp_path_factory.mktemp("search"), MEMES)
    for language in ("en", "de"):
        jobs.make_set(workspace, jobs.SetSettings(name=language, where=f"language = '{language}'"))
    return workspace


@pytest.fixture
def workspace(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return jobs.Workspace(shutil.copytree(planted.url, tmp_path / "workspace"))


def run(line, status=0):
    outcome = memetrics(*shlex.split(line), "-w", "workspace")
    assert outcome.status == status, outcome.stdout
    return outcome.json


@pytest.mark.parametrize(("tune_by", "scoring"), [("auroc", "roc_auc"), ("accuracy", "accuracy")])
def test_each_fold_is_tested_with_what_its_tuning_fold_chose(workspace, tune_by, scoring):
    grid = {"n_neighbors": [1, 7, 31], "p": [1, 2]}
    result, ours = cross_validated(workspace, head=KNeighborsClassifier(), tries=grid, tune_by=tune_by)
    folds = ours["fold"].to_numpy()
    tuning = [folds == (fold + 1) % 4 for fold in range(4)]
    splits = [(np.flatnonzero((folds != fold) & ~tunes), np.flatnonzero(tunes)) for fold, tunes in enumerate(tuning)]
    theirs = GridSearchCV(KNeighborsClassifier(), grid, scoring=scoring, cv=splits).fit(X, Y)
    assert result.models["signal"].chosen == theirs.best_params_
    assert result.searches["signal"].trials[0].value == pytest.approx(theirs.best_score_)
    for fold, (train, _) in enumerate(splits):
        best = theirs.cv_results_["params"][theirs.cv_results_[f"split{fold}_test_score"].argmax()]
        expected = KNeighborsClassifier(**best).fit(X[train], Y[train]).predict_proba(X[folds == fold])[:, 1]
        np.testing.assert_allclose(ours["probability"][folds == fold], expected, atol=1e-5)


def test_the_test_splits_labels_have_no_say_in_a_search(workspace, tmp_path):
    searches = []
    for labels in (Y, np.where(SPLITS["split"] == "test", 1 - Y, Y)):
        store_labels(workspace, tmp_path, SPLITS.assign(label=labels))
        searches.append(cross_validated(workspace, head="linear", tries={"C": [1e-6, 1]})[0].searches)
    assert searches[0] == searches[1]


def test_a_wider_search_makes_only_the_new_fits_and_shows_in_the_report(workspace):
    line = "cv --labels y --model signal --head linear --folds 4 --no-learning-curve --name tuned --try "
    assert run(line + "C=1e-3,1")["fitted"] == 2 * 4 + 4
    assert run(line + "C=1,0.001")["fitted"] == 0
    assert 4 <= run(line + "C=1e-3,1,1e-6")["fitted"] <= 8  # a fold that chooses anew needs its baseline too
    assert "C=1e-06" in Page(jobs.write_report(workspace).report).text


@pytest.mark.parametrize(
    ("head", "defaults", "others"),
    [
        (
            "mlp",
            {"learning_rate": 1e-4, "dropout": 0.5, "weight_decay": 0.01},
            {"width": 4, "epochs": 1, "batch_size": 9},
        ),
        ("fusion", {"dropout": 0.3, "input_dropout": 0.6, "weight_decay": 0.1}, {"width": 4, "learning_rate": 0.1}),
        ("ranking", {}, {"penalty": 1e4}),
    ],
)
def test_each_setting_changes_the_fit_and_its_default_does_not(workspace, tmp_path, head, defaults, others):
    store_labels(workspace, tmp_path, SPLITS)

    def weights(tries):
        settings = jobs.TrainSettings(labels="y", model="signal", name="m", head=head, epochs=3, tries=tries)
        jobs.train(workspace, settings)
        return workspace.read_json("models/m/model.json", dict)["weights"]

    usual = weights({})
    assert weights(defaults) == usual
    changes = others | {name: 1.5 * value for name, value in defaults.items()}
    assert len({usual, *(weights({name: value}) for name, value in changes.items())}) == 1 + len(changes)


def test_values_are_read_as_people_type_them():
    typed = ["a=0.1, 1e-3,2", "b=rbf,newton-cg,None,true", "c=(64,),(64, 64)", "d={0: 1, 1: 5}"]
    tries = jobs.CrossValidationSettings(labels="y", **{"try": typed}).tries
    assert tries == {
        "a": (0.1, 0.001, 2),
        "b": ("rbf", "newton-cg", None, True),
        "c": ((64,), (64, 64)),
        "d": ({0: 1, 1: 5},),
    }


def test_transfer_learns_from_one_set_scores_another_and_keeps_translations_apart(workspace):
    settings = {"head": KNeighborsClassifier(3), "train_set": "en", "group_by": "source"}
    both, every = cross_validated(workspace, **settings, by="language")
    result, ours = cross_validated(workspace, **settings, test_set="de")
    folds = every["fold"].to_numpy()
    is_german = (MEMES["language"] == "de").to_numpy()
    assert every["fold"].groupby(MEMES["source"]).nunique().max() == 1
    assert list(ours.index) == list(MEMES.index[is_german])

    answers = np.zeros(200, int)
    for fold in range(4):
        teaches = ~is_german & (folds != fold) & (folds != (fold + 1) % 4)
        answers[folds == fold] = KNeighborsClassifier(3).fit(X[teaches], Y[teaches]).predict(X[folds == fold])
    assert result.models["signal"].accuracy == pytest.approx(np.mean((answers == Y)[is_german]))
    by_language = {value: scores["signal"].accuracy for value, scores in both.by.items()}
    assert by_language == pytest.approx(
        pd.Series(answers == Y, MEMES.index).groupby(MEMES["language"]).mean().to_dict()
    )
    assert "By language" in Page(jobs.write_report(workspace).report).text


def test_on_splits_no_translation_of_a_scored_meme_teaches_or_tunes(workspace, tmp_path):
    is_german = MEMES["language"] == "de"
    split = np.where(is_german & (np.arange(200) < 80), "test", np.where(np.arange(200) < 160, "train", "dev"))
    store_labels(workspace, tmp_path, MEMES.assign(split=split))
    _, ours = cross_validated(workspace, head=KNeighborsClassifier(3), train_set="en", test_set="de", group_by="source")
    teaches = (~is_german & (split == "train") & (np.arange(200) >= 80)).to_numpy()
    expected = KNeighborsClassifier(3).fit(X[teaches], Y[teaches]).predict_proba(X[split == "test"])[:, 1]
    np.testing.assert_allclose(ours["probability"], expected, atol=1e-5)


def test_one_templates_interval_comes_from_its_memes(workspace):
    result, _ = cross_validated(workspace, head="linear", by="template")
    scores = min((each["signal"] for each in result.by.values()), key=lambda each: each.accuracy)
    expected = binom.interval(0.95, scores.memes, scores.accuracy)
    assert scores.interval == pytest.approx(np.array(expected) / scores.memes, abs=0.11)


def test_a_head_that_ranks_still_ranks_within_templates(workspace):
    result, _ = cross_validated(workspace, head="ranking", group_by="meme_id")
    assert result.models["signal"].accuracy > 0.75
    assert "20 templates are on BOTH sides" in result.method


def test_an_experiment_is_stale_once_its_column_changes(workspace, tmp_path):
    cross_validated(workspace, head="linear", group_by="source", name="grouped")
    assert run("status")["stale"] == []
    import_rows(workspace, None, tmp_path, [{"id": "m000", "source": "s99"}], replace=True)
    assert [each["why"] for each in run("status")["stale"]] == ["on a column since CHANGED"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--group-by sorce", "Did you mean 'source'?"),
        ("--group-by language", "have 2"),
        ("--test-set fr", "no set 'fr'"),
    ],
)
def test_a_wrong_column_or_set_is_refused(workspace, options, cause):
    assert cause in run(f"cv --labels y --model signal --head linear {options}", status=2)["error"]


TEST = SPLITS.query("split == 'test'")
ANSWERS = pd.DataFrame({"id": MEMES.index, "label": Y, "proba": 1 / (1 + np.exp(-X[:, 0]))}).round(4)


def evaluated(answers, options="", status=0):
    answers.to_csv("answers.csv", index=False)
    return run(f"evaluate --answers answers.csv --labels y --name theirs {options}", status)


def test_answers_from_elsewhere_stand_beside_a_baseline_in_one_table(workspace, tmp_path):
    store_labels(workspace, tmp_path, SPLITS)
    found = evaluated(ANSWERS[::-1])
    probabilities = ANSWERS["proba"][150:]
    accuracy = metrics.accuracy_score(TEST["label"], probabilities >= 0.5)
    assert found["accuracy"] == pytest.approx(accuracy)
    assert found["auroc"] == pytest.approx(metrics.roc_auc_score(TEST["label"], probabilities))

    baseline, _ = cross_validated(workspace, head="linear", name="base_line")
    [difference] = run("experiments base_line theirs --out table.csv --out table.tex")["differences"]
    assert difference["difference"] == pytest.approx(accuracy - baseline.models["signal"].accuracy)
    table = pd.read_csv("table.csv").set_index("experiment")
    assert list(table.loc["theirs", ["accuracy", "accuracy_low", "accuracy_high"]]) == pytest.approx(
        [accuracy, *found["interval"]], abs=1e-4
    )
    assert table.loc["base_line", "auroc"] == pytest.approx(baseline.models["signal"].auroc, abs=1e-4)
    assert (
        f"base\\_line & linear & signal & {100 * baseline.models['signal'].accuracy:.1f} ("
        in (tmp_path / "table.tex").read_text()
    )
    assert "the answers of theirs" in Page(jobs.write_report(workspace).report).text

    store_labels(workspace, tmp_path, SPLITS.assign(label=1 - Y))
    run("experiments --out table.tex")
    assert (tmp_path / "table.tex").read_text().count("STALE") == 2


def test_answers_may_be_classes_by_name_or_a_probability_for_each(workspace, tmp_path):
    names = np.array(["cat", "dog", "owl"])
    labels = X[:, :3].argmax(axis=1)
    shares = np.exp(X[:, :3] + X[:, 3:6])
    shares /= shares.sum(axis=1, keepdims=True)
    store_labels(workspace, tmp_path, MEMES.assign(label=names[labels]))
    by_name = pd.DataFrame(
        {"id": MEMES.index, "label": names[labels], "Prediction": np.char.upper(names[shares.argmax(axis=1)])}
    )
    by_share = pd.DataFrame(shares[:, ::-1], columns=["prob_owl", "prob_dog", "prob_cat"]).assign(id=MEMES.index)
    expected = np.mean(shares.argmax(axis=1) == labels)
    assert [evaluated(each)["accuracy"] for each in (by_name, by_share)] == pytest.approx([expected, expected])


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (ANSWERS[:-2], "no answer for 2 of the 200 labelled memes: 'm198', 'm199'"),
        (pd.concat([ANSWERS, ANSWERS[:1].assign(id="x1")]), "1 memes that the workspace does not have: 'x1'"),
        (pd.concat([ANSWERS, ANSWERS[:1]]), "line 2 answers for 'm000' too"),
        (ANSWERS.assign(proba=X[:, 0] * 9), "where a probability from 0 to 1 should be"),
        (
            ANSWERS.assign(prediction=(ANSWERS["proba"] < 0.5).astype(int)),
            "is not the class with the highest probability",
        ),
        (ANSWERS[["id"]].assign(prediction="funny"), "--map funny=CLASS"),
        (ANSWERS[["id"]].assign(output=1), "--column answer=HEADER"),
        (ANSWERS.rename(columns={"proba": "score"}), "--column probability=HEADER"),
        (ANSWERS.assign(proba=np.maximum(ANSWERS["proba"], 1 - ANSWERS["proba"])), "may be the confidence in 'label'"),
    ],
)
def test_answers_that_do_not_fit_are_refused_and_change_nothing(workspace, answers, cause):
    before = results_in(workspace)
    assert cause in evaluated(answers, status=2)["error"]
    assert results_in(workspace) == before
