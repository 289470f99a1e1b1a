"""How many of the labels that were flipped in HarMeme's training split `diagnose` finds, beside cleanlab.

Both get the same CLIP vectors. The workspace is kept in `.venv/benchmarks`, since embedding takes most of the time.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict

from benchmarks.measuring import ROOT, peer_packages
from memetrics import jobs
from memetrics.corpus.labels import LABELS, write_labels
from memetrics.features import open_features

FLIPPED = 0.05
FIRST = 150
SEEDS = range(10)
CLASSIFIERS = {
    "cleanlab": LogisticRegression(),  # as in its tutorials
    "cleanlab, with C tuned": LogisticRegressionCV(
        Cs=[0.1, 1, 10, 100], l1_ratios=[0], scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
    ),
}


def run(data: Path) -> dict[str, Any]:
    sys.path.append(str(peer_packages("cleanlab", dependencies=False)))
    sys.path.append(str(peer_packages("termcolor")))
    found: dict[str, list[int]] = {side: [] for side in ("memetrics", *CLASSIFIERS)}
    with jobs.Cluster() as cluster:
        workspace = _harmeme(data / "harmeme", cluster)
        training = open_features(workspace.url).select(labels="harmful", split="train")
        ids = np.array(training.ids)
        x = training.to_numpy("clip")
        for seed in SEEDS:
            flipped = np.random.default_rng(seed).permutation(len(ids))[: round(FLIPPED * len(ids))]
            y = training.memes()["label"].to_numpy(int, copy=True)
            y[flipped] = 1 - y[flipped]
            write_labels(workspace, "flipped", pa.table([ids.tolist(), y, [None] * len(y)], schema=LABELS))
            sides = {name: partial(_by_cleanlab, classifier, ids, x, y) for name, classifier in CLASSIFIERS.items()}
            for side, suspects in ({"memetrics": partial(_ours, workspace, cluster)} | sides).items():
                found[side].append(len(set(suspects()[:FIRST]).intersection(ids[flipped])))
    return {
        "memes": len(ids),
        "flipped": len(flipped),
        "mean_found": {side: round(float(np.mean(counts)), 1) for side, counts in found.items()},
        "found": found,
    }


def _harmeme(folder: Path, cluster: jobs.Cluster) -> jobs.Workspace:
    workspace = jobs.Workspace(ROOT / ".venv/benchmarks/harmeme")
    files = [folder / "train.jsonl", folder / "val.jsonl"]
    merged = dict.fromkeys(["somewhat harmful", "very harmful"], "harmful")
    jobs.import_memes(workspace, jobs.ImportSettings(source=files, images=folder / "images", finished=True), cluster)
    jobs.add_labels(
        workspace, jobs.LabelsSettings(file=files, name="harmful", columns={"label": "labels.0"}, map=merged)
    )
    jobs.embed(workspace, jobs.EmbedSettings(encoders="clip"), cluster)
    return workspace


def _ours(workspace: jobs.Workspace, cluster: jobs.Cluster) -> list[str]:
    return jobs.diagnose(workspace, jobs.DiagnoseSettings(labels="flipped", model="clip"), cluster).suspects


def _by_cleanlab(classifier: Any, ids: np.ndarray, x: np.ndarray, y: np.ndarray) -> list[str]:
    from cleanlab.filter import find_label_issues

    order = np.random.default_rng(0).permutation(len(y))  # the ids are in order of topic
    probabilities = cross_val_predict(classifier, x[order], y[order], cv=5, method="predict_proba")
    issues = find_label_issues(y[order], probabilities, return_indices_ranked_by="self_confidence", n_jobs=1)
    return ids[order][issues].tolist()
