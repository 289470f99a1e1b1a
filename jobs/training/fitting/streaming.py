"""Fits the heads on scores without holding their memes' features.

The memes are cut into batches of whole templates. Workers sum each fold's batches once, whatever the number of fits.
A fit then adds up the sums of the folds that it may see, and reads its test fold a batch at a time.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors import numpy as safetensors

from ....analysis.learning.folds import NO_CLASS
from ....analysis.learning.heads import HeadKind
from ....analysis.learning.heads.network import Fit, Floats, Network
from ....analysis.learning.heads.ridge import INNER_FOLDS, Sampled, targets_of
from ....analysis.learning.heads.sums import Sums
from ....cluster.runner import Runner
from ....cluster.stage import in_batches
from ....cluster.worker import timed
from ....features.cache import Sample
from ....features.recipes import Recipe
from ....results.fits import PlannedFit
from ....results.training.batches import cut_into_batches
from ....results.training.plan import FoldPlan
from ....storage.parquet import parquet_bytes, read_note, read_parquet
from ....storage.workspace import Workspace, digest
from ...run import Run
from ..worker_cache import WorkerCache

_BATCHES_PER_TASK = 32


@dataclass(frozen=True)
class _Summed:
    sums: Sums
    sample: Sampled
    widths: list[int]

    def __add__(self, other: "_Summed") -> "_Summed":
        return _Summed(self.sums + other.sums, self.sample + other.sample, self.widths)


@dataclass(frozen=True)
class StreamingFitter:
    cache: WorkerCache
    folder: str
    """It holds the sums, and the table of memes, which has a row group for each batch."""
    batches_of_fold: dict[int, range]
    classes: int

    @classmethod
    def store(cls, cache: WorkerCache, folder: str, plan: FoldPlan, classes: int, head: HeadKind) -> Self:
        memes, sizes_of_fold = cut_into_batches(plan, head)
        sizes: list[int] = []
        batches_of_fold = {}
        for fold, own in sizes_of_fold.items():
            batches_of_fold[fold] = range(len(sizes), len(sizes) + len(own))
            sizes += own
        cache.workspace.write(f"{folder}/memes.parquet", parquet_bytes(memes, row_groups=sizes))
        return cls(cache, folder, batches_of_fold, classes)

    def prepare(self, run: Run, runner: Runner, fits: list[PlannedFit]) -> list[list[PlannedFit]]:
        """Has the workers store the sums. A task makes all of a recipe's fits for one fold, to read that fold once."""
        units = {}
        tasks = defaultdict(list)
        for planned in fits:
            tasks[planned.recipe, planned.fold].append(planned)
            for key, batches in self._sum_keys(planned, self._training_folds(planned)).items():
                units[key] = (planned, batches)
        run.stored_stage("summing features", self._sum, units, size=lambda unit: len(unit[1]), runner=runner)
        return list(tasks.values())

    def fit(self, planned: PlannedFit, may_use_gpu: bool) -> Fit[Network]:
        """Deals the folds that the fit may see out to its inner folds."""
        folds = self._training_folds(planned)
        inner = [self._read_sums(planned, folds[start::INNER_FOLDS]) for start in range(min(INNER_FOLDS, len(folds)))]
        sums = [each.sums for each in inner]
        samples = [each.sample for each in inner]
        with timed("computing"):
            return planned.head.fit_sums(sums, samples, inner[0].widths)

    def test_batches(self, planned: PlannedFit) -> Iterator[tuple[pa.Table, Floats]]:
        assert planned.fold.test is not None
        for batch in self.batches_of_fold[planned.fold.test]:
            memes, x, _ = self._read_batch(planned, batch)
            labels = {name: np.where(memes["tested"], memes[name], NO_CLASS) for name in ("label", "shuffled_label")}
            yield pa.table({"meme_id": memes["meme_id"], **labels}), x

    def training_features(self, planned: PlannedFit) -> Floats:
        return self._read_sums(planned, self._training_folds(planned)).sample.x

    def _training_folds(self, planned: PlannedFit) -> list[int]:
        return [fold for fold in self.batches_of_fold if fold != planned.fold.test]

    def _recipe(self, planned: PlannedFit) -> Recipe:
        return Recipe.parse(planned.recipe, self.cache.open().embeddings)

    def _sum_keys(self, planned: PlannedFit, folds: Sequence[int]) -> dict[str, Sequence[int]]:
        """Returns the keys of these folds' sums, each with the batches that one task adds up for it."""
        keys = {}
        for fold in folds:
            for batches in in_batches(self.batches_of_fold[fold], _BATCHES_PER_TASK):
                keys[f"{self.folder}/{digest(planned.features, float(planned.share), batches[0])}.parquet"] = batches
        return keys

    @timed("reading")
    def _read_batch(
        self, planned: PlannedFit, batch: int, share: float = math.inf
    ) -> tuple[pa.Table, Floats, list[int]]:
        """Returns the memes of a batch, or that share of its training memes, their features and the parts' widths."""
        memes = read_parquet(self.cache.workspace, f"{self.folder}/memes.parquet", row_groups=[batch])
        memes = memes.filter(pc.field("least_share") <= share)
        parts = self._recipe(planned).parts(Sample(self.cache.open(), memes["meme_id"].combine_chunks()))
        return memes, np.hstack(parts), [part.shape[1] for part in parts]

    def _sum(self, unit: tuple[PlannedFit, Sequence[int]]) -> bytes:
        planned, batches = unit
        return _sums_bytes(reduce(operator.add, (self._sum_batch(planned, batch) for batch in batches)))

    def _sum_batch(self, planned: PlannedFit, batch: int) -> _Summed:
        """Sums the real targets and the shuffled ones side by side, since both need the same features."""
        memes, x, widths = self._read_batch(planned, batch, planned.share)
        with timed("computing"):
            column = {name: memes[name].to_numpy() for name in memes.column_names if name != "meme_id"}
            real = targets_of(column["label"], column["score"], self.classes)
            shuffled = targets_of(column["shuffled_label"], column["shuffled_score"], self.classes)
            centred_within = column["template"] if planned.head.kind.within_templates else None
            phrases_part = self._recipe(planned).phrases_part
            phrases_at = None if phrases_part is None else sum(widths[:phrases_part])
            sums = Sums.of(x, np.hstack([real, shuffled]), column["weight"], centred_within, phrases_at)
            rows = column["calibrates"]
            labels = np.column_stack([column["label"], column["shuffled_label"]])
            sample = Sampled(x[rows], labels[rows], column["template"][rows], column["weight"][rows])
            return _Summed(sums, sample, widths)

    @timed("reading")
    def _read_sums(self, planned: PlannedFit, folds: Sequence[int]) -> _Summed:
        keys = self._sum_keys(planned, folds)
        return reduce(operator.add, (_read_stored(self.cache.workspace, key, planned.shuffled) for key in keys))


def _sums_bytes(summed: _Summed) -> bytes:
    fields = vars(summed.sums) | vars(summed.sample)
    arrays = {name: np.ascontiguousarray(value) for name, value in fields.items() if isinstance(value, np.ndarray)}
    numbers = {name: value for name, value in fields.items() if name not in arrays}
    table = pa.table({"arrays": pa.array([safetensors.save(arrays)], pa.large_binary())})
    return parquet_bytes(table, {"sums": numbers, "widths": summed.widths})


def _read_stored(workspace: Workspace, key: str, shuffled: bool) -> _Summed:
    """Returns stored sums with only the real targets, which are the first half, or only the shuffled ones."""
    note = read_note(workspace, key)
    arrays = safetensors.load(read_parquet(workspace, key)["arrays"][0].as_py())
    half = 1 if shuffled else 0
    sample = Sampled(arrays.pop("x"), arrays.pop("label")[:, half], arrays.pop("template"), arrays.pop("weights"))
    sums = Sums(**(note["sums"] | arrays))
    targets = np.arange(len(sums.mean) - sums.width)
    return _Summed(sums.of_targets(np.split(targets, 2)[half]), sample, note["widths"])
