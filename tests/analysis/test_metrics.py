import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from memetrics.analysis.humor import scoring
from memetrics.analysis.humor.metrics import METRICS, Metric
from memetrics.analysis.humor.predictions import as_columns
from memetrics.analysis.humor.results import summarize


def macro_f1(labels, answers, weights):
    return f1_score(labels, answers, average="macro", sample_weight=weights)


def auroc_of_class_0(labels, probabilities, weights):
    return roc_auc_score(labels == 0, probabilities[:, 0], sample_weight=weights)


@pytest.mark.parametrize("classes", [2, 3])
def test_any_metric_in_the_table_gets_a_score_an_interval_and_a_chance_level(monkeypatch, classes):
    added = SimpleNamespace(macro_f1=macro_f1, auroc=auroc_of_class_0)
    monkeypatch.setitem(sys.modules, "memetrics.analysis.humor.metrics.added", added)
    monkeypatch.setitem(METRICS, "macro_f1", Metric("added:macro_f1"))
    monkeypatch.setitem(METRICS, "auroc", Metric("added:auroc", on_probabilities=True))
    monkeypatch.setattr(scoring, "RESAMPLES", 60)
    rng, rows = np.random.default_rng(0), np.arange(300)
    labels = rng.integers(classes, size=300)
    probabilities = softmax(np.eye(classes)[labels] + rng.normal(size=(300, classes)), axis=1)
    real = pd.DataFrame({"meme_id": rows, "group": rows // 10, "fold": rows // 100, "label": labels})
    real = real.assign(recipe="r", seed=0, shuffled=False, **as_columns(probabilities))
    shuffled = rng.permutation(labels)
    result = summarize(pd.concat([real, real.assign(shuffled=True, label=shuffled)], ignore_index=True)).models["r"]

    draws = np.random.default_rng(0).integers(30, size=(60, 30))
    resamples = (10 * draws[:, :, None] + np.arange(10)).reshape(60, -1)
    references = {
        "accuracy": lambda y, p: accuracy_score(y, p.argmax(axis=1)),
        "macro_f1": lambda y, p: f1_score(y, p.argmax(axis=1), average="macro"),
        "auroc": lambda y, p: roc_auc_score(y == 0, p[:, 0]),
    }
    ours = {"accuracy": SimpleNamespace(value=result.accuracy, **vars(result)), **result.metrics}
    for name, reference in references.items():
        value, chance = (
            np.mean([reference(y[fold], probabilities[fold]) for fold in np.split(rows, 3)]) for y in (labels, shuffled)
        )
        interval = np.quantile([reference(labels[some], probabilities[some]) for some in resamples], [0.025, 0.975])
        assert [ours[name].value, ours[name].shuffled, *ours[name].interval] == pytest.approx(
            [value, chance, *interval]
        )
