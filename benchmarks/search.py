"""`cv --try` with twelve settings over ten folds, beside scikit-learn's `GridSearchCV` on the same cores.

Both start from a workspace of synthetic vectors, start their own workers, and choose by log loss with one estimator.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dask.system import CPU_COUNT
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks.measuring import apart, processor, timed
from benchmarks.planted import plant
from memetrics.features import TemplateFolds, open_features
from memetrics.jobs import CrossValidationSettings, Workspace, cross_validate

MEMES = 20_000
ROUNDS = 3
GRID = {"C": [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1], "class_weight": [None, "balanced"]}


def run(data: Path) -> dict[str, Any]:
    seconds: dict[str, list[float]] = {"memetrics": [], "GridSearchCV": []}
    chosen = {}
    with tempfile.TemporaryDirectory() as folder:
        plant(Workspace(folder), MEMES, width=1280, threshold=0.5)
        for _ in range(ROUNDS):
            shutil.rmtree(Path(folder, "fits"), ignore_errors=True)
            for side, search in zip(seconds, (_ours, _theirs), strict=True):
                taken, chosen[side] = apart(timed, partial(search, folder))
                seconds[side].append(round(taken, 1))
        rerun, _ = apart(timed, partial(_ours, folder))
    return {
        "speedup": round(float(np.median(seconds["GridSearchCV"]) / np.median(seconds["memetrics"])), 2),
        "seconds": seconds | {"memetrics again": round(rerun, 1)},
        "chosen": chosen,
        "features": "synthetic",
        "processor": processor(),
    }


def _ours(folder: str) -> dict[str, Any]:
    """The whole command, with its shuffled baseline and its intervals, and with no learning curve."""
    settings = CrossValidationSettings(
        labels="planted", models="minilm", head=LogisticRegression(), tries=GRID, learning_curve=False
    )
    return cross_validate(folder, settings).models["minilm"].chosen


def _theirs(folder: str) -> dict[str, Any]:
    from joblib.externals.loky import get_reusable_executor

    x, y, groups = open_features(folder).dataset("minilm", "planted")
    search = GridSearchCV(LogisticRegression(), GRID, scoring="neg_log_loss", cv=TemplateFolds(10), n_jobs=CPU_COUNT)
    search.fit(x, y, groups=groups)
    get_reusable_executor().shutdown()  # or this process would wait for them
    return search.best_params_
