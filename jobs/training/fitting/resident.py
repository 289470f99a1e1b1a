"""Fits the heads that learn classes. A worker holds all the features of the last recipe that it used."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa

from ....analysis.learning.folds import Examples, subsample
from ....analysis.learning.heads.network import Fit, Floats, Predictor
from ....cluster.devices import worker_device
from ....cluster.runner import Runner
from ....cluster.worker import all_cores, blaming_device, timed
from ....features.cache import Cache, Sample
from ....features.recipes import Recipe
from ....results.fits import PlannedFit
from ....results.training.plan import FoldPlan, may_teach, targets_in
from ....storage.parquet import parquet_bytes, read_parquet
from ...run import Run
from ..worker_cache import WorkerCache


@dataclass(frozen=True)
class Features:
    """A plan's memes as a head sees them."""

    data: Examples
    widths: list[int]
    """Those of the recipe's parts."""
    pictures: list[bool]
    """For each part, whether it is the vector of an image."""


def features_of(memes: pa.Table, cache: Cache, recipe: Recipe, classes: int) -> Features:
    parts = recipe.parts(Sample(cache, memes["meme_id"].combine_chunks()))
    label, score = targets_in(memes)
    group, _ = memes["group"].to_pandas().factorize(sort=True)
    data = Examples(np.hstack(parts), label.astype(np.int64), score, group, classes)
    return Features(data, [part.shape[1] for part in parts], recipe.pictures)


@dataclass(frozen=True)
class ResidentFitter:
    cache: WorkerCache
    memes_key: str
    classes: int

    @classmethod
    def store(cls, cache: WorkerCache, key: str, plan: FoldPlan, classes: int) -> Self:
        cache.workspace.write(key, parquet_bytes(plan.memes))
        return cls(cache, key, classes)

    def prepare(self, run: Run, runner: Runner, fits: list[PlannedFit]) -> list[list[PlannedFit]]:
        """Gives each fit a task of its own, since training takes much longer than testing."""
        return [[fit] for fit in fits]

    def fit(self, planned: PlannedFit, may_use_gpu: bool) -> Fit[Predictor]:
        memes, features = _load(self, planned.recipe)
        data = features.data
        if planned.shuffled:
            stand_in = memes["stand_in"].to_numpy()
            data = replace(data, label=data.label[stand_in], score=data.score[stand_in])
        fold = memes["fold"].to_numpy()
        teaches = may_teach(memes)
        is_seen = teaches & (fold != planned.fold.test)
        is_seen[teaches] &= subsample(fold[teaches], data.has_class[teaches], planned.share)
        is_tuning = fold == planned.fold.tuning

        if not planned.head.uses_torch:
            with timed("computing"):
                return planned.head.fit(data, is_tuning, features.widths, features.pictures, is_seen)
        from ....features.encoders.kernels import cpu_has_bfloat16  # which imports torch

        device = worker_device().kind if may_use_gpu else "cpu"
        head = replace(planned.head, device=device, bfloat16=device == "cpu" and cpu_has_bfloat16())
        with timed("computing"), all_cores(), blaming_device():
            return head.fit(data, is_tuning, features.widths, features.pictures, is_seen)

    def test_batches(self, planned: PlannedFit) -> Iterator[tuple[pa.Table, Floats]]:
        memes, features = _load(self, planned.recipe)
        is_tested = memes["fold"].to_numpy() == planned.fold.test
        label = features.data.label
        shuffled_label = label[memes["stand_in"].to_numpy()]
        table = pa.table({"meme_id": memes["meme_id"], "label": label, "shuffled_label": shuffled_label})
        yield table.filter(is_tested), features.data.x[is_tested]

    def training_features(self, planned: PlannedFit) -> Floats:
        _, features = _load(self, planned.recipe)
        return features.data.x


@lru_cache(maxsize=1)
@timed("reading")
def _load(fitter: ResidentFitter, recipe: str) -> tuple[pa.Table, Features]:
    memes = read_parquet(fitter.cache.workspace, fitter.memes_key)
    cache = fitter.cache.open()
    return memes, features_of(memes, cache, Recipe.parse(recipe, cache.embeddings), fitter.classes)
