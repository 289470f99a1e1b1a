"""The cv step on started workers beside a plain PyTorch loop on the same cores, fits, and epochs.

The memes are as many as the paper's, and their synthetic features as wide as its `vilt+clip-incongruity`.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT
from torch import nn

from benchmarks.measuring import timed
from benchmarks.planted import plant
from memetrics.analysis.learning.folds import grouped_folds
from memetrics.features import open_features
from memetrics.jobs import Cluster, CrossValidationSettings, Workspace, cross_validate

MEMES, WIDTH = 1411, 1280
SETTINGS = CrossValidationSettings(labels="planted", models=["minilm"], seeds=1, learning_curve=False)


def run(data: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        plant(workspace := Workspace(folder), MEMES, WIDTH)
        cross_validate(workspace, SETTINGS.model_copy(update={"epochs": 1}), cluster)  # the workers import torch
        product, experiment = timed(lambda: cross_validate(workspace, SETTINGS, cluster))
        x, y, groups = open_features(folder).dataset("minilm", "planted")
    torch.set_num_threads(CPU_COUNT)
    folds = grouped_folds(groups, SETTINGS.folds)
    plain, accuracies = timed(lambda: [_plain_fit(x, y, folds, n) for n in range(SETTINGS.folds)])
    per_fit = {"product": product / experiment.fitted, "plain": plain / len(accuracies)}
    return {
        "speedup": round(per_fit["plain"] / per_fit["product"], 2),
        "seconds_a_fit": {side: round(seconds, 2) for side, seconds in per_fit.items()},
        "accuracy": {"product": round(experiment.models["minilm"].accuracy, 3), "plain": round(np.mean(accuracies), 3)},
        "stderr": round(experiment.models["minilm"].stderr, 3),
        "features": "synthetic",
    }


def _plain_fit(vectors: np.ndarray, classes: np.ndarray, folds: np.ndarray, fold: int) -> float:
    test, validation = folds == fold, folds == (fold + 1) % SETTINGS.folds
    train = ~(test | validation)
    scaled = (vectors - vectors[train].mean(axis=0)) / vectors[train].std(axis=0)
    torch.manual_seed(0)
    hidden = [layer for width in (WIDTH, 768) for layer in (nn.Linear(width, 768), nn.ReLU(), nn.Dropout(0.5))]
    model = nn.Sequential(*hidden, nn.Linear(768, 1), nn.Flatten(0))
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=0.01)
    x, y = torch.tensor(scaled[train]), torch.tensor(classes[train], dtype=torch.float32)

    def accuracy(features: np.ndarray, labels: np.ndarray) -> float:
        with torch.no_grad():
            return float(np.mean((model.eval()(torch.tensor(features)) >= 0).numpy() == labels))

    best = tested = 0.0
    for _ in range(SETTINGS.epochs):
        model.train()
        for batch in torch.randperm(len(x)).split(SETTINGS.batch_size):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(x[batch]), y[batch]).backward()
            optimizer.step()
        if (validated := accuracy(scaled[validation], classes[validation])) > best:
            best, tested = validated, accuracy(scaled[test], classes[test])
    return tested
