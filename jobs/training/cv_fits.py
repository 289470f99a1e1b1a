"""Has the workers make the fits of a cross-validation that are not stored yet, and counts them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.folds import NO_CLASS, subsample
from ...cluster.worker import timed
from ...features.recipes import Recipe
from ...results.fits import FitPlan, fit_bytes
from ...storage.parquet import parquet_bytes, read_parquet
from ...storage.workspace import digest
from ..run import Run
from .batching import Batches, store_batches
from .designs import teaching
from .fitting import Inputs, WorkerCache, fit_head, fit_seconds, gpu_worth, inputs_of
from .settings import CrossValidationSettings
from .streaming import Stream, fit_folds, sum_folds


@dataclass(frozen=True)
class _Fits:
    run: Run
    settings: CrossValidationSettings
    design: pa.Table
    design_key: str
    recipes: dict[str, Recipe]
    classes: int
    tested_folds: list[int]

    @property
    def cache(self) -> WorkerCache:
        return WorkerCache(self.run.id, self.run.workspace)


class ClassFits(_Fits):
    """For the heads that learn classes. A task makes one fit, and a worker keeps the last features that it loaded."""

    def __call__(self, stage: str, plans: list[FitPlan]) -> int:
        self.run.workspace.write(self.design_key, parquet_bytes(self.design))
        # Stored fits count too, so that a resumed run chooses the same device.
        worth = gpu_worth(self.settings, len(self.design), len(plans))
        runner = self.run.runner(seconds=fit_seconds(self.settings, len(self.design), len(plans)), gpu_worth=worth)
        fit = partial(_fit_classes, self.cache, self.design_key, self.classes, self.settings, worth > 0)
        units = {plan.key: plan for plan in plans}
        return len(self.run.stored_stage(stage, fit, units, runner=runner))


def _fit_classes(
    cache: WorkerCache,
    design_key: str,
    classes: int,
    settings: CrossValidationSettings,
    may_use_gpu: bool,
    plan: FitPlan,
) -> bytes:
    with timed("reading"):
        memes, inputs = _load(cache, design_key, classes, plan.recipe)
    data, fold_of_row, stand_in = inputs.data, memes["fold"].to_numpy(), memes["stand_in"].to_numpy()
    if plan.shuffled:
        data = replace(data, label=data.label[stand_in])
    test, teaches = fold_of_row == plan.fold, teaching(memes)
    known = ~test & teaches
    known[teaches] &= subsample(fold_of_row[teaches], data.has_class[teaches], plan.share)
    with timed("computing"):
        is_validation = fold_of_row[known] == (plan.fold + 1) % settings.folds
        fit = fit_head(settings, plan.seed, replace(inputs, data=data[known]), is_validation, may_use_gpu)
        return fit_bytes(fit, memes["meme_id"].filter(test), data.label[test], fit.network.probabilities(data.x[test]))


@lru_cache(maxsize=1)
def _load(source: WorkerCache, design_key: str, classes: int, recipe: str) -> tuple[pa.Table, Inputs]:
    memes, cache = read_parquet(source.workspace, design_key), source.open()
    return memes, inputs_of(memes, cache, Recipe.parse(recipe, cache.embeddings), classes)


class ScoreFits(_Fits):
    """For the heads on scores. A task makes all of a recipe's fits for one test fold, and so reads that fold once."""

    def __call__(self, stage: str, plans: list[FitPlan]) -> int:
        finished, together = set(self.run.stored([plan.key for plan in plans])), defaultdict(list)
        for plan in plans:
            if plan.key not in finished:
                together[plan.recipe, plan.fold].append(plan)
        units = [(self._stream(own[0]), own) for own in together.values()]
        needed = [
            (stream, fold, plan.share) for stream, own in units for plan in own for fold in _seen_by(stream, plan)
        ]
        runner = self.run.runner(seconds=fit_seconds(self.settings, len(self.design), len(plans)))
        sum_folds(self.run, runner, needed)
        return sum(self.run.stage(stage, _fit_scores, units, size=lambda unit: len(unit[1]), runner=runner))

    def _stream(self, plan: FitPlan) -> Stream:
        folder = f"{self._staging}/{digest(plan.folder)}"
        return Stream(self.cache, self._batches, self.recipes[plan.recipe], self.settings.head, self.classes, folder)

    @cached_property
    def _batches(self) -> Batches:
        key = f"{self._staging}/{digest(self.design_key, self.settings.head)}.parquet"
        return store_batches(self.run.workspace, key, self.design, self.settings.head, self.tested_folds)

    @property
    def _staging(self) -> str:
        return self.run.staging(f"cv-{self.settings.labels}")


def _seen_by(stream: Stream, plan: FitPlan) -> list[int]:
    return [fold for fold in stream.batches.of_fold if fold != plan.fold]


def _fit_scores(units: Sequence[tuple[Stream, list[FitPlan]]]) -> int:
    [(stream, plans)] = units
    fits = [fit_folds(stream, _seen_by(stream, plan), plan.share, shuffled=plan.shuffled) for plan in plans]
    tables, outputs = [], []
    for batch in stream.batches.of_fold[plans[0].fold]:
        memes, x, _ = stream.read(batch)
        tables.append(memes.select(["meme_id", "tested", "label", "shuffled_label"]))
        outputs.append([fit.network.probabilities(x) for fit in fits])
    memes = pa.concat_tables(tables)
    order = pc.sort_indices(memes["meme_id"]).to_numpy()
    memes = memes.take(order)
    for plan, fit, own in zip(plans, fits, zip(*outputs, strict=True), strict=True):
        labels = np.where(memes["tested"], memes["shuffled_label" if plan.shuffled else "label"], NO_CLASS)
        with timed("writing"):
            stream.workspace.create(plan.key, fit_bytes(fit, memes["meme_id"], labels, np.concatenate(own)[order]))
    return len(plans)
