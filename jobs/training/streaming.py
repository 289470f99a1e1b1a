"""Fits the heads on scores without holding their memes' features.

The design is cut into batches of whole templates. Workers sum each fold's batches once, whatever the number of fits.
A fit then adds up the sums of the folds that it may see, and reads its test fold a batch at a time.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors import numpy as safetensors

from ...analysis.learning.heads import HEADS
from ...analysis.learning.heads.network import Fit, Floats
from ...analysis.learning.heads.ridge import INNER_FOLDS, Sampled, fit_ridge, targets_of
from ...analysis.learning.heads.sums import Sums
from ...cluster.runner import Runner
from ...cluster.stage import in_batches
from ...cluster.worker import timed
from ...features.cache import Sample
from ...features.recipes import Recipe
from ...storage.parquet import parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest
from ..run import Run
from .batching import Batches
from .fitting import WorkerCache


@dataclass(frozen=True)
class Stream:
    """One recipe's features for the batches of a design, and where their sums are kept."""

    cache: WorkerCache
    batches: Batches
    recipe: Recipe
    head: str
    classes: int
    folder: str

    @property
    def workspace(self) -> Workspace:
        return self.cache.workspace

    @timed("reading")
    def read(self, batch: int, share: float = math.inf) -> tuple[pa.Table, Floats, list[int]]:
        """Returns the memes of a batch, or the share that teaches, with their features and the parts' widths."""
        memes = self.batches.read(self.workspace, batch).filter(pc.field("least_share") <= share)
        parts = self.recipe.parts(Sample(self.cache.open(), memes["meme_id"].combine_chunks()))
        return memes, np.hstack(parts), [part.shape[1] for part in parts]

    def loads(self, fold: int, share: float) -> dict[str, Sequence[int]]:
        """Returns the batches that each task sums for a fold, by the key of their sums."""
        loads = in_batches(self.batches.of_fold[fold], self.batches.per_task)
        return {f"{self.folder}/{digest(float(share), load[0])}.parquet": load for load in loads}


@dataclass(frozen=True)
class Summed:
    sums: Sums
    sample: Sampled
    widths: list[int]

    def __add__(self, other: "Summed") -> "Summed":
        return Summed(self.sums + other.sums, self.sample + other.sample, self.widths)


def sum_folds(run: Run, runner: Runner, wanted: Sequence[tuple[Stream, int, float]]) -> None:
    """Has the workers store the sums for each stream, fold and share of its memes, unless they are there."""
    units = {
        key: (stream, share, load) for stream, fold, share in wanted for key, load in stream.loads(fold, share).items()
    }
    run.stored_stage("summing features", _sum, units, size=lambda unit: len(unit[2]), runner=runner)


def _sum(unit: tuple[Stream, float, Sequence[int]]) -> bytes:
    """Returns the sums and the sample of some batches, for the real targets and then the shuffled ones."""
    stream, share, batches = unit
    summed = reduce(operator.add, (_sum_batch(stream, share, batch) for batch in batches))
    fields = vars(summed.sums) | vars(summed.sample)
    arrays = {name: np.ascontiguousarray(value) for name, value in fields.items() if isinstance(value, np.ndarray)}
    note = {"sums": {name: value for name, value in fields.items() if name not in arrays}, "widths": summed.widths}
    return parquet_bytes(pa.table({"arrays": pa.array([safetensors.save(arrays)], pa.large_binary())}), note)


def _sum_batch(stream: Stream, share: float, batch: int) -> Summed:
    memes, x, widths = stream.read(batch, share)
    with timed("computing"):
        labels = [memes[name].to_numpy() for name in ("label", "shuffled_label")]
        scores = [memes[name].to_numpy() for name in ("score", "shuffled_score")]
        targets = np.hstack(list(map(partial(targets_of, classes=stream.classes), labels, scores)))
        templates, chosen, part = (
            memes["template"].to_numpy(),
            memes["calibrates"].to_numpy(),
            stream.recipe.phrases_part,
        )
        weights = memes["weight"].to_numpy()
        centred_within = templates if HEADS[stream.head].within_templates else None
        sums = Sums.of(x, targets, weights, centred_within, None if part is None else sum(widths[:part]))
        return Summed(
            sums, Sampled(x[chosen], np.column_stack(labels)[chosen], templates[chosen], weights[chosen]), widths
        )


def fit_folds(stream: Stream, folds: Sequence[int], share: float = 1, *, shuffled: bool = False) -> Fit:
    """Fits the head on the stored sums of these folds, which are dealt out to its inner folds."""
    inner = [
        read_folds(stream, folds[start::INNER_FOLDS], share, shuffled=shuffled)
        for start in range(min(INNER_FOLDS, len(folds)))
    ]
    with timed("computing"):
        return fit_ridge([each.sums for each in inner], [each.sample for each in inner], inner[0].widths)


@timed("reading")
def read_folds(stream: Stream, folds: Sequence[int], share: float = 1, *, shuffled: bool = False) -> Summed:
    keys = (key for fold in folds for key in stream.loads(fold, share))
    return reduce(operator.add, (_read(stream.workspace, key, int(shuffled)) for key in keys))


def _read(workspace: Workspace, key: str, half: int) -> Summed:
    note, arrays = read_note(workspace, key), safetensors.load(read_parquet(workspace, key)["arrays"][0].as_py())
    sample = Sampled(arrays.pop("x"), arrays.pop("label")[:, half], arrays.pop("template"), arrays.pop("weights"))
    sums = Sums(**note["sums"] | arrays)
    return Summed(sums.of_targets(np.split(np.arange(len(sums.mean) - sums.width), 2)[half]), sample, note["widths"])
