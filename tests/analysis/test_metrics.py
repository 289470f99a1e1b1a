"""Every figure against scikit-learn on the plain rows, with a plain bootstrap."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics
from sklearn.dummy import DummyClassifier

from memetrics.analysis.learning import resampling
from memetrics.analysis.learning.metrics import METRICS, Metric
from memetrics.analysis.learning.metrics.auroc import aurocs
from memetrics.analysis.learning.metrics.macro_f1 import macro_f1s
from memetrics.analysis.learning.predictions import as_columns
from memetrics.analysis.learning.results import score_recipes
from memetrics.analysis.learning.scores import score

ROWS = np.arange(300)
RESAMPLES = (10 * np.random.default_rng(0).integers(30, size=(60, 30))[:, :, None] + np.arange(10)).reshape(60, -1)
REFERENCES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(axis=1)),
    "macro_f1": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="macro"),
    "auroc": lambda y, p: metrics.roc_auc_score(y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"),
    "added": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(axis=1)),
}


def balanced(labels, answers, weights):
    return metrics.recall_score(labels, answers, average="macro", sample_weight=weights)


def middle(values):
    return np.quantile(values, [0.025, 0.975], axis=0)


@pytest.fixture(params=[2, 3])
def case(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "memetrics.analysis.learning.metrics.added", SimpleNamespace(balanced=balanced))
    monkeypatch.setitem(METRICS, "added", Metric("added:balanced"))
    monkeypatch.setattr(resampling, "RESAMPLES", len(RESAMPLES))
    rng, classes = np.random.default_rng(0), request.param
    labels = np.minimum(rng.integers(classes + 1, size=300), classes - 1)
    good, poor = (softmax(gain * np.eye(classes)[labels] + rng.normal(size=(300, classes)), axis=1) for gain in (2, 1))
    shuffled, memes = rng.permutation(labels), {"meme_id": ROWS, "group": ROWS // 10, "fold": ROWS // 100, "seed": 0}
    frames = [
        pd.DataFrame({**memes, "recipe": name, "label": y, "shuffled": y is shuffled, **as_columns(probabilities)})
        for name, probabilities in {"poor": poor, "good": good}.items()
        for y in (labels, shuffled)
    ]
    results = score_recipes(pd.concat(frames, ignore_index=True), list("abc")[:classes])
    return SimpleNamespace(labels=labels, shuffled=shuffled, good=good, poor=poor, results=results)


def test_any_metric_in_the_table_gets_a_score_an_interval_and_a_paired_difference(case):
    result, [pair] = case.results.models["good"], case.results.differences
    scores = result.metrics
    assert (result.accuracy, result.interval) == (scores["accuracy"].value, scores["accuracy"].interval)
    gains = {"accuracy": SimpleNamespace(value=pair.difference, interval=pair.interval), **pair.metrics}
    assert (result.macro_f1, result.auroc) == (scores["macro_f1"].value, scores["auroc"].value)
    for name, reference in REFERENCES.items():

        def on(rows, y, probabilities, name=name, reference=reference):
            parts = [rows[rows // 100 == fold] for fold in range(3)] if name == "auroc" else [rows]
            return np.mean([reference(y[some], probabilities[some]) for some in parts])

        good, poor = (on(ROWS, case.labels, each) for each in (case.good, case.poor))
        on_shuffled = on(ROWS, case.shuffled, case.good)
        draws = [np.array([on(rows, case.labels, each) for rows in RESAMPLES]) for each in (case.good, case.poor)]
        ours = [scores[name].value, scores[name].shuffled, *scores[name].interval]
        assert ours == pytest.approx([good, on_shuffled, *middle(draws[0])])
        assert [gains[name].value, *gains[name].interval] == pytest.approx([good - poor, *middle(draws[0] - draws[1])])


def test_classes_and_their_confusion(case):
    result, labels, answers = case.results.models["poor"], case.labels, case.poor.argmax(axis=1)
    values = metrics.precision_recall_fscore_support(labels, answers)
    draws = [metrics.precision_recall_fscore_support(labels[some], answers[some])[:3] for some in RESAMPLES]
    for number, scores in enumerate(result.per_class.values()):
        assert scores.memes == values[3][number]
        always = metrics.precision_recall_fscore_support(labels, np.full_like(labels, number), zero_division=0)
        for kind, ours in enumerate([scores.precision, scores.recall, scores.f1]):
            theirs = [values[kind][number], *middle(draws)[:, kind, number], always[kind][number]]
            assert [ours.value, *ours.interval, ours.chance] == pytest.approx(theirs)
    assert result.confusion.memes == pd.crosstab(labels, answers).to_numpy().tolist()
    matrices = [metrics.confusion_matrix(labels[some], answers[some]) for some in RESAMPLES]
    np.testing.assert_allclose(result.confusion.intervals, middle(matrices).transpose(1, 2, 0))
    dealt = [metrics.confusion_matrix(labels, np.roll(answers, shift)) for shift in ROWS]
    np.testing.assert_allclose(result.confusion.chance, np.mean(dealt, axis=0))


def test_chance_is_what_the_better_of_two_blind_classifiers_scores(case):
    many = np.tile(case.labels, 100)
    blind = [DummyClassifier(strategy=each, random_state=0).fit(many, many) for each in ("most_frequent", "stratified")]
    chance = {name: each.chance for name, each in case.results.models["good"].metrics.items()}
    for name, ours in (chance | {"accuracy": case.results.majority}).items():
        assert ours == pytest.approx(max(REFERENCES[name](many, each.predict_proba(many)) for each in blind), abs=0.01)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 3)), min_size=1, max_size=12))
def test_the_quick_scores_agree_on_ties_and_absent_classes(rows):
    labels, answers, weights = map(np.array, zip(*rows, strict=True))
    y, guesses, present = np.repeat(labels, weights), np.repeat(answers, weights), np.unique(labels)
    assert macro_f1s(labels, answers, weights[None]) == pytest.approx(metrics.f1_score(y, guesses, average="macro"))
    area = (
        np.mean([metrics.roc_auc_score(y == each, guesses == each) for each in present]) if len(present) > 1 else np.nan
    )
    assert aurocs(labels, np.eye(3)[answers], weights[None]) == pytest.approx(area, nan_ok=True)


def test_folds_on_different_scales_do_not_part_auroc_from_its_interval():
    fold, label = ROWS // 100, (ROWS % 100 < 20 + 30 * (ROWS // 100)).astype(int)
    probability = 0.8 - 0.3 * fold + 0.01 * (label + np.random.default_rng(0).normal(size=300))
    memes = pd.DataFrame({"meme_id": ROWS, "group": ROWS, "fold": fold, "label": label, "probability": probability})
    auroc = score(memes).metrics["auroc"]
    assert metrics.roc_auc_score(label, probability) < 0.5 < auroc.interval[0] < auroc.value < auroc.interval[1]


def test_memes_of_one_class_have_no_auroc():
    scores = score(pd.DataFrame({"meme_id": [1, 2], "group": [1, 2], "label": 1, "probability": [0.2, 0.9]}))
    assert (scores.accuracy, scores.auroc, list(scores.metrics)) == (0.5, None, ["accuracy", "macro_f1"])
